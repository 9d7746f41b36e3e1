"""The two ways to train the HMM, as LightningModules."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import torch
from torch.utils.data import DataLoader

from lipnet_visemes import devices, processes
from lipnet_visemes.errors import InputError, check_number, listing
from lipnet_visemes.hmm import estimation
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.estimation import Statistics
from lipnet_visemes.hmm.model import HMM
from lipnet_visemes.hmm.tying import tie
from lipnet_visemes.training.base import Plan, Training
from lipnet_visemes.training.data import TrainingData
from lipnet_visemes.training.recipe import Recipe
from lipnet_visemes.visemes.maps import VisemeMap

_SHORT = 1.5  # seconds, which leave no room for long silences


class HmmTraining(Training):
    """Flat-starts every model of every map on one model axis, and mixes up by the recipe.

    Attributes:
        statistics: the sums of the latest pass, over all the processes.
    """

    def __init__(self, data: TrainingData, maps: Sequence[VisemeMap], recipe: Recipe, plan: Plan | None = None) -> None:
        if type(recipe) is not Recipe:
            raise InputError(f"training=em and training=gradient train monophones; leave model={recipe.name} its own")
        super().__init__(data, maps, recipe.ends[-1], plan)
        self.recipe, topology = recipe, data.language.topology
        by_map = {n: tie(topology, maps[n].viseme) for n in dict(self.slots)}
        tyings = [by_map[n] for n, _ in self.slots]
        self.hmm = HMM(topology, tyings, data.examples[0].features.shape[1], max(recipe.mixtures))
        self.statistics: Statistics | None = None
        self.min_examples = 0.0  # a phone seen less often is not trained
        self._sums: Statistics | None = None
        self._mixtures = recipe.mixtures[0]
        self._earlier: list[tuple[int, dict[str, torch.Tensor]]] = []
        runs = data.runs(devices.CPU)
        estimation.flat_start(self.hmm, (data.batch(own, self.members) for own in runs), recipe.variance_floor)
        if recipe.start == "edges" or (recipe.start == "auto" and data.usual_seconds > _SHORT):
            estimation.start_from_edges(self.hmm, (data.batch(own, self.members) for own in runs))
        estimation.mix_up(self.hmm, self._mixtures)
        estimation.allow_pauses(self.hmm, len(recipe.mixtures) == 1)

    def on_train_epoch_start(self) -> None:
        if self.statistics is not None and self.current_epoch in self.recipe.ends[:-1]:
            if self.recipe.choose_mixtures:
                self._earlier.append((self._mixtures, copy.deepcopy(self.hmm.state_dict())))
            stage = self.recipe.ends.index(self.current_epoch) + 1
            self._mixtures = self.recipe.mixtures[stage]
            estimation.grow(self.hmm, self.statistics, self._mixtures, self.recipe.frames_per_gaussian)
            if stage == 1:
                estimation.allow_pauses(self.hmm, True)
        self._sums = None

    def _batch(self, positions: Sequence[int]) -> Batch | None:
        return self.data.batch(own, self.members) if (own := self.own(positions)) else None

    def _accumulate(self, batch: Batch | None) -> Statistics:
        return Statistics.zeros(self.hmm) if batch is None else estimation.accumulate(self.hmm, batch)

    def _keep(self, statistics: Statistics) -> None:
        self._sums = statistics if self._sums is None else self._sums + statistics

    def _end_pass(self, sums: Statistics) -> None:
        self.statistics = sums
        self.record(self._mixtures, sums.log_likelihood, sums.frames)

    def stages(self) -> Iterator[int | None]:
        last = [(self._mixtures, copy.deepcopy(self.hmm.state_dict()))] if self._earlier else []
        for mixtures, state in self._earlier + last:
            self.hmm.load_state_dict(state)
            yield mixtures
        yield from () if last else [None]

    def models(self, slots: Sequence[int]) -> HMM:
        return self.hmm.select(slots).to(self.home)

    def model(self, map_number: int, train: list[int]) -> HMM:
        return self.models([self.slot(map_number, train)])

    @cached_property
    def _examples(self) -> list[list[float]]:
        assert self.statistics is not None
        return estimation.examples(self.hmm, self.statistics).tolist()

    def starved(self, slot: int) -> dict[str, float]:
        """Once trained, the phones that one model saw too seldom, and how often it saw them."""
        seen = zip(self.hmm.topology.phones, self._examples[slot], strict=True)
        return {phone: count for phone, count in seen if count < max(self.min_examples, 0.5)}

    def notes(self, map_number: int) -> list[str]:
        starved = self.starved(self.slot(map_number, self.data.final))
        names = listing((f"{phone} (seen {count:.3g} times)" for phone, count in starved.items()), 50)
        return (
            [f"Starved of data with units {self.maps[map_number].name}, so left untrained: {names}."] if starved else []
        )


class BaumWelch(HmmTraining):
    """Each step adds a batch to the statistics. The end of the epoch adds up the processes', and re-estimates."""

    def __init__(self, data: TrainingData, maps: Sequence[VisemeMap], recipe: Recipe, plan: Plan | None = None) -> None:
        super().__init__(data, maps, recipe, plan)
        self.automatic_optimization = False
        self.min_examples = recipe.min_examples
        self._batches: list[Batch | None] = []

    def on_fit_start(self) -> None:
        if self.trainer.max_steps != -1 or self.trainer.limit_train_batches != 1.0 or self.trainer.gradient_clip_val:
            raise InputError("trainer.max_steps, limit_train_batches and gradient_clip_val need training=gradient")

    def configure_optimizers(self) -> None:
        return None

    def train_dataloader(self) -> DataLoader[int]:
        """Numbers of batches that are built once, and are kept on the device if they fit."""
        self._batches = [self._batch(own) for own in self.data.runs(self.device, processes.count())]
        if devices.holds(self.device, self.data.bytes // processes.count()):
            self._batches = [batch and batch.to(self.device) for batch in self._batches]
        return DataLoader(range(len(self._batches)), batch_size=None)  # type: ignore[arg-type]

    def training_step(self, number: int, batch_idx: int) -> None:
        self._keep(self._accumulate(self._batches[number]))

    def on_train_epoch_end(self) -> None:
        if self._sums is not None and self.trainer.is_last_batch:  # EM needs it all
            processes.add_up(self._sums)
            self._end_pass(self._sums)
            estimation.update(self.hmm, self._sums, self.min_examples)

    def on_train_end(self) -> None:
        self._batches = []


class GradientAscent(HmmTraining):
    """Adam on the log-likelihood of small shuffled batches. Processes share each batch, however many they are."""

    def __init__(
        self,
        data: TrainingData,
        maps: Sequence[VisemeMap],
        recipe: Recipe,
        learning_rate: float = 0.02,
        batch_size: int = 32,
        plan: Plan | None = None,
    ) -> None:
        check_number("training.learning_rate", learning_rate, 1e-9, 1)
        check_number("training.batch_size", batch_size, 1, 1e9, whole=True)
        super().__init__(data, maps, recipe, plan)
        self.learning_rate, self.batch_size = learning_rate, batch_size

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.hmm.parameters(), self.learning_rate)

    def train_dataloader(self) -> DataLoader[int]:
        return self.shuffled(self.batch_size)

    def on_train_epoch_start(self) -> None:
        super().on_train_epoch_start()
        if self.current_epoch in self.recipe.ends:
            self.trainer.optimizers[0].state.clear()  # Adam's averages mean nothing to the new Gaussians

    def training_step(self, positions: list[int], batch_idx: int) -> torch.Tensor:
        statistics = self._accumulate(self._batch(positions))
        processes.add_up(statistics)
        self._keep(statistics)
        return -(estimation.expected_log_likelihood(self.hmm, statistics) / statistics.frames.clamp(min=1)).sum()

    @torch.no_grad()
    def on_train_batch_end(self, *_: Any) -> None:
        self.hmm.log_variances.clamp_(min=self.hmm.variance_floor.log()[:, None, None])

    def on_train_epoch_end(self) -> None:
        if self._sums is not None:
            self._end_pass(self._sums)
