"""Score recognised words as words, as their first pronunciations, and as those through one fixed map."""

from collections.abc import Sequence
from dataclasses import dataclass

from lipnet_visemes.language.lexicon import Lexicon, pronounce
from lipnet_visemes.scoring.alignment import Alignment, Tokens, align
from lipnet_visemes.visemes.maps import VisemeMap


@dataclass(frozen=True)
class Scorer:
    lexicon: Lexicon
    map: VisemeMap

    def __call__(self, references: Sequence[Tokens], hypotheses: Sequence[Tokens]) -> dict[str, Alignment]:
        sides = references, hypotheses
        words = {word for side in sides for sentence in side for word in sentence}
        spellings = {
            "phoneme": {word: pronounce([word], self.lexicon) for word in words},
            "viseme": {word: self.map.translate([word], self.lexicon) for word in words},
        }
        return {"word": align(*sides)} | {
            unit: align(
                *([[token for word in sentence for token in spelled[word]] for sentence in side] for side in sides)
            )
            for unit, spelled in spellings.items()
        }
