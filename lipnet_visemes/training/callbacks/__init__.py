"""Clustering and P2V evaluation, as Lightning callbacks."""

from lipnet_visemes.training.callbacks.clustering import VisemeClustering
from lipnet_visemes.training.callbacks.evaluation import P2VEvaluation

__all__ = ["P2VEvaluation", "VisemeClustering"]
