"""HTK's parameter files and master label files."""

import re
import struct
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Features
from lipnet_visemes.formats.text import read_bytes, read_lines

MLF_HEADER = "#!MLF!#"
_TICKS_PER_SECOND = 1e7
_COMPRESSED, _CHECKSUM = 0o2000, 0o10000


class Label(NamedTuple):
    name: str
    start: float | None = None  # seconds
    end: float | None = None


def read_parameters(path: Path) -> Features:
    """Read a parameter file: plain or compressed, with or without a checksum."""
    data = read_bytes(path)
    frames, period, frame_bytes, kind = struct.unpack(">iihH", data[:12].ljust(12, b"\0"))
    size = 2 if kind & _COMPRESSED else 4
    expected = 12 + frames * frame_bytes + (2 if kind & _CHECKSUM else 0)
    if min(period, frame_bytes) <= 0 or frames < (4 if size == 2 else 0) or frame_bytes % size or len(data) != expected:
        raise InputError(f"{path}: is not a whole HTK parameter file: its header does not fit its {len(data)} bytes")
    width = frame_bytes // size
    if kind & _COMPRESSED:
        scale, offset = np.frombuffer(data, ">f4", 2 * width, 12).reshape(2, width)
        values = (np.frombuffer(data, ">i2", (frames - 4) * width, 12 + 8 * width).reshape(-1, width) + offset) / scale
    else:
        values = np.frombuffer(data, ">f4", frames * width, 12).reshape(frames, width)
    return Features(values.astype(np.float32), _TICKS_PER_SECOND / period)


def _label(line: str) -> Label:
    match line.split():
        case [start, end, name, *_] if start.isdecimal() and end.isdecimal():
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


def read_mlf(path: Path) -> dict[str, list[Label]]:
    """Read a master label file. An entry's id is the stem of its pattern: `"*/a.lab"` gives `a`.

    Where stems repeat, as in `"01M/sa1.lab"` and `"02M/sa1.lab"`, every id takes its folder too: `01M_sa1`.
    """
    lines = read_lines(path)
    if not lines or lines[0][1] != MLF_HEADER:
        raise InputError(f"{path}: a master label file must start with {MLF_HEADER}")
    entries: list[tuple[int, PureWindowsPath, list[Label]]] = []
    inside = False
    for number, line in lines[1:]:
        if not inside:
            if line != MLF_HEADER:
                entries.append((number, PureWindowsPath(line.strip('"')), []))
                inside = True
        elif line == ".":
            inside = False
        elif re.fullmatch(r'".+\.\w+"', line):
            raise InputError(f"{path}, line {number}: the entry before this one does not end with a line of '.'")
        else:
            entries[-1][2].append(_label(line))
    if inside:
        raise InputError(f"{path}: the last entry does not end with a line of '.'; is the file cut short?")
    unique = len({pattern.stem for _, pattern, _ in entries}) == len(entries)
    table: dict[str, list[Label]] = {}
    for number, pattern, labels in entries:
        key = pattern.stem if unique else f"{pattern.parent.name}_{pattern.stem}"
        if key in table:
            raise InputError(f"{path}, line {number}: the entry {pattern.stem!r} occurs twice")
        table[key] = labels
    return table
