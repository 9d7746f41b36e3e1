"""Utterances packed for the kernels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from lipnet_visemes.errors import InputError
from lipnet_visemes.language.graph import Graph

MOST_CELLS = 250_000_000
"""The limit on an utterance's frames times its graph's nodes. Its trellis then takes 2 GB."""


@dataclass(frozen=True)
class Batch:
    """Utterances end to end, with one acceptor each or one for all."""

    frames: torch.Tensor  # (frames, dimensions)
    offsets: np.ndarray  # (utterances + 1,) int64
    graph: Graph
    members: np.ndarray | None = None  # (models, utterances) bool: which models learn from which; all if None

    @classmethod
    def of(cls, features: Sequence[np.ndarray], graph: Graph, members: np.ndarray | None = None) -> "Batch":
        offsets = np.cumsum([0, *map(len, features)])
        return cls(torch.from_numpy(np.concatenate(features, dtype=np.float32)), offsets, graph, members)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def membership(self, models: int) -> np.ndarray:
        if self.members is None:
            return np.ones((models, len(self.lengths)), bool)
        if self.members.shape != (models, len(self.lengths)):
            raise ValueError(f"members is {self.members.shape}, for {models} models and {len(self.lengths)} utterances")
        return np.ascontiguousarray(self.members, bool)


def too_long(frames: int, nodes: int) -> InputError | None:
    if frames * nodes <= MOST_CELLS:
        return None
    return InputError(f"{frames:,} frames times {nodes:,} graph nodes is over the limit of {MOST_CELLS:,}; split it up")


def check_search(
    graph: Graph, offsets: np.ndarray, scores: Sequence[int], density: np.ndarray, log_transitions: np.ndarray
) -> None:
    """The kernels check no bounds, so make sure that the arrays fit together and with scores of this shape."""
    models, frames, densities = scores
    lengths = np.diff(offsets)
    if offsets[0] != 0 or offsets[-1] != frames or (lengths < 0).any():
        raise ValueError(f"the offsets must rise from 0 to the {frames} frames")
    if graph.acceptors not in (1, len(lengths)):
        raise ValueError(f"{len(lengths)} utterances need as many acceptors or one, not {graph.acceptors}")
    if len(density) != models or len(log_transitions) != models or density.max() >= densities:
        raise ValueError(f"the tying and transitions do not fit scores of {models} models and {densities} densities")
    if graph.label.max() >= density.shape[1] or graph.transitions.max() >= log_transitions.shape[1]:
        raise ValueError("the graph was compiled for another topology")
    largest = (lengths * graph.nodes).argmax()
    if error := too_long(int(lengths[largest]), int(graph.nodes[largest % graph.acceptors])):
        raise error


def spans(lengths: Sequence[int], most_frames: int) -> Iterator[slice]:
    """Cut a list of utterances into runs of at most so many frames, or of one utterance."""
    start = frames = 0
    for n, length in enumerate(lengths):
        if frames + length > most_frames and n > start:
            yield slice(start, n)
            start, frames = n, 0
        frames += length
    if len(lengths):
        yield slice(start, len(lengths))
