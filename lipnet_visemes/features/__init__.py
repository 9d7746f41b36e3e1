"""Transforms of feature sequences: PCA, z-scores, resampling and deltas."""
