# @package _global_
units: words
features:
  kind: crop
model:
  layers: 3
  augmentation:
    warp: 0.08
    stretch: 0.3
