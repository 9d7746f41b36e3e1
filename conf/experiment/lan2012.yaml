# @package _global_
defaults:
  - override /features: hilda

experiment:
  _target_: lipnet_visemes.experiments.lan2012.run
  _partial_: true

units: fisher
