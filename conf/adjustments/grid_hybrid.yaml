# @package _global_
# A network gains from wider features than a GMM can use.
features:
  with_landmarks: aam_pca
  shape: 10
  appearance: 40
  coefficients: 30
model:
  dropout: 0.3
  augmentation:
    warp: 0.2
    mask: 0.1
    noise: 0.4
