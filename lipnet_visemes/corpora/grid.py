"""GRID (Cooke, Barker, Cunningham and Shao 2006): a folder of clips for each speaker."""

import re
from functools import partial
from pathlib import Path

from lipnet_visemes.corpora.corpus import (
    BRITISH_LETTERS,
    VIDEO_SUFFIXES,
    Corpus,
    Utterance,
    files_under,
    folder,
    own_test_list,
)
from lipnet_visemes.errors import InputError, check_choice, complain, listing
from lipnet_visemes.formats.files import PICTURES, read_clip

_DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
_SLOTS = [
    {word[0]: word for word in ("bin", "lay", "place", "set")},
    {word[0]: word for word in ("blue", "green", "red", "white")},
    {word[0]: word for word in ("at", "by", "in", "with")},
    {letter: letter for letter in "abcdefghijklmnopqrstuvxyz"},
    dict(zip("z123456789", _DIGITS, strict=True)),
    {word[0]: word for word in ("again", "now", "please", "soon")},
]


def sentence(name: str) -> tuple[str, ...] | None:
    """The words that a name such as `bbaf2n` spells. The alignments are not used: some copies misfile them."""
    if len(name) != len(_SLOTS) or any(letter not in slot for letter, slot in zip(name, _SLOTS, strict=True)):
        return None
    return tuple(slot[letter] for letter, slot in zip(name, _SLOTS, strict=True))


def _speaker(path: Path, root: Path) -> str:
    """The nearest folder called something like s7, or else the clip's own folder."""
    names = [root.resolve().name, *path.relative_to(root).parts[:-1]][::-1]
    return next((match[1] for name in names if (match := re.match(r"(s\d+)(?![a-z\d])", name.lower()))), names[0])


def read(root: str | Path | None, pictures: str = "auto") -> Corpus:
    check_choice("corpus.pictures", pictures, PICTURES)
    root = folder(root, "grid")
    paths: dict[str, Path] = {}
    utterances, misnamed = [], []
    for path in (path for path in files_under(root) if path.suffix.lower() in VIDEO_SUFFIXES):
        if (words := sentence(path.stem.lower())) is None:
            misnamed.append(path.name)
            continue
        speaker = _speaker(path, root)
        name = f"{speaker}_{path.stem.lower()}"
        if paths.setdefault(name, path) != path:
            complain(f"{paths[name]} and {path} are both the clip {name}")
            continue
        utterances.append(Utterance(name, speaker, words, partial(read_clip, path, pictures=pictures)))
    if not utterances:
        raise InputError(f"corpus.root: {root} holds no GRID clips, such as s1/bbaf2n.mpg")
    notes = [f"Left out, since their names spell no GRID sentence: {listing(misnamed)}."] if misnamed else []
    left_out = dict.fromkeys(misnamed, "its name spells no GRID sentence")
    return Corpus("grid", utterances, BRITISH_LETTERS, own_test_list(root), notes=notes, left_out=left_out)
