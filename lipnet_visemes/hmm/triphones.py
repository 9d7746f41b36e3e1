"""A GMM-HMM of tied triphones, with the transforms that its frames go through first."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lipnet_visemes.features.lda import affine, hypervectors
from lipnet_visemes.hmm.adaptation import Adapter
from lipnet_visemes.hmm.decoding import decode
from lipnet_visemes.hmm.kernels import too_long
from lipnet_visemes.hmm.model import HMM
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.language.graph import Graph
from lipnet_visemes.language.topology import Topology

_ROUNDS = 3  # of recognising a new speaker and adapting to the result


class Projection(NamedTuple):
    """The first `width` values of a window of frames, through an affine map."""

    width: int
    reach: int
    step: int
    matrix: np.ndarray

    def windows(self, x: np.ndarray) -> np.ndarray:
        return hypervectors(x[:, : self.width], self.reach, self.step)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return affine(self.windows(x), self.matrix)


class Triphones(HMM):
    """One model.

    Attributes:
        projection: LDA and MLLT.
        transforms: each training speaker's fMLLR.
        prior: the `Adapter`'s, for other speakers; None if they are not adapted to.
        first_scale: the grammar scale with which a new speaker is recognised for adaptation.
    """

    projection: Projection
    transforms: dict[str, np.ndarray]
    prior: float | None
    first_scale: float

    def ready(
        self, features: Sequence[np.ndarray], speakers: Sequence[str], grammar: Callable[[], Graph]
    ) -> list[np.ndarray]:
        """A speaker who was not trained on is adapted to without labels, on all of their utterances here."""
        frames = [self.projection(x) for x in features]
        for speaker in dict.fromkeys(speakers) if self.prior else ():
            utterances = [n for n, name in enumerate(speakers) if name == speaker]
            known = self.transforms.get(speaker)
            matrix = self._adapt([frames[n] for n in utterances], grammar()) if known is None else known
            for n in utterances:
                frames[n] = affine(frames[n], matrix)
        return frames

    def _adapt(self, frames: list[np.ndarray], graph: Graph) -> np.ndarray:
        assert self.prior
        adapter, size, density = Adapter(self, self.prior), self.means.shape[3], self.density[0].cpu().numpy()
        frames = [x for x in frames if not too_long(len(x), graph.nodes[0])]
        matrix = np.eye(size, size + 1)
        for _ in range(_ROUNDS if frames else 0):
            paths = decode(self, [affine(x, matrix) for x in frames], graph, [Weights(self.first_scale)])
            arcs = [path.arcs for ((path,),) in paths]
            plain = np.concatenate([x[: len(path_arcs)] for x, path_arcs in zip(frames, arcs, strict=True)])
            matrix = adapter(plain, affine(plain, matrix), density[graph.label[np.concatenate(arcs)]])
        return matrix

    def stored(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        about, state = super().stored()
        adaptation = {"speakers": list(self.transforms), "prior": self.prior, "first_scale": self.first_scale}
        arrays = {"projection": self.projection.matrix, "transforms": np.array(list(self.transforms.values()))}
        about |= {"triphones": {"window": self.projection[:3], **adaptation}}
        return about, state | {name: torch.from_numpy(x) for name, x in arrays.items()}

    @classmethod
    def restored(cls, about: dict[str, Any], state: dict[str, Tensor]) -> "Triphones":
        settings = about["triphones"]
        matrix, transforms = state.pop("projection").numpy(), state.pop("transforms").numpy()
        model = cls.from_state(Topology(about["topology"], state.pop("contexts").numpy()), state)
        width, reach, step = settings["window"]
        model.projection, model.prior = Projection(width, reach, step, matrix), settings["prior"]
        model.transforms = dict(zip(settings["speakers"], transforms, strict=True))
        model.first_scale = settings["first_scale"]
        return model
