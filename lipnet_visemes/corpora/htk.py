"""HTK's own layout, as RMAV's features have it: a script file or a folder, an MLF of words, and a dictionary."""

import re
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lipnet_visemes.corpora.corpus import TEST, TRAIN, Corpus, Utterance, files_under, own_test_list
from lipnet_visemes.errors import InputError, as_path, complain, listing
from lipnet_visemes.formats.clips import Clip
from lipnet_visemes.formats.files import cut
from lipnet_visemes.formats.htk import Entry, frame_rate_of, looks_like_parameters, read_entries, read_parameters
from lipnet_visemes.formats.paths import folded, locate, locate_all
from lipnet_visemes.formats.text import read_lines
from lipnet_visemes.formats.transcripts import to_words

_SEGMENT = re.compile(r"([^=]+)=(.+?)(?:\[(\d{1,9}),(\d{1,9})\])?")


class _File(NamedTuple):
    name: Path  # which the MLF knows it by
    path: Path
    frames: tuple[int, int] | None = None  # the first and the last


def _load(file: _File) -> Clip:
    whole = read_parameters(file.path)
    return cut(whole, file.frames[0], file.frames[1] + 1, file.path) if file.frames else whole


def _script(path: Path) -> list[_File]:
    """A line is a path, or HTK's `name=path[first,last]`."""
    texts = [line.strip("\"'") for _, line in read_lines(path)]
    segments, files = list(map(_SEGMENT.fullmatch, texts)), []
    typed = [match[2] if match else text for match, text in zip(segments, texts, strict=True)]
    places = locate_all(path.parent, typed, moved=True)
    for match, file in zip(segments, map(places.__getitem__, typed), strict=True):
        name = Path(match[1].replace("\\", "/")) if match else file
        files.append(_File(name, file, (int(match[3]), int(match[4])) if match and match[3] else None))
    return files


def _beside(folder: Path, given: str | Path | None, key: str, *patterns: str) -> Path | None:
    """The file that was given, or else the one that fits the first pattern that any does."""
    if given is not None:
        return as_path(given) if as_path(given).exists() else locate(folder, str(given))
    for pattern in patterns:
        candidates = [
            path for path in sorted(folder.iterdir()) if re.fullmatch(pattern, path.name.lower()) and path.is_file()
        ]
        if len(candidates) > 1:
            raise InputError(f"{folder}: has {listing(path.name for path in candidates)}; choose with corpus.{key}=")
        if candidates:
            return candidates[0]
    return None


def _labelled(files: list[_File], entries: list[Entry], mlf: Path) -> dict[_File, Entry]:
    """Each file's entry has its stem, no folder that only other files are in, and the most of its own folders."""
    by_stem: dict[str, list[Entry]] = {}
    for entry in entries:
        by_stem.setdefault(folded(entry.pattern.stem), []).append(entry)
    corpus_folders = {folded(part) for file in files for part in file.name.parent.parts}
    entry_of = {}
    for file in files:
        folders = set(map(folded, file.name.parent.parts))
        named = [
            (entry, set(map(folded, entry.pattern.parent.parts))) for entry in by_stem.get(folded(file.name.stem), [])
        ]
        overlaps = [
            (entry, len(entry_folders & folders))
            for entry, entry_folders in named
            if not (entry_folders & corpus_folders) - folders
        ]
        if len(best := [entry for entry, n in overlaps if n == max(n for _, n in overlaps)]) > 1:
            complain(f"{mlf}, lines {best[0].line} and {best[1].line}: both could be the words of {file.name}")
        elif best:
            entry_of[file] = best[0]
    return entry_of


def _telling_folders(files: list[_File]) -> list[str]:
    """Each file's folder, at the nearest depth at which they differ and are not just the sides of a split."""
    for depth in range(2, max(len(file.name.parts) for file in files) + 1):
        names = ["".join(file.name.parts[-depth : 1 - depth]) for file in files]
        if len(set(map(folded, names)) - {TRAIN, TEST, "dev"}) > 1:
            return names
    return []


def _speakers(files: list[_File], pattern: str | None) -> tuple[list[str], str]:
    if pattern is not None:
        try:
            matches = [re.search(str(pattern), file.name.as_posix()) for file in files]
        except re.error as error:
            raise InputError(f"corpus.speaker_pattern is no regular expression: {error}") from error
        if unmatched := [file.name for file, match in zip(files, matches, strict=True) if not match]:
            raise InputError(f"corpus.speaker_pattern does not match {listing(unmatched, 3)}")
        return [match[match.lastindex or 0] for match in matches if match], "corpus.speaker_pattern"
    prefixes = [file.name.stem.partition("_")[0] for file in files]
    if folders := _telling_folders(files):
        return folders, "their folders"
    if all("_" in file.name.stem for file in files) and 2 * len(set(prefixes)) <= len(files):
        return prefixes, "their names, up to the first underscore"
    return ["speaker"] * len(files), "nothing, so there is one"


def read(
    root: str | Path | None,
    mlf: str | Path | None = None,
    dictionary: str | Path | None = None,
    speaker_pattern: str | None = None,
) -> Corpus:
    """`root` is a script file or a folder. A `test.scp` or `test.list` beside it names the test set."""
    if root is None:
        raise InputError("corpus=htk needs corpus.root=, a script file or a folder")
    root = as_path(root)
    if not root.exists():
        raise InputError(f"corpus.root: {root} is missing")
    folder = root if root.is_dir() else root.parent
    if not (labels := _beside(folder, mlf, "mlf", r"words?\.mlf", r"[^.].*\.mlf")):
        raise InputError(f"{folder}: has no master label file; name one with corpus.mlf=")
    tested = _script(path) if (path := _beside(folder, None, "test", r"test\.scp")) else []
    listed = [_File(p, p) for p in files_under(root) if looks_like_parameters(p)] if root.is_dir() else _script(root)
    files = list({(file.name.resolve(), file.frames): file for file in listed + tested}.values())
    entries = _labelled(files, read_entries(labels), labels)
    if not entries:
        raise InputError(f"{labels}: has the words of none of the {len(files)} HTK parameter files in {root}")
    speakers, source = _speakers(list(entries), speaker_pattern)
    notes = [f"The files' speakers come from {source}: {listing(dict.fromkeys(speakers))}."]
    if unlabelled := [file.name.name for file in files if file not in entries]:
        notes.append(f"Left out, since {labels.name} lacks them: {listing(unlabelled)}.")
    stems_repeat = len({file.name.stem for file in entries}) < len(entries)
    test, utterances = set(tested), []
    for (file, entry), speaker in zip(entries.items(), speakers, strict=True):
        name = f"{speaker}_{file.name.stem}" if stems_repeat else file.name.stem
        words = to_words(" ".join(label.name for label in entry.labels))
        side = TEST if file in test else None
        span = file.path, file.frames[0] / frame_rate_of(file.path) if file.frames else 0.0
        utterances.append(Utterance(name, speaker, words, partial(_load, file), side, span=span))
    lexicon = _beside(folder, dictionary, "dictionary", r"dict(ionary)?(\.txt)?|lexicon\.txt", r"[^.].*\.(dict?|dct)")
    left_out = {str(file.name): f"{labels.name} lacks it" for file in files if file not in entries}
    return Corpus("htk", utterances, test_list=own_test_list(folder), notes=notes, lexicon=lexicon, left_out=left_out)
