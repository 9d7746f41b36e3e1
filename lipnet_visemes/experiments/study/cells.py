"""The maps of each fold, and which of them each speaker's recognisers are trained with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.store.cache import digest
from lipnet_visemes.store.study import DSD, EVERYONE, MS, REFERENCE, SI, SSD, all_but
from lipnet_visemes.visemes.clustering import Clustering, Rule, cluster
from lipnet_visemes.visemes.controls import RANDOM, merging, random_like
from lipnet_visemes.visemes.maps import BEAR, PHONEMES, VisemeMap, published_maps


class Cell(NamedTuple):
    """A row of the results, less its speakers: a protocol, and the n of M_n(p, q)."""

    protocol: str
    map: str
    map_speaker: str


class Maps:
    """Clusters `confusions`, which are each speaker's (folds, phones + 1, phones + 1).

    Attributes:
        by_fold: for each map's name and speaker, its map in each fold.
        linked: for each speaker of a learned map, the share of pairs that were linked in each fold.
    """

    def __init__(self, setup: Setup, phones: Sequence[str], confusions: dict[str, np.ndarray]) -> None:
        self._study, self._phones, self._speakers = setup.study, sorted(phones), list(confusions)
        self._clustered: dict[tuple[bytes, Rule], Clustering] = {}
        rule, total, protocols = setup.clustering.rule, sum(confusions.values()), setup.study.protocols
        sources = confusions | {EVERYONE: total} if MS in protocols else dict(confusions)
        sources |= {all_but(speaker): total - own for speaker, own in confusions.items() if SI in protocols}
        learned = {speaker: self._cluster(own, rule) for speaker, own in sources.items()}  # type: ignore[arg-type]
        self.by_fold = {(BEAR, speaker): [found.map for found in own] for speaker, own in learned.items()}
        self.linked = {speaker: [found.linked for found in own] for speaker, own in learned.items()}
        fixed = [VisemeMap.identity(phones), *published_maps().values()] if REFERENCE in protocols else []
        self.fixed = {own.name: own for own in [*fixed, *filter(None, setup.units)]}
        self.by_fold |= {(name, EVERYONE): [own.over(phones)] * len(total) for name, own in self.fixed.items()}  # type: ignore[arg-type]
        for speaker, own in confusions.items():
            if REFERENCE in protocols:
                rng = np.random.default_rng(int(digest(setup.seed, speaker), 16))
                self.by_fold[RANDOM, speaker] = [
                    random_like(m, rng, rule.mix, rule.vowels) for m in self.by_fold[BEAR, speaker]
                ]
            self._add_switched_on(speaker, own, rule)

    def _cluster(self, tables: np.ndarray, rule: Rule) -> list[Clustering]:
        for table in tables:
            if (key := (table.tobytes(), rule)) not in self._clustered:
                found, linked = cluster(Confusion(self._phones, table).occurring(), *rule)
                self._clustered[key] = Clustering(found.over(self._phones), linked)
        return [self._clustered[table.tobytes(), rule] for table in tables]

    def _add_switched_on(self, speaker: str, tables: np.ndarray, rule: Rule) -> None:
        variants = {
            "rate": {"min_rate": self._study.variant_rate},
            "relaxed": {"relaxed": True},
            "mixed": {"mix": True},
        }
        for name, change in variants.items() if self._study.variants else ():
            found = self._cluster(tables, rule._replace(**change))  # type: ignore[arg-type]
            self.by_fold[f"{BEAR}-{name}", speaker] = [own.map for own in found]
        if self._study.size_curve:
            for of_one_size in zip(
                *(merging(Confusion(self._phones, own), rule.mix, rule.vowels) for own in tables), strict=True
            ):
                self.by_fold[of_one_size[0].name, speaker] = list(of_one_size)

    def cells(self, speaker: str) -> list[Cell]:
        """Those that are trained and tested on this speaker. SSD is the first."""
        cells = [Cell(SSD, BEAR, speaker), Cell(MS, BEAR, EVERYONE), Cell(SI, BEAR, all_but(speaker))]
        cells += [Cell(DSD, BEAR, other) for other in self._speakers if other != speaker]
        cells = [cell for cell in cells if cell.protocol in self._study.protocols]
        return cells + [
            Cell(REFERENCE, name, own) for name, own in self.by_fold if name != BEAR and own in (speaker, EVERYONE)
        ]

    def is_known(self, cell: Cell) -> bool:
        """Pooled, the phoneme recognisers that gave the confusions are the reference, so are not trained again."""
        return cell.map == PHONEMES and self._study.maps == "pooled"
