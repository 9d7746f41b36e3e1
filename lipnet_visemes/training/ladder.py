"""From monophones to one finished triphone model, pass by pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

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
from lipnet_visemes.language.graph import stack
from lipnet_visemes.training.data import TrainingData
from lipnet_visemes.training.recipe import TriphoneRecipe

_FRAMES_A_RUN = 16_384  # whose scores under every density are held at once
_KEPT_A_STATIC = 7  # the most dimensions of the LDA for each static feature
_TRANSFORM_STAGES = 3


class Pass(NamedTuple):
    stage: int | None  # the most Gaussians a state; None under MMI
    objective: float
    frames: float


class Ladder:
    """Each round aligns the data, grows a tree, and trains its leaves from one Gaussian up. MMI comes last."""

    def __init__(self, data: TrainingData, train: Sequence[int], monophones: HMM, recipe: TriphoneRecipe) -> None:
        self.data, self.train, self.recipe, self.hmm = data, train, recipe, monophones
        self._topology = monophones.topology
        self._mono = Tying(monophones.density[0].cpu().numpy(), monophones.transition[0].cpu().numpy())
        features = data.features(train)
        lengths, width = [len(x) for x in features], features[0].shape[1]
        self._runs, self._offsets = list(spans(lengths, _FRAMES_A_RUN)), np.cumsum([0, *lengths])
        self._expanded = [expand(stack([data.graphs[n] for n in train[run]]), self._topology) for run in self._runs]
        self._graphs = [own.graph for own in self._expanded]
        self._speakers, speaker = np.unique([data.examples[n].speaker for n in train], return_inverse=True)
        self._speaker = speaker.repeat(lengths)
        self._project(Projection(width, 0, 1, np.eye(width, width + 1, dtype=np.float32)))

    def _project(self, projection: Projection) -> None:
        self._projection, size = projection, len(projection.matrix)
        self._plain = self._frames = np.concatenate([projection(x) for x in self.data.features(self.train)])
        self._transforms = np.tile(np.eye(size, size + 1), (len(self._speakers), 1, 1))

    def _batches(self) -> Iterator[Batch]:
        for run, graph in zip(self._runs, self._graphs, strict=True):
            offsets = self._offsets[run.start : run.stop + 1]
            yield Batch(torch.from_numpy(self._frames[offsets[0] : offsets[-1]]), offsets - offsets[0], graph)

    def _aligned(self) -> np.ndarray:
        """(3, frames): each frame's left phone, monophone state and right phone."""
        found = []
        for batch, own in zip(self._batches(), self._expanded, strict=True):
            arcs = np.concatenate([path.arcs for path in search(self.hmm, batch)[0][0]])
            found.append(np.stack([own.left[arcs], own.graph.label[arcs], own.right[arcs]]))
        return np.concatenate(found, axis=1)

    def densities(self) -> np.ndarray:
        """The density that each training frame is aligned with."""
        assert self.hmm.topology.contexts is not None
        return self.hmm.density[0].cpu().numpy()[self.hmm.topology.contexts[tuple(self._aligned())]]

    def _floor(self) -> np.ndarray:
        return self.recipe.variance_floor * np.maximum(self._frames[::7].var(0, np.float64), 1e-10)

    def _sums(self, group: np.ndarray, groups: int) -> np.ndarray:
        x, sums = torch.from_numpy(self._frames), torch.zeros(2, groups, self._frames.shape[1]).double()
        for rows, own in zip(x.split(_FRAMES_A_RUN), torch.from_numpy(group).split(_FRAMES_A_RUN), strict=True):
            sums[0].index_add_(0, own, rows.double())
            sums[1].index_add_(0, own, rows.double().square_())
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
        self.hmm, self._graphs = hmm.to(self.hmm.means.device), [own.labelled(topology) for own in self._expanded]

    @torch.no_grad()
    def _transform(self) -> None:
        """One update of each speaker's fMLLR, and then of the MLLT, which turns everything before it."""
        adapting = self.recipe.adapt and len(self._speakers) > 1
        if not (adapting or self.recipe.mllt):
            return
        density, hmm = self.densities(), self.hmm
        if adapting:
            adapter, self._frames = Adapter(hmm, self.recipe.adapt_prior), self._frames.copy()
            for n in range(len(self._speakers)):
                own = np.flatnonzero(self._speaker == n)
                self._transforms[n] = adapter(self._plain[own], self._frames[own], density[own])
                self._frames[own] = affine(self._plain[own], self._transforms[n])
        if self.recipe.mllt:
            turn = mllt(hmm, self._frames, density)
            self._projection = self._projection._replace(matrix=(turn @ self._projection.matrix).astype(np.float32))
            self._transforms = turn @ self._transforms
            self._transforms[..., :-1] = self._transforms[..., :-1] @ np.linalg.inv(turn)
            self._plain, self._frames = (affine(x, np.pad(turn, ((0, 0), (0, 1)))) for x in (self._plain, self._frames))
            hmm.means.copy_(hmm.means.double() @ torch.from_numpy(turn.T).to(hmm.means.device))
        hmm.variance_floor[0] = torch.from_numpy(self._floor())

    def _likelihood_passes(self, stages: int) -> Iterator[Pass]:
        recipe, statistics = self.recipe, None
        for stage, mixtures in enumerate(recipe.mixtures[:stages]):
            if statistics is not None:
                estimation.grow(self.hmm, statistics, mixtures, recipe.frames_per_gaussian)
            for number in range(recipe.passes_of(stage)):
                if number == 1 and stage < _TRANSFORM_STAGES:
                    self._transform()
                statistics = sum(
                    (estimation.accumulate(self.hmm, b) for b in self._batches()), Statistics.zeros(self.hmm)
                )
                estimation.update(self.hmm, statistics, recipe.min_examples)
                yield Pass(mixtures, float(statistics.log_likelihood), float(statistics.frames))

    def _mmi_passes(self) -> Iterator[Pass]:
        recipe, language = self.recipe, self.data.language
        pairs = replace(language.bigram(self.data.text(self.train)), backoffs={})
        rivals = self.hmm.compiler(language.lexicon).grammar(pairs)
        for _ in range(recipe.mmi):
            found = [mmi.accumulate(self.hmm, b, rivals, recipe.acoustic_scale, recipe.boost) for b in self._batches()]
            objective, moments = (torch.stack(own).sum(0) for own in zip(*found, strict=True))
            mmi.update(self.hmm, moments, recipe.mmi_smoothing)
            yield Pass(None, float(objective), len(self._frames))

    def passes(self) -> Iterator[Pass]:
        """`recipe.total_passes` of them. The model is usable after each."""
        for number, stages in enumerate(self.recipe.rounds_of_stages):
            self._restart(number == 0)
            yield from self._likelihood_passes(stages)
        if self.recipe.mmi:
            yield from self._mmi_passes()

    def model(self) -> Triphones:
        model, recipe = self.hmm, self.recipe
        assert isinstance(model, Triphones)
        model.projection, model.prior = self._projection, recipe.adapt_prior if recipe.adapt else None
        model.transforms = dict(zip(self._speakers.tolist(), self._transforms, strict=True))
        model.first_scale = 1 / recipe.acoustic_scale
        return model
