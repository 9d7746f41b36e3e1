"""Landmark files: `.pts`, CSV and `.npy`. Points come as x and y in pixel indices, and NaN stands for no face."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import numbered_files
from lipnet_visemes.formats.tables import read_table
from lipnet_visemes.formats.text import read_lines

EYE_COLUMNS = "left_eye_x", "left_eye_y", "right_eye_x", "right_eye_y"
_FURTHEST = 1e6


class Landmarks(NamedTuple):
    points: np.ndarray  # (frames, points, 2)
    eyes: np.ndarray | None = None  # (frames, 2, 2), if the file has `EYE_COLUMNS`
    as_shown: bool = False  # in square pixels, as `track` writes them, and not in the video's stored ones


def _numbers(path: Path, line: int, cells: Sequence[str]) -> np.ndarray:
    try:
        values = np.array([float(cell.replace(",", ".") or "nan") for cell in cells])
    except ValueError as error:
        raise InputError(f"{path}, line {line}: holds something that is not a number") from error
    if (abs(values) > _FURTHEST).any():
        raise InputError(f"{path}, line {line}: holds a coordinate far outside any picture")
    return values


def read_pts(path: Path) -> np.ndarray:
    """The format of Cootes' tools and of iBUG, whose first pixel is 1."""
    lines = read_lines(path)
    texts = [line for _, line in lines]
    count = next((int(match[1]) for line in texts if (match := re.fullmatch(r"n_points:\s*(\d{1,6})", line))), None)
    if not count or "{" not in texts:
        raise InputError(f"{path}: is not a .pts file: it needs `n_points:` and the points between braces")
    rows = [_numbers(path, n, line.split()) for n, line in lines[texts.index("{") + 1 :] if line != "}"]
    if len(rows) != count or any(len(row) != 2 for row in rows):
        raise InputError(f"{path}: should have {count} lines of x and y")
    return np.array(rows) - 1


def read_points(path: Path, keys: Sequence[str] = ()) -> Iterator[tuple[int, dict[str, str], np.ndarray]]:
    """Each row of a CSV with `frame`, the `keys`, and columns such as `x0` and `y0` or OpenFace's `x_0` and `y_0`."""
    records = read_table(path, ["frame", *keys], keep_case=re.compile(r"[XYZ]_\d+"))
    names = {
        (int(match[2]), match[1]): match[0]
        for key in (records[0][1] if records else ())
        if (match := re.fullmatch(r"([xy])_?(\d{1,6})", key))
    }
    if not names or any((n, axis) not in names for n, _ in names for axis in "xy"):
        raise InputError(f"{path}: needs rows under a header with frame, x0, y0, x1, y1 and so on")
    columns = [names[key] for key in sorted(names)]
    for line, record in records:
        record["frame"] = re.sub(r"[.,]0+$", "", record["frame"])
        if not re.fullmatch(r"\d{1,9}", record["frame"]):
            raise InputError(f"{path}, line {line}: the frame {record['frame']!r} is not a whole number")
        points = _numbers(path, line, [record[name] for name in columns]).reshape(-1, 2)
        lost = record.get("found", record.get("success", "")).lower() in ("0", "false")
        yield line, record, points * np.nan if lost else points


def _read_csv(path: Path) -> Landmarks:
    rows = sorted(read_points(path), key=lambda row: int(row[1]["frame"]))
    first = min(int(rows[0][1]["frame"]), 1)
    for n, (line, record, _) in enumerate(rows, first):
        if int(record["frame"]) != n:
            raise InputError(
                f"{path}, line {line}: should be frame {n}; every frame needs one row, blank if it has no face"
            )
    eyes = [
        _numbers(path, n, [cells[key] for key in EYE_COLUMNS]) for n, cells, _ in rows if cells.keys() >= {*EYE_COLUMNS}
    ]
    points = np.array([points for *_, points in rows])
    return Landmarks(points, np.reshape(eyes, (-1, 2, 2)) if eyes else None, "meshed" in rows[0][1])


def read_landmarks(path: Path) -> Landmarks:
    """A clip's landmarks: a CSV, a `.npy` of (frames, points, 2), or a folder with a `.pts` file for each frame."""
    if path.is_dir():
        frames = list(map(read_pts, numbered_files(path, {".pts"})))
        if len({len(points) for points in frames}) != 1:
            raise InputError(f"{path}: needs a .pts file for each frame, all with as many points")
        return Landmarks(np.array(frames))
    if path.suffix.lower() != ".npy":
        return _read_csv(path)
    from lipnet_visemes.formats.files import read_array

    points = read_array(path)
    if points.ndim != 3 or points.shape[2] != 2 or points.dtype.kind not in "fiu" or (abs(points) > _FURTHEST).any():
        raise InputError(f"{path}: landmarks must be (frames, points, 2) pixels, not {points.dtype}{points.shape}")
    return Landmarks(points.astype(float))
