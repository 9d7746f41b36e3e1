# @package _global_
# A network gains from wider features than a GMM can use.
features:
  with_landmarks: aam_pca
  shape: 10
  appearance: 40
  coefficients: 30
