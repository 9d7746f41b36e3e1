clustering:
  _target_: lipnet_visemes.training.callbacks.VisemeClustering
  min_rate: 0.0 # as in the paper, one confusion makes a link
  mix: false
  relaxed: false # a phoneme left alone joins a viseme if it was confused with any member
  scales: [1, 2, 4, 8, 16, 32] # of the phoneme bigram
  penalties: [0, 1, 2, 3]
  relative_penalties: true # each penalty is multiplied by the scale
  size: auto # of the map `learned`: a number, a list, or null for no such map
  looks: 17.0 # how much it matters that its visemes look alike inside, against word error
  method: null # your own clusterer for it, as callbacks.clustering.method._target_=mine.Clusterer

evaluation:
  _target_: lipnet_visemes.training.callbacks.P2VEvaluation
  scales: [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64]
  penalties: [-1, 0, 1, 2, 3]
  relative_penalties: true
  score_map: fisher
  confidence: true # calibrate word posteriors
