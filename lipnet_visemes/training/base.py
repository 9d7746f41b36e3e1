"""What the callbacks and the experiments ask of a LightningModule. An epoch is one pass over the data."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch.utils.data import DataLoader

from lipnet_visemes import processes
from lipnet_visemes.recogniser.system import Model
from lipnet_visemes.training.data import TrainingData
from lipnet_visemes.visemes.maps import VisemeMap

Plan = Sequence[tuple[int, list[int]]]


class Training(LightningModule):
    """Trains a model for each map on each of the data's training sets, or only those that `plan` lists.

    A batch is a list of positions in the data. Every process is given the same one, and takes its `own` share.

    Attributes:
        slots: each model's map number and training set. Maps that tie alike share a model.
        members: (models, examples), which each model learns from.
        curve: for each pass, its stage, and each model's log-likelihood per frame.
    """

    def __init__(self, data: TrainingData, maps: Sequence[VisemeMap], passes: int, plan: Plan | None = None) -> None:
        super().__init__()
        self.data, self.maps, self.passes = data, maps, passes
        phones = data.language.phones
        self._groupings = [(own.spelling, own.groups_phonemes, own.grouping(phones)) for own in maps]
        plan = plan or [(n, train) for n in range(len(maps)) for train in data.training_sets]
        distinct = {(self._groupings[n], tuple(train)): (n, train) for n, train in plan}
        self.slots, self._slot = list(distinct.values()), {key: n for n, key in enumerate(distinct)}
        self.members = np.zeros((len(self.slots), len(data.examples)), bool)
        for row, (_, train) in zip(self.members, self.slots, strict=True):
            row[train] = True
        self.curve: list[tuple[int | None, torch.Tensor]] = []

    def setup(self, stage: str) -> None:
        self.home = self.trainer.strategy.root_device  # Lightning moves the module away, and may forget its trainer

    def slot(self, map_number: int, train: list[int]) -> int:
        """Where a map's model for one training set is on the model axis."""
        return self._slot[self._groupings[map_number], tuple(train)]

    def model(self, map_number: int, train: list[int]) -> Model:
        """The model of one map and one training set, on the device that trained it."""
        raise NotImplementedError

    def notes(self, map_number: int) -> list[str]:
        """What users should know about a map's final model."""
        raise NotImplementedError

    def stages(self) -> Iterator[int | None]:
        """Take on in turn each state of the trained models that validation may choose, ending with the last."""
        yield None

    def prerequisites(self) -> Sequence["Training"]:
        """Modules that are to be fitted before this one."""
        return ()

    def usual_precision(self, device: torch.device) -> str:
        return "32-true"

    def own(self, positions: Sequence[int]) -> list[int]:
        return [positions[n] for n in processes.share([len(x) for x in self.data.features(positions)])]

    def shuffled(self, batch_size: int) -> DataLoader[int]:
        positions: Any = range(len(self.data.examples))
        order = torch.Generator().manual_seed(torch.initial_seed())
        return DataLoader(positions, batch_size, True, collate_fn=list, generator=order)

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        return batch

    def record(self, stage: int | None, log_likelihood: torch.Tensor, frames: torch.Tensor) -> None:
        """End a pass with each model's sums over all the processes."""
        self.curve.append((stage, log_likelihood / frames.clamp(min=1)))
        self.log("log_likelihood", self.curve[-1][1].mean().float(), sync_dist=True)
