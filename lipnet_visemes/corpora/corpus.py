"""What every corpus reader returns."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from lipnet_visemes.errors import InputError, as_path, check_number
from lipnet_visemes.formats.clips import FRAME_RATES, Clip, Features, Video
from lipnet_visemes.formats.files import read_source
from lipnet_visemes.formats.transcripts import to_words

TRAIN, VALIDATION, TEST = "train", "validation", "test"
VIDEO_SUFFIXES = {".mpg", ".mpeg", ".mp4", ".avi", ".mov", ".mkv", ".webm"}


@dataclass(frozen=True)
class Utterance:
    """One recording and its words. `Utterance.of` makes one from a file or an array."""

    id: str
    speaker: str
    words: tuple[str, ...]
    load: Callable[[], Clip] = field(compare=False, repr=False)  # may raise InputError
    side: str | None = None  # where the corpus itself says: TRAIN, VALIDATION or TEST
    sound: Callable[[], Clip] | None = field(default=None, compare=False, repr=False)  # if it is not in the video
    span: tuple[Path, float] | None = None  # its file, and when it starts there

    @classmethod
    def of(
        cls,
        id: str,
        speaker: str,
        text: str | Sequence[str],
        data: Any,
        split: str | None = None,
        frame_rate: float = 25,
    ) -> "Utterance":
        """`data` is a file, (frames, dimensions) features, or a mouth's uint8 (frames, height, width[, 3]) pictures.

        `split` is `train`, `validation` or `test`, and `frame_rate` is for data that states none.

        >>> Utterance.of("ann_1", "ann", "Place blue.", "clips/ann_1.mp4", "train").words
        ('place', 'blue')
        """
        check_number("frame_rate", frame_rate, *FRAME_RATES)
        if any(name is None or name != name or not str(name).strip() for name in (id, speaker)):  # NaN is not itself
            raise InputError(f"an utterance needs an id and a speaker, and one has {id!r} and {speaker!r}")
        if not isinstance(text, Iterable):
            raise InputError(f"{id}: its text is {text!r}, and not words")
        words = to_words(text if isinstance(text, str) else " ".join(map(str, text)))
        return cls(str(id), str(speaker), words, partial(read_source, data, frame_rate), split)

    def hear(self) -> Clip:
        """Its stored MFCCs, or the file that should hold its sound."""
        if not isinstance(clip := (self.sound or self.load)(), Video) and not (
            self.sound and isinstance(clip, Features)
        ):
            raise InputError("it has no sound")
        return clip


@dataclass(frozen=True, repr=False)
class Corpus:
    """What a reader returns: `Corpus("mine", [Utterance.of(...), ...])`. `pronunciations` gives words' phonemes."""

    name: str
    utterances: list[Utterance]
    pronunciations: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)  # in place of CMUdict's
    test_list: Path | None = None  # of test ids, if the corpus comes with one
    synthetic: bool = False
    notes: list[str] = field(default_factory=list)
    lexicon: Path | None = None  # if the corpus comes with one
    left_out: dict[str, str] = field(default_factory=dict)  # files that could not be made utterances, and why
    source: dict[str, Any] = field(default_factory=dict, repr=False)  # the `corpus` keys that `read_corpus` was given

    def __repr__(self) -> str:
        speakers = {u.speaker for u in self.utterances}
        return f"<Corpus {self.name}: {len(self.utterances)} utterances, {len(speakers)} speakers>"

    @classmethod
    def from_arrays(
        cls,
        arrays: Sequence[Any],
        texts: Sequence[str | Sequence[str]],
        speakers: Sequence[str] | str = "speaker",
        splits: Sequence[str] | None = None,
        ids: Sequence[str] | None = None,
        frame_rate: float = 25,
        pronunciations: Mapping[str, str] | None = None,
        name: str = "arrays",
    ) -> "Corpus":
        """A corpus in memory, with an item of each list for each utterance.

        An array is (frames, dimensions) features, or a mouth's uint8 (frames, height, width[, 3]) pictures. Without
        `splits`, a seeded fifth is tested. `pronunciations`, such as `{"ciao": "ch aw"}`, come before CMUdict's.

        >>> import numpy as np
        >>> Corpus.from_arrays([np.zeros((40, 8)), np.ones((50, 8))], ["bin blue", "lay red"], ["ann", "bob"])
        <Corpus arrays: 2 utterances, 2 speakers>
        """
        count = len(arrays)
        columns: dict[str, Any] = {
            "ids": [f"{n:0{len(str(count))}}" for n in range(count)] if ids is None else ids,
            "speakers": [speakers] * count if isinstance(speakers, str) else speakers,
            "texts": texts,
            "arrays": arrays,
            "splits": [None] * count if splits is None else splits,
        }
        for key, column in columns.items():
            if isinstance(column, str) or len(column) != count:
                raise InputError(f"{key} must be a list with an item for each of the {count} arrays")
        utterances = [partial(Utterance.of, frame_rate=frame_rate)(*row) for row in zip(*columns.values(), strict=True)]
        return cls(
            name, utterances, {word.lower(): [tuple(text.split())] for word, text in (pronunciations or {}).items()}
        )


def checked(corpus: object) -> Corpus:
    """What a user's reader returned, if it is a corpus."""
    if not isinstance(corpus, Corpus):
        raise InputError(f"a corpus reader must return a lipnet_visemes.Corpus, not a {type(corpus).__name__}")
    utterances = list(corpus.utterances)
    if not utterances or not all(isinstance(u, Utterance) for u in utterances):
        raise InputError(f"the corpus {corpus.name} must have a list of lipnet_visemes.Utterance, with at least one")
    for u in utterances:
        if (
            isinstance(u.words, str)
            or not callable(u.load)
            or not isinstance(u.id, str)
            or not isinstance(u.speaker, str)
        ):
            raise InputError(f"{u.id}: make it with Utterance.of(id, speaker, text, data)")
        if u.side not in (None, TRAIN, VALIDATION, TEST):
            raise InputError(f"{u.id}: the split is {u.side!r}, not train, validation or test")
    for word, variants in corpus.pronunciations.items():
        if isinstance(variants, str) or any(isinstance(phones, str) for phones in variants):
            raise InputError(f"the pronunciations of {word!r} must be a list of tuples, such as [('b', 'ih', 'n')]")
    return replace(corpus, utterances=utterances)


def folder(root: str | Path | None, name: str) -> Path:
    if root is None:
        raise InputError(f"corpus={name} needs corpus.root=, the folder that holds it")
    path = as_path(root)
    if not path.is_dir():
        raise InputError(f"corpus.root: {path} is not a folder" if path.exists() else f"corpus.root: {path} is missing")
    return path


def files_under(root: Path, seen: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file, in order and through linked folders, less hidden ones and the copies that macOS adds to archives."""
    for path in sorted(root.iterdir()):
        if path.name.startswith(".") or path.name == "__MACOSX":
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in seen:
            yield from files_under(path, seen | {root.resolve()})


def own_test_list(root: Path) -> Path | None:
    return root / "test.list" if (root / "test.list").is_file() else None


BRITISH_LETTERS: dict[str, list[tuple[str, ...]]] = {"a": [("ey",)], "z": [("z", "eh", "d")]}
