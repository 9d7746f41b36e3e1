"""Choose the speakers and the test set, sample, and cut folds."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path, PureWindowsPath

from lipnet_visemes.corpora.corpus import TEST, TRAIN, VALIDATION, Corpus, Utterance
from lipnet_visemes.defaults import defaults
from lipnet_visemes.errors import InputError, as_list, as_path, check_number, complain, listing
from lipnet_visemes.formats.clips import natural
from lipnet_visemes.formats.paths import folded
from lipnet_visemes.formats.text import read_lines
from lipnet_visemes.formats.transcripts import matching_ids

_TEST_SHARE = 5  # one utterance in so many, where nothing says which

_DEFAULT = defaults("config", "corpus")


def shuffled(utterances: Iterable[Utterance], seed: int, purpose: str) -> list[Utterance]:
    """A seeded order in which each utterance's rank depends on its id alone."""
    return sorted(utterances, key=lambda u: hashlib.sha256(f"{seed} {purpose} {u.id}".encode()).digest())


def by_speaker(utterances: Iterable[Utterance]) -> dict[str, list[Utterance]]:
    groups: dict[str, list[Utterance]] = {}
    for utterance in utterances:
        groups.setdefault(utterance.speaker, []).append(utterance)
    return {speaker: groups[speaker] for speaker in sorted(groups, key=natural)}


def _speakers(wanted: object, corpus: Corpus, key: str) -> set[str]:
    names = {str(name) for name in as_list(wanted)}
    known = by_speaker(corpus.utterances)
    if unknown := names - known.keys():
        raise InputError(f"{key}: the corpus has no speaker {listing(sorted(unknown))}; it has {listing(known, 40)}")
    return names


def _check_names(corpus: Corpus) -> None:
    for name in (name for name, n in Counter(u.id for u in corpus.utterances).items() if n > 1):
        complain(f"the corpus has more than one utterance called {name}")
    spellings: dict[str, str] = {}
    for speaker in by_speaker(corpus.utterances):
        if (first := spellings.setdefault(folded(speaker).strip("."), speaker)) != speaker:
            complain(f"the speakers {first!r} and {speaker!r} look like one; spell them alike, or clearly apart")


def _listed(path: Path, corpus: Corpus) -> set[str]:
    """What a file's lines name: an id in any letter case, alone, in a row of cells, or as the stem of a path.

    A line that names none is kept as it is.
    """

    def readings(line: str) -> list[str]:
        cells = [cell.strip("\"' ") for pattern in ("[,;\t]", r"[,;\s]") for cell in re.split(pattern, line)]
        paths = [PureWindowsPath(cell) for cell in cells if cell]
        return [line, *cells, *(f"{file.parent.name}_{file.stem}" for file in paths), *(file.stem for file in paths)]

    known, lines, ids = {u.id for u in corpus.utterances}, [(n, readings(line)) for n, line in read_lines(path)], set()
    meant, alike = matching_ids((name for _, names in lines for name in names), known), set(map(folded, known))
    for number, names in lines:
        named = [names[0]] if names[0] in known else list(dict.fromkeys(meant[name] for name in names if name in meant))
        if len(named) > 1 or (not named and alike.intersection(map(folded, names))):
            complain(
                f"{path}, line {number}: {names[0]!r} could mean several utterances; "
                "write one id, exactly, on each line"
            )
        ids.add(named[0] if named else names[0])
    if not known & ids:
        raise InputError(f"{path}: none of its ids is in the corpus, whose ids are like {corpus.utterances[0].id!r}")
    return ids


