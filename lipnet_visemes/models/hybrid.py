"""A network that gives the emissions of triphones. It learns their alignments, and then by lattice-free MMI."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor, nn

from lipnet_visemes import devices
from lipnet_visemes.defaults import defaults
from lipnet_visemes.errors import check_number, check_switch
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.decoding import force_align
from lipnet_visemes.hmm.mmi import mutual_information
from lipnet_visemes.language.graph import Graph, stack
from lipnet_visemes.models.neural import NetworkTraining, NeuralModel
from lipnet_visemes.models.triphone import Triphone, TriphoneTraining
from lipnet_visemes.neural.augmentation import Augmentation
from lipnet_visemes.neural.hybrid import HybridScorer
from lipnet_visemes.training.base import Plan, Training
from lipnet_visemes.training.data import TrainingData
from lipnet_visemes.visemes.maps import VisemeMap

_DEFAULT = defaults("model/hybrid", "model")


class HybridTraining(NetworkTraining):
    """The last `mmi` share of the epochs add MMI to the alignments' cross-entropy, which then counts for less."""

    def __init__(
        self,
        data: TrainingData,
        maps: Sequence[VisemeMap],
        model: "Hybrid",
        epochs: int,
        batch_size: int,
        learning_rate: float,
        weight_decay: float,
        mmi: float,
        acoustic_scale: float,
        mmi_weight: float,
        boost: float,
        plan: Plan | None = None,
    ) -> None:
        check_number("training.mmi", mmi, 0, 1)
        check_number("training.acoustic_scale", acoustic_scale, 1e-3, 10)
        check_number("training.mmi_weight", mmi_weight, 0, 1e3)
        check_number("training.boost", boost, 0, 10)
        super().__init__(data, maps, model, epochs, batch_size, learning_rate, weight_decay, plan)
        self.fusion, self.adapted = model.fusion, model.adapted
        self.mmi, self.acoustic_scale, self.mmi_weight, self.boost = mmi, acoustic_scale, mmi_weight, boost
        self._teachers = [TriphoneTraining(data, maps, model.triphones, plan)]  # in a list, so as not to be a submodule
        self._targets = np.zeros((len(self.slots), self.offsets[-1]), np.int32)
        self._transcripts: list[dict[int, Graph]] = []
        self._inputs: list[dict[int, np.ndarray]] = []
        self._denominators: list[Graph] = []
        self.scorers = nn.ModuleList()

    def prerequisites(self) -> Sequence[Training]:
        return self._teachers

    def setup(self, stage: str) -> None:
        """The networks take their outputs from the triphones, which have been trained by now."""
        super().setup(stage)
        data, language = self.data, self.data.language
        for targets, (map_number, train) in zip(self._targets, self.slots, strict=True):
            teacher = self._teachers[0].model(map_number, train)
            compiler, density = teacher.compiler(language.lexicon), teacher.density[0].cpu().numpy()
            self._denominators.append(compiler.grammar(replace(language.bigram(data.text(train)), backoffs={})))
            graphs = compiler.transcripts(data.sentences(train))
            self._transcripts.append(dict(zip(train, graphs, strict=True)))
            frames = teacher.ready(data.features(train), data.speakers(train), lambda: self._denominators[-1])
            counts = np.ones(density.max() + 1)
            for n, (path,) in zip(train, force_align(teacher, frames, graphs), strict=True):
                targets[self.offsets[n] : self.offsets[n + 1]] = aligned = density[path.graph.label[path.arcs]]
                counts += np.bincount(aligned, minlength=len(counts))
            width = data.statics + (teacher.means.shape[3] if self.adapted else 0)
            scorer = HybridScorer(self.network, (width,), teacher, data.statics, self.fusion)
            inputs = (
                np.hstack([x[:, : data.statics], projected])[:, :width]
                for x, projected in zip(data.features(train), frames, strict=True)
            )
            self._inputs.append(dict(zip(train, inputs, strict=True)))
            scorer.log_priors.copy_(torch.from_numpy(np.log(counts / counts.sum())))
            self.scorers.append(scorer)

    def clips(self, device: torch.device) -> list[Mapping[int, Tensor]]:
        return [{n: torch.from_numpy(x).to(device) for n, x in inputs.items()} for inputs in self._inputs]

    def objective(self, slot: int, positions: list[int]) -> tuple[Tensor, Tensor]:
        scorer = self.scorers[slot]
        clips, lengths, places = self.augmented(slot, positions)
        real, targets = np.arange(places.shape[1]) < lengths[:, None], self._targets[slot, places].astype(int)
        discriminating = self.current_epoch >= (1 - self.mmi) * (self.trainer.max_epochs or 0)
        log_posteriors = scorer(clips, lengths)
        total = log_posteriors[0].gather(1, devices.upload(targets[real, None], self.device)).sum()
        if discriminating:
            batch = Batch(clips, np.cumsum([0, *lengths]), stack([self._transcripts[slot][n] for n in positions]))
            scores = self.acoustic_scale * (log_posteriors - scorer.log_priors)
            gain = mutual_information(scorer, scores, batch, self._denominators[slot], self.acoustic_scale, self.boost)
            total = total + self.mmi_weight * gain.sum() / self.acoustic_scale
        return total, total.new_tensor(lengths.sum())

    def starved(self, slot: int) -> dict[str, float]:
        return self._teachers[0].starved(slot)

    def notes(self, map_number: int, train: list[int]) -> list[str]:
        return self._teachers[0].notes(map_number, train)


@dataclass(kw_only=True)
class Hybrid(NeuralModel):
    """A network on top of triphones: the TCN, or any `network` that `Ctc` would take. See docs/models.md.

    For example, `Hybrid(network=MyGru, triphones=Triphone(leaves=200))`.
    """

    group = "hybrid"
    trained_by = HybridTraining

    name: str = _DEFAULT.name
    augmentation: Augmentation = Augmentation(**vars(defaults("model/hybrid", "model", "augmentation")))  # noqa: RUF009
    triphones: Triphone = field(default_factory=lambda: Triphone(**_DEFAULT.triphones))
    fusion: float = _DEFAULT.fusion
    adapted: bool = _DEFAULT.adapted

    def __post_init__(self) -> None:
        super().__post_init__()
        check_switch("model.adapted", self.adapted)
        check_number("model.fusion", self.fusion, 0, 100)
        self.states = self.triphones.states
