"""Kaldi's feature archives.

Only kaldiio's matrix readers are called. Its general readers would run the commands in a script file and unpickle
entries of an archive.
"""

import re
import struct
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from kaldiio import matio

from lipnet_visemes.errors import InputError, unreadable
from lipnet_visemes.formats.text import read_keyed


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


def _read_at(archive: Path, offset: int, key: str) -> np.ndarray:
    with _open(archive) as file:
        file.seek(offset)
        return _read_matrix(file, key)


def read_scp(path: Path) -> dict[str, Callable[[], np.ndarray]]:
    """A reader for each line of `id archive:offset`. An archive is looked for as written, then beside this file."""
    readers: dict[str, Callable[[], np.ndarray]] = {}
    for key, entry in read_keyed(path).items():
        place = re.fullmatch(r"(.+):(\d{1,18})", entry)
        if not place:
            raise InputError(f"{path}: the entry of {key!r} is not `archive:offset`; commands are never run")
        written = Path(place[1])
        candidates = written, path.parent / written, path.parent / written.name
        readers[key] = partial(_read_at, next((c for c in candidates if c.is_file()), written), int(place[2]), key)
    return readers


def write_matrix(file: BinaryIO, key: str, matrix: np.ndarray) -> int:
    """Add to an archive. Returns the offset for a script file."""
    file.write(f"{key} ".encode())
    offset = file.tell()
    matio.write_array(file, matrix)
    return offset
