"""A run's front end and one of its systems, from files to words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, repeat
from pathlib import Path

import numpy as np

from lipnet_visemes import devices, progress
from lipnet_visemes.errors import InputError, check_number, listing
from lipnet_visemes.formats.files import read_source
from lipnet_visemes.hmm.decoders import choose_decoder
from lipnet_visemes.hmm.kernels import too_long
from lipnet_visemes.plugins import Trust
from lipnet_visemes.recogniser.forms import MouthForm
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.recordings import Opener, Recording
from lipnet_visemes.recogniser.system import Sentence, System, Word
from lipnet_visemes.recogniser.trackers import Trackers
from lipnet_visemes.store.cache import Cache
from lipnet_visemes.store.facts import SystemFacts
from lipnet_visemes.store.run import TRACKERS, Run, front_end_of, model_of

NEW_SPEAKER = "new"

Source = str | Path | np.ndarray
"""A file, or an array of features or of uint8 pictures of a mouth."""
Frames = np.ndarray | InputError
Recognised = list[Sentence] | InputError


def frames_of(
    front_end: FrontEnd, opened: Sequence[Recording | InputError], speakers: Sequence[str], cache: Cache
) -> list[Frames]:
    """Each recording's frames, or the reason that it has none."""
    checked = [item if isinstance(item, InputError) else front_end.objection(item) or item for item in opened]
    good = [(item, speaker) for item, speaker in zip(checked, speakers, strict=True) if isinstance(item, Recording)]
    frames = iter(front_end([item for item, _ in good], [speaker for _, speaker in good], cache))
    return [item if isinstance(item, InputError) else next(frames) for item in checked]


def ready(system: System, frames: Sequence[Frames], speakers: Sequence[str]) -> list[Frames]:
    good = [(x, speaker) for x, speaker in zip(frames, speakers, strict=True) if not isinstance(x, InputError)]
    prepared = iter(system.ready([x for x, _ in good], [speaker for _, speaker in good]))
    return [x if isinstance(x, InputError) else next(prepared) for x in frames]


def sentences_of(
    system: System,
    frames: Sequence[Frames],
    frame_rate: float,
    decoder: str = "viterbi",
    count: int = 1,
    confident: bool = False,
) -> list[Recognised]:
    """Each utterance's best sentences, or the reason that it has none. If `confident`, the best has confidences."""
    nodes = int(system.graph.nodes[0])
    checked = [x if isinstance(x, InputError) else too_long(len(x), nodes) or x for x in frames]
    good = [x for x in checked if not isinstance(x, InputError)]
    lists = system.recognise(good, frame_rate, decoder, count)
    if confident and (decoded := [(x, n_best) for x, n_best in zip(good, lists, strict=True) if n_best]):
        confidences = system.confidences([x for x, _ in decoded], [n_best[0] for _, n_best in decoded], frame_rate)
        for (_, n_best), of_words in zip(decoded, confidences, strict=True):
            n_best[0] = n_best[0]._replace(confidences=of_words)
    remaining = iter(lists)

    def result(x: np.ndarray) -> Recognised:
        return next(remaining) or InputError(f"no sentence fits its {len(x)} frames at {frame_rate:g} a second")

    return [x if isinstance(x, InputError) else result(x) for x in checked]


@dataclass(frozen=True)
class Recogniser:
    """One system of a run, with all that it needs to read a file. `Recogniser.load("runs/grid")` makes one."""

    front_end: FrontEnd
    system: System
    opener: Opener
    speaker: str
    decoder: str = "viterbi"

    @classmethod
    def load(
        cls,
        folder: str | Path,
        system: str | None = None,
        speaker: str | None = None,
        cache: Path | None = None,
        decoder: str = "auto",
        device: str = "auto",
        trust: Trust = (),
    ) -> "Recogniser":
        """Load the system that did best on validation data, among those with this name, model or map if given."""
        with (run := Run(Path(folder))).checked():
            return cls.of(run, run.best_system(system, speaker), speaker, cache, decoder, device, trust)

    @classmethod
    def of(
        cls,
        whole: Run,
        entry: SystemFacts,
        speaker: str | None,
        cache: Path | None,
        decoder: str,
        device: str,
        trust: Trust,
    ) -> "Recogniser":
        folder, decoder, place = whole.folder, choose_decoder(decoder), devices.choose(device)
        with whole.checked():
            run = whole.holding(entry)
            front_end = FrontEnd.load(run.verified(front_end_of(entry)), place, trust)
            speakers = run.about["train_speakers"]
            choices = f"{listing(speakers, 50)}; or {NEW_SPEAKER} for anyone else"
            if speaker is None and front_end.needs_speaker:
                raise InputError(
                    f"{folder} has z-scores or AAMs for several speakers, so name one with --speaker: {choices}"
                )
            if speaker not in (None, NEW_SPEAKER, *speakers):
                raise InputError(f"{folder} was not trained on the speaker {speaker!r}; choose from {choices}")
            trackers = Trackers.load(run.verified(TRACKERS), run.about, place)
            opener = Opener(Cache(cache), front_end.settings, trackers, conform=front_end.conforming(trackers))
            speaker = speaker or entry.get("speaker", speakers[0] if len(speakers) == 1 else NEW_SPEAKER)
            return cls(front_end, System.load(run.verified(model_of(entry)), place, trust), opener, speaker, decoder)

    def frames(self, paths: Sequence[Source], landmarks: Sequence[Path] = ()) -> list[Frames]:
        """Each file's frames, as the system reads them. Videos may each come with a file of `landmarks`."""
        if isinstance(paths, str | Path):
            raise InputError(f"give a list of files, such as [{str(paths)!r}]")
        if getattr(paths, "ndim", 0) == 2:
            raise InputError("give a list of arrays, such as [features]")
        speakers, rate = [self.speaker] * len(paths), self.front_end.source_rate
        form = self.front_end.form
        pictures = "auto" if isinstance(form, MouthForm) and form.landmarks is None else "faces"
        files = zip(paths, chain(landmarks, repeat(None)), strict=False)
        loads = [partial(read_source, path, rate, marks, pictures) for path, marks in files]
        for path, item in zip(paths, opened := self.opener(loads, speakers=speakers), strict=True):
            if isinstance(item, Recording) and item.faceless:
                progress.say(f"{path}: bridged: {item.gaps}")
        return ready(self.system, frames_of(self.front_end, opened, speakers, self.opener.cache), speakers)

    def n_best(
        self, paths: Sequence[Source], count: int, confident: bool = False, landmarks: Sequence[Path] = ()
    ) -> list[Recognised]:
        """Each file's best sentences, best first. More than one needs k2."""
        check_number("the number of sentences", count, 1, 1000, whole=True)
        if count > 1 and self.decoder != "k2":
            raise InputError("n-best lists need the k2 decoder; `lipnet-visemes doctor` says how to install it")
        return sentences_of(
            self.system, self.frames(paths, landmarks), self.front_end.frame_rate, self.decoder, count, confident
        )

    def transcribe(self, paths: Sequence[Source]) -> list[list[Word] | InputError]:
        """Each file's timed words, in order. A file that cannot be used gives its error in their place."""
        return [best if isinstance(best, InputError) else best[0].words for best in self.n_best(paths, 1)]
