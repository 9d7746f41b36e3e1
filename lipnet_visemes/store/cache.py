"""Costly results, kept under a hash of their inputs and settings."""

import hashlib
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np

from lipnet_visemes import __version__
from lipnet_visemes.errors import InputError
from lipnet_visemes.folders import default_folder
from lipnet_visemes.formats.clips import Video, natural
from lipnet_visemes.formats.text import stamp
from lipnet_visemes.store.files import Arrays, read_arrays, write_arrays

_CHECKSUM = "checksum"


def _content(path: Path) -> bytes:
    if path.is_dir():
        files = sorted((file for file in path.iterdir() if file.is_file()), key=lambda file: natural(file.name))
        return digest([(file.suffix, file.name.startswith("."), file) for file in files]).encode()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@lru_cache(64)
def _content_once(path: Path, *_: int) -> bytes:
    return _content(path)


def _video(video: Video) -> str:
    """A long recording is hashed once for all the clips that are cut from it, unless it changes."""
    is_part, is_folder = video.start or video.end, video.path.is_dir()
    files = [path for path in (video.path, video.landmarks) if path]
    contents = [_content_once(path, *stamp(path)) if is_part else _content(path) for path in files]
    return digest(contents, video.start, video.end, is_folder and video.frame_rate)


def digest(*parts: object) -> str:
    """Hash arrays, containers and plain values. A path stands for its content."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, Video):
            hasher.update(_video(part).encode())
        elif isinstance(part, Path):
            hasher.update(_content(part))
        elif isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        elif isinstance(part, Mapping):
            hasher.update(digest(*sorted(part.items())).encode())
        elif isinstance(part, list | tuple):
            hasher.update(digest(*part).encode())
        else:
            hasher.update(repr(part).encode())
        hasher.update(b"\0")
    return hasher.hexdigest()[:32]


def _checksum(key: str, arrays: Arrays) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(digest(key, {name: np.asarray(x) for name, x in arrays.items()})), np.uint8)


class Cache:
    """Entries are written atomically, so runs may share a cache. Any of it can be deleted at any time.

    An entry that does not match its checksum is taken to be missing.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or default_folder()

    def _path(self, kind: str, key: str) -> Path:
        return self.folder / __version__ / kind / f"{key}.safetensors"

    def get(self, kind: str, key: str) -> Arrays | None:
        try:
            arrays = read_arrays(self._path(kind, key))
        except InputError:
            return None
        stored = arrays.pop(_CHECKSUM, np.empty(0))
        return arrays if np.array_equal(stored, _checksum(key, arrays)) else None

    def put(self, kind: str, key: str, arrays: Arrays) -> None:
        write_arrays(self._path(kind, key), arrays | {_CHECKSUM: _checksum(key, arrays)})

    def remember(self, kind: str, key: str, compute: Callable[[], Arrays]) -> Arrays:
        arrays = self.get(kind, key)
        if arrays is None:
            self.put(kind, key, arrays := compute())
        return arrays
