"""A network that gives the emissions of an HMM's tied states."""

from typing import Any

import torch
from torch import Tensor

from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.lexicon import Lexicon
from lipnet_visemes.language.topology import Topology
from lipnet_visemes.neural.network import FrameScorer, NetworkRecipe


class Hybrid(FrameScorer):
    """Its scores are log-posteriors less log-priors, which makes them scaled likelihoods."""

    transitions: Tensor
    log_priors: Tensor

    def __init__(
        self, recipe: NetworkRecipe, shape: tuple[int, ...], topology: Topology, density: Tensor, transitions: Tensor
    ) -> None:
        super().__init__(recipe, shape, int(density.max()) + 1)
        self.topology = topology
        self.register_buffer("density", density.cpu().clone())
        self.register_buffer("transitions", transitions.detach().cpu().clone())
        self.register_buffer("log_priors", torch.zeros(self.outputs))

    def compiler(self, lexicon: Lexicon) -> Compiler:
        return Compiler(self.topology, lexicon)

    def log_transitions(self) -> Tensor:
        return self.transitions

    def scores(self, batch: Batch) -> Tensor:
        return super().scores(batch) - self.log_priors

    def stored(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        about = {"hybrid": {"recipe": self.recipe.about(), "shape": self.shape}, "topology": self.topology.about()}
        return about, self.state_dict() | {"contexts": torch.as_tensor(self.topology.contexts)}

    @classmethod
    def restored(cls, about: dict[str, Any], state: dict[str, Tensor]) -> "Hybrid":
        own, topology = about["hybrid"], Topology(about["topology"], state.pop("contexts").numpy())
        recipe = NetworkRecipe.from_about(own["recipe"])
        model = cls(recipe, tuple(own["shape"]), topology, state["density"], state["transitions"])
        model.load_state_dict(state)
        return model.eval()
