"""The maps of each fold, and which of them each speaker's recognisers are trained with."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.experiments.study.settings import Study
from lipnet_visemes.language.language import Language
from lipnet_visemes.models.base import seed_everything
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.store.cache import digest
from lipnet_visemes.store.study import DSD, EVERYONE, MS, REFERENCE, SI, SSD, all_but
from lipnet_visemes.visemes.controls import RANDOM, merging, random_like
from lipnet_visemes.visemes.distances import most_typical
from lipnet_visemes.visemes.maps import BEAR, PHONEMES, VisemeMap, published_maps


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


def learn_maps(setup: Setup, language: Language, confusions: Mapping[str, np.ndarray]) -> Maps:
    """Cluster each speaker's (folds, phones + 1, phones + 1) confusions, and their sums.

    The protocols compare the clusterer's maps of its first size, or without a clusterer, Bear's.
    """
    study, clustering, phones, total = setup.study, setup.clustering, language.phones, np.sum([*confusions.values()], 0)
    sources = {**confusions, EVERYONE: total} if MS in study.protocols else dict(confusions)
    if SI in study.protocols:
        sources |= {all_but(speaker): total - tables for speaker, tables in confusions.items()}
    by_fold: dict[tuple[str, str], list[VisemeMap]] = {}
    linked: dict[str, list[float]] = {}
    clustered: dict[bytes, tuple[list[VisemeMap], float]] = {}  # pooled, all the folds have the same confusions
    seed_everything(setup.seed)
    for source, tables in sources.items():
        for table in tables:
            if (key := table.tobytes()) not in clustered:
                by_rule = clustering.by_rule(confusion := Confusion(phones, table), language)
                clustered[key] = [*clustering.by_method(confusion, language), by_rule.map], by_rule.linked
            learned, share = clustered[key]
            linked.setdefault(source, []).append(share)
            for units in learned if source in confusions else learned[:1]:
                by_fold.setdefault((units.name, source), []).append(units)
    studied = learned[0].name
    published = [VisemeMap.identity(phones), *published_maps().values()] if REFERENCE in study.protocols else []
    fixed = list({units.name: units for units in [*published, *setup.maps]}.values())
    by_fold |= {(units.name, EVERYONE): [units.over(phones)] * len(total) for units in fixed}
    for speaker, tables in confusions.items():
        controls = _controls(setup, language, [Confusion(phones, table) for table in tables])
        if REFERENCE in study.protocols:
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
