_target_: lipnet_visemes.models.monophone.Monophone
name: monophone
states: 3
mixtures: [1, 2, 4, 8, 16, 32] # the most Gaussians a state, stage by stage
passes: [6, 4] # in each stage; the last number repeats
frames_per_gaussian: 20
variance_floor: 0.1
min_examples: 3
start: auto # flat, or with silence from the utterances' edges
choose_mixtures: false # validation picks among the stages
