"""Everything that an experiment is given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lipnet_visemes.corpora.corpus import Corpus
from lipnet_visemes.corpora.splits import Split
from lipnet_visemes.data.copies import Copies
from lipnet_visemes.defaults import defaults
from lipnet_visemes.errors import InputError, check_number, check_switch
from lipnet_visemes.experiments.study.settings import Study
from lipnet_visemes.language.language import LanguageSettings
from lipnet_visemes.models.base import Estimator
from lipnet_visemes.recogniser.settings import FeatureSettings, TrackingSettings
from lipnet_visemes.store.cache import Cache, digest
from lipnet_visemes.store.run import RunWriter, file_name
from lipnet_visemes.training.callbacks import P2VEvaluation, VisemeClustering
from lipnet_visemes.training.resuming import Checkpoints
from lipnet_visemes.training.trainer import make_trainer
from lipnet_visemes.visemes.maps import LEARNED, VisemeMap

_VALIDATION = defaults("config", "validation")


@dataclass(frozen=True)
class Validation:
    """The training set is cut into `folds`. As many are used as it takes to hold out `enough_words`."""

    folds: int = _VALIDATION.folds
    enough_words: int = _VALIDATION.enough_words

    def __post_init__(self) -> None:
        check_number("validation.folds", self.folds, 2, 100, whole=True)
        check_number("validation.enough_words", self.enough_words, 1, 1e12)


@dataclass(frozen=True)
class Report:
    pictures: bool

    def __post_init__(self) -> None:
        check_switch("report.pictures", self.pictures)


@dataclass(frozen=True)
class Setup:
    corpus: Corpus
    split: Split
    tracker: str
    tracking: TrackingSettings
    features: FeatureSettings
    copies: Copies
    language: LanguageSettings
    estimator: Estimator
    units: Sequence[VisemeMap | None]  # None stands for phonemes
    validation: Validation
    clustering: VisemeClustering
    evaluation: P2VEvaluation
    decoder: str
    beam: float | None
    study: Study
    report: Report
    cache: Cache
    seed: int
    needs_phonemes: bool = False  # whatever the units are

    def __post_init__(self) -> None:
        if self.beam is not None:
            check_number("beam", self.beam, 0.01, 1e6)
        check_number("seed", self.seed, 0, 2**32 - 1, whole=True)
        if (passes := self.estimator.trainer.get("max_epochs")) is not None:
            check_number("trainer.max_epochs", passes, 1, 1e6, whole=True)
        self.estimator.model.check(self.features, self.maps, make_trainer(self.estimator.trainer).precision)
        names = [file_name(units.name).lower() if units else None for units in self.units]
        if not names or len(set(names)) < len(names):
            raise InputError("units must name at least one map, and no two with the same name")

    @property
    def maps(self) -> list[VisemeMap]:
        """The units other than phonemes."""
        return [units for units in self.units if units]

    @property
    def is_spelled(self) -> bool:
        """Whether every system outputs characters or words, so that none needs pronunciations."""
        return not (self.needs_phonemes or self.features.lda) and all(units and units.spelling for units in self.units)

    @property
    def study_learns(self) -> bool:
        """Whether the study learns maps with the clusterer, beside Bear's."""
        return self.study.map == LEARNED or self.clustering.is_chosen

    def resumable(self, writer: RunWriter) -> Estimator:
        """The estimator, with checkpoints that only this part of this run on this data will take up."""
        scope = digest(writer.inputs, writer.part_name)
        return replace(self.estimator, checkpoints=Checkpoints(writer.unfinished, scope))
