# @package _global_
# Two repetitions of each letter are too few for many tied states.
features:
  kind: dct
  coefficients: 36
  zscore: speaker
copies:
  count: 4
model:
  mixtures: [1, 2, 4, 8, 16]
  frames_per_gaussian: 10
  variance_floor: 0.3
  monophone_mixtures: [1, 2, 4]
  monophone_passes: [6, 3]
  rounds: 3
  leaves: 300
  lda: 30
  splice: 2
  mmi: 0
