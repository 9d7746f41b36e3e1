"""Random maps, to hold a learned one against."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from lipnet_visemes.language.phones import VOWEL, phone_classes
from lipnet_visemes.visemes.maps import RANDOM, VisemeMap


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


def founders(classes: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """The numbers of so many phonemes, drawn at random but for there being one of each class."""
    order = rng.permutation(len(classes))
    is_first = np.zeros(len(order), bool)
    is_first[np.unique(classes[order], return_index=True)[1]] = True
    return np.concatenate([order[is_first], order[~is_first]])[:size]


def random_map(
    phones: Sequence[str], size: int, rng: np.random.Generator, is_vowel: np.ndarray, name: str = RANDOM
) -> VisemeMap:
    """Each viseme is founded by a phoneme drawn at random, and each other phoneme joins any one of its own class."""
    firsts = founders(is_vowel, size, rng)
    grouping = (rng.random((len(phones), len(firsts))) + (is_vowel[:, None] == is_vowel[firsts])).argmax(1)
    grouping[firsts] = np.arange(len(firsts))
    return VisemeMap.of_grouping(name, phones, grouping.tolist())


@dataclass(frozen=True, kw_only=True)
class RandomMap(VisemeMap):
    """A seeded control, which is drawn once the phonemes are known."""

    size: int
    seed: tuple[int, ...]
    mix: bool
    vowels: Collection[str] | None

    def left_out(self, phones: object) -> list[str]:
        return []

    def over(self, phones: Sequence[str]) -> VisemeMap:
        is_vowel = vowel_flags(phones, self.mix, self.vowels)
        return random_map(phones, self.size, np.random.default_rng(self.seed), is_vowel, self.name)

    def like(self, model: VisemeMap) -> VisemeMap:
        return random_like(model, np.random.default_rng(self.seed), self.mix, self.vowels)


def vowel_flags(phones: Sequence[str], mix: bool, vowels: Collection[str] | None) -> np.ndarray:
    """Which phones a map must keep apart from the rest. With `mix` there are none."""
    return np.array([not mix and kind == VOWEL for kind in phone_classes(phones, vowels).values()])
