"""Each speaker's tracker: learned from their training videos, saved in the run, and applied to any video."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from lipnet_visemes import devices
from lipnet_visemes.errors import InputError, as_path, check_choice
from lipnet_visemes.formats.clips import Clip, Video
from lipnet_visemes.recogniser.settings import TrackingSettings
from lipnet_visemes.store.cache import Cache, digest
from lipnet_visemes.store.facts import Facts
from lipnet_visemes.store.files import Arrays, read_arrays, write_arrays

if TYPE_CHECKING:  # stored features need no video libraries
    from lipnet_visemes.vision.follower import Follower
    from lipnet_visemes.vision.tracking import Tracker

LINEAR_PREDICTORS, FACE_MESH = "linear_predictors", "face_mesh"
TRACKERS = (LINEAR_PREDICTORS, "aam", FACE_MESH)


class Trackers:
    """A speaker with no training video is tracked by the face mesh, unless another's follower proves to fit them."""

    def __init__(
        self, name: str = FACE_MESH, settings: TrackingSettings | None = None, device: torch.device = devices.CPU
    ) -> None:
        check_choice("tracker", name, TRACKERS)
        self.name, self.settings, self.device = name, settings or TrackingSettings(), device
        if self.settings.labels and name == FACE_MESH:
            raise InputError("tracking.labels are for tracker=linear_predictors or aam")
        self._training_clips: Mapping[str, Mapping[str, Callable[[], Clip]]] = {}
        self._arrays: dict[str, Arrays] = {}
        self._followers: dict[str, tuple[Follower, str]] = {}

    @cached_property
    def tracker(self) -> "Tracker":
        from lipnet_visemes.vision.tracking import Tracker

        return Tracker(self.device, self.settings.lips if self.settings.labels else None)

    def learn_from(self, clips: Mapping[str, Mapping[str, Callable[[], Clip]]]) -> None:
        """Name each speaker's training clips by id. They are read when the first video is to be tracked."""
        self._training_clips = {} if self.name == FACE_MESH else clips

    def _learn(self, speaker: str, loads: Mapping[str, Callable[[], Clip]], cache: Cache) -> Arrays:
        from lipnet_visemes.vision import labels
        from lipnet_visemes.vision.follower import Follower

        videos, settings = {}, self.settings
        for name, load in loads.items():
            try:
                if isinstance(clip := load(), Video) and not clip.landmarks and os.access(clip.path, os.R_OK):
                    videos[name] = clip
            except InputError:
                continue  # it is reported when it is opened
        if not videos:
            return {}
        listed = list(videos.values())
        sampled = [listed[n] for n in np.unique(np.linspace(0, len(listed) - 1, labels.MOST_CLIPS).astype(int))]
        given = labels.by_user(self.tracker, as_path(settings.labels), speaker, videos) if settings.labels else None

        def fit() -> Arrays:
            meshed = labels.by_mesh(self.tracker, sampled)
            if not given and len(meshed) < 8:
                return {}
            return Follower.fit(
                *((given, meshed) if given else labels.covering(meshed, settings.frames)), self.name, settings.refine
            ).arrays()

        return cache.remember("trackers", digest(self.name, settings.frames, settings.refine, given, sampled), fit)

    def learn(self, cache: Cache) -> None:
        clips, self._training_clips = self._training_clips, {}
        self._arrays |= {name: arrays for name, loads in clips.items() if (arrays := self._learn(name, loads, cache))}
        if len({arrays["scheme"].shape for arrays in self._arrays.values()}) > 1:
            raise InputError("tracking.labels: every speaker's labels must have the same number of points")

    def of(self, speaker: str | None) -> tuple[Sequence["Follower"], str]:
        """The followers that a speaker's videos may get, and a digest of all that their tracks depend on."""
        names = [speaker] if speaker in self._arrays and speaker is not None else list(self._arrays)
        for name in (name for name in names if name not in self._followers):
            from lipnet_visemes.vision.follower import Follower

            self._followers[name] = Follower.from_arrays(self._arrays[name]), digest(self._arrays[name])
        chosen = [self._followers[name] for name in names]
        return [follower for follower, _ in chosen], digest(self.settings.lips, [key for _, key in chosen])

    def save(self, folder: Path) -> Facts:
        """Returns what `load` needs."""
        for n, arrays in enumerate(self._arrays.values()):
            write_arrays(folder / f"{n}.safetensors", arrays)
        return {"tracker": self.name, "tracking": {"settings": asdict(self.settings), "speakers": list(self._arrays)}}

    @classmethod
    def load(cls, folder: Path, about: Mapping[str, Any], device: torch.device = devices.CPU) -> "Trackers":
        saved = about.get("tracking", {"settings": {}, "speakers": []})
        trackers = cls(about["tracker"], TrackingSettings(**saved["settings"]), device)
        trackers._arrays = {name: read_arrays(folder / f"{n}.safetensors") for n, name in enumerate(saved["speakers"])}
        return trackers
