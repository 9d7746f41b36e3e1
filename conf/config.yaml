defaults:
  - _self_
  - features: auto
  - training: em
  - callbacks: default
  - trainer: default
  - experiment: visemes # these come last, so that they can adjust the rest
  - model: monophone
  - corpus: demo
  - optional adjustments: ${corpus}_${model}
  - optional adjustments@_global_: ${experiment}_${model}
  - sweep: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

units: phonemes # a published map's name, a map file, or a list of these
decoder: auto # k2 or viterbi
beam: null # an exact search
tracker: linear_predictors # aam or face_mesh
out: null # runs/<corpus>-<hash of the settings>
cache: null # the user's cache folder
seed: 0

corpus:
  speakers: null
  test: null # a file of test ids
  test_speakers: null
  max_per_speaker: null
  train_share: 1
  max_lost: 0.25 # the share of the training or the test set that may be unusable before the run stops

features:
  _target_: lipnet_visemes.recogniser.settings.FeatureSettings
  kind: auto
  with_landmarks: aam # what auto is for a face
  shape: 6 # sizes are counts, or shares of the variance such as 0.98
  appearance: 24
  surround: true
  reach: 1.0 # the width of the mouth's picture, in distances between the outer corners of the eyes
  aams: auto # shared, or one for each speaker
  combined: 0.98
  coefficients: 20
  rows: 50 # of crop
  columns: 100
  lda: 0 # the size of Hi-LDA; 0 is none
  lda_window: 2
  lda_map: fisher
  zscore: centred # global, speaker, utterance or centred
  frame_rate: 50
  deltas: 2
  delta_window: 3
  width: null # cut stored features to their first so many
  encoder: null # your own module, as features.encoder._target_=mine.Encoder

tracking:
  _target_: lipnet_visemes.recogniser.settings.TrackingSettings
  frames: 60 # that each speaker's tracker learns from
  refine: false # fit the AAM after the linear predictors
  labels: null # your own, in place of the face mesh's
  lips: null # the first and the last lip point of your own labels or landmarks

language:
  _target_: lipnet_visemes.language.language.LanguageSettings
  lexicon: null # CMUdict
  arpa: null # a bigram from the training text
  grammar: auto # bigram or isolated
  order: 2
  classes: false # smooth the bigram towards classes of words found in the text
  vowels: null # of a phone set of your own

copies: # of each training utterance, as more data
  _target_: lipnet_visemes.data.copies.Copies
  count: 0
  stretch: 0.1 # the most that the pace changes
  warp: 0.07 # the most that a bare mouth is shifted, scaled and turned
  mirror: false

validation:
  _target_: lipnet_visemes.experiments.setup.Validation
  folds: 5
  enough_words: 1500

report:
  _target_: lipnet_visemes.experiments.setup.Report
  pictures: false # show the speakers' own mouths in the run, and not only outlines

study:
  _target_: lipnet_visemes.experiments.study.settings.Study
  folds: 10
  map: null # that the protocols compare: bear, or learned, which it is if a size or a clusterer is given
  maps: nested # or pooled, as in the paper
  protocols: [SSD, MS, SI, DSD, DSD&D, reference]
  variants: false
  variant_rate: 0.03
  size_curve: false
  slurm: null

hydra:
  output_subdir: null
  sweep:
    subdir: jobs
  callbacks:
    report:
      _target_: lipnet_visemes.cli.sweeps.MergedReport
  run:
    dir: .
  help:
    app_name: lipnet-visemes train
    header: "From a corpus to recognisers, a viseme map and a report. For example: corpus=grid corpus.root=DIR out=runs/grid"
