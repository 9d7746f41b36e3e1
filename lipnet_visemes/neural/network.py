"""A network with its CTC outputs: what the decoders read, and what a run saves."""

from dataclasses import asdict, dataclass, field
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
from lipnet_visemes.neural.augmentation import Augmentation
from lipnet_visemes.neural.ctc import Ctc
from lipnet_visemes.neural.lipnet import LipNet

_ACTIVATIONS = 12  # floats alive at once in a forward pass, for each value of a frame


@dataclass(frozen=True)
class NetworkRecipe:
    name: str = "lipnet"
    width: float = 1.0  # as a share of the paper's channels and hidden units
    dropout: float = 0.3
    augmentation: Augmentation = field(default_factory=Augmentation)

    states = 1  # the fewest frames a phone

    def __post_init__(self) -> None:
        check_choice("model.name", self.name, ("lipnet",))
        check_number("model.width", self.width, 0.01, 8)
        check_number("model.dropout", self.dropout, 0, 0.95)


class Network(nn.Module):
    """An `Emitter` of one model, whose scores are the log-probabilities of the blank and of `ctc.tokens`."""

    density: Tensor

    def __init__(self, recipe: NetworkRecipe, shape: tuple[int, ...], spellings: Lexicon) -> None:
        super().__init__()
        self.recipe, self.shape, self.ctc = recipe, shape, Ctc(spellings)
        self.topology, self._compiler = self.ctc.topology, Compiler(self.ctc.topology, self.ctc.lexicon)
        self.register_buffer("density", torch.from_numpy(self.ctc.density)[None], persistent=False)
        self.layers = LipNet(shape, len(self.ctc.tokens) + 1, recipe.width, recipe.dropout)

    def compiler(self, lexicon: Lexicon) -> Compiler:
        """The network knows its own spelling of the lexicon's words."""
        return self._compiler

    def log_transitions(self) -> Tensor:
        return self.density.new_zeros(1, len(self.topology.transitions), dtype=torch.float64)

    def values_a_frame(self) -> int:
        return _ACTIVATIONS * int(np.prod(self.shape))

    def forward(self, clips: Tensor, lengths: np.ndarray) -> Tensor:
        """Padded clips to (1, frames, outputs) log-probabilities, end to end."""
        real = devices.upload(np.flatnonzero(np.arange(clips.shape[1]) < lengths[:, None]), clips.device)
        return self.layers(clips, lengths).flatten(0, 1).index_select(0, real).float().log_softmax(1)[None]

    def log_likelihoods(self, clips: Tensor, lengths: np.ndarray, graph: Graph) -> Tensor:
        """The negative of each clip's CTC loss, summed over its words' spellings; -inf if it is too short for them."""
        offsets = np.cumsum([0, *lengths])
        return forward_backward(self(clips, lengths), self.log_transitions(), self.density, graph, offsets)[0]

    def scores(self, batch: Batch) -> Tensor:
        """Clips of one length go through together, so that no memory goes to padding."""
        device, lengths = self.density.device, batch.lengths
        frames, out = (
            batch.frames.to(device),
            torch.empty(1, len(batch.frames), len(self.ctc.tokens) + 1, device=device),
        )
        with devices.full_float32(device):
            for length in np.unique(lengths[lengths > 0]):
                places = devices.upload(batch.offsets[:-1][lengths == length, None] + np.arange(length), device)
                out[:, places.flatten()] = self(frames[places], np.full(len(places), length))
        return out

    def about(self) -> dict[str, Any]:
        return {"recipe": asdict(self.recipe), "shape": self.shape, "spellings": self.ctc.spellings}

    @classmethod
    def from_state(cls, about: dict[str, Any], state: dict[str, Tensor]) -> "Network":
        recipe = NetworkRecipe(**about["recipe"] | {"augmentation": Augmentation(**about["recipe"]["augmentation"])})
        spellings = {word: list(map(tuple, variants)) for word, variants in about["spellings"].items()}
        network = cls(recipe, tuple(about["shape"]), spellings)
        network.load_state_dict(state)
        return network.eval()
