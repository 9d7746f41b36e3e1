"""Open an utterance's file, by its suffix."""

import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from lipnet_visemes.errors import InputError, as_path
from lipnet_visemes.formats.clips import FRAME_RATES, MOST_BYTES, Clip, Features, Mouth, Video
from lipnet_visemes.formats.htk import looks_like_parameters, read_parameters
from lipnet_visemes.formats.text import stamp

PICTURES = "auto", "faces", "mouths"
_ARRAYS = ".mat", ".npy", ".npz"
_VIDEO_RATE = 25.0
_LARGEST_MOUTH = 128  # the shorter side of a folder's pictures that `auto` takes for mouths
_DAMAGE = OSError, EOFError, ValueError, MemoryError, OverflowError, SyntaxError, TypeError, NotImplementedError


def as_features(values: np.ndarray, frame_rate: float) -> Features:
    if values.ndim != 2 or values.dtype.kind not in "fiu" or not values.shape[1]:
        raise InputError(f"features must be a (frames, dimensions) table of numbers, not {values.dtype}{values.shape}")
    with np.errstate(over="ignore", invalid="ignore"):
        return Features(values.astype(np.float32, copy=False), frame_rate)


def _as_mouth(frames: np.ndarray, frame_rate: float, landmarks: np.ndarray | None = None) -> Mouth:
    given, frames = frames.shape, frames[..., None] if frames.ndim == 3 else frames
    if frames.dtype != np.uint8 or frames.ndim != 4 or frames.shape[3] not in (1, 3) or min(frames.shape[1:3]) < 2:
        raise InputError(f"pictures must be uint8 (frames, height, width[, 3]), not {frames.dtype}{given}")
    if landmarks is not None and not (landmarks.ndim == 3 and landmarks.shape[::2] == (len(frames), 2)):
        raise InputError(f"landmarks must be ({len(frames)}, points, 2), not {landmarks.shape}")
    return Mouth(frames, frame_rate, None if landmarks is None else landmarks.astype(np.float32))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path}: lacks an array: {error}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (*_DAMAGE, RuntimeError, zipfile.BadZipFile, zlib.error, tokenize.TokenError) as error:
        raise InputError(f"{path}: is damaged, or does not hold plain arrays") from error


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"holds {size:,} bytes, over the limit of {MOST_BYTES:,}")


def _read_mat(path: Path, frame_rate: float) -> Features | Mouth:
    """One table of features, or AVLetters' `vid`, with a column-major picture in each column, and `siz`."""
    from scipy.io.matlab import MatReadError, loadmat, whosmat

    try:
        with path.open("rb") as file:
            shapes = {name: shape for name, shape, kind in whosmat(file) if kind not in ("cell", "struct", "char")}
            tables = ["vid", "siz"] if "vid" in shapes else [name for name, shape in shapes.items() if min(shape) > 1]
            _check_size(8 * sum(math.prod(map(int, shapes[name])) for name in tables))
            content = loadmat(file, variable_names=tables)
    except (MatReadError, NotImplementedError, IndexError, TypeError) as error:
        raise InputError(f"is not a MATLAB file of version 7 or earlier ({error})") from error
    if "vid" not in shapes:
        if len(tables) != 1:
            raise InputError(
                f"must hold one (frames, dimensions) table, or `vid` and `siz`; it has {', '.join(shapes)}"
            )
        return as_features(np.asarray(content[tables[0]]), frame_rate)
    height, width = content["siz"].ravel()[:2].astype(int)
    frames = content["vid"].reshape(width, height, -1).T
    if not (np.isfinite(frames).all() and frames.min(initial=0) >= 0 and frames.max(initial=0) <= 255):
        raise InputError("`vid` must hold grey levels from 0 to 255")
    return _as_mouth(np.ascontiguousarray(frames.round(), np.uint8), frame_rate)


def _npy(path: Path) -> np.ndarray:
    """Mapping the file checks what its header claims before any memory is taken."""
    _check_size((mapped := np.lib.format.open_memmap(path, "r")).nbytes)
    return np.array(mapped)


def read_array(path: Path) -> np.ndarray:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    with _reading(path):
        return _npy(path)


