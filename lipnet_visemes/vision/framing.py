"""Whether a video shows a face, or only a mouth."""

from contextlib import suppress
from itertools import islice

import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Video
from lipnet_visemes.formats.media import read_frames
from lipnet_visemes.vision.tracking import Tracker
from lipnet_visemes.vision.tracks import fits_a_mouth, room_above_eyes

_LOOKS, _STEP = 3, 8  # frames
_SMALLEST_FACE = 64  # the shorter side of a picture that a face could be tracked in
_BROW = 0.3  # the least room above the eyes


def _shows_face(image: np.ndarray, tracker: Tracker) -> bool:
    """The face mesh also finds a face around a bare mouth, but puts its eyes at the picture's edge or beyond."""
    fitted = (tracker.mesh.settled(image, window) for window in tracker.mesh.detect(image))
    return any(fit and room_above_eyes(fit[0][-2:]) >= _BROW for fit in fitted)


def shows_mouth(video: Video, tracker: Tracker) -> bool | None:
    """Whether its pictures are the size of a crop and have no whole face. None if it cannot be read."""
    with suppress(InputError):
        frames = (frame.image for frame in islice(read_frames(video), 0, _LOOKS * _STEP, _STEP))
        first = next(frames)
        if not fits_a_mouth(first.shape) or min(first.shape[:2]) < _SMALLEST_FACE:
            return fits_a_mouth(first.shape)
        faces = [_shows_face(image, tracker) for image in (first, *frames)]
        return 2 * sum(faces) < len(faces)
    return None
