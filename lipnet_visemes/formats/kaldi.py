"""Kaldi's feature archives.

Only kaldiio's matrix readers are called. Its general readers would run the commands in a script file and unpickle
entries of an archive.
"""

import os
import re
import struct
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from kaldiio import matio

from lipnet_visemes.errors import InputError, unreadable
from lipnet_visemes.formats.text import read_keyed

_RANGE = r"(?:(\d{1,9}):(\d{1,9})|:?)"  # both ends are included
_PLACE = re.compile(rf"(.*?[^|\]])(?::(\d{{1,18}}))?(?:\[{_RANGE}(?:, ?{_RANGE})?\])?")
_ROWS_PAST = 3  # Kaldi lets a segment end a little after its recording


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise unreadable(path, error) from error


def _read_matrix(file: BinaryIO, key: str) -> np.ndarray:
    opening = file.read(8)
    file.seek(-len(opening), 1)
    try:
        if opening.startswith(b"\0B"):
            return matio.read_matrix_or_vector(file)
        if opening.lstrip().startswith(b"["):
            return matio.read_ascii_mat(file)
    except (AssertionError, MemoryError, OverflowError, RuntimeError, ValueError, struct.error) as error:
        raise InputError(f"{file.name}: the matrix of {key!r} is damaged or cut short") from error
    raise InputError(f"{file.name}: the entry {key!r} is not a Kaldi matrix")


def read_ark(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    with _open(path) as file:
        while True:
            try:
                key = (matio.read_token(file) or "").strip()
            except UnicodeDecodeError as error:
                raise InputError(f"{path}: is not a Kaldi archive") from error
            if not key:
                return
            yield key, _read_matrix(file, key)


def _read_at(archive: Path, offset: int, key: str, rows: slice, columns: slice) -> np.ndarray:
    with _open(archive) as file:
        file.seek(offset)
        matrix = _read_matrix(file, key)
    if rows == columns == slice(None):
        return matrix
    fits = matrix.ndim == 2 and (rows.stop or 0) <= len(matrix) + _ROWS_PAST and (columns.stop or 0) <= matrix.shape[1]
    if not (fits and matrix[rows, columns].size):
        raise InputError(f"{archive}: the range of {key!r} is outside its matrix, whose shape is {matrix.shape}")
    return matrix[rows, columns].copy()


class ScpEntry(NamedTuple):
    read: Callable[[], np.ndarray]
    matrix: Path  # names the whole matrix, as `archive:offset`
    first_row: int


def read_scp(path: Path) -> dict[str, ScpEntry]:
    """Each line is `id archive:offset`, or `id file`, and perhaps a range of rows and columns: `[10:19,0:12]`.

    An archive is looked for as written, then beside this file.
    """
    entries = {}
    for key, entry in read_keyed(path).items():
        place = _PLACE.fullmatch(entry)
        if not place:
            raise InputError(
                f"{path}: the entry of {key!r} is not `archive:offset` or `archive:offset[first:last]`; "
                "commands are never run"
            )
        name, offset, *bounds = place.groups()
        rows, columns = (slice(int(a), int(b) + 1) if a else slice(None) for a, b in (bounds[:2], bounds[2:]))
        written = Path(name)
        candidates = written, path.parent / written, path.parent / written.name
        archive = next(filter(os.path.isfile, candidates), written)
        read = partial(_read_at, archive, int(offset or 0), key, rows, columns)
        entries[key] = ScpEntry(read, Path(f"{archive}:{offset}"), rows.start or 0)
    return entries


def write_matrix(file: BinaryIO, key: str, matrix: np.ndarray) -> int:
    """Add to an archive. Returns the offset for a script file."""
    file.write(f"{key} ".encode())
    offset = file.tell()
    matio.write_array(file, matrix)
    return offset
