"""Train networks, as LightningModules."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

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


class Shown(NamedTuple):
    """Augmented clips, padded."""

    clips: Tensor
    lengths: np.ndarray
    places: np.ndarray  # (clips, frames): where each frame came from, among all the data's frames laid end to end


class NetworkTraining(Training):
    """AdamW, with one cycle of the learning rate. Each network learns from its own part of a batch."""

    networks: Any

    def __init__(
        self,
        data: TrainingData,
        maps: Sequence[VisemeMap],
        recipe: NetworkRecipe,
        epochs: int,
        batch_size: int,
        learning_rate: float,
        weight_decay: float,
    ) -> None:
        check_number("training.epochs", epochs, 1, 1e6, whole=True)
        check_number("training.batch_size", batch_size, 1, 1e9, whole=True)
        check_number("training.learning_rate", learning_rate, 1e-9, 1)
        check_number("training.weight_decay", weight_decay, 0, 10)
        super().__init__(data, maps, epochs)
        self.recipe, self.batch_size = replace(recipe, stride=recipe.stride or data.video_step), batch_size
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.offsets = np.cumsum([0, *(len(example.features) for example in data.examples)])
        self._clips: list[Mapping[int, Tensor]] = []

    def objective(self, slot: int, positions: list[int]) -> tuple[Tensor, Tensor]:
        """What one network is to raise on some examples, and the number of frames that it is a sum over."""
        raise NotImplementedError

    def clips(self, device: torch.device) -> list[Mapping[int, Tensor]]:
        """For each network, what it reads of each example."""
        return [{n: torch.from_numpy(own.features).to(device) for n, own in enumerate(self.data.examples)}] * len(
            self.slots
        )

    def usual_precision(self, device: torch.device) -> str:
        on_cpu = self.recipe.name != "lipnet" and torch.cpu._is_avx512_bf16_supported()
        return "bf16-mixed" if (torch.cuda.is_bf16_supported(False) if device.type == "cuda" else on_cpu) else "32-true"

    def configure_optimizers(self) -> Any:
        fused = self.trainer.precision != "16-mixed"  # it would clip scaled gradients
        learned = [parameter for parameter in self.parameters() if parameter.requires_grad]
        optimiser = torch.optim.AdamW(learned, weight_decay=self.weight_decay, fused=fused)
        steps = int(self.trainer.estimated_stepping_batches) + 20  # the cycle's warm-up needs two steps of its own
        cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, self.learning_rate, steps, pct_start=_WARM_UP)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": cycle, "interval": "step"}}

    def configure_gradient_clipping(self, *_: Any, **__: Any) -> None:
        """One by one, so that no network's training depends on another's data."""
        for network in self.networks:
            longest = self.trainer.gradient_clip_val or _LONGEST_GRADIENT
            nn.utils.clip_grad_norm_(network.parameters(), longest, foreach=True)

    def train_dataloader(self) -> DataLoader[int]:
        return self.shuffled(self.batch_size)

    def on_train_start(self) -> None:
        self.rng = np.random.default_rng([torch.initial_seed(), processes.rank()])
        home = self.device if devices.holds(self.device, self.data.bytes) else devices.CPU
        self._clips = self.clips(home)

    def on_train_epoch_start(self) -> None:
        self._sums = torch.zeros(2, len(self.networks), dtype=torch.float64, device=self.device)

    def shown(self, slot: int, positions: list[int]) -> Shown:
        """A frame that falls between two is a blend of them."""
        augmentation, chosen = self.recipe.augmentation, [self._clips[slot][n] for n in positions]
        home = chosen[0].device
        times = [augmentation.frames(len(clip), self.rng) for clip in chosen]
        lengths, sizes = np.array([len(own) for own in times]), np.diff(self.offsets)[positions]
        padded = np.stack([np.resize(own, lengths.max()) for own in times])
        frames, rows = (
            torch.cat(chosen),
            padded + (sizes.cumsum() - sizes)[:, None],
        )
        clips = frames[devices.upload(rows.astype(int), home)].to(self.device).float()
        if augmentation.stretch:
            share = devices.upload((rows % 1).astype(np.float32), self.device).view(
                *rows.shape, *[1] * (clips.ndim - 2)
            )
            clips = clips.lerp_(frames[devices.upload(np.ceil(rows).astype(int), home)].to(clips), share)
        places = np.rint(padded).astype(int) + self.offsets[positions, None]
        return Shown(augmentation.varied(clips, self.rng), lengths, places)

    def training_step(self, positions: list[int], batch_idx: int) -> Tensor:
        own, losses = self.own(positions), []
        for slot, (network, members) in enumerate(zip(self.networks, self.members, strict=True)):
            if not (mine := [n for n in own if members[n]]):
                losses += [
                    0 * parameter.sum() for parameter in network.layers.parameters()
                ]  # DDP waits for every gradient
                continue
            total, counted = self.objective(slot, mine)
            self._sums[:, slot] += torch.stack([total.detach(), counted])
            frames = sum(len(self._clips[slot][n]) for n in positions if members[n])
            losses.append(-total * processes.count() / frames)  # DDP takes the mean over the processes
        return torch.stack(losses).sum()

    def on_train_epoch_end(self) -> None:
        processes.add_up([self._sums])
        self.record(None, *self._sums)

    def on_train_end(self) -> None:
        """Each process has normalised its own share of the last batch, so average their statistics."""
        self._clips = []
        statistics = [buffer for name, buffer in self.named_buffers() if "running_" in name]
        processes.add_up(statistics)
        for buffer in statistics:
            buffer /= processes.count()
        if not all(parameter.isfinite().all() for parameter in self.parameters()):
            raise InputError("the network's weights are no longer finite; lower training.learning_rate")

    def model(self, map_number: int, train: list[int]) -> Any:
        return self.networks[self.slot(map_number, train)].to(self.home).eval()


class CtcTraining(NetworkTraining):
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
        if type(recipe) is not NetworkRecipe:
            raise InputError(f"training=ctc trains networks with CTC outputs, and not model={recipe.name}")
        super().__init__(data, maps, recipe, epochs, batch_size, learning_rate, weight_decay)
        shape, lexicon = data.examples[0].features.shape[1:], data.language.lexicon
        self.networks = nn.ModuleList(Network(self.recipe, shape, maps[n].spell(lexicon)) for n, _ in self.slots)
        compilers = {n: network.compiler(lexicon) for (n, _), network in zip(self.slots, self.networks, strict=True)}
        self._graphs = {n: [own.transcript(e.words) for e in data.examples] for n, own in compilers.items()}

    def objective(self, slot: int, positions: list[int]) -> tuple[Tensor, Tensor]:
        network, graphs = self.networks[slot], self._graphs[self.slots[slot][0]]
        clips, lengths, _ = self.shown(slot, positions)
        found = network.log_likelihoods(clips, lengths, stack([graphs[n] for n in positions]))
        fits = found != -torch.inf
        return found.where(fits, 0).sum(), (fits * devices.upload(lengths, self.device)).sum()

    def notes(self, map_number: int) -> list[str]:
        compiler = self.networks[self.slot(map_number, self.data.final)].compiler(self.data.language.lexicon)
        examples, name = (self.data.examples[n] for n in self.data.final), self.maps[map_number].name
        short = [e.id for e in examples if len(e.features) < compiler.fewest_frames(e.words)]
        return [f"Fewer frames than tokens with units {name}, so not learned from: {listing(short)}."] if short else []
