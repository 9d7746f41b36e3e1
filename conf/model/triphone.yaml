# @package _global_
defaults:
  - /parts/triphones@model
  - override /training: triphone

language:
  classes: true

callbacks:
  clustering:
    scales: [2, 4, 8, 16]
    penalties: [0, 1]
  evaluation:
    scales: [4, 6, 8, 12, 16, 24, 32, 48]
    penalties: [-1, 0, 1, 2]
