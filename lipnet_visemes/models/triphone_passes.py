"""From monophones to one finished triphone model, pass by pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from lipnet_visemes.features.lda import affine, fit_lda
from lipnet_visemes.hmm import estimation, mmi, trees
from lipnet_visemes.hmm.adaptation import Adapter, mllt
from lipnet_visemes.hmm.batch import Batch, spans
from lipnet_visemes.hmm.decoding import search
from lipnet_visemes.hmm.estimation import Statistics
from lipnet_visemes.hmm.model import HMM
from lipnet_visemes.hmm.triphones import Projection, Triphones
from lipnet_visemes.hmm.tying import Tying
from lipnet_visemes.language.context import expand
from lipnet_visemes.language.graph import Graph, stack
from lipnet_visemes.training.data import TrainingData

if TYPE_CHECKING:
    from lipnet_visemes.models.triphone import Triphone

_FRAMES_A_RUN = 16_384  # whose scores under every density are held at once
_KEPT_A_STATIC = 7  # the most dimensions of the LDA for each static feature
_TRANSFORM_STAGES = 3


class Step(NamedTuple):
    """Where a pass of Baum-Welch is in the schedule. Each is counted from 0."""

    round: int
    stage: int
    number: int


class TriphonePasses:
    """Each round aligns the data, grows a tree, and trains its leaves from one Gaussian up. MMI comes last."""

    def __init__(self, data: TrainingData, train: Sequence[int], monophones: HMM, recipe: "Triphone") -> None:
        self.data, self.train, self.recipe, self.hmm = data, train, recipe, monophones
        self._topology = monophones.topology
        self._mono = Tying(monophones.density[0].cpu().numpy(), monophones.transition[0].cpu().numpy())
        features = data.features(train)
        lengths, width = [len(x) for x in features], features[0].shape[1]
        self._runs, self._offsets = list(spans(lengths, _FRAMES_A_RUN)), np.cumsum([0, *lengths])
        self._expanded = [expand(stack([data.graphs[n] for n in train[run]]), self._topology) for run in self._runs]
        self._graphs = [expanded.graph for expanded in self._expanded]
        self._speakers, speaker = np.unique([data.examples[n].speaker for n in train], return_inverse=True)
        self._speaker = speaker.repeat(lengths)
        self._statistics: Statistics | None = None
        self._project(Projection(width, 0, 1, np.eye(width, width + 1, dtype=np.float32)))

    def _project(self, projection: Projection) -> None:
        self._projection, size = projection, len(projection.matrix)
        self._plain = self._frames = np.concatenate([projection(x) for x in self.data.features(self.train)])
        self._transforms = np.tile(np.eye(size, size + 1), (len(self._speakers), 1, 1))
        self._first_projection, self._changes = projection, list[tuple[str, np.ndarray]]()

    def _batches(self) -> Iterator[Batch]:
        for run, graph in zip(self._runs, self._graphs, strict=True):
            offsets = self._offsets[run.start : run.stop + 1]
            yield Batch(torch.from_numpy(self._frames[offsets[0] : offsets[-1]]), offsets - offsets[0], graph)

    def _aligned(self) -> np.ndarray:
        """(3, frames): each frame's left phone, monophone state and right phone."""
        aligned = []
        for batch, expanded in zip(self._batches(), self._expanded, strict=True):
            arcs = np.concatenate([path.arcs for path in search(self.hmm, batch)[0][0]])
            aligned.append(np.stack([expanded.left[arcs], expanded.graph.label[arcs], expanded.right[arcs]]))
        return np.concatenate(aligned, axis=1)

    def densities(self) -> np.ndarray:
        """The density that each training frame is aligned with."""
        assert self.hmm.topology.contexts is not None
        return self.hmm.density[0].cpu().numpy()[self.hmm.topology.contexts[tuple(self._aligned())]]

    def _floor(self) -> np.ndarray:
        return self.recipe.variance_floor * np.maximum(self._frames[::7].var(0, np.float64), 1e-10)

    def _sums(self, group: np.ndarray, groups: int) -> np.ndarray:
        x, sums = torch.from_numpy(self._frames), torch.zeros(2, groups, self._frames.shape[1]).double()
        for rows, index in zip(x.split(_FRAMES_A_RUN), torch.from_numpy(group).split(_FRAMES_A_RUN), strict=True):
            sums[0].index_add_(0, index, rows.double())
            sums[1].index_add_(0, index, rows.double().square_())
        return np.column_stack([*sums.numpy(), np.bincount(group, minlength=groups)])

    def _tree(self, aligned: np.ndarray) -> np.ndarray:
        shape = len(self._topology.phones), len(self._topology.states), len(self._topology.phones)
        keys, group = np.unique(np.ravel_multi_index(tuple(aligned), shape), return_inverse=True)
        left, state, right = np.unravel_index(keys, shape)
        seen, recipe = trees.Seen(left, state, right, self._sums(group, len(keys))), self.recipe
        return trees.grow(seen, self._topology, self._mono, recipe.leaves, recipe.frames_per_leaf, self._floor())

    def _discriminate(self, classes: np.ndarray) -> None:
        """LDA of windows of the static features, with the tree's leaves for its classes."""
        recipe, features = self.recipe, self.data.features(self.train)
        window = Projection(self.data.statics, recipe.reach(self.data.statics), self.data.video_step, np.empty(0))
        parts = (
            (
                np.concatenate(list(map(window.windows, features[run]))),
                classes[self._offsets[run.start] : self._offsets[run.stop]],
            )
            for run in self._runs
        )
        size = min(recipe.lda, _KEPT_A_STATIC * self.data.statics)
        self._project(window._replace(matrix=fit_lda(parts, int(classes.max()) + 1, size)))

    @torch.no_grad()
    def _restart(self, first: bool) -> None:
        """New triphones of one Gaussian, from the alignments of the last model."""
        aligned = self._aligned()
        if self.recipe.lda and (first or len(self._speakers) == 1 or not self.recipe.adapt):
            self._discriminate(self._tree(aligned)[tuple(aligned)])
        table = self._tree(aligned)
        topology, tying = trees.tied(self._topology, self._mono, table)
        hmm = Triphones(topology, [tying], self._frames.shape[1], max(self.recipe.mixtures))
        sums, floor = self._sums(table[tuple(aligned)], hmm.means.shape[1]), self._floor()
        mean, variance = trees.gaussians_of(np.where(sums[:, -1:] > 2, sums, sums.sum(0)), floor)
        hmm.means[0], hmm.log_variances[0] = (
            torch.from_numpy(mean[:, None]),
            torch.from_numpy(np.log(variance)[:, None]),
        )
        hmm.variance_floor[0], hmm.transition_logits[0] = torch.from_numpy(floor), self.hmm.transition_logits[0].cpu()
        self._adopt(hmm)

    def _adopt(self, hmm: Triphones) -> None:
        self.hmm = hmm.to(self.hmm.means.device)
        self._graphs = [expanded.labelled(hmm.topology) for expanded in self._expanded]

    def _adapt(self, transforms: np.ndarray) -> None:
        """Take on an fMLLR for each speaker."""
        self._changes.append(("fmllr", transforms))
        self._transforms, self._frames = transforms, self._frames.copy()
        for n, transform in enumerate(transforms):
            rows = np.flatnonzero(self._speaker == n)
            self._frames[rows] = affine(self._plain[rows], transform)

    def _rotate(self, rotation: np.ndarray) -> None:
        """Take on an MLLT, which turns everything before it."""
        self._changes.append(("mllt", rotation))
        self._projection = self._projection._replace(matrix=(rotation @ self._projection.matrix).astype(np.float32))
        self._transforms = rotation @ self._transforms
        self._transforms[..., :-1] = self._transforms[..., :-1] @ np.linalg.inv(rotation)
        self._plain, self._frames = (affine(x, np.pad(rotation, ((0, 0), (0, 1)))) for x in (self._plain, self._frames))

    @torch.no_grad()
    def _transform(self) -> None:
        """One update of each speaker's fMLLR, and then of the MLLT."""
        adapting = self.recipe.adapt and len(self._speakers) > 1
        if not (adapting or self.recipe.mllt):
            return
        density, hmm = self.densities(), self.hmm
        if adapting:
            adapter = Adapter(hmm, self.recipe.adapt_prior)
            by_speaker = (np.flatnonzero(self._speaker == n) for n in range(len(self._speakers)))
            transforms = [adapter(self._plain[rows], self._frames[rows], density[rows]) for rows in by_speaker]
            self._adapt(np.array(transforms, np.float64))
        if self.recipe.mllt:
            self._rotate(rotation := mllt(hmm, self._frames, density))
            hmm.means.copy_(hmm.means.double() @ torch.from_numpy(rotation.T).to(hmm.means.device))
        hmm.variance_floor[0] = torch.from_numpy(self._floor())

    @cached_property
    def _denominator(self) -> Graph:
        """Of MMI: the word pairs of the training text."""
        language = self.data.language
        pairs = replace(language.bigram(self.data.text(self.train)), backoffs={})
        return self.hmm.compiler(language.lexicon).grammar(pairs)

    def _mmi_pass(self) -> tuple[float, float]:
        recipe = self.recipe
        sums = [
            mmi.accumulate(self.hmm, batch, self._denominator, recipe.acoustic_scale, recipe.boost)
            for batch in self._batches()
        ]
        objective, moments = (torch.stack(parts).sum(0) for parts in zip(*sums, strict=True))
        mmi.update(self.hmm, moments, recipe.mmi_smoothing)
        return float(objective), len(self._frames)

    def take(self, step: Step | None) -> tuple[float, float]:
        """Make the next pass, after which the model is usable. Returns its objective, and the frames in that sum."""
        if step is None:
            return self._mmi_pass()
        if step.number == 0 and step.stage == 0:
            self._restart(first=step.round == 0)
        elif step.number == 0:
            assert self._statistics is not None
            estimation.grow(
                self.hmm, self._statistics, self.recipe.mixtures[step.stage], self.recipe.frames_per_gaussian
            )
        elif step.number == 1 and step.stage < _TRANSFORM_STAGES:
            self._transform()
        statistics = sum((estimation.accumulate(self.hmm, b) for b in self._batches()), Statistics.zeros(self.hmm))
        estimation.update(self.hmm, statistics, self.recipe.min_examples)
        self._statistics = statistics
        return float(statistics.log_likelihood), float(statistics.frames)

    def progress(self) -> dict[str, Any]:
        """The frames are too large to keep, so this has the transforms that made them, in order."""
        assert self._statistics is not None
        about, state = self.model().stored()
        return {
            "model": (about, {name: x.cpu() for name, x in state.items()}),
            "counts": [counts.cpu() for counts in self._statistics.counts()],
            "projection": tuple(self._first_projection),
            "changes": self._changes,
        }

    def resume(self, progress: dict[str, Any]) -> None:
        self._adopt(Triphones.restored(*progress["model"]))
        self._statistics = Statistics(*progress["counts"])
        self._project(Projection(*progress["projection"]))
        for kind, matrix in progress["changes"]:
            (self._adapt if kind == "fmllr" else self._rotate)(matrix)

    def model(self) -> Triphones:
        model, recipe = self.hmm, self.recipe
        assert isinstance(model, Triphones)
        model.projection, model.prior = self._projection, recipe.adapt_prior if recipe.adapt else None
        model.transforms = dict(zip(self._speakers.tolist(), self._transforms, strict=True))
        model.first_scale = 1 / recipe.acoustic_scale
        return model
