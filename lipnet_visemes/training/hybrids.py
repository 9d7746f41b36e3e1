"""Train a hybrid: on the alignments of triphones, and then with lattice-free MMI."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor, nn

from lipnet_visemes import devices
from lipnet_visemes.errors import InputError, check_number, check_switch
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.decoding import force_align
from lipnet_visemes.hmm.mmi import mutual_information
from lipnet_visemes.language.graph import Graph, stack
from lipnet_visemes.neural.hybrid import Hybrid
from lipnet_visemes.neural.network import NetworkRecipe
from lipnet_visemes.training.base import Training
from lipnet_visemes.training.data import TrainingData
from lipnet_visemes.training.networks import NetworkTraining
from lipnet_visemes.training.recipe import TriphoneRecipe
from lipnet_visemes.training.triphones import TriphoneTraining
from lipnet_visemes.visemes.maps import VisemeMap


@dataclass(frozen=True)
class HybridRecipe(NetworkRecipe):
    name: str = "hybrid"
    triphones: TriphoneRecipe = field(default_factory=TriphoneRecipe)
    fusion: float = 0.2  # the weight of the triphones' own scores beside the network's
    adapted: bool = True  # the network also sees the triphones' frames, after their LDA and fMLLR

    def __post_init__(self) -> None:
        super().__post_init__()
        check_switch("model.adapted", self.adapted)
        check_number("model.fusion", self.fusion, 0, 100)

    @property
    def states(self) -> int:
        return self.triphones.states


class HybridTraining(NetworkTraining):
    """The last `mmi` share of the epochs add MMI to the alignments' cross-entropy, which then counts for less."""

    recipe: HybridRecipe

    def __init__(
        self,
        data: TrainingData,
        maps: Sequence[VisemeMap],
        recipe: HybridRecipe,
        epochs: int = 40,
        batch_size: int = 16,
        learning_rate: float = 0.004,
        weight_decay: float = 0.05,
        mmi: float = 0.5,
        acoustic_scale: float = 0.15,
        mmi_weight: float = 5.0,
        boost: float = 0.05,
    ) -> None:
        if not isinstance(recipe, HybridRecipe):
            raise InputError(f"training=hybrid trains model=hybrid, and not {recipe.name}")
        check_number("training.mmi", mmi, 0, 1)
        check_number("training.acoustic_scale", acoustic_scale, 1e-3, 10)
        check_number("training.mmi_weight", mmi_weight, 0, 1e3)
        check_number("training.boost", boost, 0, 10)
        super().__init__(data, maps, recipe, epochs, batch_size, learning_rate, weight_decay)
        self.mmi, self.acoustic_scale, self.mmi_weight, self.boost = mmi, acoustic_scale, mmi_weight, boost
        self._teachers = [TriphoneTraining(data, maps, recipe.triphones)]  # in a list, so as not to be a submodule
        self._targets = np.zeros((len(self.slots), self.offsets[-1]), np.int32)
        self._transcripts: list[dict[int, Graph]] = []
        self._inputs: list[dict[int, np.ndarray]] = []
        self._rivals: list[Graph] = []
        self.networks = nn.ModuleList()

    def prerequisites(self) -> Sequence[Training]:
        return self._teachers

    def setup(self, stage: str) -> None:
        """The networks take their outputs from the triphones, which have been trained by now."""
        super().setup(stage)
        data, language = self.data, self.data.language
        for targets, (map_number, train) in zip(self._targets, self.slots, strict=True):
            teacher = self._teachers[0].model(map_number, train)
            compiler, density = teacher.compiler(language.lexicon), teacher.density[0].cpu().numpy()
            self._rivals.append(compiler.grammar(replace(language.bigram(data.text(train)), backoffs={})))
            graphs = compiler.transcripts(data.sentences(train))
            self._transcripts.append(dict(zip(train, graphs, strict=True)))
            frames = teacher.ready(data.features(train), data.speakers(train), lambda: self._rivals[-1])
            counts = np.ones(density.max() + 1)
            for n, (path,) in zip(train, force_align(teacher, frames, graphs), strict=True):
                targets[self.offsets[n] : self.offsets[n + 1]] = aligned = density[path.graph.label[path.arcs]]
                counts += np.bincount(aligned, minlength=len(counts))
            width = data.statics + teacher.means.shape[3] * self.recipe.adapted
            network = Hybrid(self.recipe, (width,), teacher, data.statics, self.recipe.fusion)
            inputs = (
                np.hstack([x[:, : data.statics], own])[:, :width]
                for x, own in zip(data.features(train), frames, strict=True)
            )
            self._inputs.append(dict(zip(train, inputs, strict=True)))
            network.log_priors.copy_(torch.from_numpy(np.log(counts / counts.sum())))
            self.networks.append(network)

    def clips(self, device: torch.device) -> list[Mapping[int, Tensor]]:
        return [{n: torch.from_numpy(x).to(device) for n, x in own.items()} for own in self._inputs]

    def objective(self, slot: int, positions: list[int]) -> tuple[Tensor, Tensor]:
        network = self.networks[slot]
        clips, lengths, places = self.shown(slot, positions)
        real, targets = np.arange(places.shape[1]) < lengths[:, None], self._targets[slot, places].astype(int)
        discriminating = self.current_epoch >= (1 - self.mmi) * (self.trainer.max_epochs or 0)
        found = network(clips, lengths)
        total = found[0].gather(1, devices.upload(targets[real, None], self.device)).sum()
        if discriminating:
            batch = Batch(clips, np.cumsum([0, *lengths]), stack([self._transcripts[slot][n] for n in positions]))
            scores = self.acoustic_scale * (found - network.log_priors)
            gain = mutual_information(network, scores, batch, self._rivals[slot], self.acoustic_scale, self.boost)
            total = total + self.mmi_weight * gain.sum() / self.acoustic_scale
        return total, total.new_tensor(lengths.sum())

    def notes(self, map_number: int) -> list[str]:
        return self._teachers[0].notes(map_number)