@dataclass(frozen=True)
class Split:
    """Which utterances take part, and which are the test set.

    The test set is the utterances of `test_speakers`, or else those in the file `test`, or else the corpus's own, or
    else a seeded fifth of each speaker's. Given both, `test` picks among the utterances of `test_speakers`.
    """

    speakers: Sequence[str] | None = _DEFAULT.speakers
    test: str | Path | None = _DEFAULT.test
    test_speakers: Sequence[str] | None = _DEFAULT.test_speakers
    max_per_speaker: int | None = _DEFAULT.max_per_speaker
    train_share: float = _DEFAULT.train_share
    max_lost: float = _DEFAULT.max_lost

    def __post_init__(self) -> None:
        check_number("corpus.train_share", self.train_share, 1e-4, 1)
        check_number("corpus.max_lost", self.max_lost, 0, 1)
        if self.max_per_speaker is not None:
            check_number("corpus.max_per_speaker", self.max_per_speaker, 1, 1e9, whole=True)

    def _held(self, corpus: Corpus) -> set[str]:
        return _speakers(self.test_speakers, corpus, "corpus.test_speakers") if self.test_speakers else set()

    def chosen(self, corpus: Corpus) -> list[Utterance]:
        """The chosen speakers' utterances, sorted."""
        _check_names(corpus)
        chosen = _speakers(self.speakers, corpus, "corpus.speakers") | self._held(corpus) if self.speakers else None
        return sorted((u for u in corpus.utterances if not chosen or u.speaker in chosen), key=lambda u: u.id)

    def _takes(self, utterance: Utterance) -> bool:
        return not self.speakers or utterance.speaker in map(str, as_list(self.speakers))

    def is_drawn(self, corpus: Corpus) -> bool:
        """Whether nothing names a test set, so that one is drawn at random."""
        named = self.test or self.test_speakers or corpus.test_list
        return not (named or any(u.side == TEST for u in corpus.utterances if self._takes(u)))

    def assign(
        self, corpus: Corpus, seed: int, needed: Sequence[str] = (TRAIN, TEST)
    ) -> tuple[list[Utterance], list[str]]:
        """The chosen speakers' utterances, sorted and each with its side, and any notes for the run."""
        utterances, held = self.chosen(corpus), self._held(corpus)
        path = as_path(self.test) if self.test else None if held else corpus.test_list
        notes = []
        if path:
            test = _listed(path, corpus)
            if absent := sorted(test - {u.id for u in corpus.utterances}):
                notes.append(f"{len(absent)} ids in the test list are not in the corpus: {listing(absent, 5)}.")
        elif not held and any(u.side == TEST for u in utterances):
            test = {u.id for u in utterances if u.side == TEST}
        elif not held:
            groups = by_speaker(u for u in utterances if u.side != VALIDATION).values()
            test = {u.id for u in [u for group in groups for u in shuffled(group, seed, "test")][::_TEST_SHARE]}
            notes.append("No test set was given, so a seeded fifth of each speaker's utterances is used.")
        if held:
            utterances = [u for u in utterances if not path or u.speaker not in held or u.id in test]
            test = {u.id for u in utterances if u.speaker in held}
        sides = [TEST if u.id in test else VALIDATION if u.side == VALIDATION else TRAIN for u in utterances]
        for side in needed:
            if side not in sides:
                raise InputError(f"the split leaves nothing to {side} on; check corpus.test and corpus.test_speakers")
        return [replace(u, side=side) for u, side in zip(utterances, sides, strict=True)], notes

    def share(self, train: Sequence[Utterance], seed: int) -> list[Utterance]:
        """The `train_share` of each speaker's training utterances. A smaller share is part of a larger one."""
        groups = by_speaker(shuffled(train, seed, "share")).values()
        return sorted(
            (u for group in groups for u in group[: math.ceil(self.train_share * len(group))]), key=lambda u: u.id
        )

    def sample(
        self, utterances: Sequence[Utterance], usable: Callable[[list[Utterance]], list[bool]], seed: int
    ) -> list[Utterance]:
        """Draw `max_per_speaker` usable utterances of each speaker who has more, trying no more than it takes.

        An unusable one is replaced from its own side, so the training set never depends on the test data.
        """
        kept = []
        for group in by_speaker(utterances).values():
            if len(group) <= (self.max_per_speaker or len(group)):
                kept += group
                continue
            order = shuffled(group, seed, "sample")
            for side, wanted in Counter(u.side for u in order[: self.max_per_speaker]).items():
                queue = [u for u in order if u.side == side]
                while wanted and queue:
                    tried, queue = queue[:wanted], queue[wanted:]
                    good = [u for u, fine in zip(tried, usable(tried), strict=True) if fine]
                    kept += good
                    wanted -= len(good)
        return sorted(kept, key=lambda u: u.id)


SPLIT_KEYS = [field.name for field in fields(Split)]


def cut_folds(utterances: Sequence[Utterance], folds: int, whole_speakers: bool, seed: int) -> list[set[str]]:
    """Deal the ids into folds: whole speakers if asked and there are several, or else a share of each speaker.

    The repetitions of a text are dealt in a row, so that they spread over the folds.
    """
    speakers = by_speaker(shuffled(utterances, seed, "folds"))
    if whole_speakers and len(speakers) > 1:
        hands = list(speakers.values())
    else:
        texts: dict[tuple[str, tuple[str, ...]], list[Utterance]] = {}
        for utterance in (u for group in speakers.values() for u in group):
            texts.setdefault((utterance.speaker, utterance.words), []).append(utterance)
        hands = [[u] for repetitions in texts.values() for u in repetitions]
    return [{u.id for hand in hands[n::folds] for u in hand} for n in range(min(folds, len(hands)))]