def _read_stored(path: Path, frame_rate: float, *_: int) -> Features | Mouth:
    if (suffix := path.suffix.lower()) not in _ARRAYS:
        return read_parameters(path)
    with _reading(path):
        if suffix == ".mat":
            return _read_mat(path, frame_rate)
        if suffix == ".npy":
            return (_as_mouth if (content := _npy(path)).ndim > 2 else as_features)(content, frame_rate)
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            assert arrays.zip
            _check_size(sum(member.file_size for member in arrays.zip.infolist()))
            return _as_mouth(
                np.asarray(arrays["frames"]), float(arrays.get("frame_rate", frame_rate)), arrays.get("landmarks")
            )


_read_once = lru_cache(4)(_read_stored)  # for a long recording that many clips are cut from


def cut(clip: Features | Mouth, first: int, last: int | None, path: Path) -> Features | Mouth:
    """The last frame is left out, and may be up to a quarter of a second past the end."""
    frames = len(clip.values if isinstance(clip, Features) else clip.frames)
    if first >= frames or (last or 0) > frames + clip.frame_rate / 4:
        raise InputError(f"{path}: has {frames} frames ({frames / clip.frame_rate:g} s), and the clip goes past them")
    if isinstance(clip, Features):
        return replace(clip, values=clip.values[first:last].copy())
    return replace(
        clip, frames=clip.frames[first:last], landmarks=None if clip.landmarks is None else clip.landmarks[first:last]
    )


def _filmed(video: Video, pictures: str) -> Clip:
    if video.landmarks or pictures == "faces":
        return video
    if pictures == "auto" and not video.path.is_dir():
        return replace(video, shows_face=False)
    from lipnet_visemes.formats.media import read_frames
    from lipnet_visemes.formats.mouths import read_mouth

    if pictures == "auto" and min(next(read_frames(video)).image.shape[:2]) > _LARGEST_MOUTH:
        return replace(video, shows_face=False)
    return read_mouth(video)


def write_mouth(path: Path, mouth: Mouth) -> None:
    assert mouth.landmarks is not None
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, frames=mouth.frames, landmarks=mouth.landmarks, frame_rate=mouth.frame_rate)


def read_clip(
    path: Path,
    frame_rate: float | None = None,
    start: float = 0.0,
    end: float | None = None,
    landmarks: Path | None = None,
    pictures: str = "auto",
) -> Clip:
    """Read HTK, NumPy or MATLAB data; take anything else for a video or a folder of pictures.

    `frame_rate` is for files that state none, and `pictures` says whether a video or a folder shows faces or mouths.
    Under `auto` that is left for the corpus as a whole to show, but for a folder of small pictures.
    """
    rate = float(frame_rate or _VIDEO_RATE)
    if not (os.path.isfile(path) or os.path.isdir(path)):  # noqa: PTH112, PTH113 (pathlib raises if a name is too long)
        raise InputError(f"{path}: there is no such file")
    if path.is_dir() or not (path.suffix.lower() in _ARRAYS or looks_like_parameters(path)):
        return _filmed(Video(path, start, end, rate, landmarks), pictures)
    if landmarks:
        raise InputError(f"{path}: only a video or a folder of pictures takes a file of landmarks")
    if not (start or end):
        return _read_stored(path, rate)
    if not FRAME_RATES[0] <= (clip := _read_once(path, rate, *stamp(path))).frame_rate <= FRAME_RATES[1]:
        return clip  # which is refused for its rate
    first, last = (math.ceil(time * clip.frame_rate - 1e-2) for time in (start, end or 0))
    return cut(clip, first, last if end else None, path)


def read_source(
    source: object, frame_rate: float | None, landmarks: Path | None = None, pictures: str = "auto"
) -> Clip:
    """As `read_clip`, but the data may also be in memory: a clip, or an array of features or of a mouth's pictures."""
    if isinstance(source, str | os.PathLike):
        return read_clip(as_path(source), frame_rate, landmarks=landmarks, pictures=pictures)
    if isinstance(source, Video):
        return source
    if isinstance(source, Features):
        return replace(as_features(np.asarray(source.values), source.frame_rate), kind=source.kind)
    if isinstance(source, Mouth):
        return _as_mouth(np.asarray(source.frames), source.frame_rate, source.landmarks)
    if hasattr(source, "detach"):  # a tensor
        tensor = source.detach().cpu()
        source = tensor.float() if tensor.is_floating_point() else tensor
    try:
        array = np.asarray(source)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"it is not a file or an array: {error}") from error
    return (_as_mouth if array.ndim > 2 else as_features)(array, float(frame_rate or _VIDEO_RATE))
