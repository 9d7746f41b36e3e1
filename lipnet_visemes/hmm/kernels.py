"""What the two kernel back ends, `cpu` and `cuda`, are given, and which of them runs.

Each has a module `launch` with the same four functions: `score`, `posteriors`, `accumulate` and `best_paths`.
"""

import math
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lipnet_visemes.errors import InputError
from lipnet_visemes.language.graph import Graph

MOST_CELLS = 250_000_000
"""The limit on an utterance's frames times its graph's nodes. Its trellis then takes 2 GB."""

CLOSED = -1e29
"""An arc whose weight is below this takes a transition that is switched off."""

SMALLEST_POSTERIOR = 1e-6
"""A frame that a Gaussian owns less of is left out of its moments."""


def backend(values: Tensor) -> ModuleType:
    """The kernels for the device that holds these values. Only these need Numba or Triton."""
    return import_module(f"lipnet_visemes.hmm.{'cuda' if values.is_cuda else 'cpu'}.launch")


class Mixtures(NamedTuple):
    """Gaussians as the kernels read them: log w N(x) = constant - |x * scale + shift|^2.

    Unlike the expansion in x and x^2, which costs the same, this loses nothing in float32 far from the origin.
    """

    scale: Tensor  # (models, densities, components, dimensions) float32
    shift: Tensor
    constant: Tensor  # (models, densities, components) float32
    in_use: Tensor  # (models, densities, components) bool

    @classmethod
    def of(cls, means: Tensor, log_variances: Tensor, constant: Tensor, in_use: Tensor) -> "Mixtures":
        scale = (log_variances * -0.5).exp_().mul_(math.sqrt(0.5))
        return cls(scale.float(), (means * scale).neg_().float(), constant.float(), in_use)


def too_long(frames: int, nodes: int) -> InputError | None:
    if frames * nodes <= MOST_CELLS:
        return None
    return InputError(f"{frames:,} frames times {nodes:,} graph nodes is over the limit of {MOST_CELLS:,}; split it up")


def _highest_numbers(graph: Graph) -> tuple[int, int]:
    return int(graph.label.max()), int(graph.transitions.max())


class Search(NamedTuple):
    """Utterances, their graphs, and how each model reads those."""

    graph: Graph
    offsets: np.ndarray  # (utterances + 1,) int64
    density: Tensor  # (models, states) int64
    log_transitions: Tensor  # (models, transitions) float64

    @classmethod
    def of(
        cls,
        shape: Sequence[int],
        log_transitions: Tensor,
        density: np.ndarray | Tensor,
        graph: Graph,
        offsets: np.ndarray,
    ) -> "Search":
        """The kernels check no bounds, so make sure that the arrays fit together and with scores of this `shape`.

        A tying table on a GPU is not read here, since that would wait for the GPU. Its kernels clamp it.
        """
        models, frames, densities = shape
        offsets, table = np.asarray(offsets, np.int64), torch.as_tensor(density, dtype=torch.int64)
        lengths = np.diff(offsets)
        if offsets[0] != 0 or offsets[-1] != frames or (lengths < 0).any():
            raise ValueError(f"the offsets must rise from 0 to the {frames} frames")
        if graph.acceptors not in (1, len(lengths)):
            raise ValueError(f"{len(lengths)} utterances need as many acceptors or one, not {graph.acceptors}")
        outside = not table.is_cuda and not 0 <= (entries := table.cpu().numpy()).min() <= entries.max() < densities
        if len(table) != models or len(log_transitions) != models or outside:
            raise ValueError(
                f"the tying and transitions do not fit scores of {models} models and {densities} densities"
            )
        state, transition = graph.derived(_highest_numbers)
        if state >= table.shape[1] or transition >= log_transitions.shape[1]:
            raise ValueError("the graph was compiled for another topology")
        largest = (lengths * graph.nodes).argmax()
        if error := too_long(int(lengths[largest]), int(graph.nodes[largest % graph.acceptors])):
            raise error
        return cls(graph, offsets, table.contiguous(), log_transitions.detach().double().contiguous())

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)
