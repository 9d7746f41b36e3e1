"""Train a hybrid: on the alignments of triphones, and then with lattice-free MMI."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor, nn

from lipnet_visemes import devices
from lipnet_visemes.errors import InputError, check_number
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

    @property
    def states(self) -> int:
        return self.triphones.states


class HybridTraining(NetworkTraining):
    """The last `mmi` share of the epochs add MMI to the alignments' cross-entropy, which then counts for less."""

    def __init__(
        self,
        data: TrainingData,
        maps: Sequence[VisemeMap],
        recipe: HybridRecipe,
        epochs: int = 60,
        batch_size: int = 16,
        learning_rate: float = 0.004,
        weight_decay: float = 0.05,
        mmi: float = 0.3,
        acoustic_scale: float = 0.3,
        mmi_weight: float = 5.0,
        boost: float = 0.0,
        mixup: float = 0.0,
    ) -> None:
        if not isinstance(recipe, HybridRecipe):
            raise InputError(f"training=hybrid trains model=hybrid, and not {recipe.name}")
        check_number("training.mmi", mmi, 0, 1)
        check_number("training.acoustic_scale", acoustic_scale, 1e-3, 10)
        check_number("training.mmi_weight", mmi_weight, 0, 1e3)
        check_number("training.boost", boost, 0, 10)
        check_number("training.mixup", mixup, 0, 10)
        super().__init__(data, maps, recipe, epochs, batch_size, learning_rate, weight_decay)
        self.mmi, self.acoustic_scale, self.mmi_weight, self.boost, self.mixup = (
            mmi,
            acoustic_scale,
            mmi_weight,
            boost,
            mixup,
        )
        self._teachers = [TriphoneTraining(data, maps, recipe.triphones)]  # in a list, so as not to be a submodule
        self._targets = np.zeros((len(self.slots), self.offsets[-1]), np.int32)
        self._transcripts: list[dict[int, Graph]] = []
        self._rivals: list[Graph] = []
        self.networks = nn.ModuleList()

    def prerequisites(self) -> Sequence[Training]:
        return self._teachers

    def setup(self, stage: str) -> None:
        """The networks take their outputs from the triphones, which have been trained by now."""
        data, language = self.data, self.data.language
        for targets, (map_number, train) in zip(self._targets, self.slots, strict=True):
            teacher = self._teachers[0].model(map_number, train)
            compiler, density = teacher.compiler(language.lexicon), teacher.density[0].cpu().numpy()
            self._rivals.append(compiler.grammar(replace(language.bigram(data.sentences(train)), backoffs={})))
            graphs = compiler.transcripts(data.sentences(train))
            self._transcripts.append(dict(zip(train, graphs, strict=True)))
            frames = teacher.ready(data.features(train), data.speakers(train), lambda: self._rivals[-1])
            counts = np.ones(density.max() + 1)
            for n, (path,) in zip(train, force_align(teacher, frames, graphs), strict=True):
                targets[self.offsets[n] : self.offsets[n + 1]] = aligned = density[path.graph.label[path.arcs]]
                counts += np.bincount(aligned, minlength=len(counts))
            network = Hybrid(self.recipe, (data.statics,), teacher.topology, teacher.density, teacher.log_transitions())
            network.log_priors.copy_(torch.from_numpy(np.log(counts / counts.sum())))
            self.networks.append(network)

    def objective(self, slot: int, positions: list[int]) -> tuple[Tensor, Tensor]:
        network = self.networks[slot]
        clips, lengths, places = self.shown(positions, network.shape[-1])
        real, targets = np.arange(places.shape[1]) < lengths[:, None], self._targets[slot, places].astype(int)
        discriminating = self.current_epoch >= (1 - self.mmi) * (self.trainer.max_epochs or 0)
        share = 0.0 if discriminating or not self.mixup else min(own := self.rng.beta(self.mixup, self.mixup), 1 - own)
        found = network(clips.lerp(clips.roll(1, 0), share) if share else clips, lengths)
        both = devices.upload(np.stack([targets[real], np.roll(targets, 1, 0)[real]], 1), self.device)
        own, other = found[0].gather(1, both).sum(0)
        total = (1 - share) * own + share * other
        if discriminating:
            batch = Batch(clips, np.cumsum([0, *lengths]), stack([self._transcripts[slot][n] for n in positions]))
            scores = self.acoustic_scale * (found - network.log_priors)
            gain = mutual_information(network, scores, batch, self._rivals[slot], self.acoustic_scale, self.boost)
            total = total + self.mmi_weight * gain.sum() / self.acoustic_scale
        return total, total.new_tensor(lengths.sum())

    def notes(self, map_number: int) -> list[str]:
        return self._teachers[0].notes(map_number)
