"""Clusterers, which turn evidence about phonemes into a map of a given size. A user's is called just as ours is."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lipnet_visemes.errors import InputError, check_switch, listing
from lipnet_visemes.language.lexicon import Lexicon
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.visemes.linkage import of_size
from lipnet_visemes.visemes.maps import VisemeMap


@dataclass(frozen=True)
class Evidence:
    """What a clusterer is given. None of it comes from the test set.

    Attributes:
        phonemes: all those of the lexicon, sorted, without silence.
        confusions: (phonemes, phonemes), how often each row's was recognised as each column's on held-out data.
        deletions, insertions: (phonemes,), the other errors.
        vowels: those of the phonemes that are vowels.
        lexicon: each word's pronunciations, as tuples of phonemes.
        distances: (phonemes, phonemes), how unlike they look once context is taken out, in deviations of one phoneme.
        durations: (phonemes,), the logarithm of how long each lasts, likewise.
        counts: (phonemes,), the tokens that those two come from.
        sentences: the training text, as tuples of words.
        word_error: the phoneme recogniser's, in percent, on held-out data.
        seed: for whatever the clusterer draws at random.
    """

    phonemes: list[str]
    confusions: np.ndarray
    deletions: np.ndarray
    insertions: np.ndarray
    vowels: list[str]
    lexicon: Lexicon
    distances: np.ndarray
    durations: np.ndarray
    counts: np.ndarray
    sentences: Sequence[tuple[str, ...]]
    word_error: float
    seed: int = 0


Clusterer = Callable[[Evidence, int], Mapping[Any, Collection[str]]]


@dataclass(frozen=True)
class ByConfusions:
    """Use only the confusions, as `cluster --size` does. Vowels join consonants last, unless `mix`."""

    mix: bool = False

    def __post_init__(self) -> None:
        check_switch("callbacks.clustering.method.mix", self.mix)

    def __call__(self, evidence: Evidence, size: int) -> Mapping[str, Sequence[str]]:
        table = np.block([[evidence.confusions, evidence.deletions[:, None]], [evidence.insertions, 0]])
        return of_size(Confusion(evidence.phonemes, table), size, self.mix, evidence.vowels).visemes


def as_map(name: str, visemes: object, phonemes: Sequence[str]) -> VisemeMap:
    """What a clusterer returned, if it is a map of these phonemes."""
    expected = "a clusterer must return {viseme: [phonemes]}"
    if not isinstance(visemes, Mapping):
        raise InputError(f"{expected}, not a {type(visemes).__name__}")
    groups: dict[str, list[str]] = {}
    for viseme, members in visemes.items():
        if isinstance(members, str) or not isinstance(members, Collection):
            raise InputError(f"{expected}, but it gave {viseme!r}: {members!r:.80}")
        if str(viseme) in groups or not str(viseme).strip():
            raise InputError(f"{expected} with a name of its own for each viseme, but it gave {str(viseme)!r}")
        groups[str(viseme)] = sorted(map(str, members))
    placed = Counter(phoneme for members in groups.values() for phoneme in members)
    problems = {
        "are not among evidence.phonemes": sorted(placed.keys() - set(phonemes)),
        "are in it more than once": [phoneme for phoneme, count in placed.items() if count > 1],
        "are missing": [phoneme for phoneme in phonemes if phoneme not in placed],
    }
    for problem, affected in problems.items():
        if affected:
            raise InputError(f"{expected} with each phoneme once, but these {problem}: {listing(affected)}")
    return VisemeMap(name, {viseme: members for viseme, members in groups.items() if members})
