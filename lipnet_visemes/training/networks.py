"""Train networks with CTC, as a LightningModule."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from lipnet_visemes import devices, processes
from lipnet_visemes.errors import InputError, check_number, listing
from lipnet_visemes.language.graph import stack
from lipnet_visemes.neural.network import Network, NetworkRecipe
from lipnet_visemes.training.base import Training
from lipnet_visemes.training.data import TrainingData
from lipnet_visemes.visemes.maps import VisemeMap

_WARM_UP = 0.1  # the share of the steps over which the learning rate rises
_LONGEST_GRADIENT = 1.0


class CtcTraining(Training):
    """AdamW on the CTC loss, with one cycle of the learning rate. Each network learns from its own part of a batch."""

    def __init__(
        self,
        data: TrainingData,
        maps: Sequence[VisemeMap],
        recipe: NetworkRecipe,
        epochs: int = 120,
        batch_size: int = 16,
        learning_rate: float = 0.002,
        weight_decay: float = 0.05,
    ) -> None:
        if not isinstance(recipe, NetworkRecipe):
            raise InputError(f"training=ctc trains networks, and model={recipe.name} needs training=em or gradient")
        check_number("training.epochs", epochs, 1, 1e6, whole=True)
        check_number("training.batch_size", batch_size, 1, 1e9, whole=True)
        check_number("training.learning_rate", learning_rate, 1e-9, 1)
        check_number("training.weight_decay", weight_decay, 0, 10)
        super().__init__(data, maps, epochs)
        self.recipe, self.batch_size = recipe, batch_size
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        shape, lexicon = data.examples[0].features.shape[1:], data.language.lexicon
        networks = [Network(recipe, shape, maps[n].spell(lexicon)) for n, _ in self.slots]
        self.networks: Any = nn.ModuleList(networks)
        compilers = [networks[self.slot(n, data.final)].compiler(lexicon) for n in range(len(maps))]
        self._graphs = [[compiler.transcript(example.words) for example in data.examples] for compiler in compilers]
        self._short = [[e.id for e in data.examples if len(e.features) < c.fewest_frames(e.words)] for c in compilers]
        self._clips: list[Tensor] = []

    def usual_precision(self, device: torch.device) -> str:
        return "bf16-mixed" if device.type == "cuda" and torch.cuda.is_bf16_supported(False) else "32-true"

    def configure_optimizers(self) -> Any:
        fused = self.device.type == "cuda" and self.trainer.precision != "16-mixed"  # it would clip scaled gradients
        optimiser = torch.optim.AdamW(self.parameters(), weight_decay=self.weight_decay, fused=fused)
        steps = int(self.trainer.estimated_stepping_batches) + 20  # the cycle's warm-up needs two steps of its own
        cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, self.learning_rate, steps, pct_start=_WARM_UP)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": cycle, "interval": "step"}}

    def configure_gradient_clipping(self, *_: Any, **__: Any) -> None:
        """One by one, so that no network's training depends on another's data."""
        for network in self.networks:
            nn.utils.clip_grad_norm_(network.parameters(), self.trainer.gradient_clip_val or _LONGEST_GRADIENT)

    def train_dataloader(self) -> DataLoader[int]:
        return self.shuffled(self.batch_size)

    def on_train_start(self) -> None:
        self._rng = np.random.default_rng([torch.initial_seed(), processes.rank()])
        home = self.device if devices.holds(self.device, self.data.bytes) else devices.CPU
        self._clips = [torch.from_numpy(example.features).to(home) for example in self.data.examples]

    def on_train_epoch_start(self) -> None:
        self._sums = torch.zeros(2, len(self.networks), dtype=torch.float64, device=self.device)

    def _augmented(self, positions: list[int]) -> tuple[Tensor, np.ndarray]:
        augmentation = self.recipe.augmentation
        shown = [augmentation.frames(len(self._clips[n]), self._rng) for n in positions]
        lengths = np.array([len(own) for own in shown])
        rows = devices.upload(np.stack([np.resize(own, lengths.max()) for own in shown]), self._clips[0].device)
        clips = torch.stack([self._clips[n].index_select(0, row) for n, row in zip(positions, rows, strict=True)])
        return augmentation.pictures(clips.to(self.device), self._rng), lengths

    def training_step(self, positions: list[int], batch_idx: int) -> Tensor:
        own, losses = self.own(positions), []
        for model, network in enumerate(self.networks):
            (map_number, _), members = self.slots[model], self.members[model]
            if not (mine := [n for n in own if members[n]]):
                losses += [0 * parameter.sum() for parameter in network.parameters()]  # DDP waits for every gradient
                continue
            clips, lengths = self._augmented(mine)
            found = network.log_likelihoods(clips, lengths, stack([self._graphs[map_number][n] for n in mine]))
            fits = found != -torch.inf
            sums = torch.stack([found.where(fits, 0).sum(), (fits * devices.upload(lengths, self.device)).sum()])
            self._sums[:, model] += sums.detach()
            frames = sum(len(self._clips[n]) for n in positions if members[n])
            losses.append(-sums[0] * processes.count() / frames)  # DDP takes the mean over the processes
        return torch.stack(losses).sum()

    def on_train_epoch_end(self) -> None:
        processes.add_up([self._sums])
        self.record(None, *self._sums)

    def on_train_end(self) -> None:
        """Each process has normalised its own share of the last batch, so average their statistics."""
        self._clips = []
        statistics = [buffer for buffer in self.buffers() if buffer.is_floating_point()]
        processes.add_up(statistics)
        for buffer in statistics:
            buffer /= processes.count()
        if not all(parameter.isfinite().all() for parameter in self.parameters()):
            raise InputError("the network's weights are no longer finite; lower training.learning_rate")

    def model(self, map_number: int, train: list[int]) -> Network:
        return self.networks[self.slot(map_number, train)].to(self.trainer.strategy.root_device).eval()

    def notes(self, map_number: int) -> list[str]:
        short, name = self._short[map_number], self.maps[map_number].name
        return [f"Fewer frames than tokens with units {name}, so not learned from: {listing(short)}."] if short else []
