"""A map of every size, with what each is predicted to cost. No model is trained for it."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from lipnet_visemes import threads
from lipnet_visemes.visemes.annealing import WORK, LooksAndWords, cost, named
from lipnet_visemes.visemes.clusterers import Evidence
from lipnet_visemes.visemes.costs import Costs, costs_of, hidden_looks, predicted_error
from lipnet_visemes.visemes.maps import LEARNED, VisemeMap, published_maps

_LARGEST = 40
_WORK = 30 * WORK  # a map is priced only once here, so many more words can be
_A_VISEME, _A_HALVING = 0.75, 3.0  # in points of word error: one more viseme, and half as much of the looks hidden
_MOST_VISEMES = 2 / 3  # of the phonemes, for a size that is chosen here
_NOISE = 0.02  # of the looks, which is not worth halving
_MOST_LEFT_OUT = 0.2  # of the phonemes, by a published map that is still compared


@dataclass(frozen=True)
class Survey:
    evidence: Evidence
    method: LooksAndWords
    costs: Costs
    by_size: dict[int, VisemeMap]

    def _grouping(self, units: VisemeMap) -> np.ndarray:
        return np.array(units.grouping(self.evidence.phonemes))

    def word_error(self, units: VisemeMap) -> float:
        """The phoneme recogniser's on held-out data, plus what the map is predicted to add to it."""
        apart = np.arange(len(self.evidence.phonemes))
        added = predicted_error(self._grouping(units), self.costs) - predicted_error(apart, self.costs)
        return self.evidence.word_error + added

    def best_size(self) -> int:
        """Where one more viseme stops paying for itself, in predicted word error and in looks."""

        def price(size: int) -> float:
            hidden = hidden_looks(self._grouping(self.by_size[size]), self.costs.squares, self.costs.weights)
            return self.word_error(self.by_size[size]) + _A_HALVING * np.log2(_NOISE + hidden) + _A_VISEME * size

        most = max(_MOST_VISEMES * len(self.evidence.phonemes), 2)
        return min((size for size in self.by_size if size <= most), key=price)

    def published(self) -> list[VisemeMap]:
        """Those that cover the phonemes, in order of their size and then of their predicted word error."""
        phonemes = self.evidence.phonemes
        fitting = [m for m in published_maps().values() if len(m.left_out(phonemes)) <= _MOST_LEFT_OUT * len(phonemes)]
        return sorted((m.over(phonemes) for m in fitting), key=lambda m: (len(m.visemes), self.word_error(m)))

    def rivals(self, size: int) -> list[VisemeMap]:
        """The published maps of this size. Failing that, those of the next size up, or else the largest."""
        published = self.published()
        sizes = [len(units.visemes) for units in published]
        nearest = min((n for n in sizes if n >= size), default=max(sizes, default=0))
        return [units for units in published if len(units.visemes) == nearest]

    def merges(self, units: VisemeMap) -> list[tuple[list[str], list[str]]]:
        """From the phonemes to one viseme by way of this map, each time by the cheapest merge that is allowed."""
        phonemes, visemes, classes = self.evidence.phonemes, self._grouping(units), self.method.classes(self.evidence)
        costs, grouping, merges = costs_of(self.evidence, WORK), np.arange(len(phonemes)), []

        def merged(pair: tuple[int, int]) -> np.ndarray:
            return np.where(grouping == pair[1], pair[0], grouping)

        for _ in phonemes[1:]:
            pairs = list(combinations(np.unique(grouping).tolist(), 2))  # a group is numbered by its first phoneme
            within = [(a, b) for a, b in pairs if visemes[a] == visemes[b]]
            allowed = within or [(a, b) for a, b in pairs if classes[a] == classes[b]] or pairs
            best = min(allowed, key=lambda pair: cost(merged(pair), costs, float(self.method.looks)))
            first, second = ([phonemes[n] for n in np.flatnonzero(grouping == group)] for group in best)
            merges.append((first, second))
            grouping = merged(best)
        return merges


def survey(evidence: Evidence, method: LooksAndWords) -> Survey:
    """Each size gets one try, so a full search may find a slightly better map of it."""
    costs, quick = costs_of(evidence, WORK), replace(method, tries=1)
    sizes = range(2, min(max(len(evidence.phonemes), 2), _LARGEST) + 1)

    def of_size(size: int) -> VisemeMap:
        return VisemeMap(f"{LEARNED}-{size}", named(quick.search(evidence, costs, size), evidence))

    by_size = dict(zip(sizes, threads.spread(of_size, sizes), strict=True))
    return Survey(evidence, method, costs_of(evidence, _WORK), by_size)
