"""Which states share a density, and which share transitions. A viseme map is no more than this."""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

import numpy as np

from lipnet_visemes.language.phones import SIL, SILENCES, SP
from lipnet_visemes.language.topology import Topology


class Tying(NamedTuple):
    density: np.ndarray  # (states,): densities count from zero without gaps
    transition: np.ndarray  # (transitions,): the transition whose probability each one uses


def _firsts(keys: Iterable[Hashable]) -> np.ndarray:
    """For each key, the position where it first occurs."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, n) for n, key in enumerate(keys)])


def tie(topology: Topology, unit: Callable[[str], str] = str) -> Tying:
    """Tie the phones that `unit` gives the same name, which must have the same shape.

    Silences are never part of a unit. `sp` shares the density of `sil`'s middle state, but not its transitions.
    """
    name = {phone: (phone in SILENCES, phone if phone in SILENCES else unit(phone)) for phone in topology.phones}
    pattern = {name[phone]: matrix > 0 for phone, matrix in topology.matrices.items()}
    if unlike := [p for p, matrix in topology.matrices.items() if not np.array_equal(matrix > 0, pattern[name[p]])]:
        raise ValueError(f"{unlike[0]!r} cannot be tied to phones with another topology")
    states = [(SIL, len(topology.matrices[SIL]) // 2) if phone == SP else (phone, i) for phone, i in topology.states]
    density = np.unique(_firsts((name[phone], i) for phone, i in states), return_inverse=True)[1]
    return Tying(density, _firsts((name[phone], i, j) for phone, i, j in topology.transitions))
