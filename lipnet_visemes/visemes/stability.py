"""How far a map holds when it is learned again."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from lipnet_visemes.visemes.clusterers import Evidence
from lipnet_visemes.visemes.distances import adjusted_rand
from lipnet_visemes.visemes.looks import Tokens, looks_of
from lipnet_visemes.visemes.maps import VisemeMap


class Place(NamedTuple):
    phoneme: str
    viseme: str
    sureness: float  # the share of the other maps that put it there too
    otherwise: str  # the viseme that it goes to most often when they do not; empty if it then founds a new one


def seen_as(evidence: Evidence, tokens: Tokens) -> Evidence:
    """With the looks of other tokens."""
    return replace(evidence, **looks_of(tokens, len(evidence.phonemes))._asdict())


def resampled(evidence: Evidence, tokens: Tokens, rng: np.random.Generator) -> Evidence:
    """A Poisson bootstrap of the utterances behind the looks, and of the counts of errors."""
    repeats = rng.poisson(1, tokens.utterances.max(initial=0) + 1)[tokens.utterances]
    return replace(
        seen_as(evidence, tokens.take(np.arange(len(repeats)).repeat(repeats))),
        confusions=rng.poisson(evidence.confusions),
        deletions=rng.poisson(evidence.deletions),
        insertions=rng.poisson(evidence.insertions),
        seed=int(rng.integers(2**32)),
    )


def agreement(units: VisemeMap, others: Sequence[VisemeMap], phonemes: Sequence[str]) -> float:
    """The mean adjusted Rand index, or NaN with no others."""
    return float(np.mean([adjusted_rand(units, other, phonemes) for other in others])) if others else np.nan


def places(units: VisemeMap, others: Sequence[VisemeMap], phonemes: Sequence[str]) -> list[Place]:
    """Each other map's visemes are first paired off with this one's, so that they share the most phonemes."""
    grouping, found = np.array(units.grouping(phonemes)), [Counter[str]() for _ in phonemes]
    names = list(dict.fromkeys(map(units.viseme, phonemes)))
    for other in others:
        theirs = np.array(other.grouping(phonemes))
        shared = np.zeros((theirs.max() + 1, len(names)))
        np.add.at(shared, (theirs, grouping), 1)
        paired = {a: names[b] for a, b in zip(*linear_sum_assignment(-shared), strict=True) if shared[a, b]}
        for visemes, viseme in zip(found, theirs, strict=True):
            visemes[paired.get(viseme, "")] += 1
    result = []
    for phoneme, visemes in zip(phonemes, found, strict=True):
        sureness = visemes.pop(viseme := units.viseme(phoneme), 0) / max(len(others), 1)
        result.append(Place(phoneme, viseme, sureness, max(visemes, key=visemes.__getitem__, default="")))
    return result
