"""What the callbacks and the experiments ask of a LightningModule. An epoch is one pass over the data."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule

from lipnet_visemes.hmm.decoding import decode_words
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.ragged import Ragged
from lipnet_visemes.recogniser.system import Model
from lipnet_visemes.training.data import TrainingData
from lipnet_visemes.training.held_out import HeldOut, Trials, held_out, phoneme_trials, word_trials
from lipnet_visemes.visemes.maps import VisemeMap

Plan = Sequence[tuple[int, list[int]]]
"""The models to train, each as a map's number and a training set."""

WORD_ERROR = "validation/word_error"


class AfterTraining(Callback):
    """A callback that acts when the fit has ended, and so needs no validation loop."""


class Training(LightningModule):
    """Trains a model for each map on each of the data's training sets, or only those that `plan` lists.

    A batch is a list of positions in the data. Every process is given the same one, and takes its share.

    Attributes:
        slots: each model's map number and training set. Maps that tie alike share a model.
        members: (models, examples), which each model learns from.
        curve: for each pass, its stage, and each model's log-likelihood per frame.
        word_errors: on the held-out folds, by the map's number, once they have been evaluated.
        batch_size: of shuffled batches, or None for the data in order, in pieces as large as fit.
        decoder_weights: those that the validation loop tries.
        earlier_seconds: spent on this fit before it was killed.
        trained_at: `time.perf_counter()` when training ended, before the callbacks that follow it.
    """

    batch_size: int | None = None
    decoder_weights: Sequence[Weights] = (Weights(),)
    earlier_seconds = trained_at = 0.0

    def __init__(self, data: TrainingData, maps: Sequence[VisemeMap], passes: int, plan: Plan | None = None) -> None:
        super().__init__()
        self.data, self.maps, self.passes = data, maps, passes
        phones = data.language.phones
        self.groupings = [(units.spelling, units.groups_phonemes, units.grouping(phones)) for units in maps]
        plan = plan or [(n, train) for n in range(len(maps)) for train in data.training_sets]
        distinct = {(self.groupings[n], tuple(train)): (n, train) for n, train in plan}
        self.slots, self._slot = list(distinct.values()), {key: n for n, key in enumerate(distinct)}
        self.members = np.zeros((len(self.slots), len(data.examples)), bool)
        for row, (_, train) in zip(self.members, self.slots, strict=True):
            row[train] = True
        self.curve: list[tuple[int | None, torch.Tensor]] = []
        self.word_errors: dict[int, float] = {}

    def setup(self, stage: str) -> None:
        self.home = self.trainer.strategy.root_device  # Lightning moves the module away, and may forget its trainer

    def slot(self, map_number: int, train: list[int]) -> int:
        """Where a map's model for one training set is on the model axis."""
        return self._slot[self.groupings[map_number], tuple(train)]

    def model(self, map_number: int, train: list[int]) -> Model:
        """The model of one map and one training set, on the device that trained it."""
        raise NotImplementedError

    def notes(self, map_number: int, train: list[int]) -> list[str]:
        """What users should know about that model."""
        return []

    def starved(self, slot: int) -> dict[str, float]:
        """Once trained, the phones that one model saw too seldom, and how often it saw them."""
        return {}

    def stages(self) -> Iterator[int | None]:
        """Take on in turn each state of the trained models that validation may choose, ending with the last."""
        yield None

    def prerequisites(self) -> Sequence["Training"]:
        """Modules that are to be fitted before this one."""
        return ()

    def usual_precision(self, device: torch.device) -> str:
        return "32-true"

    def record(self, stage: int | None, log_likelihood: torch.Tensor, frames: torch.Tensor) -> None:
        """End a pass with each model's sums over all the processes."""
        self.curve.append((stage, log_likelihood / frames.clamp(min=1)))
        self._log({"log_likelihood": self.curve[-1][1].mean().float()})

    def count_step(self) -> None:
        """Move `global_step` on where there is no optimiser, since `ModelCheckpoint` saves only if it has moved."""
        placeholder: Any = self.optimizers()
        placeholder.step()

    def _log(self, metrics: dict[str, Any]) -> None:
        self.log_dict(metrics, on_step=False, on_epoch=True, batch_size=1, sync_dist=True)

    def validation_step(self, *_: Any) -> None:
        """Log each map's word error on the held-out folds under its best weights, and the mean over the maps."""
        errors = {}
        with torch.autocast(self.device.type, enabled=False):
            for n, units in enumerate(self.maps):
                trials = word_trials(self.data, self.held_out(n), self.decoder_weights)
                errors[f"{WORD_ERROR}/{units.name}"] = 100 - trials.best().accuracy
        self._log({WORD_ERROR: sum(errors.values()) / len(errors), **errors})

    def held_out(self, map_number: int) -> list[HeldOut]:
        return [held_out(self.data, self.model(map_number, fold.train), fold) for fold in self.data.folds]

    def phoneme_trials(self, map_number: int, grid: Sequence[Weights]) -> Trials:
        """The held-out folds, recognised as phonemes."""
        return phoneme_trials(self.data, self.held_out(map_number), grid)

    def recognise(
        self,
        map_numbers: Sequence[int],
        train: list[int],
        features: Sequence[np.ndarray],
        speakers: Sequence[str],
        weights: Weights,
    ) -> Ragged:
        """The word numbers that some maps' models find, by utterance and then by map."""
        ngrams, by_slot = self.data.language.ngrams(self.data.text(train)), {}
        for n in map_numbers:
            if (slot := self.slot(n, train)) not in by_slot:
                model = self.model(n, train)
                grammar = model.compiler(self.data.language.lexicon).grammar(ngrams)
                frames = model.ready(features, speakers, lambda: grammar)  # noqa: B023
                by_slot[slot] = decode_words(model, frames, grammar, [weights], self.data.beam)
        by_map = Ragged.join(by_slot[self.slot(n, train)] for n in map_numbers)
        return by_map.take(np.arange(len(by_map.lengths)).reshape(len(map_numbers), -1).T.ravel())

    def progress(self) -> dict[str, Any]:
        """All that training needs to go on from the end of this pass, as tensors, arrays and plain values."""
        return {"parameters": self.state_dict(), "curve": self.curve}

    def resume(self, progress: dict[str, Any]) -> None:
        self.load_state_dict(progress["parameters"])
        self.curve = [(stage, values.to(self.device)) for stage, values in progress["curve"]]
