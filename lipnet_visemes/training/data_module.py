"""The LightningDataModule."""

from typing import Any

import torch
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader

from lipnet_visemes import processes
from lipnet_visemes.training.data import TrainingData


class SpeechDataModule(LightningDataModule):
    """Its batches are positions in `data.examples`, since each model that is trained learns from a part of them."""

    def __init__(self, data: TrainingData, batch_size: int | None = None) -> None:
        super().__init__()
        self.data, self.batch_size = data, batch_size
        self._order = torch.Generator().manual_seed(torch.initial_seed())

    def train_dataloader(self) -> DataLoader[Any]:
        assert self.trainer
        positions: Any = range(len(self.data.examples))
        if self.batch_size is not None:
            return DataLoader(positions, self.batch_size, shuffle=True, collate_fn=list, generator=self._order)
        pieces = self.data.pieces(self.trainer.strategy.root_device, processes.count())
        return DataLoader(positions, batch_sampler=pieces, collate_fn=list)

    def val_dataloader(self) -> DataLoader[Any]:
        """One batch. Its generator keeps validation from drawing on training's random numbers."""
        held_out: Any = [n for fold in self.data.folds for n in fold.held_out]
        return DataLoader(held_out, max(len(held_out), 1), collate_fn=list, generator=torch.Generator())

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        return batch

    def state_dict(self) -> dict[str, Any]:
        return {"order": self._order.get_state()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._order.set_state(state_dict["order"])
