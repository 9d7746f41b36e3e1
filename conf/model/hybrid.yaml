# @package _global_
defaults:
  - /parts/triphones@model.triphones
  - override /training: hybrid

model:
  _target_: lipnet_visemes.models.hybrid.Hybrid
  name: hybrid
  network:
    _target_: lipnet_visemes.networks.tcn.Tcn
  width: null # these three are the TCN's, by default as in model=tcn
  layers: null
  dropout: null
  fusion: 0.2 # the weight of the triphones' own scores
  adapted: true # the network also sees the triphones' frames, after their LDA and fMLLR
  augmentation:
    _target_: lipnet_visemes.neural.augmentation.Augmentation
    jitter: 0.0
    warp: 0.1 # the deviation of each feature's gain and offset
    mask: 0.05
    stretch: 0.2 # the most that the pace changes
    noise: 0.2
  triphones:
    mmi: 0

language:
  classes: true

validation:
  enough_words: 1 # one fold, since each costs a network

callbacks:
  clustering:
    scales: [1, 2, 4]
    penalties: [0, 1]
  evaluation:
    scales: [8, 4, 16, 2]
    penalties: [-1, 0, 1, 2]
