"""The maps of each fold, and which of them each speaker's recognisers are trained with."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.experiments.study.jobs import Result
from lipnet_visemes.experiments.study.settings import Study
from lipnet_visemes.experiments.study.speakers import Panel
from lipnet_visemes.language.language import Language
from lipnet_visemes.models.base import seed_everything
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.store.cache import digest
from lipnet_visemes.store.study import DSD, EVERYONE, MS, REFERENCE, SI, SSD, all_but
from lipnet_visemes.training.callbacks.clustering import evidence_of
from lipnet_visemes.visemes.clusterers import Evidence
from lipnet_visemes.visemes.controls import random_like
from lipnet_visemes.visemes.distances import most_typical
from lipnet_visemes.visemes.linkage import merging
from lipnet_visemes.visemes.looks import pooled
from lipnet_visemes.visemes.maps import BEAR, PHONEMES, RANDOM, VisemeMap, published_maps

_PUBLISHED = "fisher jeffers lee neti bozkurt woodward-disney".split()  # `units` adds any of the others


class Cell(NamedTuple):
    """A row of the results, less its speakers: a protocol, and the n of M_n(p, q)."""

    protocol: str
    map: str
    map_speaker: str


@dataclass(frozen=True)
class Maps:
    studied: str  # the name of the maps that the protocols compare
    by_fold: dict[tuple[str, str], list[VisemeMap]]  # for each map's name and speaker, its map in each fold
    linked: dict[str, list[float]]  # for each speaker, the share of pairs that Bear's rule linked in each fold
    fixed: list[VisemeMap]  # those that are nobody's
    cells: dict[str, list[Cell]]  # for each speaker, those that the second job trains. SSD is the first

    def kept(self, speaker: str, phones: Sequence[str]) -> list[VisemeMap]:
        """The maps of the systems that the run keeps for a speaker."""
        phonemes = [units for units in self.fixed if units.name == PHONEMES]
        return [most_typical(self.by_fold[self.studied, speaker], phones), *phonemes]


PHONEME_CELL = Cell(REFERENCE, PHONEMES, EVERYONE)


def _cells(
    speaker: str, speakers: Iterable[str], maps: Iterable[tuple[str, str]], studied: str, study: Study
) -> list[Cell]:
    sources = [(SSD, speaker), (MS, EVERYONE), (SI, all_but(speaker))]
    sources += [(DSD, other) for other in speakers if other != speaker]
    cells = [Cell(protocol, studied, source) for protocol, source in sources if protocol in study.protocols]
    cells += [
        Cell(REFERENCE, name, source) for name, source in maps if name != studied and source in (speaker, EVERYONE)
    ]
    # Pooled, the phoneme recognisers that gave the confusions are the reference, so are not trained again.
    return [cell for cell in cells if cell != PHONEME_CELL or study.maps == "nested"]


def _evidence(
    setup: Setup, language: Language, panel: Panel, confused: Mapping[str, Result], speakers: Sequence[str], k: int
) -> Evidence:
    """What some speakers' data says, without fold k unless the maps are pooled."""
    tables, looks, errors = (
        [confused[name][key][k] for name in speakers] for key in ("confusions", "looks", "word_errors")
    )
    utterances = (u for name in speakers for u in panel.speakers[name].utterances)
    text = [u.words for u in utterances if setup.study.maps == "pooled" or panel.fold_of[u.id] != k]
    confusion = Confusion(language.phones, np.sum(tables, 0))
    return evidence_of(confusion, pooled(looks), text, float(np.mean(errors)), language, setup.seed)


def learn_maps(setup: Setup, language: Language, panel: Panel, confused: Mapping[str, Result]) -> Maps:
    """Make each fold's maps for each speaker, and for groups of them.

    The protocols compare Bear's maps, or the clusterer's of its first size. A fold's size is the same for everyone.
    """
    study, clustering, phones = setup.study, setup.clustering, language.phones
    confusions = {name: result["confusions"] for name, result in confused.items()}
    sources = {name: [name] for name in confused} | ({EVERYONE: list(confused)} if MS in study.protocols else {})
    if SI in study.protocols:
        sources |= {all_but(name): [other for other in confused if other != name] for name in confused}
    evidence = partial(_evidence, setup, language, panel, confused)
    distinct = panel.folds if study.maps == "nested" else 1  # pooled, all the folds have the same maps
    sizes = [clustering.sizes(evidence(list(confused), k)) if setup.study_learns else {} for k in range(distinct)]
    studied = BEAR if study.map == BEAR else next(iter(sizes[0]), BEAR)
    by_fold: dict[tuple[str, str], list[VisemeMap]] = {}
    linked: dict[str, list[float]] = {}
    seed_everything(setup.seed)
    for source, speakers in sources.items():
        for k in range(distinct):
            table = np.sum([confusions[name][k] for name in speakers], 0)
            bear, share = clustering.by_rule(Confusion(phones, table), language)
            wanted = {name: size for name, size in sizes[k].items() if source in confused or name == studied}
            maps = [clustering.learn(evidence(speakers, k), size, name) for name, size in wanted.items()]
            linked.setdefault(source, []).extend([share] * (panel.folds // distinct))
            for units in [*maps, bear] if source in confused or studied == BEAR else maps:
                by_fold.setdefault((units.name, source), []).extend([units] * (panel.folds // distinct))
    published = [VisemeMap.identity(phones), *map(published_maps().__getitem__, _PUBLISHED)]
    given = [units for units in setup.maps if units.name != RANDOM]  # each speaker has a random map already
    fixed = list({units.name: units for units in (published if REFERENCE in study.protocols else []) + given}.values())
    by_fold |= {(units.name, EVERYONE): [units.over(phones)] * panel.folds for units in fixed}
    for speaker, tables in confusions.items():
        controls = _controls(setup, language, [Confusion(phones, table) for table in tables])
        if REFERENCE in study.protocols or len(given) < len(setup.maps):
            rng, mix = np.random.default_rng(int(digest(setup.seed, speaker), 16)), clustering.rule.mix
            by_fold[RANDOM, speaker] = [random_like(m, rng, mix, language.vowels) for m in by_fold[studied, speaker]]
        by_fold |= {(name, speaker): maps for name, maps in controls.items()}
    cells = {speaker: _cells(speaker, confusions, by_fold, studied, study) for speaker in confusions}
    return Maps(studied, by_fold, linked, fixed, cells)


def _controls(setup: Setup, language: Language, confusions: list[Confusion]) -> dict[str, list[VisemeMap]]:
    """The maps that `study.variants` and `study.size_curve` add, for each of one speaker's folds."""
    controls = {}
    variants: dict[str, dict[str, Any]] = {
        "rate": {"min_rate": setup.study.variant_rate},
        "relaxed": {"relaxed": True},
        "mixed": {"mix": True},
    }
    if setup.study.variants:
        for name, change in variants.items():
            controls[f"{BEAR}-{name}"] = [setup.clustering.by_rule(c, language, **change).map for c in confusions]
    if setup.study.size_curve:
        merged = (merging(confusion, setup.clustering.rule.mix, language.vowels) for confusion in confusions)
        controls |= {of_one_size[0].name: list(of_one_size) for of_one_size in zip(*merged, strict=True)}
    return controls
