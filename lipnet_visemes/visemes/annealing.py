"""The clusterer behind `learned`: simulated annealing of a map's looks and its predicted word error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from lipnet_visemes import threads
from lipnet_visemes.defaults import defaults
from lipnet_visemes.errors import check_number, check_switch
from lipnet_visemes.visemes.clusterers import Evidence
from lipnet_visemes.visemes.controls import founders
from lipnet_visemes.visemes.costs import Costs, costs_of, hidden_looks, predicted_error
from lipnet_visemes.visemes.maps import VisemeMap

WORK = 6000
"""Steps of word alignment for each map that is tried."""

_HOT, _COLD = 0.25, 0.02  # of the mean change in cost that a step would make
_SWAPS = 0.2
_FEWEST = 20  # phonemes that the steps are counted for
_REMEMBERED = 4093  # costs, since the same maps are tried again and again as it cools


@njit(cache=True, nogil=True)
def cost(grouping: np.ndarray, costs: Costs, looks: float) -> float:
    hidden = hidden_looks(grouping, costs.squares, costs.weights)
    return predicted_error(grouping, costs) + looks * np.sqrt(hidden)


@njit(cache=True, nogil=True)
def _key(grouping: np.ndarray) -> int:
    """A 64-bit hash."""
    key = 1
    for viseme in grouping:
        key = (key ^ viseme) * 0x100000001B3 + 1
    return key


@njit(cache=True, nogil=True)
def _anneal(
    grouping: np.ndarray, partners: np.ndarray, draws: np.ndarray, costs: Costs, looks: float
) -> tuple[float, np.ndarray]:
    """The cheapest map that is met, and its cost. A step moves a phoneme to its partner's viseme, or swaps the two.

    Where that would empty a viseme, a third phoneme takes it over. `partners` is (steps, 3), and `draws` (steps, 2).
    """
    current = least = cost(grouping, costs, looks)
    best, keys, prices = grouping, np.zeros(_REMEMBERED, np.int64), np.zeros(_REMEMBERED)
    changes, tries = 0.0, 0
    for step in range(len(partners)):
        moved, partner, third = partners[step]
        old, new = grouping[moved], grouping[partner]
        if old == new:
            continue
        tried = grouping.copy()
        tried[moved] = new
        if not (tried == old).any():
            if (tried == tried[third]).sum() == 1:
                continue
            tried[third] = old
        elif draws[step, 0] < _SWAPS:
            tried[partner] = old
        key = _key(tried)
        slot = key % _REMEMBERED
        if keys[slot] != key:
            keys[slot], prices[slot] = key, cost(tried, costs, looks)
        price = prices[slot]
        changes, tries = changes + abs(price - current), tries + 1
        temperature = changes / tries * _HOT * (_COLD / _HOT) ** (step / len(partners))
        if price < current - temperature * np.log(1 - draws[step, 1]):
            grouping, current = tried, price
            if price < least:
                best, least = tried, price
    return least, best


def _start(classes: np.ndarray, squares: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Each phoneme joins the nearest founder of its class."""
    centres = founders(classes, size, rng)
    grouping = np.where(classes[:, None] == classes[centres], squares[:, centres], np.inf).argmin(1)
    grouping[centres] = np.arange(size)
    return grouping


def _partners(classes: np.ndarray, squares: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    """For each step a phoneme, another of its class that is more often one that looks like it, and any third."""
    nearest = np.where(classes[:, None] == classes, squares, np.inf).argsort(1, kind="stable")
    moved, third = rng.integers(len(classes), size=(2, steps))
    others = (classes[:, None] == classes).sum(1)[moved] - 1
    rank = np.minimum(1 + (others * rng.random(steps) ** 1.5).astype(int), others)
    return np.column_stack([moved, nearest[moved, rank], third])


def named(grouping: Sequence[int] | np.ndarray, evidence: Evidence) -> dict[str, list[str]]:
    """The consonants' visemes come first, and each kind in the order of its phonemes."""
    order = sorted(range(len(grouping)), key=lambda n: evidence.phonemes[n] in evidence.vowels)
    return VisemeMap.of_grouping("", [evidence.phonemes[n] for n in order], [grouping[n] for n in order]).visemes


@dataclass(frozen=True)
class LooksAndWords:
    """Find the map with the least predicted word error plus `looks` times the spread within its visemes.

    The spread is the root mean square distance of a phoneme's pose from its viseme's, as a share of that from the mean.

    docs/maps.md has the method. Vowels and consonants stay apart, unless `mix`.

    Args:
        looks: in points of word error. Raise it for animation, and lower it for recognition.
        tries: how often the search starts afresh.
        sweeps: the steps of each try, for each phoneme.
    """

    looks: float = defaults("callbacks/default", "clustering").looks
    mix: bool = False
    tries: int = 4
    sweeps: int = 100

    def __post_init__(self) -> None:
        check_number("callbacks.clustering.method.looks", self.looks, 0, 1e6)
        check_switch("callbacks.clustering.method.mix", self.mix)
        check_number("callbacks.clustering.method.tries", self.tries, 1, 1000, whole=True)
        check_number("callbacks.clustering.method.sweeps", self.sweeps, 1, 10_000, whole=True)

    def __call__(self, evidence: Evidence, size: int) -> Mapping[str, Sequence[str]]:
        return named(self.search(evidence, costs_of(evidence, WORK), size), evidence)

    def classes(self, evidence: Evidence) -> np.ndarray:
        """(phonemes,): only those of one class may share a viseme."""
        return np.array([not self.mix and phoneme in evidence.vowels for phoneme in evidence.phonemes], int)

    def search(self, evidence: Evidence, costs: Costs, size: int) -> np.ndarray:
        """Each phoneme's viseme, by number."""
        classes, rng = self.classes(evidence), np.random.default_rng(evidence.seed)
        if size >= len(classes):
            return np.arange(len(classes))
        steps = self.sweeps * max(len(classes), _FEWEST)

        def attempt(rng: np.random.Generator) -> tuple[float, np.ndarray]:
            start, partners = _start(classes, costs.squares, size, rng), _partners(classes, costs.squares, steps, rng)
            return _anneal(start, partners, rng.random((steps, 2)), costs, float(self.looks))

        return min(threads.spread(attempt, rng.spawn(self.tries)), key=lambda outcome: outcome[0])[1]
