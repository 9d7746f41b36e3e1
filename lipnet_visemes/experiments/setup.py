"""Everything that an experiment is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lightning.pytorch import Callback

from lipnet_visemes.corpora.corpus import Corpus
from lipnet_visemes.corpora.splits import Split
from lipnet_visemes.errors import InputError, check_number, check_switch
from lipnet_visemes.experiments.copies import Copies
from lipnet_visemes.experiments.study.settings import Study
from lipnet_visemes.hmm.decoders import choose_decoder
from lipnet_visemes.language.language import LanguageSettings
from lipnet_visemes.neural.network import NetworkRecipe
from lipnet_visemes.recogniser.settings import FeatureSettings, TrackingSettings
from lipnet_visemes.store.cache import Cache
from lipnet_visemes.store.run import file_name
from lipnet_visemes.training.base import Training
from lipnet_visemes.training.callbacks import P2VEvaluation, VisemeClustering
from lipnet_visemes.training.data import TrainingData
from lipnet_visemes.training.fit import make_trainer
from lipnet_visemes.training.modules import BaumWelch
from lipnet_visemes.training.recipe import Recipe
from lipnet_visemes.visemes.maps import VisemeMap


@dataclass(frozen=True)
class Validation:
    """The training set is cut into `folds`. As many are used as it takes to hold out `enough_words`."""

    folds: int = 5
    enough_words: int = 1500

    def __post_init__(self) -> None:
        check_number("validation.folds", self.folds, 2, 100, whole=True)
        check_number("validation.enough_words", self.enough_words, 1, 1e12)


@dataclass(frozen=True)
class Report:
    pictures: bool = False  # show the speakers' own mouths in the run, and not only outlines

    def __post_init__(self) -> None:
        check_switch("report.pictures", self.pictures)


@dataclass(frozen=True)
class Setup:
    corpus: Corpus
    split: Split = field(default_factory=Split)
    features: FeatureSettings = field(default_factory=FeatureSettings)
    language: LanguageSettings = field(default_factory=LanguageSettings)
    copies: Copies = field(default_factory=Copies)
    validation: Validation = field(default_factory=Validation)
    model: Recipe | NetworkRecipe = field(default_factory=Recipe)
    training: Callable[[TrainingData, Sequence[VisemeMap], Any], Training] = BaumWelch
    units: Sequence[VisemeMap | None] = (None,)  # None stands for phonemes
    clustering: VisemeClustering = field(default_factory=VisemeClustering)
    evaluation: P2VEvaluation = field(default_factory=P2VEvaluation)
    callbacks: Sequence[Callback] = ()  # any others
    trainer: Mapping[str, Any] = field(default_factory=dict)
    decoder: str = "auto"
    beam: float | None = None
    tracker: str = "linear_predictors"
    tracking: TrackingSettings = field(default_factory=TrackingSettings)
    cache: Cache = field(default_factory=Cache)
    seed: int = 0
    study: Study = field(default_factory=Study)
    report: Report = field(default_factory=Report)
    needs_phonemes: bool = False  # whatever the units are

    @property
    def is_spelled(self) -> bool:
        """Whether every system outputs characters or words, so that none needs pronunciations."""
        return not (self.needs_phonemes or self.features.lda) and all(units and units.spelling for units in self.units)

    def __post_init__(self) -> None:
        choose_decoder(self.decoder)
        self.clustering.rule = self.clustering.rule._replace(vowels=self.language.vowel_list)
        if self.beam is not None:
            check_number("beam", self.beam, 0.01, 1e6)
        check_number("seed", self.seed, 0, 2**32 - 1, whole=True)
        if (passes := self.trainer.get("max_epochs")) is not None:
            check_number("trainer.max_epochs", passes, 1, 1e6, whole=True)
        is_network = isinstance(self.model, NetworkRecipe)
        if (self.model.name == "lipnet") != (self.features.kind == "crop") and self.model.name != "tcn":
            raise InputError("model=lipnet reads features=crop, and only it and model=tcn can")
        if type(self.model) is not NetworkRecipe and (
            spelled := [own.name for own in self.units if own and own.spelling]
        ):
            raise InputError(f"units={spelled[0]} is for networks with CTC; an HMM takes phonemes or a map")
        if make_trainer(self.trainer).precision != "32-true" and not is_network:  # now, and not after tracking
            raise InputError("trainer.precision must be 32 for an HMM: the kernels score in float32")
        names = [file_name(own.name).lower() if own else None for own in self.units]
        if not names or len(set(names)) < len(names):
            raise InputError("units must name at least one map, and no two with the same name")
