"""Open an utterance's file, by its suffix."""

import zipfile
from pathlib import Path

import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Clip, Features, Mouth, Video
from lipnet_visemes.formats.htk import read_parameters

_HTK_SUFFIXES = {".htk", ".mfc", ".mfcc", ".fea", ".usr"}
_VIDEO_RATE = 25.0


def as_features(values: np.ndarray, frame_rate: float) -> Features:
    if values.ndim != 2 or values.dtype.kind not in "fiu" or not values.shape[1]:
        raise InputError(f"features must be a (frames, dimensions) table of numbers, not {values.dtype}{values.shape}")
    with np.errstate(over="ignore"):
        return Features(values.astype(np.float32, copy=False), frame_rate)


def _as_mouth(frames: np.ndarray, frame_rate: float, landmarks: np.ndarray | None = None) -> Mouth:
    frames = frames[..., None] if frames.ndim == 3 else frames
    if frames.dtype != np.uint8 or frames.ndim != 4 or frames.shape[3] not in (1, 3) or min(frames.shape[1:3]) < 2:
        raise InputError(f"pictures must be uint8 (frames, height, width[, 3]), not {frames.dtype}{frames.shape}")
    if landmarks is not None and not (landmarks.ndim == 3 and landmarks.shape[::2] == (len(frames), 2)):
        raise InputError(f"landmarks must be ({len(frames)}, points, 2), not {landmarks.shape}")
    return Mouth(frames, frame_rate, None if landmarks is None else landmarks.astype(np.float32))


def _read_mat(path: Path, frame_rate: float) -> Mouth:
    """AVLetters' layout: `vid` has a column-major picture in each column, and `siz` is height, width and frames."""
    from scipy.io.matlab import MatReadError, loadmat

    try:
        with path.open("rb") as file:
            content = loadmat(file, variable_names=["vid", "siz"])
    except (MatReadError, NotImplementedError, IndexError, TypeError) as error:
        raise InputError(f"is not a MATLAB file of version 7 or earlier ({error})") from error
    height, width = content["siz"].ravel()[:2].astype(int)
    frames = content["vid"].reshape(width, height, -1).T
    if not (np.isfinite(frames).all() and frames.min(initial=0) >= 0 and frames.max(initial=0) <= 255):
        raise InputError("`vid` must hold grey levels from 0 to 255")
    return _as_mouth(np.ascontiguousarray(frames.round(), np.uint8), frame_rate)


def _read_numpy(path: Path, frame_rate: float) -> Clip:
    content = np.load(path, allow_pickle=False)
    if isinstance(content, np.ndarray):
        return _as_mouth(content, frame_rate) if content.ndim > 2 else as_features(content, frame_rate)
    with content:
        return _as_mouth(content["frames"], float(content.get("frame_rate", frame_rate)), content.get("landmarks"))


def write_mouth(path: Path, mouth: Mouth) -> None:
    assert mouth.landmarks is not None
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, frames=mouth.frames, landmarks=mouth.landmarks, frame_rate=mouth.frame_rate)


def read_clip(path: Path, frame_rate: float | None = None) -> Clip:
    """Read HTK, NumPy or MATLAB data; take anything else for a video. `frame_rate` is for files that state none."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    if suffix in _HTK_SUFFIXES:
        return read_parameters(path)
    if suffix not in (".mat", ".npy", ".npz"):
        return Video(path)
    try:
        return (_read_mat if suffix == ".mat" else _read_numpy)(path, float(frame_rate or _VIDEO_RATE))
    except KeyError as error:
        raise InputError(f"{path}: lacks an array: {error}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (OSError, EOFError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: is damaged, or does not hold plain arrays") from error
