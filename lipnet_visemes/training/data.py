"""Training data, and which of the models trained together may see which of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from lipnet_visemes import devices, processes
from lipnet_visemes.hmm.batch import Batch, spans
from lipnet_visemes.language.graph import stack
from lipnet_visemes.language.language import Language

_VIDEO_RATE = 25.0


class Example(NamedTuple):
    id: str
    speaker: str
    words: tuple[str, ...]
    features: np.ndarray


class Fold(NamedTuple):
    """Positions in the list of examples."""

    train: list[int]
    held_out: list[int]


class TrainingData:
    """For each map, one model is trained for each fold, and one on `final`, which is the system that is kept.

    A fold's model recognises that fold's held-out examples, to choose the weights and to give the confusions.
    Words are searched for in the `beam`. A frame starts with so many `statics`, and the rest is their deltas.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        language: Language,
        folds: Sequence[Fold],
        final: list[int],
        beam: float | None = None,
        statics: int | None = None,
        frame_rate: float = _VIDEO_RATE,
    ) -> None:
        self.examples, self.language, self.folds, self.final = examples, language, folds, final
        self.beam, self.frame_rate = beam, frame_rate
        self.bytes = sum(example.features.nbytes for example in examples)
        self.statics = statics or examples[0].features.shape[-1]
        self.usual_seconds = float(np.median([len(example.features) for example in examples])) / frame_rate
        self.video_step = max(round(frame_rate / _VIDEO_RATE), 1)
        """How many frames last as long as one of ordinary video."""
        self.graphs = language.compiler.transcripts([example.words for example in examples])
        self.training_sets = list({tuple(s): s for s in [final, *(fold.train for fold in folds)] if s}.values())

    def sentences(self, positions: Sequence[int]) -> list[tuple[str, ...]]:
        return [self.examples[n].words for n in positions]

    def text(self, positions: Sequence[int]) -> list[tuple[str, ...]]:
        """The sentences for a language model, in which the copies of an utterance count once."""
        return list({self.examples[n].id: self.examples[n].words for n in positions}.values())

    def speakers(self, positions: Sequence[int]) -> list[str]:
        return [self.examples[n].speaker for n in positions]

    def features(self, positions: Sequence[int]) -> list[np.ndarray]:
        return [self.examples[n].features for n in positions]

    def batch(self, positions: Sequence[int], members: np.ndarray | None = None) -> Batch:
        """`members` is (models, all the examples)."""
        graph = stack([self.graphs[n] for n in positions])
        return Batch.of(self.features(positions), graph, None if members is None else members[:, positions])

    def share(self, positions: Sequence[int]) -> list[int]:
        """This process's part of them."""
        return [positions[n] for n in processes.share([len(x) for x in self.features(positions)])]

    def pieces(self, device: torch.device, sharers: int = 1) -> list[list[int]]:
        """All the positions in order, in pieces of which each process's share fits its device."""
        sizes, positions = [example.features.nbytes for example in self.examples], list(range(len(self.examples)))
        return [positions[span] for span in spans(sizes, 2 * sharers * devices.tile_bytes(device))]
