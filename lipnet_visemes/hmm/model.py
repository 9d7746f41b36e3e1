"""The HMM/GMM."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from lipnet_visemes.hmm import kernels
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.forward_backward import forward_backward
from lipnet_visemes.hmm.tying import Tying
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.graph import Graph
from lipnet_visemes.language.lexicon import Lexicon
from lipnet_visemes.language.topology import Topology

UNUSED = -1e30
"""The logit of a component or transition that is switched off. It is finite so that no gradient is NaN."""


class HMM(nn.Module):
    """Several models over one topology, each with its own tying and its own mixtures of diagonal Gaussians.

    Every parameter has the model as its first axis. There is room for `components` Gaussians in each density, so
    mixing up changes no shape; at first, one is in use.

    Attributes:
        means, log_variances: (models, densities, components, dimensions).
        weight_logits: (models, densities, components).
        transition_logits: (models, transitions). Only those that `transition` points at matter.
        density, transition: the tying tables, (models, states) and (models, transitions).
        variance_floor: (models, dimensions).
    """

    density: Tensor
    transition: Tensor
    variance_floor: Tensor
    _same_row: Tensor
    marks_boundaries = True  # a forced alignment says when each phone begins

    def __init__(self, topology: Topology, tyings: Sequence[Tying], dimensions: int, components: int = 1) -> None:
        super().__init__()
        self.topology = topology
        self.register_buffer("density", torch.from_numpy(np.stack([tying.density for tying in tyings])))
        self.register_buffer("transition", torch.from_numpy(np.stack([tying.transition for tying in tyings])))
        self.register_buffer("variance_floor", torch.zeros(len(tyings), dimensions))
        self.register_buffer("_same_row", torch.from_numpy(_row_table(topology.rows)), persistent=False)
        shape = len(tyings), int(self.density.max()) + 1, components
        self.means = nn.Parameter(torch.zeros(*shape, dimensions))
        self.log_variances = nn.Parameter(torch.zeros(*shape, dimensions))
        self.weight_logits = nn.Parameter(torch.where(torch.arange(components) == 0, 0.0, UNUSED).repeat(*shape[:2], 1))
        self.transition_logits = nn.Parameter(torch.tensor(topology.probabilities).log().float().repeat(shape[0], 1))

    @property
    def models(self) -> int:
        return len(self.means)

    @property
    def in_use(self) -> Tensor:
        """(models, densities, components) bool."""
        return self.weight_logits > UNUSED / 2

    @classmethod
    def from_state(cls, topology: Topology, state: dict[str, Tensor]) -> Self:
        """Rebuild a module from its `state_dict`, on the device that holds that."""
        tyings = list(map(Tying, state["density"].cpu().numpy(), state["transition"].cpu().numpy()))
        hmm = cls(topology, tyings, state["means"].shape[3], state["means"].shape[2])
        trimmed = {name: state[name][:, : hmm.means.shape[1]] for name in ("means", "log_variances", "weight_logits")}
        hmm.load_state_dict(state | trimmed)
        return hmm.to(state["means"].device)

    def select(self, models: Sequence[int]) -> "HMM":
        """A copy that holds only these models."""
        return self.from_state(self.topology, {name: value[list(models)] for name, value in self.state_dict().items()})

    def log_transitions(self) -> Tensor:
        """(models, transitions) log-probabilities, with the tying applied."""
        logits = self.transition_logits.gather(1, self.transition)
        return logits - nn.functional.pad(logits, (0, 1), value=-math.inf)[:, self._same_row].logsumexp(2)

    def log_constants(self) -> Tensor:
        """(models, densities, components): the log of each Gaussian's weight times its peak."""
        normaliser = self.log_variances.sum(3) + self.means.shape[3] * math.log(2 * math.pi)
        return self.weight_logits.log_softmax(2) - normaliser / 2

    def take(self, frames: Tensor) -> Tensor:
        """The frames on the model's device, if they are as wide as it is."""
        if frames.ndim != 2 or frames.shape[1] != self.means.shape[3]:
            raise ValueError(f"frames must be (frames, {self.means.shape[3]}), not {tuple(frames.shape)}")
        return frames.to(self.means.device)

    @torch.no_grad()
    def mixtures(self) -> kernels.Mixtures:
        return kernels.Mixtures.of(self.means, self.log_variances, self.log_constants(), self.in_use)

    def emissions(self, frames: Tensor) -> Tensor:
        """(models, frames, densities) log-densities. Where no gradient is wanted, the faster kernels run."""
        frames = self.take(frames)
        if torch.is_grad_enabled() or self.means.dtype != torch.float32:
            return self._product(frames)
        return kernels.backend(frames).score(self.mixtures(), frames)

    def _product(self, frames: Tensor) -> Tensor:
        """Score every Gaussian of every model in one product with [x, x^2], about the frames' own mean.

        On a GPU that is in float64, since TF32 or autocast, if switched on, would ruin the differences that it takes.
        """
        frames = frames.to(torch.float64 if frames.is_cuda else self.means.dtype)
        centre = frames.detach().mean(0)
        x, means, precisions = frames - centre, self.means - centre, (-self.log_variances).exp().to(frames)
        weights = torch.cat([means * precisions, -precisions / 2], 3).flatten(0, 2)
        constants = (self.log_constants() - (means.square() * precisions).sum(3) / 2).flatten()
        scores = torch.addmm(constants[:, None], weights, torch.cat([x, x.square()], 1).T).to(self.means)
        return scores.view(*self.weight_logits.shape, -1).logsumexp(2).transpose(1, 2)

    def compiler(self, lexicon: Lexicon) -> Compiler:
        return Compiler(self.topology, lexicon)

    def ready(
        self, features: Sequence[np.ndarray], speakers: Sequence[str], grammar: Callable[[], Graph]
    ) -> list[np.ndarray]:
        """The frames that `scores` reads, from a front end's. The `grammar` is for a model that adapts."""
        return list(features)

    def sizes(self) -> dict[str, int]:
        gaussians = int(self.in_use.sum())
        return {"gaussians": gaussians, "parameters": gaussians * (2 * self.means.shape[3] + 1)}

    def stored(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """What `restored` needs: plain values for JSON, and arrays."""
        contexts = {} if self.topology.contexts is None else {"contexts": torch.from_numpy(self.topology.contexts)}
        return {"topology": self.topology.about()}, self.state_dict() | contexts

    @classmethod
    def restored(cls, about: dict[str, Any], state: dict[str, Tensor]) -> "HMM":
        return cls.from_state(Topology(about["topology"]), state)

    def scores(self, batch: Batch) -> Tensor:
        return self.emissions(batch.frames)

    def values_a_frame(self) -> int:
        return self.models * self.means.shape[1] + self.means.shape[3]

    def forward(self, batch: Batch) -> Tensor:
        """(models, utterances) log-likelihoods, differentiable in every parameter and in the frames."""
        return forward_backward(self.scores(batch), self.log_transitions(), self.density, batch.graph, batch.offsets)


def _row_table(rows: np.ndarray) -> np.ndarray:
    """For each transition, the transitions of its row, padded with one past the last. Rows are runs."""
    starts, sizes = np.searchsorted(rows, rows), np.bincount(rows)[rows]
    steps = np.arange(sizes.max())
    return np.where(steps < sizes[:, None], starts[:, None] + steps, len(rows))
