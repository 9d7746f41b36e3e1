"""How alike two maps are."""

from collections.abc import Sequence

import numpy as np

from lipnet_visemes.visemes.maps import VisemeMap


def distances(maps: Sequence[VisemeMap], others: Sequence[VisemeMap], phones: Sequence[str]) -> np.ndarray:
    """(maps, others): the variation of information, H(a | b) + H(b | a) in bits, with every phoneme equally likely.

    It is a metric, and is zero only for maps that group the phonemes alike.
    """
    groupings = (np.array([own.grouping(phones) for own in side]) for side in (maps, others))
    a, b = ((own[:, :, None] == own[:, None, :]).astype(float) for own in groupings)
    shared = np.einsum("aij,bij->abi", a, b)
    return np.log2(a.sum(2)[:, None] * b.sum(2) / shared**2).mean(2)


def most_typical(maps: Sequence[VisemeMap], phones: Sequence[str]) -> VisemeMap:
    """The map that is closest to all the others."""
    return maps[int(distances(maps, maps, phones).sum(1).round(9).argmin())]
