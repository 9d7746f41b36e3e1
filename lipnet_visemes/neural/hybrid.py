"""A network that gives the emissions of an HMM's tied states."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lipnet_visemes import plugins
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.triphones import Triphones
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.graph import Graph
from lipnet_visemes.language.lexicon import Lexicon
from lipnet_visemes.neural.network import FrameScorer, stored_network

_INNER = "triphones."


class HybridScorer(FrameScorer):
    """Its scores are log-posteriors less log-priors, plus `fusion` times the scores of the triphones that taught it.

    A frame that it reads is the front end's `statics`, and then the triphones' own, which are adapted to the speaker.
    The network sees the first `shape[0]` of those values.
    """

    log_priors: Tensor

    def __init__(
        self, network: partial[Any], shape: tuple[int, ...], triphones: Triphones, statics: int, fusion: float
    ) -> None:
        super().__init__(network, shape, triphones.means.shape[1])
        self.triphones, self.topology = triphones.cpu().requires_grad_(False), triphones.topology
        self.statics, self.fusion = statics, fusion
        self.register_buffer("density", self.triphones.density.clone(), persistent=False)
        self.register_buffer("log_priors", torch.zeros(self.outputs))

    def compiler(self, lexicon: Lexicon) -> Compiler:
        return self.triphones.compiler(lexicon)

    def log_transitions(self) -> Tensor:
        return self.triphones.log_transitions()

    def ready(
        self, features: Sequence[np.ndarray], speakers: Sequence[str], grammar: Callable[[], Graph]
    ) -> list[np.ndarray]:
        adapted = self.triphones.ready(features, speakers, grammar)
        return [np.hstack([x[:, : self.statics], projected]) for x, projected in zip(features, adapted, strict=True)]

    def scores(self, batch: Batch) -> Tensor:
        scores = super().scores(batch) - self.log_priors
        if self.fusion:
            scores += self.fusion * self.triphones.scores(
                replace(batch, frames=batch.frames[:, self.statics :].contiguous())
            )
        return scores

    def sizes(self) -> dict[str, int]:
        return {"parameters": sum(map(torch.numel, self.layers.parameters())) + self.triphones.sizes()["parameters"]}

    def stored(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        about, inner = self.triphones.stored()
        hybrid = self._about_network() | {"statics": self.statics, "fusion": self.fusion}
        return about | {"hybrid": hybrid}, self.state_dict() | {_INNER + name: x for name, x in inner.items()}

    @classmethod
    def restored(cls, about: dict[str, Any], state: dict[str, Tensor], trust: plugins.Trust = ()) -> "HybridScorer":
        saved = about["hybrid"]
        inner = {name.removeprefix(_INNER): x for name, x in state.items() if name.startswith(_INNER)}
        network, triphones = stored_network(saved, trust), Triphones.restored(about, inner)
        scorer = cls(network, tuple(saved["shape"]), triphones, saved["statics"], saved["fusion"])
        known = scorer.state_dict()  # the triphones store more than their parameters
        return scorer._load({k: x for k, x in state.items() if k in known or not k.startswith(_INNER)}, saved)
