# @package _global_
# What model=ctc and model=tcn share.

model:
  augmentation:
    _target_: lipnet_visemes.neural.augmentation.Augmentation
    mirror: true # of pictures
    jitter: 0.0
    warp: 0.1 # the deviation of each feature's gain and offset, or the most that pictures move
    mask: 0.05
    stretch: 0.2 # the most that the pace changes
    noise: 0.2

features:
  frame_rate: 25
  deltas: 0
  rows: 30
  columns: 40

training:
  epochs: 80
  learning_rate: 0.004

language:
  classes: true

validation:
  enough_words: 1 # one fold, since each costs a network

callbacks:
  evaluation:
    scales: [1, 0.5, 2, 4]
