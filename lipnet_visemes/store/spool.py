"""A nameless scratch file for arrays that will soon be wanted again, but are too many to keep in memory."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from pathlib import Path

import numpy as np

_MOST_BYTES, _SHARE_OF_FREE = 8 << 30, 0.25


class Spool:
    """The system frees it when the process ends, however that happens."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._file, self._lock, self._size = tempfile.TemporaryFile(buffering=0, dir=folder), threading.Lock(), 0  # noqa: SIM115
        self._room = min(_MOST_BYTES, _SHARE_OF_FREE * shutil.disk_usage(folder).free)
        weakref.finalize(self, self._file.close)

    def put(self, array: np.ndarray) -> Callable[[], np.ndarray] | None:
        """The function that reads the array back, or None if there is no room."""
        with self._lock:
            offset, shape, dtype = self._size, array.shape, array.dtype
            self._size += array.nbytes
            self._file.seek(offset)
            try:
                if self._size > self._room or self._file.write(array.data) != array.nbytes:
                    return None
            except OSError:
                return None

        def read() -> np.ndarray:
            with self._lock:
                self._file.seek(offset)
                self._file.readinto((out := np.empty(shape, dtype)).data)
            return out

        return read
