"""What every corpus reader returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lipnet_visemes.errors import InputError, as_path
from lipnet_visemes.formats.clips import Clip, Features, Video

TRAIN, VALIDATION, TEST = "train", "validation", "test"
VIDEO_SUFFIXES = {".mpg", ".mpeg", ".mp4", ".avi", ".mov", ".mkv", ".webm"}


@dataclass(frozen=True)
class Utterance:
    id: str
    speaker: str
    words: tuple[str, ...]
    load: Callable[[], Clip] = field(compare=False, repr=False)  # may raise InputError
    side: str | None = None  # where the corpus itself says: TRAIN, VALIDATION or TEST
    sound: Callable[[], Clip] | None = field(default=None, compare=False, repr=False)  # if it is not in the video
    span: tuple[Path, float] | None = None  # its file, and when it starts there

    def hear(self) -> Clip:
        """Its stored MFCCs, or the file that should hold its sound."""
        if not isinstance(clip := (self.sound or self.load)(), Video) and not (
            self.sound and isinstance(clip, Features)
        ):
            raise InputError("it has no sound")
        return clip


@dataclass(frozen=True)
class Corpus:
    name: str
    utterances: list[Utterance]
    pronunciations: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)  # in place of CMUdict's
    test_list: Path | None = None  # of test ids, if the corpus comes with one
    synthetic: bool = False
    notes: list[str] = field(default_factory=list)
    lexicon: Path | None = None  # if the corpus comes with one
    left_out: dict[str, str] = field(default_factory=dict)  # files that could not be made utterances, and why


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
