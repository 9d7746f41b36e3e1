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
_A_VISEME, _A_HALVING = 0.8, 3.0  # in points of word error: one more viseme, and half as much of the looks hidden
_MOST_VISEMES = 2 / 3  # of the phonemes, for a size that is chosen here
_NOISE = 0.02  # of the looks, which is not worth halving
_MOST_LEFT_OUT = 0.2  # of the phonemes, by a published map that is still compared


def _pairs(grouping: np.ndarray, kinds: np.ndarray) -> list[tuple[int, int]]:
    """The pairs of visemes whose first phonemes are of one kind."""
    visemes, firsts = np.unique(grouping, return_index=True)
    return [
        (visemes[a], visemes[b])
        for a, b in combinations(range(len(visemes)), 2)
        if kinds[firsts[a]] == kinds[firsts[b]]
    ]


def _merged(grouping: np.ndarray, pair: tuple[int, int]) -> np.ndarray:
    return np.where(grouping == pair[1], pair[0], grouping)


def _cheapest(
    grouping: np.ndarray, pairs: list[tuple[int, int]], costs: Costs, method: LooksAndWords
) -> tuple[int, int]:
    return min(pairs, key=lambda pair: cost(_merged(grouping, pair), costs, float(method.looks)))


@dataclass(frozen=True)
class Survey:
    evidence: Evidence
    method: LooksAndWords
    costs: Costs
    by_size: dict[int, VisemeMap]

    def _grouping(self, units: VisemeMap) -> np.ndarray:
        return np.array(units.grouping(self.evidence.phonemes))

    def word_error(self, units: VisemeMap) -> float:
        """The phoneme recogniser's on held-out data, and the share of its right words that the map should lose."""
        apart = np.arange(len(self.evidence.phonemes))
        before, after = (100 - predicted_error(grouping, self.costs) for grouping in (apart, self._grouping(units)))
        return self.evidence.word_error + max(100 - self.evidence.word_error, 0) * (1 - after / before)

    def best_size(self) -> int:
        """Where one more viseme stops paying for itself, in predicted word error and in looks."""
        prices = {}
        for size, units in self.by_size.items():
            hidden = hidden_looks(self._grouping(units), self.costs.squares, self.costs.weights)
            prices[size] = self.word_error(units) + _A_HALVING * np.log2(_NOISE + hidden) + _A_VISEME * size
            if hidden < _NOISE or size + 1 > _MOST_VISEMES * len(self.evidence.phonemes):
                break
        return min(prices, key=prices.__getitem__)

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
        for _ in phonemes[1:]:
            pairs = _pairs(grouping, visemes) or _pairs(grouping, classes) or _pairs(grouping, 0 * classes)
            best = _cheapest(grouping, pairs, costs, self.method)
            first, second = ([phonemes[n] for n in np.flatnonzero(grouping == group)] for group in best)
            merges.append((first, second))
            grouping = _merged(grouping, best)
        return merges


def survey(evidence: Evidence, method: LooksAndWords) -> Survey:
    """Each size gets one try, and one from the size above, so a full search may find a slightly better map of it."""
    costs, quick, classes = costs_of(evidence, WORK), replace(method, tries=1), method.classes(evidence)
    sizes = range(2, min(max(len(evidence.phonemes), 2), _LARGEST) + 1)
    found = dict(zip(sizes, threads.spread(lambda size: quick.search(evidence, costs, size), sizes), strict=True))
    for size in reversed(sizes[:-1]):
        above = found[size + 1]
        merged = _merged(above, _cheapest(above, _pairs(above, classes), costs, method))
        found[size] = min(found[size], merged, key=lambda grouping: cost(grouping, costs, float(method.looks)))
    by_size = {size: VisemeMap(f"{LEARNED}-{size}", named(grouping, evidence)) for size, grouping in found.items()}
    return Survey(evidence, method, costs_of(evidence, _WORK), by_size)
