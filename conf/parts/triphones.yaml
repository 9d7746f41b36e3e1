_target_: lipnet_visemes.models.triphone.Triphone
name: triphone
states: 3
mixtures: [1, 2, 4, 8]
passes: [3]
frames_per_gaussian: 20
variance_floor: 0.1
min_examples: 3
start: auto
monophone_mixtures: [1, 2, 4, 8, 16]
monophone_passes: [10, 3]
rounds: 2 # of aligning, growing a tree and training
leaves: 500 # the most tied states; 0 leaves context out
frames_per_leaf: 50
lda: 40 # the most dimensions to keep; 0 keeps the features and their deltas
splice: null # steps of 40 ms on each side: 3, or 5 for narrow features
mllt: true
adapt: true # fMLLR
adapt_prior: 200
mmi: 4 # passes
acoustic_scale: 0.05
boost: 0.1
mmi_smoothing: 20
