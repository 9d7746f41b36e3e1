"""Make clips the form that a front end reads, where nothing but their size or their storage differs."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Clip, Mouth, Video
from lipnet_visemes.recogniser.forms import Form, MouthForm
from lipnet_visemes.recogniser.trackers import Trackers

_CLIPS_SEEN = 15
_MOST_ZOOM, _MOST_SQUEEZE = 6, 3  # past these, a picture is of something else
_NEARLY = 1.5  # a video that is no more than so much larger than the mouths is not searched for a face


@dataclass(frozen=True)
class Mouths:
    """The pictures that a front end of bare mouths reads. Calling it makes a clip such pictures, if it can be."""

    height: int
    width: int
    channels: int
    trackers: Trackers

    @classmethod
    def of_form(cls, form: Form, trackers: Trackers) -> "Mouths | None":
        return cls(form.height, form.width, form.channels, trackers) if isinstance(form, MouthForm) else None

    @classmethod
    def usual_in(cls, loads: Sequence[Callable[[], Clip]], trackers: Trackers) -> "Mouths | None":
        """From a sample of training clips. None if most of them are features, or videos of faces."""
        votes, shapes = Counter[bool](), list[tuple[int, ...]]()
        sample = np.unique(np.linspace(0, len(loads) - 1, _CLIPS_SEEN).astype(int)).tolist() if loads else []
        for n in sample:
            with suppress(InputError, OSError):  # it is reported when it is opened
                clip = loads[n]()
                if isinstance(clip, Video) and not clip.shows_face:
                    if (verdict := _shows_mouth(clip, trackers)) is None:
                        continue
                    clip = _read_mouth(clip) if verdict else clip
                votes[isinstance(clip, Mouth)] += 1
                shapes += [clip.frames.shape[1:]] if isinstance(clip, Mouth) else []
            if 2 * votes[False] > len(sample):
                break
        if votes[True] <= votes[False]:
            return None
        height, width, channels = np.quantile(shapes, 0.5, axis=0, method="lower").tolist()
        return cls(height, width, channels, trackers)

    def __call__(self, clip: Clip) -> Clip:
        if isinstance(clip, Video) and not clip.shows_face:
            self._refuse_more_than_a_mouth(clip)
            clip = _read_mouth(clip)
        if not isinstance(clip, Mouth) or clip.frames.shape[1:] == (self.height, self.width, self.channels):
            return clip
        down, across = (math.log(a / b) for a, b in zip(clip.frames.shape[1:3], (self.height, self.width), strict=True))
        if (
            not len(clip.frames)
            or abs(down + across) / 2 > math.log(_MOST_ZOOM)
            or abs(down - across) > math.log(_MOST_SQUEEZE)
        ):
            return clip
        from lipnet_visemes.formats.mouths import reshaped

        return reshaped(clip, self.height, self.width, self.channels)

    def _refuse_more_than_a_mouth(self, video: Video) -> None:
        from lipnet_visemes.formats.media import read_frames

        height, width = next(read_frames(video)).image.shape[:2]
        is_larger = height > _NEARLY * self.height or width > _NEARLY * self.width
        if is_larger and not _shows_mouth(video, self.trackers):
            raise InputError(
                f"{video.path}: its {width}x{height} pictures show more than a mouth, "
                f"but the training data is {self.width}x{self.height} mouths"
            )


def _read_mouth(video: Video) -> Mouth:
    from lipnet_visemes.formats.mouths import read_mouth  # stored features need no video libraries

    return read_mouth(video)


def _shows_mouth(video: Video, trackers: Trackers) -> bool | None:
    from lipnet_visemes.vision.framing import shows_mouth

    return shows_mouth(video, trackers.tracker)
