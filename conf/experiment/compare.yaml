# @package _global_
experiment:
  _target_: lipnet_visemes.experiments.compare.run
  _partial_: true

compare:
  models: [monophone, triphone, tcn] # each may have overrides of its own, as in 'tcn units=words'
  protocols: [seen, unseen]
  shares: [0.25, 0.5] # of the training set, beside the whole
  maps: true # each model learns a map too, and is trained on it
