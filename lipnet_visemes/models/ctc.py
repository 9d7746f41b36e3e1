"""A network with CTC outputs: the user's own, the TCN or LipNet."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lipnet_visemes import devices
from lipnet_visemes.defaults import defaults
from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.decoding import force_align, runs
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.language.graph import stack
from lipnet_visemes.models.neural import NetworkTraining, NeuralModel
from lipnet_visemes.networks import lipnet
from lipnet_visemes.neural.augmentation import Augmentation
from lipnet_visemes.neural.network import CtcScorer
from lipnet_visemes.ragged import Ragged
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.scoring.alignment import Tokens
from lipnet_visemes.training.base import Plan
from lipnet_visemes.training.data import TrainingData
from lipnet_visemes.training.held_out import Trials, gathered
from lipnet_visemes.visemes.maps import VisemeMap


@torch.no_grad()
def _likeliest(scorer: CtcScorer, features: Sequence[np.ndarray]) -> Iterator[Tokens]:
    for span in runs(scorer, features):
        batch = Batch.of(features[span], scorer.compiler({}).transcript([]))
        for outputs in scorer.scores(batch)[0].argmax(1).cpu().split(batch.lengths.tolist()):
            yield scorer.ctc.collapse(outputs.numpy())


class CtcTraining(NetworkTraining):
    def __init__(
        self,
        data: TrainingData,
        maps: Sequence[VisemeMap],
        model: "Ctc",
        epochs: int,
        batch_size: int,
        learning_rate: float,
        weight_decay: float,
        plan: Plan | None = None,
    ) -> None:
        super().__init__(data, maps, model, epochs, batch_size, learning_rate, weight_decay, plan)
        shape, lexicon = data.examples[0].features.shape[1:], data.language.lexicon
        self.scorers = nn.ModuleList(CtcScorer(self.network, shape, maps[n].spell(lexicon)) for n, _ in self.slots)
        compilers = {n: scorer.compiler(lexicon) for (n, _), scorer in zip(self.slots, self.scorers, strict=True)}
        self._graphs = {n: [compiler.transcript(e.words) for e in data.examples] for n, compiler in compilers.items()}

    def objective(self, slot: int, positions: list[int]) -> tuple[Tensor, Tensor]:
        scorer, graphs = self.scorers[slot], self._graphs[self.slots[slot][0]]
        clips, lengths, _ = self.augmented(slot, positions)
        log_likelihoods = scorer.log_likelihoods(clips, lengths, stack([graphs[n] for n in positions]))
        fits = log_likelihoods != -torch.inf
        return log_likelihoods.where(fits, 0).sum(), (fits * devices.upload(lengths, self.device)).sum()

    def phoneme_trials(self, map_number: int, grid: Sequence[Weights]) -> Trials:
        """CTC has learned a phoneme bigram of its own, so its likeliest outputs count, and the grid is not used."""
        data, folds = self.data, self.held_out(map_number)
        number = {phone: n for n, phone in enumerate(data.language.phones)}

        def aligned(fold: Any) -> Ragged:
            transcripts, ctc = fold.compiler.transcripts(data.sentences(fold.positions)), fold.model.ctc
            paths = force_align(fold.model, fold.frames, transcripts)
            return Ragged.of([ctc.collapse(ctc.density[path.graph.label[path.arcs]]) for (path,) in paths], number)

        def likeliest(fold: Any) -> Ragged:
            return Ragged.of(list(_likeliest(fold.model, fold.frames)), number)

        references, hypotheses = gathered(data, folds, 1, aligned), gathered(data, folds, 1, likeliest)
        return Trials(data.language.phones, [Weights(0, 0)], references, hypotheses)

    def notes(self, map_number: int, train: list[int]) -> list[str]:
        compiler = self.scorers[self.slot(map_number, train)].compiler(self.data.language.lexicon)
        examples, name = (self.data.examples[n] for n in train), self.maps[map_number].name
        short = [e.id for e in examples if len(e.features) < compiler.fewest_frames(e.words)]
        return [f"Fewer frames than tokens with units {name}, so not learned from: {listing(short)}."] if short else []


@dataclass(kw_only=True)
class Ctc(NeuralModel):
    """Any network, trained with CTC. It is built as `network(shape=, outputs=)`, where `shape` is one frame's.

    Its `forward(frames, lengths)` takes padded (batch, frames, *shape) floats, and the (batch,) lengths as an int64
    tensor on the CPU. It gives (batch, frames, outputs) logits. Bind other arguments with `functools.partial`:

        Ctc(network=partial(MyGru, hidden=128), name="gru")
    """

    group = "ctc"
    trained_by = CtcTraining
    states = 1

    name: str = group
    augmentation: Augmentation = Augmentation(**vars(defaults("parts/ctc", "model", "augmentation")))  # noqa: RUF009

    def check(self, features: FeatureSettings, units: Sequence[VisemeMap], precision: str) -> None:
        """It takes any features and any units."""


@dataclass(kw_only=True)
class Tcn(Ctc):
    """The temporal-convolution network with CTC, as in `Tcn(width=0.5, layers=3)`. See docs/models.md."""

    group = "tcn"

    name: str = group


@dataclass(kw_only=True)
class LipNet(Ctc):
    """LipNet with CTC, on pictures of the mouth, as in `LipNet(width=0.25)`. See docs/models.md."""

    group = "lipnet"

    name: str = group
    network: Callable[..., nn.Module] = lipnet.LipNet
    augmentation: Augmentation = Augmentation(**vars(defaults("model/lipnet", "model", "augmentation")))  # noqa: RUF009

    def check(self, features: FeatureSettings, units: Sequence[VisemeMap], precision: str) -> None:
        if not features.gives_pictures:
            raise InputError("model=lipnet reads features=crop")
