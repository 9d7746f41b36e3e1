"""What the names in `units` stand for."""

import re
from collections.abc import Collection
from pathlib import Path

from lipnet_visemes.errors import check_number
from lipnet_visemes.visemes.controls import RandomMap
from lipnet_visemes.visemes.maps import CHARACTERS, PHONEMES, RANDOM, WORDS, VisemeMap, load_map

_USUAL_SIZE = 12


def load_units(units: str, seed: int, mix: bool, vowels: Collection[str] | None) -> VisemeMap | None:
    """As `load_map`, or characters, words or a random map. None stands for phonemes.

    `random-9` has nine visemes, and `random-9-2` is another such. The other arguments are for those.
    """
    if units == PHONEMES:
        return None
    if units in (CHARACTERS, WORDS) and not Path(units).is_file():
        return VisemeMap(units, {}, units)
    if (drawn := re.fullmatch(rf"{RANDOM}(?:-(\d{{1,9}}))?(?:-(\d{{1,9}}))?", units)) and not Path(units).is_file():
        size, number = int(drawn[1] or _USUAL_SIZE), int(drawn[2] or 1)
        check_number(f"the size of {units}", size, 2, 1000, whole=True)
        return RandomMap(units, {}, size=size, seed=(seed, size, number), mix=mix, vowels=vowels)
    return load_map(units)
