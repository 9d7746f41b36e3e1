# @package _global_
defaults:
  - /parts/ctc
  - override /training: ctc

model:
  _target_: lipnet_visemes.models.ctc.Tcn
  name: tcn
  width: 1.0 # as a share of 128 channels
  layers: 5
  dropout: 0.2
