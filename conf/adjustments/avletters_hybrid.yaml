# @package _global_
features:
  kind: dct
  coefficients: 78
  zscore: speaker
copies:
  count: 8
  warp: 0.08
model:
  layers: 3
  dropout: 0.3
  fusion: 0.15
  augmentation:
    mask: 0.02
    stretch: 0.3
    noise: 0.15
  triphones:
    variance_floor: 0.3
    monophone_mixtures: [1, 2, 4]
    monophone_passes: [6, 3]
    leaves: 250
    lda: 25
    splice: 2
training:
  epochs: 10
  mmi: 0.4
  acoustic_scale: 0.3
  boost: 0.1
