"""The papers' model: a left-to-right HMM of Gaussian mixtures for each unit."""

from collections.abc import Sequence
from dataclasses import dataclass

from lipnet_visemes.models.base import Model, check_full_precision
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.training.modules import HmmTraining
from lipnet_visemes.training.recipe import Recipe
from lipnet_visemes.visemes.maps import VisemeMap


@dataclass(kw_only=True)
class Monophone(Recipe, Model):
    """Monophone HMMs, trained by `BaumWelch` or by `GradientAscent`. docs/training.md explains the arguments.

    >>> Monophone(states=2, mixtures=4).mixtures
    [1, 2, 4]
    """

    group = "monophone"
    trained_by = HmmTraining

    def check(self, features: FeatureSettings, units: Sequence[VisemeMap], precision: str) -> None:
        super().check(features, units, precision)
        check_full_precision(precision)
