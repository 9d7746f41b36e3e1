"""Open a corpus's utterances, and find which cannot be trained on and why."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lipnet_visemes.corpora.corpus import TEST, TRAIN, VALIDATION, Utterance
from lipnet_visemes.corpora.splits import by_speaker
from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.features.dynamics import resampled_length
from lipnet_visemes.hmm.kernels import too_long
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.recogniser.conforming import Mouths
from lipnet_visemes.recogniser.duplicates import Finder, Said
from lipnet_visemes.recogniser.forms import FeatureForm, Form
from lipnet_visemes.recogniser.recordings import Opener, Recording, usual_rate
from lipnet_visemes.recogniser.settings import SOUND

_FAR_OUT = 100


class Screen:
    """`causes` gathers why utterances were turned down, by id."""

    def __init__(self, opener: Opener, compiler: Compiler) -> None:
        self.opener, self.compiler, self._features = opener, compiler, opener.features
        self._opened: dict[str, Recording | InputError] = {}
        self.causes: dict[str, InputError] = {}

    @classmethod
    def learning(cls, utterances: Sequence[Utterance], opener: Opener, compiler: Compiler) -> "Screen":
        """A screen that learns its trackers, or the size of its mouths, from the utterances on the training side."""
        speakers = by_speaker(u for u in utterances if u.side == TRAIN)
        opener.trackers.learn_from({speaker: {u.id: u.load for u in group} for speaker, group in speakers.items()})
        if not opener.features.listens:
            opener.conform = Mouths.usual_in([u.load for u in utterances if u.side == TRAIN], opener.trackers)
        return cls(opener, compiler)

    def open(self, utterances: Sequence[Utterance]) -> list[Recording | InputError]:
        """Each side is tracked in batches of its own, so that not even rounding passes from one to another."""
        listens = self._features.listens
        for side in dict.fromkeys(u.side for u in utterances if u.id not in self._opened):
            new = [u for u in utterances if u.side == side and u.id not in self._opened]
            opened = self.opener(
                [u.hear if listens else u.load for u in new],
                f"{side} {'sounds' if listens else 'clips'}",
                [u.speaker for u in new],
            )
            self._opened.update(zip((u.id for u in new), opened, strict=True))
        return [self._opened[u.id] for u in utterances]

    def recordings(self, utterances: Sequence[Utterance]) -> list[Recording]:
        """Those of the utterances that could be opened."""
        return [item for item in self.open(utterances) if isinstance(item, Recording)]

    def inputs(self, utterances: Sequence[Utterance]) -> tuple[list[Recording], list[str]]:
        """Usable utterances' recordings and speakers, as a front end takes them."""
        return self.recordings(utterances), [u.speaker for u in utterances]

    def of_sound(self) -> "Screen":
        return Screen(Opener(self.opener.cache, SOUND), self.compiler)

    def turned_down(self, utterances: Sequence[Utterance]) -> list[tuple[Utterance, InputError]]:
        return [(u, self.causes[u.id]) for u in utterances if u.id in self.causes]

    def too_few(self, problem: str, utterances: Sequence[Utterance]) -> InputError:
        return InputError(problem + "".join(f"\n  {u.id}: {cause}" for u, cause in self.turned_down(utterances)[:5]))

    def _objection(self, utterance: Utterance, recording: Recording, rate: float) -> InputError | None:
        if recording.faceless > recording.frames / 2:
            return InputError(recording.gaps)
        frames = resampled_length(recording.frames, recording.frame_rate, rate)
        if frames < (fewest := self.compiler.fewest_frames(utterance.words)):
            return InputError(f"too short: it has {frames} frames at {rate:g} a second, and its states need {fewest}")
        return too_long(frames, self.compiler.transcript_nodes(utterance.words))

    def _text_objection(self, utterance: Utterance) -> InputError | None:
        return self.compiler.unknown(utterance.words) if utterance.words else InputError("its text has no words")

    def usable(
        self, utterances: Sequence[Utterance], rate: float | None = None, form: Form | None = None
    ) -> list[bool]:
        """Whether each can be trained on: at its own frame rate and in any form, unless these are given."""
        self.causes |= {u.id: cause for u in utterances if (cause := self._text_objection(u))}
        left = [u for u in utterances if u.id not in self.causes]
        for utterance, item in zip(left, self.open(left), strict=True):
            if isinstance(item, InputError):
                self.causes[utterance.id] = item
                continue
            frame_rate = rate or self._features.rate_for(item.frame_rate)
            if cause := item.unlike(form or item.form) or self._objection(utterance, item, frame_rate):
                self.causes[utterance.id] = cause
        return [u.id not in self.causes for u in utterances]

    def copies(self, utterances: Sequence[Utterance], of: Sequence[Utterance]) -> list[tuple[Utterance, Utterance]]:
        """Each of the utterances that is the same recording as one of the others, with that one."""
        pool, wanted = (
            [(u, item) for u, item in zip(side, self.open(side), strict=True) if isinstance(item, Recording)]
            for side in (utterances, of)
        )
        find = Finder(self.opener.cache, self._features.listens)
        pairs = find(*([Said(recording, u.words) for u, recording in side] for side in (wanted, pool)))
        return [(pool[m][0], wanted[n][0]) for n, m in sorted(pairs) if pool[m][0].id != wanted[n][0].id]

    def copies_together(self, utterances: Sequence[Utterance]) -> list[Utterance]:
        """Mend a split that was drawn at random: a test utterance with a copy in training joins it there."""
        readable = [u for u in utterances if not self._text_objection(u)]
        train, test = ([u for u in readable if u.side == side] for side in (TRAIN, TEST))
        moved = {twin.id for _, twin in self.copies(train, test)}
        moved = moved if len(moved) < len(test) else set()
        return [replace(u, side=TRAIN) if u.id in moved else u for u in utterances]

    def turn_down_strays(self, utterances: Sequence[Utterance], held_out: Sequence[Utterance]) -> None:
        """Turn down copies of held-out data, and features so far out of range that they would ruin the z-scores."""
        twins = {u.id: twin for u, twin in self.copies(utterances, held_out) if twin.side != u.side}
        recordings = self.recordings(utterances)
        usual = statistics.median(recording.peak for recording in recordings) if recordings else 0
        parts: dict[Path, list[tuple[float, float, Utterance]]] = {}
        for other, item in zip(held_out, self.open(held_out), strict=True):
            if other.span and isinstance(item, Recording):
                path, start = other.span
                parts.setdefault(path.resolve(), []).append((start, start + item.seconds, other))

        def overlapped(utterance: Utterance, seconds: float) -> Utterance | None:
            """A held-out clip of the same recording that shares over half of the shorter one's time."""
            path, start = utterance.span or (None, 0)
            for a, b, other in parts.get(path.resolve(), ()) if path and parts else ():
                if other.side != utterance.side and min(b, start + seconds) - max(a, start) > min(b - a, seconds) / 2:
                    return other
            return None

        for utterance, recording in zip(utterances, recordings, strict=True):
            if twin := twins.get(utterance.id) or overlapped(utterance, recording.seconds):
                self.causes[utterance.id] = InputError(f"it holds the same data as {twin.id}, of the {twin.side} set")
            elif recording.peak > _FAR_OUT * usual > 0:
                cause = f"a feature reaches {recording.peak:g}, where those of most utterances stay near {usual:g}"
                self.causes[utterance.id] = InputError(cause)

    def without_copies(self, utterances: Sequence[Utterance]) -> list[Utterance]:
        """Of usable utterances that hold the same data, only the first. A copy might be tested on what it trained."""
        place = {u.id: n for n, u in enumerate(utterances)}
        for pair in self.copies(utterances, utterances):
            first, later = sorted(pair, key=lambda u: place[u.id])
            self.causes.setdefault(later.id, InputError(f"it holds the same data as {first.id}"))
        return [u for u in utterances if u.id not in self.causes]

    def one_form(self, utterances: Sequence[Utterance], advice: str) -> Form | None:
        """The form of data that most of each speaker's utterances hold, which must be the same for all."""
        speakers = {
            Counter(recording.form for recording in self.recordings(group)).most_common(1)[0][0]: speaker
            for speaker, group in by_speaker(utterances).items()
        }
        if len(speakers) > 1:
            widths = [form.width for form in speakers if isinstance(form, FeatureForm)]
            if len(widths) == len(speakers):
                advice = f"cut them to a common width with features.width={min(widths)}, or {advice}"
            forms = listing(f"{speaker} has {form}" for form, speaker in speakers.items())
            raise InputError(f"one model cannot read these speakers' data: {forms}; {advice}")
        return next(iter(speakers), None)

    def trainable(self, utterances: Sequence[Utterance]) -> list[Utterance]:
        """The usable utterances outside the test set that hold the same form of data as most do."""
        validation, test = ([u for u in utterances if u.side == side] for side in (VALIDATION, TEST))
        utterances = [u for u in utterances if u.side != TEST]
        self.usable(utterances)
        self.turn_down_strays([u for u in utterances if u.id not in self.causes], validation + test)
        kept = [u for u in utterances if u.id not in self.causes]
        form = self.one_form(kept, "see corpus.speakers")
        while kept:  # until dropping utterances no longer moves the usual frame rate
            rate = self._features.rate_for(usual_rate(self.recordings(kept)))
            if all(self.usable(kept, rate, form)):
                break
            kept = [u for u in kept if u.id not in self.causes]
        return kept
