"""Networks as the decoders read them and as a run saves them: with CTC outputs, or with an HMM's."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lipnet_visemes import devices
from lipnet_visemes.errors import check_choice, check_number
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.forward_backward import forward_backward
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.graph import Graph
from lipnet_visemes.language.lexicon import Lexicon
from lipnet_visemes.language.phones import SILENCES
from lipnet_visemes.language.topology import Topology
from lipnet_visemes.neural.augmentation import Augmentation
from lipnet_visemes.neural.ctc import Ctc
from lipnet_visemes.neural.lipnet import LipNet
from lipnet_visemes.neural.tcn import Tcn

_ACTIVATIONS = 12  # floats alive at once in a forward pass, for each value of a frame


@dataclass(frozen=True)
class NetworkRecipe:
    name: str = "lipnet"
    width: float = 1.0  # as a share of the usual channels and hidden units
    dropout: float = 0.3
    augmentation: Augmentation = field(default_factory=Augmentation)
    layers: int = 5  # of a TCN
    stride: int | None = None  # frames that a TCN takes together; by default 40 ms of them

    def __post_init__(self) -> None:
        check_choice("model.name", self.name, ("lipnet", "tcn", "hybrid"))
        check_number("model.width", self.width, 0.01, 8)
        check_number("model.dropout", self.dropout, 0, 0.95)
        check_number("model.layers", self.layers, 1, 100, whole=True)
        check_number("model.stride", 1 if self.stride is None else self.stride, 1, 400, whole=True)

    @property
    def states(self) -> int:
        """The fewest frames a phone."""
        return 1

    def about(self) -> dict[str, Any]:
        return {own.name: asdict(self)[own.name] for own in fields(NetworkRecipe)}

    @staticmethod
    def from_about(about: dict[str, Any]) -> "NetworkRecipe":
        return replace(NetworkRecipe(**about), augmentation=Augmentation(**about["augmentation"]))


class FrameScorer(nn.Module):
    """An `Emitter` of one model, whose layers read frames of some `shape`, or the first values of wider ones."""

    density: Tensor
    topology: Topology

    def __init__(self, recipe: NetworkRecipe, shape: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        self.recipe, self.shape, self.outputs = recipe, shape, outputs
        sizes = shape, outputs, recipe.width, recipe.dropout
        self.layers = LipNet(*sizes) if recipe.name == "lipnet" else Tcn(*sizes, recipe.layers, recipe.stride or 1)

    def ready(
        self, features: Sequence[np.ndarray], speakers: Sequence[str], grammar: Callable[[], Graph]
    ) -> list[np.ndarray]:
        return list(features)

    def values_a_frame(self) -> int:
        return _ACTIVATIONS * max(int(np.prod(self.shape)), self.outputs)

    def forward(self, clips: Tensor, lengths: np.ndarray) -> Tensor:
        """Padded clips to (1, frames, outputs) log-probabilities, end to end."""
        real = devices.upload(np.flatnonzero(np.arange(clips.shape[1]) < lengths[:, None]), clips.device)
        logits = self.layers(clips[..., : self.shape[-1]], lengths)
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


class Network(FrameScorer):
    """Its scores are the log-probabilities of the blank and of `ctc.tokens`."""

    def __init__(self, recipe: NetworkRecipe, shape: tuple[int, ...], spellings: Lexicon) -> None:
        ctc = Ctc(spellings)
        super().__init__(recipe, shape, len(ctc.tokens) + 1)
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
        about = {"recipe": self.recipe.about(), "shape": self.shape, "spellings": self.ctc.spellings}
        return {"network": about}, self.state_dict()

    @classmethod
    def restored(cls, about: dict[str, Any], state: dict[str, Tensor]) -> "Network":
        own = about["network"]
        spellings = {word: list(map(tuple, variants)) for word, variants in own["spellings"].items()}
        network = cls(NetworkRecipe.from_about(own["recipe"]), tuple(own["shape"]), spellings)
        network.load_state_dict(state)
        return network.eval()
