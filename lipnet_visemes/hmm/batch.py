"""Utterances packed for the kernels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from lipnet_visemes.language.graph import Graph


@dataclass(frozen=True)
class Batch:
    """Utterances end to end, with one acceptor each or one for all."""

    frames: torch.Tensor  # (frames, dimensions) float32, or (frames, rows, columns, channels) pictures
    offsets: np.ndarray  # (utterances + 1,) int64
    graph: Graph
    members: np.ndarray | None = None  # (models, utterances) bool: which models learn from which; all if None

    @classmethod
    def of(cls, features: Sequence[np.ndarray], graph: Graph, members: np.ndarray | None = None) -> "Batch":
        offsets = np.cumsum([0, *map(len, features)])
        frames = np.concatenate(features, dtype=np.float32 if np.ndim(features[0]) <= 2 else None)
        return cls(torch.from_numpy(frames), offsets, graph, members)

    def to(self, device: torch.device | str) -> "Batch":
        return replace(self, frames=self.frames.to(device))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def membership(self, models: int) -> np.ndarray:
        if self.members is None:
            return np.ones((models, len(self.lengths)), bool)
        if self.members.shape != (models, len(self.lengths)):
            raise ValueError(f"members is {self.members.shape}, for {models} models and {len(self.lengths)} utterances")
        return np.ascontiguousarray(self.members, bool)


def spans(sizes: Sequence[int] | np.ndarray, most: int) -> Iterator[slice]:
    """Cut a list of utterances into runs whose sizes add up to at most so much, or of one utterance."""
    ends, start = np.cumsum(sizes), 0
    while start < len(ends):
        stop = max(int(ends.searchsorted(ends[start] - sizes[start] + most, "right")), start + 1)
        yield slice(start, stop)
        start = stop
