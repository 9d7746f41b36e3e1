"""Networks as the decoders read them and as a run saves them: with CTC outputs, or with an HMM's."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from lipnet_visemes import devices, plugins
from lipnet_visemes.errors import InputError
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.forward_backward import forward_backward
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.graph import Graph
from lipnet_visemes.language.lexicon import Lexicon
from lipnet_visemes.language.phones import SILENCES
from lipnet_visemes.language.topology import Topology
from lipnet_visemes.networks.lipnet import LipNet
from lipnet_visemes.networks.tcn import Tcn
from lipnet_visemes.neural.ctc import Ctc

_ACTIVATIONS = 12  # floats alive at once in a forward pass, for each value of a frame
_PROBE_FRAMES, _PROBE_VALUES = 50, 100


def stored_network(about: dict[str, Any], trust: plugins.Trust) -> partial[Any]:
    """What builds the network that a run saved. Format 3 names a built-in one by its recipe."""
    if "recipe" not in about:
        return plugins.restored(about, trust)
    recipe = about["recipe"]
    if recipe["name"] == "lipnet":
        return partial(LipNet, width=recipe["width"], dropout=recipe["dropout"])
    return partial(Tcn, **{key: recipe[key] for key in ("width", "dropout", "layers", "stride")})


class FrameScorer(nn.Module):
    """An `Emitter` of one model, whose layers read frames of some `shape`, or the first values of wider ones."""

    density: Tensor
    topology: Topology
    marks_boundaries = True

    def __init__(self, network: partial[Any], shape: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        self.network, self.shape, self.outputs = network, shape, outputs
        self.layers = plugins.build_module("model.network", network, shape=shape, outputs=outputs)

    def ready(
        self, features: Sequence[np.ndarray], speakers: Sequence[str], grammar: Callable[[], Graph]
    ) -> list[np.ndarray]:
        return list(features)

    def values_a_frame(self) -> int:
        return _ACTIVATIONS * max(int(np.prod(self.shape)), self.outputs)

    def forward(self, clips: Tensor, lengths: np.ndarray) -> Tensor:
        """Padded clips to (1, frames, outputs) log-probabilities, end to end."""
        real = devices.upload(np.flatnonzero(np.arange(clips.shape[1]) < lengths[:, None]), clips.device)
        logits = self.layers(clips[..., : self.shape[-1]].float(), torch.tensor(lengths, dtype=torch.int64))
        expected = *clips.shape[:2], self.outputs
        if not isinstance(logits, Tensor) or logits.shape != expected:
            raise InputError(
                f"{plugins.name_of(self.network.func)} returned {plugins.shape_of(logits)}, where logits of shape "
                f"(batch, frames, outputs) = {expected} were expected: one row for each frame that it is given"
            )
        if self.training and torch.is_grad_enabled() and not logits.requires_grad:
            raise InputError(f"{plugins.name_of(self.network.func)} returned logits that have no gradient")
        return logits.flatten(0, 1).index_select(0, real).float().log_softmax(1)[None]

    def scores(self, batch: Batch) -> Tensor:
        """Clips of one length go through together, so that no memory goes to padding."""
        device, lengths = self.density.device, batch.lengths
        frames, out = batch.frames.to(device), torch.empty(1, len(batch.frames), self.outputs, device=device)
        with devices.full_float32(device):
            for length in np.unique(lengths[lengths > 0]):
                places = devices.upload(batch.offsets[:-1][lengths == length, None] + np.arange(length), device)
                out[:, places.flatten()] = self(frames[places], np.full(len(places), length))
        return out

    def sizes(self) -> dict[str, int]:
        return {"parameters": sum(map(torch.numel, self.parameters()))}

    @torch.no_grad()
    def _probe(self) -> list[float]:
        """A sample of the output for fixed noise, which shows whether a user's code has been edited."""
        device, rng = self.density.device, np.random.default_rng(0)
        size = 1, _PROBE_FRAMES, *self.shape
        noise = rng.normal(size=size) if len(self.shape) == 1 else rng.integers(0, 256, size)
        with torch.random.fork_rng([]), devices.full_float32(device):
            torch.default_generator.manual_seed(0)
            output = self.eval()(torch.from_numpy(noise).to(device), np.array([_PROBE_FRAMES])).flatten()
        return output[:: len(output) // _PROBE_VALUES + 1].tolist()

    def _about_network(self) -> dict[str, Any]:
        probe = {} if plugins.is_built_in(self.network.func) else {"probe": self._probe()}
        return {**plugins.stored(self.network), "shape": self.shape, **probe}

    def _load(self, state: dict[str, Tensor], about: dict[str, Any]) -> Self:
        def rebuild() -> list[float]:
            self.load_state_dict(state)
            return self._probe()

        if "probe" in about:
            plugins.check_unchanged(self.network, rebuild, about["probe"])
        else:
            self.load_state_dict(state)
        return self.eval()


class CtcScorer(FrameScorer):
    """Its scores are the log-probabilities of the blank and of `ctc.tokens`."""

    marks_boundaries = False  # CTC puts a token on a frame or two, anywhere in its sound

    def __init__(self, network: partial[Any], shape: tuple[int, ...], spellings: Lexicon) -> None:
        ctc = Ctc(spellings)
        super().__init__(network, shape, len(ctc.tokens) + 1)
        self.ctc, self.topology, self._compiler = ctc, ctc.topology, Compiler(ctc.topology, ctc.lexicon)
        self.register_buffer("density", torch.from_numpy(ctc.density)[None], persistent=False)

    def compiler(self, lexicon: Lexicon) -> Compiler:
        """The network knows its own spelling of the lexicon's words."""
        return self._compiler

    def log_transitions(self) -> Tensor:
        return self.density.new_zeros(1, len(self.topology.transitions), dtype=torch.float64)

    def log_likelihoods(self, clips: Tensor, lengths: np.ndarray, graph: Graph) -> Tensor:
        """The negative of each clip's CTC loss, summed over its words' spellings; -inf if it is too short for them."""
        offsets = np.cumsum([0, *lengths])
        return forward_backward(self(clips, lengths), self.log_transitions(), self.density, graph, offsets)[0]

    def sizes(self) -> dict[str, int]:
        return super().sizes() | {"units": len(self.ctc.tokens) - len(SILENCES)}

    def stored(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        return {"network": self._about_network() | {"spellings": self.ctc.spellings}}, self.state_dict()

    @classmethod
    def restored(cls, about: dict[str, Any], state: dict[str, Tensor], trust: plugins.Trust = ()) -> "CtcScorer":
        saved = about["network"]
        spellings = {word: list(map(tuple, variants)) for word, variants in saved["spellings"].items()}
        return cls(stored_network(saved, trust), tuple(saved["shape"]), spellings)._load(state, saved)
