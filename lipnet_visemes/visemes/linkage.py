"""Maps of any size from a confusion matrix alone."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from lipnet_visemes.language.phones import phone_classes
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.visemes.maps import LEARNED, VisemeMap

MERGED = "merged"


def merging(confusion: Confusion, mix: bool = False, vowels: Collection[str] | None = None) -> Iterator[VisemeMap]:
    """From one fewer viseme than phonemes down to two, each time joining the two that are most confused.

    That is by the mean, over their phonemes' pairs, of P(a | b) + P(b | a). Vowels join consonants last, unless `mix`.
    """
    labels = confusion.labels
    rates = confusion.matrix / np.maximum(confusion.table[:-1].sum(1, keepdims=True), 1)
    classes = np.array(list(phone_classes(labels, vowels).values()))
    alike = rates + rates.T - (0 if mix else 3) * (classes[:, None] != classes)
    groups = [[n] for n in range(len(labels))]
    while len(groups) > 2:
        shares = np.array([np.bincount(group, minlength=len(labels)) / len(group) for group in groups])
        means = (shares @ alike @ shares.T).round(12)
        i, j = max(combinations(range(len(groups)), 2), key=means.__getitem__)
        groups[i] += groups.pop(j)
        visemes = {f"v{n:02}": sorted(labels[k] for k in group) for n, group in enumerate(groups, 1)}
        yield VisemeMap(f"{MERGED}-{len(groups)}", visemes)


def of_size(confusion: Confusion, size: int, mix: bool = False, vowels: Collection[str] | None = None) -> VisemeMap:
    apart = VisemeMap.of_grouping(LEARNED, confusion.labels, range(len(confusion.labels)))
    merged = (replace(units, name=LEARNED) for units in merging(confusion, mix, vowels) if len(units.visemes) == size)
    return next(merged, apart)
