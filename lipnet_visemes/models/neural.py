"""What the models with a network share: their settings, and the LightningModule that they build on."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from lipnet_visemes import devices, plugins, processes
from lipnet_visemes.errors import InputError, check_number
from lipnet_visemes.models.base import Model
from lipnet_visemes.networks.tcn import Tcn
from lipnet_visemes.neural.augmentation import Augmentation
from lipnet_visemes.training.base import Plan, Training
from lipnet_visemes.training.data import TrainingData
from lipnet_visemes.visemes.maps import VisemeMap

_WARM_UP = 0.1  # the share of the steps over which the learning rate rises
_LONGEST_GRADIENT = 1.0


@dataclass(kw_only=True)
class NeuralModel(Model):
    """`width`, `layers` and `dropout` are arguments of a built-in network. None leaves the network's own default."""

    name: str
    augmentation: Augmentation
    network: Callable[..., nn.Module] = Tcn
    width: float | None = None
    layers: int | None = None
    dropout: float | None = None

    def __post_init__(self) -> None:
        self.factory()

    def plugins(self) -> list[Callable[..., Any]]:
        return [self.factory().func]

    def factory(self, frame_rate: float | None = None) -> partial[Any]:
        """What builds the network from `shape` and `outputs`. It is told the `frame_rate` if it takes one."""
        factory = plugins.as_factory("model.network", self.network, "shape", "outputs")
        sizes = {key: value for key in ("width", "layers", "dropout") if (value := getattr(self, key)) is not None}
        arguments = sizes if plugins.is_built_in(factory.func) else {}
        if frame_rate and "frame_rate" in inspect.signature(factory).parameters:
            arguments["frame_rate"] = frame_rate
        return plugins.as_factory(
            "model.network", partial(factory.func, **arguments | factory.keywords), "shape", "outputs"
        )


class Augmented(NamedTuple):
    """Augmented clips, padded."""

    clips: Tensor
    lengths: np.ndarray
    places: np.ndarray  # (clips, frames): where each frame came from, among all the data's frames laid end to end


class NetworkTraining(Training):
    """AdamW, with one cycle of the learning rate. Each network learns from its own part of a batch."""

    scorers: Any  # one for each slot

    def __init__(
        self,
        data: TrainingData,
        maps: Sequence[VisemeMap],
        model: NeuralModel,
        epochs: int,
        batch_size: int,
        learning_rate: float,
        weight_decay: float,
        plan: Plan | None,
    ) -> None:
        check_number("training.epochs", epochs, 1, 1e6, whole=True)
        check_number("training.batch_size", batch_size, 1, 1e9, whole=True)
        check_number("training.learning_rate", learning_rate, 1e-9, 1)
        check_number("training.weight_decay", weight_decay, 0, 10)
        super().__init__(data, maps, epochs, plan)
        self.network, self.augmentation, self.batch_size = (
            model.factory(data.frame_rate),
            model.augmentation,
            batch_size,
        )
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.offsets = np.cumsum([0, *(len(example.features) for example in data.examples)])
        self._clips: list[Mapping[int, Tensor]] = []

    def objective(self, slot: int, positions: list[int]) -> tuple[Tensor, Tensor]:
        """What one network is to raise on some examples, and the number of frames that it is a sum over."""
        raise NotImplementedError

    def clips(self, device: torch.device) -> list[Mapping[int, Tensor]]:
        """For each network, what it reads of each example."""
        clips = {n: torch.from_numpy(example.features).to(device) for n, example in enumerate(self.data.examples)}
        return [clips for _ in self.slots]

    def usual_precision(self, device: torch.device) -> str:
        on_cpu = getattr(self.network.func, "suits_bfloat16_on_cpu", False) and torch.cpu._is_avx512_bf16_supported()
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
        for scorer in self.scorers:
            longest = self.trainer.gradient_clip_val or _LONGEST_GRADIENT
            nn.utils.clip_grad_norm_(scorer.parameters(), longest, foreach=True)

    def on_fit_start(self) -> None:
        self.rng = np.random.default_rng([torch.initial_seed(), processes.rank()])
        home = self.device if devices.holds(self.device, self.data.bytes) else devices.CPU
        self._clips = self.clips(home)

    def on_train_epoch_start(self) -> None:
        self._sums = torch.zeros(2, len(self.slots), dtype=torch.float64, device=self.device)

    def augmented(self, slot: int, positions: list[int]) -> Augmented:
        """A frame that falls between two is a blend of them."""
        augmentation, chosen = self.augmentation, [self._clips[slot][n] for n in positions]
        home = chosen[0].device
        times = [augmentation.frames(len(clip), self.rng) for clip in chosen]
        lengths, sizes = np.array(list(map(len, times))), np.diff(self.offsets)[positions]
        padded = np.stack([np.resize(clip_times, lengths.max()) for clip_times in times])
        frames, rows = torch.cat(chosen), padded + (sizes.cumsum() - sizes)[:, None]
        clips = frames[devices.upload(rows.astype(int), home)].to(self.device).float()
        if augmentation.stretch:
            share = devices.upload((rows % 1).astype(np.float32), self.device).view(
                *rows.shape, *[1] * (clips.ndim - 2)
            )
            clips = clips.lerp_(frames[devices.upload(np.ceil(rows).astype(int), home)].to(clips), share)
        places = np.rint(padded).astype(int) + self.offsets[positions, None]
        return Augmented(augmentation.varied(clips, self.rng), lengths, places)

    def training_step(self, positions: list[int], batch_idx: int) -> Tensor:
        share, losses = self.data.share(positions), []
        for slot, (scorer, members) in enumerate(zip(self.scorers, self.members, strict=True)):
            if not (learned_from := [n for n in share if members[n]]):  # DDP waits for every gradient
                losses += [0 * parameter.sum() for parameter in scorer.layers.parameters()]
                continue
            total, counted = self.objective(slot, learned_from)
            self._sums[:, slot] += torch.stack([total.detach(), counted])
            frames = sum(len(self._clips[slot][n]) for n in positions if members[n])
            losses.append(-total * processes.count() / frames)  # DDP takes the mean over the processes
        return torch.stack(losses).sum()

    def _agree_on_statistics(self) -> None:
        """Each process has normalised its own share of the last batch, so average their running statistics."""
        statistics = [buffer for name, buffer in self.named_buffers() if "running_" in name]
        processes.add_up(statistics)
        for buffer in statistics:
            buffer /= processes.count()

    def on_train_batch_end(self, *_: Any) -> None:
        if self.trainer.is_last_batch:  # before validation
            self._agree_on_statistics()

    def on_train_epoch_end(self) -> None:
        if not self.trainer.is_last_batch:  # a limit has stopped it
            self._agree_on_statistics()
        if not all(parameter.isfinite().all() for parameter in self.parameters()):
            raise InputError("the network's weights are no longer finite; lower training.learning_rate")
        processes.add_up([self._sums])
        self.record(None, *self._sums)

    def on_train_end(self) -> None:
        self._clips = []

    def progress(self) -> dict[str, Any]:
        return super().progress() | {"augmentation": processes.gather(self.rng.bit_generator.state)}

    def resume(self, progress: dict[str, Any]) -> None:
        super().resume(progress)
        if len(progress["augmentation"]) == processes.count():
            self.rng.bit_generator.state = progress["augmentation"][processes.rank()]

    def model(self, map_number: int, train: list[int]) -> Any:
        return self.scorers[self.slot(map_number, train)].to(self.home).eval()
