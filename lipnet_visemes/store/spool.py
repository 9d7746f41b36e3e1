"""A nameless scratch file for arrays that will soon be wanted again, but are too many to keep in memory."""

import multiprocessing
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import NamedTuple

import numpy as np

_MOST_BYTES, _SHARE_OF_FREE = 8 << 30, 0.25


class Spooled(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: str


class Spool:
    """Threads and forked processes may share it. The system frees it when they have all ended, however that happens."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._file = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115
        self._size = multiprocessing.Value("q", 0)  # whose lock also guards the file's position
        self._room = min(_MOST_BYTES, _SHARE_OF_FREE * shutil.disk_usage(folder).free)
        weakref.finalize(self, self._file.close)

    def put(self, array: np.ndarray) -> Spooled | None:
        """Where the array is, or None if there is no room."""
        with self._size.get_lock():
            offset = self._file.seek(self._size.value)
            self._size.value += array.nbytes
            try:
                written = self._size.value <= self._room and self._file.write(array.data) == array.nbytes
            except OSError:
                written = False
        return Spooled(offset, array.shape, array.dtype.str) if written else None

    def get(self, place: Spooled) -> np.ndarray:
        with self._size.get_lock():
            self._file.seek(place.offset)
            self._file.readinto((out := np.empty(place.shape, place.dtype)).data)
        return out
