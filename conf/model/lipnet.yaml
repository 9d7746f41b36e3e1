# @package _global_
defaults:
  - override /features: crop
  - override /training: ctc

model:
  _target_: lipnet_visemes.models.ctc.LipNet
  name: lipnet
  width: 1.0 # as a share of the paper's channels and hidden units
  dropout: 0.3
  augmentation:
    _target_: lipnet_visemes.neural.augmentation.Augmentation
    mirror: true
    jitter: 0.05 # the chance that a frame is dropped, and that it is doubled
    warp: 0.08 # the most that a clip is shifted, scaled and turned
    mask: 0.1 # the share of frames that are frozen

validation:
  enough_words: 1 # one fold, since each costs a network

callbacks:
  evaluation:
    scales: [1, 0.25, 0.5, 1.5, 2, 3]
