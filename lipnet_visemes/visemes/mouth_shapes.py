"""Which of the animators' mouth shapes, A to H as Rhubarb Lip Sync names them, stands for each viseme."""

from collections import Counter

from lipnet_visemes.language.phones import VOWEL, phone_class
from lipnet_visemes.visemes.maps import GARBAGE, VisemeMap

_SHAPES = VisemeMap(  # where a viseme's phonemes are split evenly, the earlier shape is the more telling
    "rhubarb",
    {
        "A": "b m p".split(),
        "G": "f v".split(),
        "F": "ow ua uh uw w".split(),
        "D": "aa aw ay".split(),
        "E": "ao er oh oy".split(),
        "C": "ae ah ax ea eh ey".split(),
        "B": "ch d dh g hh ia ih iy jh k n ng r s sh t th y z zh".split(),
        "H": ["l"],
    },
)


def shape_of(phoneme: str) -> str:
    if _SHAPES.left_out([phoneme]):
        return "C" if phone_class(phoneme) == VOWEL else "B"
    return _SHAPES.viseme(phoneme)


def mouth_shapes(units: VisemeMap) -> dict[str, str]:
    """Each viseme takes the shape that most of its phonemes have. Those in `gar` have nothing in common."""
    votes = {viseme: Counter(map(shape_of, members)) for viseme, members in units.visemes.items() if viseme != GARBAGE}
    return {viseme: max(_SHAPES.visemes, key=counts.__getitem__) for viseme, counts in votes.items()}
