"""The two ways to train the HMM, as LightningModules."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from lipnet_visemes import devices, processes
from lipnet_visemes.defaults import defaults
from lipnet_visemes.errors import InputError, check_number, listing
from lipnet_visemes.hmm import estimation
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.decoding import decode_words
from lipnet_visemes.hmm.estimation import Statistics
from lipnet_visemes.hmm.model import HMM
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.hmm.tying import tie
from lipnet_visemes.ragged import Ragged
from lipnet_visemes.training.base import Plan, Training
from lipnet_visemes.training.data import TrainingData
from lipnet_visemes.training.recipe import Recipe
from lipnet_visemes.visemes.maps import VisemeMap

_GRADIENT = defaults("training/gradient")
_SHORT = 1.5  # seconds, which leave no room for long silences


class HmmTraining(Training):
    """Flat-starts every model of every map on one model axis, and mixes up by the recipe.

    Attributes:
        statistics: the sums of the latest pass, over all the processes.
    """

    def __init__(self, data: TrainingData, maps: Sequence[VisemeMap], recipe: Recipe, plan: Plan | None = None) -> None:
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
        pieces = data.pieces(devices.CPU)
        estimation.flat_start(self.hmm, (data.batch(piece, self.members) for piece in pieces), recipe.variance_floor)
        if recipe.start == "edges" or (recipe.start == "auto" and data.usual_seconds > _SHORT):
            estimation.start_from_edges(self.hmm, (data.batch(piece, self.members) for piece in pieces))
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
        return self.data.batch(share, self.members) if (share := self.data.share(positions)) else None

    def _accumulate(self, batch: Batch | None) -> Statistics:
        return Statistics.zeros(self.hmm) if batch is None else estimation.accumulate(self.hmm, batch)

    def _keep(self, statistics: Statistics) -> None:
        self._sums = statistics if self._sums is None else self._sums + statistics

    def _end_pass(self, sums: Statistics) -> None:
        self.statistics = sums
        self.record(self._mixtures, sums.log_likelihood, sums.frames)

    def progress(self) -> dict[str, Any]:
        assert self.statistics is not None
        return super().progress() | {"counts": self.statistics.counts(), "stage": (self._mixtures, self._earlier)}

    def resume(self, progress: dict[str, Any]) -> None:
        super().resume(progress)
        self.statistics = Statistics(*(counts.to(self.device) for counts in progress["counts"]))
        self._mixtures, self._earlier = progress["stage"]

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

    def recognise(
        self,
        map_numbers: Sequence[int],
        train: list[int],
        features: Sequence[np.ndarray],
        speakers: Sequence[str],
        weights: Weights,
    ) -> Ragged:
        """These models share a graph, so they search it together."""
        language = self.data.language
        grammar = language.compiler.grammar(language.ngrams(self.data.text(train)))
        slots, place = np.unique([self.slot(n, train) for n in map_numbers], return_inverse=True)
        words = decode_words(self.models(slots.tolist()), features, grammar, [weights], self.data.beam)
        return words.take(np.arange(len(words.lengths)).reshape(-1, len(slots))[:, place].ravel())

    @cached_property
    def _examples(self) -> list[list[float]]:
        assert self.statistics is not None
        return estimation.examples(self.hmm, self.statistics).tolist()

    def starved(self, slot: int) -> dict[str, float]:
        seen = zip(self.hmm.topology.phones, self._examples[slot], strict=True)
        return {phone: count for phone, count in seen if count < max(self.min_examples, 0.5)}

    def notes(self, map_number: int, train: list[int]) -> list[str]:
        if not (starved := self.starved(self.slot(map_number, train))):
            return []
        names = listing((f"{phone} (seen {count:.3g} times)" for phone, count in starved.items()), 50)
        return [f"Starved of data with units {self.maps[map_number].name}, so left untrained: {names}."]


class BaumWelch(HmmTraining):
    """Each step adds a batch to the statistics. The last of a pass adds up the processes', and re-estimates."""

    def __init__(self, data: TrainingData, maps: Sequence[VisemeMap], recipe: Recipe, plan: Plan | None = None) -> None:
        super().__init__(data, maps, recipe, plan)
        self.automatic_optimization = False
        self.min_examples = recipe.min_examples
        self._batches: dict[int, Batch | None] = {}

    def on_fit_start(self) -> None:
        if self.trainer.max_steps != -1 or self.trainer.limit_train_batches != 1.0 or self.trainer.gradient_clip_val:
            raise InputError("trainer.max_steps, limit_train_batches and gradient_clip_val need training=gradient")

    def configure_optimizers(self) -> None:
        return None

    def training_step(self, positions: list[int], batch_idx: int) -> None:
        if batch_idx not in self._batches:  # each is built once, and is kept on the device if they all fit
            batch, fits = self._batch(positions), devices.holds(self.device, self.data.bytes // processes.count())
            self._batches[batch_idx] = batch.to(self.device) if batch and fits else batch
        self._keep(self._accumulate(self._batches[batch_idx]))
        if self._sums is not None and self.trainer.is_last_batch:
            processes.add_up(self._sums)
            self._end_pass(self._sums)
            estimation.update(self.hmm, self._sums, self.min_examples)
            self.count_step()

    def on_train_end(self) -> None:
        self._batches = {}


class GradientAscent(HmmTraining):
    """Adam on the log-likelihood of small shuffled batches. Processes share each batch, however many they are."""

    def __init__(
        self,
        data: TrainingData,
        maps: Sequence[VisemeMap],
        recipe: Recipe,
        learning_rate: float = _GRADIENT.learning_rate,
        batch_size: int = _GRADIENT.batch_size,
        plan: Plan | None = None,
    ) -> None:
        check_number("training.learning_rate", learning_rate, 1e-9, 1)
        check_number("training.batch_size", batch_size, 1, 1e9, whole=True)
        super().__init__(data, maps, recipe, plan)
        self.learning_rate, self.batch_size = learning_rate, batch_size

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.hmm.parameters(), self.learning_rate)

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
