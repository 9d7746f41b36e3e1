"""Train triphones, as a LightningModule."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader

from lipnet_visemes import processes
from lipnet_visemes.errors import InputError
from lipnet_visemes.hmm.triphones import Triphones
from lipnet_visemes.training.base import Training
from lipnet_visemes.training.data import TrainingData
from lipnet_visemes.training.ladder import Ladder
from lipnet_visemes.training.modules import BaumWelch
from lipnet_visemes.training.recipe import TriphoneRecipe
from lipnet_visemes.visemes.maps import VisemeMap


class TriphoneTraining(Training):
    """Every model has a tree and transforms of its own, so processes share the models out, and not the utterances."""

    def __init__(self, data: TrainingData, maps: Sequence[VisemeMap], recipe: TriphoneRecipe) -> None:
        if not isinstance(recipe, TriphoneRecipe):
            raise InputError(f"training=triphone trains model=triphone, and not {recipe.name}")
        recipe.check_width(data.statics, data.examples[0].features.shape[1])
        super().__init__(data, maps, recipe.total_passes)
        self.recipe, self.automatic_optimization = recipe, False
        self._monophones = [BaumWelch(data, maps, recipe.monophones)]  # in a list, so as not to be a submodule
        self.placeholder = nn.Parameter(torch.zeros(1))  # DDP refuses a module with no parameter
        self._models: dict[int, Triphones] = {}

    def prerequisites(self) -> Sequence[Training]:
        return self._monophones

    def configure_optimizers(self) -> None:
        return None

    def train_dataloader(self) -> DataLoader[int]:
        return DataLoader(range(1), batch_size=None)  # type: ignore[arg-type]

    def on_train_start(self) -> None:
        (monophones,), sizes = self._monophones, [len(train) for _, train in self.slots]
        self._ladders = {
            n: Ladder(self.data, self.slots[n][1], monophones.models([n]), self.recipe) for n in processes.share(sizes)
        }
        self._passes = {n: ladder.passes() for n, ladder in self._ladders.items()}

    def training_step(self, _: int, batch_idx: int) -> None:
        made = {n: next(own, None) for n, own in self._passes.items()}
        every = [own for _, own in sorted(pair for part in processes.gather(made) for pair in part.items()) if own]
        if not every:
            self.trainer.should_stop = True
            return
        self.record(every[0].stage, *torch.tensor(np.array([own[1:] for own in every]), device=self.device).T)

    def on_train_end(self) -> None:
        finished = {n: ladder.model().cpu() for n, ladder in self._ladders.items() if self.curve}
        self._models = {n: model for part in processes.gather(finished) for n, model in part.items()}
        self._ladders, self._passes = {}, {}

    def model(self, map_number: int, train: list[int]) -> Triphones:
        return self._models[self.slot(map_number, train)].to(self.home)

    def notes(self, map_number: int) -> list[str]:
        return self._monophones[0].notes(map_number)
