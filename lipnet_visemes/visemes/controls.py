"""Maps to hold a learned one against: random ones, and the best of each size."""

from collections.abc import Collection, Iterator
from itertools import combinations

import numpy as np

from lipnet_visemes.language.phones import phone_classes
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.visemes.maps import VisemeMap

RANDOM, MERGED = "random", "merged"


def random_like(
    model: VisemeMap, rng: np.random.Generator, mix: bool = False, vowels: Collection[str] | None = None
) -> VisemeMap:
    """Visemes of the same sizes with the phonemes shuffled: vowels among vowels and consonants among consonants.

    The clustering rule keeps those apart whatever the confusions say, unless it may `mix` them, and so does this.
    """
    classes: dict[str, list[str]] = {}
    phones = sorted(phone for members in model.visemes.values() for phone in members)
    for phone, kind in phone_classes(phones, vowels).items():
        classes.setdefault("" if mix else kind, []).append(phone)
    swap = {
        old: new for group in classes.values() for old, new in zip(group, rng.permutation(group).tolist(), strict=True)
    }
    return VisemeMap(
        RANDOM, {viseme: sorted(map(swap.__getitem__, members)) for viseme, members in model.visemes.items()}
    )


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
