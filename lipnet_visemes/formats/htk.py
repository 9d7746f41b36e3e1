"""HTK's parameter files and master label files."""

import re
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Features
from lipnet_visemes.formats.text import read_bytes, read_lines

MLF_HEADER = "#!MLF!#"
SUFFIXES = {".htk", ".mfc", ".mfcc", ".fea", ".usr"}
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


def looks_like_parameters(path: Path) -> bool:
    """By its suffix, so that a damaged file is reported and not passed over, or else by its header."""
    if path.suffix.lower() in SUFFIXES or not path.is_file():
        return path.suffix.lower() in SUFFIXES
    with path.open("rb") as file:
        return bool(_header(file.read(12), path.stat().st_size))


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
    return Features(values.astype(np.float32), _TICKS_PER_SECOND / period)


def _label(line: str) -> Label:
    match line.split():
        case [start, end, name, *_] if start.isdecimal() and end.isdecimal() and len(start + end) < 40:
            return Label(unquote(name), int(start) / _TICKS_PER_SECOND, int(end) / _TICKS_PER_SECOND)
        case fields:
            return Label(unquote(fields[0]))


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
    """A name as HTK reads it back."""
    return re.sub(r"^['\".\d#;]|[\\(]", r"\\\g<0>", name) if not name.isdecimal() else name


def format_mlf(sentences: Mapping[str, Sequence[str]]) -> str:
    entries = (line for name, words in sentences.items() for line in (f'"*/{name}.lab"', *map(quote, words), "."))
    return "\n".join([MLF_HEADER, *entries, ""])


def read_entries(path: Path) -> list[Entry]:
    lines = read_lines(path)
    if not lines or lines[0][1] != MLF_HEADER:
        raise InputError(f"{path}: a master label file must start with {MLF_HEADER}")
    entries: list[Entry] = []
    inside = False
    for number, line in lines[1:]:
        if not inside:
            if line != MLF_HEADER:
                entries.append(Entry(number, PureWindowsPath(_OCTAL.sub(_letters, line.strip('"'))), []))
                inside = True
        elif line == ".":
            inside = False
        elif re.fullmatch(r'".+\.\w+"', line):
            raise InputError(f"{path}, line {number}: the entry before this one does not end with a line of '.'")
        else:
            entries[-1][2].append(_label(line))
    if inside:
        raise InputError(f"{path}: the last entry does not end with a line of '.'; is the file cut short?")
    return entries


def read_mlf(path: Path) -> dict[str, list[Label]]:
    """Read a master label file. An entry's id is the stem of its pattern: `"*/a.lab"` gives `a`.

    Where stems repeat, as in `"01M/sa1.lab"` and `"02M/sa1.lab"`, every id takes its folder too: `01M_sa1`.
    """
    entries = read_entries(path)
    unique = len({pattern.stem for _, pattern, _ in entries}) == len(entries)
    table: dict[str, list[Label]] = {}
    for number, pattern, labels in entries:
        key = pattern.stem if unique else f"{pattern.parent.name}_{pattern.stem}"
        if key in table:
            raise InputError(f"{path}, line {number}: the entry {pattern.stem!r} occurs twice")
        table[key] = labels
    return table
