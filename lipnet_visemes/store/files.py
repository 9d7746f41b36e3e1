"""Files that are written whole or not at all, and arrays stored without pickles."""

import json
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.text import read_bytes

Arrays = dict[str, np.ndarray]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden name beside `path`, for a file or a folder that takes its place once it is whole."""
    path = path.resolve() if path.is_dir() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    except BaseException:
        shutil.rmtree(partial) if partial.is_dir() else partial.unlink(missing_ok=True)
        raise


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    write_atomically(path, safetensors.numpy.save({name: np.asarray(a, order="C") for name, a in arrays.items()}))


def read_arrays(path: Path) -> Arrays:
    try:
        return safetensors.numpy.load(read_bytes(path))
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"{path}: is damaged: {error}") from error


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, (json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n").encode())


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is damaged: {error}") from error


def nest(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {name.removeprefix(f"{prefix}."): array for name, array in arrays.items() if name.startswith(f"{prefix}.")}
