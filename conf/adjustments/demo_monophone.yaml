# @package _global_
model:
  mixtures: [1, 2, 4]
