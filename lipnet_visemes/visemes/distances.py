"""How alike two maps are."""

from collections.abc import Sequence

import numpy as np

from lipnet_visemes.visemes.maps import VisemeMap


def distances(maps: Sequence[VisemeMap], others: Sequence[VisemeMap], phones: Sequence[str]) -> np.ndarray:
    """(maps, others): the variation of information, H(a | b) + H(b | a) in bits, with every phoneme equally likely.

    It is a metric, and is zero only for maps that group the phonemes alike.
    """
    groupings = (np.array([viseme_map.grouping(phones) for viseme_map in side]) for side in (maps, others))
    a, b = ((grouping[:, :, None] == grouping[:, None, :]).astype(float) for grouping in groupings)
    shared = np.einsum("aij,bij->abi", a, b)
    return np.log2(a.sum(2)[:, None] * b.sum(2) / shared**2).mean(2)


def most_typical(maps: Sequence[VisemeMap], phones: Sequence[str]) -> VisemeMap:
    """The map that is closest to all the others."""
    return maps[int(distances(maps, maps, phones).sum(1).round(9).argmin())]


def adjusted_rand(first: VisemeMap, second: VisemeMap, phones: Sequence[str]) -> float:
    """How far two maps agree on which pairs of phonemes share a viseme: 1 for the same map, and 0 by chance."""
    i, j = np.triu_indices(len(phones), 1)
    groupings = (np.array(viseme_map.grouping(phones)) for viseme_map in (first, second))
    a, b = (grouping[i] == grouping[j] for grouping in groupings)
    chance, most = a.sum() * b.sum() / max(len(a), 1), (a.sum() + b.sum()) / 2
    return float(((a & b).sum() - chance) / (most - chance)) if most != chance else 1.0
