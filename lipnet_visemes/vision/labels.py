"""The frames that a person's follower learns from: labelled by the face mesh, or by the user."""

from collections.abc import Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Video
from lipnet_visemes.formats.frames import Frame
from lipnet_visemes.formats.landmarks import read_points, read_pts
from lipnet_visemes.formats.media import PICTURE_SUFFIXES, read_frames, read_picture
from lipnet_visemes.formats.transcripts import matching_ids
from lipnet_visemes.vision.follower import Labelled, spread_out
from lipnet_visemes.vision.schemes import EXTRA
from lipnet_visemes.vision.tracking import Job, Tracker, Watcher
from lipnet_visemes.vision.windows import Window

MOST_CLIPS = 24
_CANDIDATES, _WIDEST_STEP = 216, 8
_FEWEST = 6
_ODDEST = 3  # times the usual distance from the usual look


class _Keeper(Watcher):
    def __init__(self) -> None:
        self._kept: list[Labelled] = []

    def see(self, frame: Frame, shape: np.ndarray | None) -> None:
        if shape is not None:
            self._kept.append(Labelled.of(frame.planes[0], shape, shape))

    def finish(self, track: object) -> list[Labelled]:
        return [] if isinstance(track, InputError) else self._kept


def by_mesh(tracker: Tracker, videos: Sequence[Video]) -> list[Labelled]:
    """A few hundred frames from all the videos."""
    step = min(len(videos) // 3 + 1, _WIDEST_STEP)
    frames = (islice(read_frames(video), 0, step * -(-_CANDIDATES // len(videos)), step) for video in videos)
    return [frame for _, kept in tracker([Job(None, clip, (), _Keeper()) for clip in frames]) for frame in kept]


def covering(candidates: Sequence[Labelled], count: int) -> tuple[list[Labelled], list[Labelled]]:
    """Frames that cover the range of the mouth's shapes and of the face's looks, and the rest.

    The mesh also finds faces in damaged frames, so those that look nothing like most are in neither.
    """
    looks = np.array([frame.picture[64:208:8, 72:184:8].ravel() for frame in candidates], float)
    plain = (looks - looks.mean(1, keepdims=True)) / (looks.std(1, keepdims=True) + 1)
    oddness = np.linalg.norm(plain - np.median(plain, axis=0), axis=1)
    usual = np.flatnonzero(oddness <= _ODDEST * np.median(oddness)).tolist()
    candidates, looks = [candidates[n] for n in usual], looks[usual]
    shapes = np.array([frame.points.ravel() for frame in candidates])
    vectors = np.hstack(
        [weight * part / np.sqrt(part.var(0).sum() + 1e-9) for part, weight in ((shapes, 1), (looks, 0.7))]
    )
    chosen = spread_out(vectors, min(count, len(candidates) * 3 // 4 + 1))
    return [candidates[n] for n in chosen], [frame for n, frame in enumerate(candidates) if n not in chosen]


def _in_csv(path: Path, videos: Mapping[str, Video]) -> list[tuple[str, Frame, np.ndarray]]:
    wanted: dict[str, dict[int, tuple[int, np.ndarray]]] = {}
    rows, aliases = list(read_points(path, ["id"])), {name: name for name in videos}
    aliases |= {
        f"{video.path.parent.name}_{video.path.stem}": name
        for name, video in videos.items()
        if not (video.start or video.end)
    }
    ids = matching_ids((record["id"] for _, record, _ in rows), aliases)
    for line, record, points in rows:
        if record["id"] in ids and not np.isnan(points).any():
            wanted.setdefault(aliases[ids[record["id"]]], {})[int(record["frame"])] = line, points
    labels = []
    for name, by_frame in wanted.items():
        for number, frame in enumerate(islice(read_frames(videos[name]), max(by_frame) + 1)):
            if number in by_frame:
                labels.append(
                    (f"{path}, line {by_frame[number][0]}", frame, frame.view.stretched(by_frame.pop(number)[1]))
                )
        for number, (line, _) in by_frame.items():
            raise InputError(f"{path}, line {line}: {name} has no frame {number}; frames count from 0")
    return labels


def _in_folder(folder: Path) -> list[tuple[str, Frame, np.ndarray]]:
    labels, files = [], sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    pictures = {path.stem: path for path in files if path.suffix.lower() in PICTURE_SUFFIXES}
    for path in (path for path in files if path.suffix.lower() == ".pts"):
        if path.stem not in pictures:
            raise InputError(f"{path}: has no picture of the same name beside it")
        labels.append((str(path), Frame(read_picture(pictures[path.stem]), 0), read_pts(path)))
    return labels


def by_user(tracker: Tracker, path: Path, speaker: str, videos: Mapping[str, Video]) -> list[Labelled]:
    """From a CSV of `id`, `frame` and points, or from pictures with `.pts` files in `path/speaker` or `path`."""
    labels = (
        _in_folder(path / speaker if (path / speaker).is_dir() else path) if path.is_dir() else _in_csv(path, videos)
    )
    if len(labels) < _FEWEST:
        description = f"{speaker}, whose ids are like {next(iter(videos))!r}"
        raise InputError(f"{path}: labels {len(labels)} training frames of {description}; a tracker needs {_FEWEST}")
    labelled = []
    for place, frame, points in labels:
        if len(points) != len(labels[0][2]) or np.isnan(points).any():
            raise InputError(f"{place}: should have {len(labels[0][2])} points, like the first labelled frame")
        x, y = points.mean(0)
        faces = chain(tracker.mesh.detect(frame.image), tracker.mesh.detect.small_faces(frame.image))
        face = next((face for face in faces if face.overlaps(Window(x, y, 0, 0))), None)
        fitted = face and tracker.mesh.settled(frame.image, face)
        if not fitted:
            raise InputError(f"{place}: no face was found at these points")
        labelled.append(Labelled.of(frame.planes[0], np.concatenate([points, fitted[0][-EXTRA:]]), fitted[0]))
    return labelled
