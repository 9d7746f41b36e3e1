"""Random changes to training clips, in time and in space."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lipnet_visemes.devices import upload
from lipnet_visemes.errors import check_number, check_switch

_LONGEST_MASK = 8  # frames
_WIDE = 32  # narrower features have less to spare, and get less noise
_STEADY = 12  # frames between changes of pace


@dataclass(frozen=True)
class Augmentation:
    mirror: bool = True
    jitter: float = 0.05  # the chance that a frame is dropped, and that it is doubled
    warp: float = 0.08  # the most that a clip is shifted, scaled and turned: a share of its size, or radians
    mask: float = 0.1  # the share of frames that are frozen, in short runs
    stretch: float = 0.0  # the most that the pace changes, as a share
    noise: float = 0.0  # the deviation of what is added to each value of a frame of features

    def __post_init__(self) -> None:
        check_switch("model.augmentation.mirror", self.mirror)
        for name in "jitter", "warp", "mask", "stretch":
            check_number(f"model.augmentation.{name}", getattr(self, name), 0, 0.5)
        check_number("model.augmentation.noise", self.noise, 0, 10)

    def frames(self, length: int, rng: np.random.Generator) -> np.ndarray:
        """Which of a clip's frames to show, in order. With `stretch`, they fall between frames."""
        shown = np.arange(length, dtype=float)
        if self.stretch:
            knots = rng.uniform(-0.5, 0.5) + rng.uniform(-0.5, 0.5, length // _STEADY + 2)
            steps = 1 + self.stretch * np.interp(np.linspace(0, len(knots) - 1, length), range(len(knots)), knots)
            clock = np.cumsum(steps) - steps[0]
            shown = np.interp(np.arange(rng.random(), clock[-1] + 1), clock, shown)
        length = len(shown)
        for start in rng.integers(0, length, rng.poisson(self.mask * length * 2 / _LONGEST_MASK)):
            shown[start : start + rng.integers(_LONGEST_MASK) + 1] = shown[start]
        repeats = rng.choice(3, length, p=[self.jitter, 1 - 2 * self.jitter, self.jitter])
        return shown.repeat(repeats) if repeats.any() else shown

    def varied(self, clips: Tensor, rng: np.random.Generator) -> Tensor:
        """Pictures are moved. Features are scaled and shifted by `warp`, clip by clip, and get noise."""
        if clips.ndim > 3:
            return self.pictures(clips, rng)
        gain, shift = upload(
            rng.normal(0, self.warp, (2, len(clips), 1, clips.shape[2])).astype(np.float32), clips.device
        )
        return clips * (1 + gain) + shift + self.noise * min(clips.shape[2] / _WIDE, 1) ** 0.5 * torch.randn_like(clips)

    def pictures(self, clips: Tensor, rng: np.random.Generator) -> Tensor:
        """Move each of (clips, frames, rows, columns, channels) as a whole."""
        count, frames, rows, columns, channels = clips.shape
        turn, scale, stretch, x, y = rng.uniform(-self.warp, self.warp, (5, count))
        side = np.where(self.mirror & (rng.random(count) < 0.5), -1, 1)
        matrices = [[side * (1 + scale + stretch / 2), -turn, x], [side * turn, 1 + scale - stretch / 2, y]]
        planes = clips.permute(0, 1, 4, 2, 3).flatten(1, 2).float()
        with torch.autocast(clips.device.type, enabled=False):
            theta = upload(np.array(matrices, np.float32).transpose(2, 0, 1), clips.device)
            grid = functional.affine_grid(theta, [count, 1, rows, columns], align_corners=False)
            moved = functional.grid_sample(planes, grid, padding_mode="border", align_corners=False)
        return moved.unflatten(1, (frames, channels)).permute(0, 1, 3, 4, 2).contiguous()
