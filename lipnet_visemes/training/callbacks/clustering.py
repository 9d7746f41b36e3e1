"""Clustering, as a Lightning callback. It sees only the training set and the folds held out of it."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from lightning.pytorch import LightningModule, Trainer

from lipnet_visemes import processes
from lipnet_visemes.defaults import defaults
from lipnet_visemes.errors import InputError, as_list, check_number, check_switch
from lipnet_visemes.language.language import Language
from lipnet_visemes.language.phones import VOWEL, phone_classes
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.training.base import AfterTraining, Training
from lipnet_visemes.training.held_out import Trials, Tuned, weight_grid, word_trials
from lipnet_visemes.training.tokens import phoneme_tokens
from lipnet_visemes.visemes.annealing import LooksAndWords
from lipnet_visemes.visemes.clusterers import Clusterer, Evidence, as_map
from lipnet_visemes.visemes.clustering import Clustering, Rule, cluster
from lipnet_visemes.visemes.looks import Looks, Tokens, looks_of
from lipnet_visemes.visemes.maps import LEARNED, PHONEMES, VisemeMap
from lipnet_visemes.visemes.survey import Survey, survey

AUTO = "auto"
_DEFAULT = defaults("callbacks/default", "clustering")


class Learned(NamedTuple):
    maps: list[VisemeMap]  # by the clusterer, one of each size
    sizes: dict[str, int]  # that it was asked for, by the map's name
    survey: Survey
    tokens: Tokens


class Clustered(NamedTuple):
    map: VisemeMap  # by Bear's rule
    linked: float
    confusion: Confusion
    tuned: Tuned
    trials: Trials
    learned: Learned | None


def evidence_of(
    confusion: Confusion,
    looks: Looks,
    sentences: Sequence[tuple[str, ...]],
    word_error: float,
    language: Language,
    seed: int,
) -> Evidence:
    """The matrix and the looks are over all the language's phones."""
    vowels = [phone for phone, kind in phone_classes(language.phones, language.vowels).items() if kind == VOWEL]
    errors = confusion.matrix, confusion.table[:-1, -1], confusion.table[-1, :-1]
    return Evidence(
        language.phones,
        *errors,
        vowels,
        language.lexicon,
        looks.distances,
        looks.durations,
        looks.counts,
        sentences,
        word_error,
        seed,
    )


class VisemeClustering(AfterTraining):
    """When a phoneme recogniser has been fitted, learn maps from it into `result`.

    One is by Bear's rule, from the held-out confusions; see `cluster`. The phoneme bigram's weights are the most
    accurate of `scales` and `penalties`. The others are by `method`, which is `LooksAndWords` unless one is given:
    one for each `size`, or none if that is None.
    """

    def __init__(
        self,
        min_rate: float = _DEFAULT.min_rate,
        mix: bool = _DEFAULT.mix,
        scales: Sequence[float] = _DEFAULT.scales,
        penalties: Sequence[float] = _DEFAULT.penalties,
        relative_penalties: bool = _DEFAULT.relative_penalties,
        relaxed: bool = _DEFAULT.relaxed,
        method: Clusterer | None = None,
        size: int | Sequence[int] | str | None = _DEFAULT.size,
        looks: float = _DEFAULT.looks,
    ) -> None:
        check_number("callbacks.clustering.min_rate", min_rate, 0, 1)
        check_switch("callbacks.clustering.mix", mix)
        check_switch("callbacks.clustering.relaxed", relaxed)
        check_number("callbacks.clustering.looks", looks, 0, 1e6)
        size = list(size) if isinstance(size, range) else size
        for number in () if size in (AUTO, None) else as_list(size) or [size]:
            check_number("callbacks.clustering.size (or auto or null, outside a list)", number, 2, 1000, whole=True)
        if method is not None and (not callable(method) or isinstance(method, type)):
            raise InputError(
                "a clusterer must be an object or a function that is called as (evidence, size), not a class"
            )
        if method is not None and size is None:
            raise InputError("a clusterer does nothing with callbacks.clustering.size=null, which learns no map")
        self.rule, self.size, self.method = Rule(mix, min_rate, relaxed), size, method
        self.built_in = method if isinstance(method, LooksAndWords) else LooksAndWords(looks, mix)
        self.grid = weight_grid("callbacks.clustering", scales, penalties, relative_penalties)
        self.result: Clustered | None = None

    @property
    def is_chosen(self) -> bool:
        """Whether a clusterer or a size was given."""
        return self.method is not None or self.size not in (AUTO, None)

    def by_rule(self, confusion: Confusion, language: Language, **changes: Any) -> Clustering:
        """Bear's map of a matrix over the language's phones."""
        rule = self.rule._replace(vowels=language.vowels, **changes)
        visemes, linked = cluster(confusion.occurring(), *rule)
        return Clustering(visemes.over(language.phones), linked)

    def sizes(self, evidence: Evidence, surveyed: Survey | None = None) -> dict[str, int]:
        """Of the maps to learn, by their names."""
        if self.size == AUTO:
            return {LEARNED: (surveyed or survey(evidence, self.built_in)).best_size()}
        if isinstance(self.size, int):
            return {LEARNED: self.size}
        return {f"{LEARNED}-{size}": int(size) for size in self.size or ()}

    def learn(self, evidence: Evidence, size: int, name: str = LEARNED) -> VisemeMap:
        """A user's clusterer gets a copy, which it may change."""
        visemes = self.method(copy.deepcopy(evidence), size) if self.method else self.built_in(evidence, size)
        return as_map(name, visemes, evidence.phonemes)

    def _learned(self, module: Training, number: int, confusion: Confusion, word_error: float) -> Learned:
        data, language = module.data, module.data.language
        train = data.final or data.folds[0].train
        tokens = phoneme_tokens(module.model(number, train), [data.examples[n] for n in train], language, data.statics)
        looks = looks_of(tokens.narrowed(), len(language.phones))
        seed = torch.initial_seed() % 2**32  # the run's
        evidence = evidence_of(confusion, looks, data.text(train), word_error, language, seed)
        sizes = self.sizes(evidence, surveyed := survey(evidence, self.built_in))
        maps = [self.learn(evidence, size, name) for name, size in sizes.items()]
        if self.method in (None, self.built_in):  # the full search's maps take the place of the quick ones
            full = {
                size: replace(m, name=f"{LEARNED}-{size}") for m in maps if (size := len(m.visemes)) in surveyed.by_size
            }
            surveyed = replace(surveyed, by_size=surveyed.by_size | full)
        return Learned(maps, sizes, surveyed, tokens)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Training)
        names, data, learned = [units.name for units in pl_module.maps], pl_module.data, None
        if PHONEMES not in names:
            raise InputError("clustering needs a phoneme recogniser")
        trials = pl_module.phoneme_trials(number := names.index(PHONEMES), self.grid)
        confusion = Confusion.of((tuned := trials.best()).alignment)
        if self.size is not None:
            if (word_error := pl_module.word_errors.get(number)) is None:  # no P2VEvaluation has come first
                word_error = 100 - word_trials(data, pl_module.held_out(number), self.grid).best().accuracy
            learned = self._learned(pl_module, number, confusion, word_error) if processes.rank() == 0 else None
        self.result = Clustered(*self.by_rule(confusion, data.language), confusion.occurring(), tuned, trials, learned)
