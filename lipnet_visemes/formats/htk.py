"""HTK's parameter files and master label files."""

import re
import struct
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Features
from lipnet_visemes.formats.htk_kinds import Kind
from lipnet_visemes.formats.text import read_bytes, read_lines

MLF_HEADER = "#!MLF!#"
SUFFIXES = {".htk", ".mfc", ".mfcc", ".fea", ".usr"}
_SCORE = re.compile(r"[-+]?\d*\.\d*(e[-+]?\d+)?|-\d+", re.IGNORECASE)
_OCTAL = re.compile(r"(\\[23][0-7]{2}){2,}")
_TICKS_PER_SECOND = 1e7
_USER, _COMPRESSED, _CHECKSUM = 9, 0o2000, 0o10000


class Label(NamedTuple):
    name: str
    start: float | None = None  # seconds
    end: float | None = None


class Entry(NamedTuple):
    line: int
    pattern: PureWindowsPath
    labels: list[Label]


def _header(start: bytes, length: int) -> tuple[int, int, int, int] | None:
    frames, period, frame_bytes, kind = struct.unpack(">iihH", start[:12].ljust(12, b"\0"))
    size = 2 if kind & _COMPRESSED else 4
    expected = 12 + frames * frame_bytes + (2 if kind & _CHECKSUM else 0)
    wrong = (
        min(period, frame_bytes) <= 0 or frames < (4 if size == 2 else 0) or frame_bytes % size or length != expected
    )
    return None if wrong else (frames, period, frame_bytes // size, kind)


def _peek(path: Path) -> tuple[int, int, int, int] | None:
    try:
        with path.open("rb") as file:
            return _header(file.read(12), path.stat().st_size)
    except OSError:
        return None  # it is reported when it is read


def looks_like_parameters(path: Path) -> bool:
    """By its suffix, so that a damaged file is reported and not passed over, or else by its header."""
    return path.suffix.lower() in SUFFIXES or (path.is_file() and bool(_peek(path)))


def frame_rate_of(path: Path) -> float:
    return _TICKS_PER_SECOND / header[1] if (header := _peek(path)) else 100.0


def format_parameters(features: Features) -> bytes:
    frames, width = features.values.shape
    if 4 * width >= 1 << 15:
        raise InputError(f"HTK's files cannot hold features {width} wide")
    header = struct.pack(">iihH", frames, round(_TICKS_PER_SECOND / features.frame_rate), 4 * width, _USER)
    return header + features.values.astype(">f4").tobytes()


@np.errstate(all="ignore")  # values that are not finite are refused later, by frame
def read_parameters(path: Path) -> Features:
    """Read a parameter file: plain or compressed, with or without a checksum."""
    data = read_bytes(path)
    if not (header := _header(data, len(data))):
        raise InputError(f"{path}: is not a whole HTK parameter file: its header does not fit its {len(data)} bytes")
    frames, period, width, kind = header
    if kind & _COMPRESSED:
        scale, offset = np.frombuffer(data, ">f4", 2 * width, 12).reshape(2, width)
        values = (np.frombuffer(data, ">i2", (frames - 4) * width, 12 + 8 * width).reshape(-1, width) + offset) / scale
    else:
        values = np.frombuffer(data, ">f4", frames * width, 12).reshape(frames, width)
    return Features(values.astype(np.float32), _TICKS_PER_SECOND / period, Kind.of_code(kind))


def _label(line: str) -> tuple[Label, str | None]:
    """A line's label, and the one of the level above that starts there, as in `0 100 b -10.5 BIN`."""
    start, end, fields = None, None, line.split()
    if len(fields) > 2 and (times := fields[0] + fields[1]).isdecimal() and len(times) < 40:
        start, end, fields = int(fields[0]) / _TICKS_PER_SECOND, int(fields[1]) / _TICKS_PER_SECOND, fields[2:]
    above = [field for field in fields[1:] if not _SCORE.fullmatch(field)]
    return Label(unquote(fields[0]), start, end), unquote(above[-1]) if above and start is not None else None


def _top_level(lines: list[str]) -> list[Label]:
    """Of an entry's alternatives the first, and of its levels the highest, which is the words."""
    rows = list(map(_label, takewhile("///".__ne__, lines)))
    if not any(above for _, above in rows):
        return [label for label, _ in rows]
    labels: list[Label] = []
    for label, above in rows:
        if above:
            labels.append(label._replace(name=above))
        elif labels:
            labels[-1] = labels[-1]._replace(end=label.end)
    return labels


def unquote(name: str) -> str:
    """Undo HTK's quoting of a name: surrounding quotes, backslashes, and octal bytes for letters beyond ASCII."""
    if len(name) > 2 and name[0] == name[-1] and name[0] in "'\"":
        name = name[1:-1]
    if "\\" not in name:
        return name
    plain = re.sub(rb"\\([0-3][0-7]{2})|\\(.)", lambda m: bytes([int(m[1], 8)]) if m[1] else m[2], name.encode())
    return plain.decode(errors="replace")


def _letters(escaped: re.Match[str]) -> str:
    """In a pattern only octal bytes of UTF-8 are undone, since any other backslash parts a Windows path."""
    return text if "\N{REPLACEMENT CHARACTER}" not in (text := unquote(escaped[0])) else escaped[0]


def quote(name: str) -> str:
    """A name as HTK reads it back, in a label file, a dictionary, a model list or a language model.

    Bare, a number would be taken for a time and an apostrophe would open a quotation. A backslash is no cure, since
    before a digit it starts an octal byte.
    """
    if not re.search(r"""^['"\d.#;+-]|[\\(]|^///$""", name):
        return name
    return '"' + re.sub(r'["\\]|\.(?=[^\W\d])', r"\\\g<0>", name) + '"'


def format_mlf(sentences: Mapping[str, Sequence[str]]) -> str:
    entries = (line for name, words in sentences.items() for line in (f'"*/{name}.lab"', *map(quote, words), "."))
    return "\n".join([MLF_HEADER, *entries, ""])


def read_entries(path: Path) -> list[Entry]:
    lines = read_lines(path)
    if not lines or lines[0][1] != MLF_HEADER:
        raise InputError(f"{path}: a master label file must start with {MLF_HEADER}")
    entries: list[Entry] = []
    inside, body = False, list[str]()
    for number, line in lines[1:]:
        if not inside:
            if line != MLF_HEADER:
                entries.append(Entry(number, PureWindowsPath(_OCTAL.sub(_letters, line.strip('"'))), []))
                inside = True
        elif line == ".":
            entries[-1].labels.extend(_top_level(body))
            inside, body = False, []
        elif re.fullmatch(r'".*[^\\]\.[^\W\d]\w*"', line):
            raise InputError(f"{path}, line {number}: the entry before this one does not end with a line of '.'")
        else:
            body.append(line)
    if inside:
        raise InputError(f"{path}: the last entry does not end with a line of '.'; is the file cut short?")
    return entries


def _telling_ids(patterns: Sequence[PureWindowsPath]) -> list[str]:
    """The stems, after as few of their folders as will tell them apart, the nearest first."""
    ids = [pattern.stem for pattern in patterns]
    for depth in range(2, max((len(pattern.parts) for pattern in patterns), default=0) + 1):
        folders = ["".join(pattern.parts[-depth : 1 - depth]) for pattern in patterns]
        longer = [f"{folder}_{name}" for folder, name in zip(folders, ids, strict=True)]
        if len(set(longer)) > len(set(ids)):
            ids = longer
    return ids


def named_entries(path: Path) -> dict[str, Entry]:
    """A master label file's entries by id, which is the stem of the pattern: `"*/a.lab"` gives `a`.

    Where stems repeat, every id takes the folder that tells them apart: `"01M/clips/sa1.lab"` gives `01M_sa1`.
    """
    entries, table = read_entries(path), dict[str, Entry]()
    for name, entry in zip(_telling_ids([entry.pattern for entry in entries]), entries, strict=True):
        if table.setdefault(name, entry) is not entry:
            raise InputError(f"{path}, line {entry.line}: the entry {entry.pattern.stem!r} occurs twice")
    return table


def read_mlf(path: Path) -> dict[str, list[Label]]:
    return {name: entry.labels for name, entry in named_entries(path).items()}
