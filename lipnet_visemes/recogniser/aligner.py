"""Forced alignment with a trained system: when each word, phoneme and viseme was said."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.hmm.decoding import force_align
from lipnet_visemes.hmm.kernels import too_long
from lipnet_visemes.hmm.paths import Segment
from lipnet_visemes.language.lexicon import Lexicon
from lipnet_visemes.language.phones import SILENCES
from lipnet_visemes.neural.network import Network
from lipnet_visemes.recogniser.system import System, Word
from lipnet_visemes.visemes.maps import VisemeMap


class Tiers(NamedTuple):
    duration: float
    tiers: dict[str, list[Word]]  # words, phonemes and visemes, without the silences


class Aligner:
    """Words that the system never saw take their pronunciations from `more`, if it has models of their phonemes."""

    def __init__(self, system: System, frame_rate: float, visemes: VisemeMap, more: Lexicon) -> None:
        if isinstance(system.model, Network):
            raise InputError("a network with CTC does not mark where phonemes begin; align with an HMM or a hybrid")
        self.model, self.frame_rate, self.visemes, known = (
            system.model,
            frame_rate,
            visemes,
            set(system.model.topology.phones),
        )
        sayable = {word: kept for word, own in more.items() if (kept := [one for one in own if known.issuperset(one)])}
        self._unsayable = {
            word: sorted(set(more[word][0]) - known) for word in more.keys() - sayable.keys() - system.lexicon.keys()
        }
        self._compiler = self.model.compiler(sayable | system.lexicon)

    def __call__(self, frames: np.ndarray, words: Sequence[str]) -> Tiers:
        for word in (word for word in words if word in self._unsayable):
            raise InputError(f"the run has no model of {listing(self._unsayable[word])}, which {word!r} needs")
        if error := too_long(len(frames), self._compiler.transcript_nodes(words)):
            raise error
        ((path,),) = force_align(self.model, [frames], [self._compiler.transcript(words)])
        if not len(path.arcs):
            raise InputError(f"its {len(frames)} frames are too few for its {len(words)} words")
        phones = [own for own in path.phones(self.model.topology) if own.name not in SILENCES]
        tiers = {
            "words": path.timed_words(self._compiler.words, self.model.topology),
            "phonemes": phones,
            "visemes": [Segment(self.visemes.viseme(own.name), *own[1:]) for own in phones],
        }
        timed = {key: [Word(name, self._time(a), self._time(b)) for name, a, b in own] for key, own in tiers.items()}
        return Tiers(self._time(len(frames)), timed)

    def _time(self, frame: int) -> float:
        return round(frame / self.frame_rate, 6)
