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
from lipnet_visemes.recogniser.system import System, Word
from lipnet_visemes.visemes.maps import VisemeMap

_WINDOW, _OVERLAP = 2000, 4  # frames, and words


class Tiers(NamedTuple):
    duration: float
    tiers: dict[str, list[Word]]  # words, phonemes and visemes, without the silences


class Aligner:
    """Words that the system never saw take their pronunciations from `more`, if it has models of their phonemes."""

    def __init__(self, system: System, frame_rate: float, visemes: VisemeMap, more: Lexicon) -> None:
        if not system.model.marks_boundaries:
            raise InputError("a network with CTC does not mark where phonemes begin; align with an HMM or a hybrid")
        self.model, self.frame_rate, self.visemes = system.model, frame_rate, visemes
        known = set(system.model.topology.phones)
        sayable = {
            word: kept
            for word, variants in more.items()
            if (kept := [variant for variant in variants if known.issuperset(variant)])
        }
        self._unsayable = {
            word: sorted(set(more[word][0]) - known) for word in more.keys() - sayable.keys() - system.lexicon.keys()
        }
        self._compiler = self.model.compiler(sayable | system.lexicon)

    def _segments(
        self, frames: np.ndarray, words: Sequence[str], start: int, may_stop: bool
    ) -> tuple[list[Segment], list[Segment]]:
        """The words and the phonemes of frames that begin at the frame `start`."""
        if too_long(len(frames), self._compiler.transcript_nodes(words)):
            raise InputError(
                f"the words could not be followed past {self._time(start):g} s; do they match the recording?"
            )
        ((path,),) = force_align(self.model, [frames], self._compiler.transcripts([words], may_stop))
        if not len(path.arcs):
            raise InputError(f"{len(frames)} frames are too few for {len(words)} words")
        phones = [phone for phone in path.phones(self.model.topology) if phone.name not in SILENCES]
        spoken = path.timed_words(self._compiler.words, self.model.topology)
        spoken, phones = ([Segment(name, a + start, b + start) for name, a, b in tier] for tier in (spoken, phones))
        return spoken, phones

    def _in_windows(self, frames: np.ndarray, words: Sequence[str]) -> tuple[list[Segment], list[Segment]]:
        """The exact search grows with the square of a recording's length, so a long one goes a window at a time.

        A window starts at a word that is settled, and its last part is left to the next.
        """
        spoken, phones, size = list[Segment](), list[Segment](), _WINDOW
        while True:
            first = max(len(spoken) - _OVERLAP, 0)
            start = spoken[first].start if first else 0
            is_last = len(frames) - start <= 2 * size
            window = (
                (frames[start:], words[first:])
                if is_last
                else (frames[start : start + size], words[first : first + size // 6])
            )
            window_words, window_phones = self._segments(*window, start, not is_last)
            new = [word for word in window_words[len(spoken) - first :] if is_last or word.end < start + 2 * size // 3]
            if new:  # the word before may have ended a little later in the last window
                begins = new[0].start
                if spoken and phones[-1].start >= begins:
                    spoken, phones, size = spoken[:first], [phone for phone in phones if phone.start < start], 2 * size
                    continue
                spoken, phones = (
                    [*tier[:-1], *(x._replace(end=min(x.end, begins)) for x in tier[-1:])] for tier in (spoken, phones)
                )
                spoken = spoken + new
                phones = phones + [phone for phone in window_phones if begins <= phone.start < new[-1].end]
            if is_last:
                return spoken, phones
            size *= 1 if new else 2

    def __call__(self, frames: np.ndarray, words: Sequence[str]) -> Tiers:
        for word in (word for word in words if word in self._unsayable):
            raise InputError(f"the run has no model of {listing(self._unsayable[word])}, which {word!r} needs")
        spoken, phones = self._in_windows(frames, words)
        visemes = [Segment(self.visemes.viseme(phone.name), *phone[1:]) for phone in phones]
        tiers = {"words": spoken, "phonemes": phones, "visemes": visemes}
        timed = {key: [Word(name, self._time(a), self._time(b)) for name, a, b in tier] for key, tier in tiers.items()}
        return Tiers(self._time(len(frames)), timed)

    def _time(self, frame: int) -> float:
        return round(frame / self.frame_rate, 6)
