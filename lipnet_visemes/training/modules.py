"""The two ways to train the HMM, as LightningModules. An epoch is one pass over the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch.utils.data import DataLoader

from lipnet_visemes.errors import InputError, check_number
from lipnet_visemes.hmm import estimation
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.estimation import Statistics
from lipnet_visemes.hmm.model import HMM
from lipnet_visemes.hmm.tying import tie
from lipnet_visemes.training.data import TrainingData
from lipnet_visemes.training.recipe import Recipe
from lipnet_visemes.visemes.maps import VisemeMap


class HmmTraining(LightningModule):
    """Flat-starts every model of every map on one model axis, and mixes up by the recipe.

    Attributes:
        curve: for each pass, the stage's limit on Gaussians and each model's log-likelihood per frame.
        statistics: the sums of the latest pass.
    """

    def __init__(self, data: TrainingData, maps: Sequence[VisemeMap], recipe: Recipe) -> None:
        super().__init__()
        self.data, self.maps, self.recipe = data, maps, recipe
        topology = data.language.topology
        tyings = [tying for own in maps for tying in [tie(topology, own.viseme)] * len(data.training_sets)]
        self.hmm = HMM(topology, tyings, data.examples[0].features.shape[1], max(recipe.mixtures))
        self.curve: list[tuple[int, np.ndarray]] = []
        self.statistics: Statistics | None = None
        self.min_examples = 0.0  # a phone seen less often is not trained
        self._sums: Statistics | None = None
        self._mixtures = recipe.mixtures[0]
        estimation.flat_start(self.hmm, data.batches(maps), recipe.variance_floor)
        estimation.mix_up(self.hmm, self._mixtures)
        estimation.allow_pauses(self.hmm, len(recipe.mixtures) == 1)

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        return batch

    def on_train_epoch_start(self) -> None:
        if self.statistics is not None and self.current_epoch in self.recipe.ends[:-1]:
            stage = self.recipe.ends.index(self.current_epoch) + 1
            self._mixtures = self.recipe.mixtures[stage]
            frames, each = self.statistics.occupancy.sum(2), self.recipe.frames_per_gaussian
            affordable = np.clip(frames // each, 1, self._mixtures) if each else self._mixtures
            estimation.mix_up(self.hmm, np.where(frames > 0, affordable, 1))
            if stage == 1:
                estimation.allow_pauses(self.hmm, True)
        self._sums = None

    def _accumulate(self, batch: Batch) -> Statistics:
        statistics = estimation.accumulate(self.hmm, batch)
        self._sums = statistics if self._sums is None else self._sums + statistics
        return statistics

    def on_train_epoch_end(self) -> None:
        if self._sums is not None and (self.trainer.is_last_batch or self.automatic_optimization):  # EM needs it all
            self.statistics = self._sums
            per_frame = self._sums.log_likelihood / np.maximum(self._sums.frames, 1)
            self.curve.append((self._mixtures, per_frame))
            self.log("log_likelihood", float(per_frame.mean()))

    def starved(self, model: int) -> dict[str, float]:
        """The phones that one model saw too seldom to train, and how often it saw them."""
        assert self.statistics is not None
        seen = zip(
            self.hmm.topology.phones, estimation.examples(self.hmm, self.statistics)[model].tolist(), strict=True
        )
        return {phone: count for phone, count in seen if count < max(self.min_examples, 0.5)}


class BaumWelch(HmmTraining):
    """Each step adds a batch to the statistics, and the end of the epoch re-estimates."""

    def __init__(self, data: TrainingData, maps: Sequence[VisemeMap], recipe: Recipe) -> None:
        super().__init__(data, maps, recipe)
        self.automatic_optimization = False
        self.min_examples = recipe.min_examples

    def on_fit_start(self) -> None:
        if self.trainer.max_steps != -1 or self.trainer.limit_train_batches != 1.0 or self.trainer.gradient_clip_val:
            raise InputError("trainer.max_steps, limit_train_batches and gradient_clip_val need training=gradient")

    def configure_optimizers(self) -> None:
        return None

    def train_dataloader(self) -> DataLoader[Batch]:
        return DataLoader(list(self.data.batches(self.maps)), batch_size=None, collate_fn=lambda batch: batch)  # type: ignore[arg-type]

    def training_step(self, batch: Batch, batch_idx: int) -> None:
        self._accumulate(batch)

    def on_train_epoch_end(self) -> None:
        super().on_train_epoch_end()
        if self.statistics is not None and self.statistics is self._sums:
            estimation.update(self.hmm, self.statistics, self.min_examples)


class GradientAscent(HmmTraining):
    """Adam on the log-likelihood of small shuffled batches."""

    def __init__(
        self,
        data: TrainingData,
        maps: Sequence[VisemeMap],
        recipe: Recipe,
        learning_rate: float = 0.02,
        batch_size: int = 32,
    ) -> None:
        check_number("training.learning_rate", learning_rate, 1e-9, 1)
        check_number("training.batch_size", batch_size, 1, 1e9, whole=True)
        super().__init__(data, maps, recipe)
        self.learning_rate, self.batch_size = learning_rate, batch_size

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.hmm.parameters(), self.learning_rate)

    def train_dataloader(self) -> DataLoader[int]:
        positions: Any = range(len(self.data.examples))
        return DataLoader(positions, self.batch_size, True, collate_fn=lambda own: self.data.batch(own, self.maps))

    def on_train_epoch_start(self) -> None:
        super().on_train_epoch_start()
        if self.current_epoch in self.recipe.ends:
            self.trainer.optimizers[0].state.clear()  # Adam's averages mean nothing to the new Gaussians

    def training_step(self, batch: Batch, batch_idx: int) -> torch.Tensor:
        statistics = self._accumulate(batch)
        frames = torch.from_numpy(statistics.frames).clamp(min=1)
        return -(estimation.expected_log_likelihood(self.hmm, statistics) / frames).sum()

    @torch.no_grad()
    def on_train_batch_end(self, *_: Any) -> None:
        self.hmm.log_variances.clamp_(min=self.hmm.variance_floor.log()[:, None, None])
