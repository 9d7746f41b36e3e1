"""Maps of any size from a confusion matrix alone."""

from collections.abc import Collection, Iterator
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
    """Ward's clustering of what each phoneme is taken for, by Hellinger's distance. Vowels join consonants last."""
    labels = confusion.labels
    profiles = np.sqrt(confusion.matrix / np.maximum(confusion.matrix.sum(1, keepdims=True), 1e-30))
    classes, lengths = np.array(list(phone_classes(labels, vowels).values())), np.square(profiles).sum(1)
    costs = lengths[:, None] + lengths - 2 * profiles @ profiles.T
    costs = costs.round(12) + (0 if mix else 2 * len(labels)) * (classes[:, None] != classes)
    np.fill_diagonal(costs, np.inf)
    grouping, sizes = np.arange(len(labels)), np.ones(len(labels))
    for _ in range(len(labels) - size):  # Lance and Williams' update; importing SciPy's would double the command's time
        a, b = divmod(int(costs.argmin()), len(labels))
        joined = (sizes[a] + sizes) * costs[a] + (sizes[b] + sizes) * costs[b] - sizes * costs[a, b]
        costs[a] = costs[:, a] = joined / (sizes[a] + sizes[b] + sizes)
        costs[b] = costs[:, b] = np.inf
        grouping[grouping == b], sizes[a] = a, sizes[a] + sizes[b]
    return VisemeMap.of_grouping(LEARNED, labels, grouping.tolist())
