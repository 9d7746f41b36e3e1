"""Hi-LDA: the front end's one step that needs labels, and so is fitted again for every training set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.features.lda import WIDEST, fit_lda
from lipnet_visemes.formats.clips import Features
from lipnet_visemes.hmm.batch import spans
from lipnet_visemes.recogniser.front_end import FrontEnd

_FRAMES_AT_ONCE = 8192


@dataclass(frozen=True)
class Statics:
    """Utterances before the LDA. One with no `labels` is not learned from."""

    clips: Sequence[Features]
    speakers: Sequence[str]
    labels: Sequence[np.ndarray | None] = ()  # each frame's class

    def frames(self, front_end: FrontEnd) -> list[np.ndarray]:
        return front_end.finish(self.clips, self.speakers)[0]

    def fit(self, front_end: FrontEnd, train: Sequence[int]) -> FrontEnd:
        """New LDA and z-scores from these positions. If there is an LDA already, the new one is as wide."""
        labelled = [(self.clips[n], labels) for n in train if (labels := self.labels[n]) is not None]
        classes = np.unique(np.concatenate([np.zeros(0, int), *(labels for _, labels in labelled)]))
        if len(classes) < 2:
            raise InputError("Hi-LDA needs aligned training utterances with two visemes or more")
        if (width := front_end.windows(labelled[0][0]).shape[1]) > WIDEST:
            raise InputError(
                f"Hi-LDA's hypervectors are {width:,} wide, over the limit of {WIDEST:,}; see features.width"
            )
        runs = (labelled[run] for run in spans([len(labels) for _, labels in labelled], _FRAMES_AT_ONCE))
        parts = (
            (np.concatenate([front_end.windows(x) for x, _ in run]), np.concatenate([y for _, y in run]))
            for run in runs
        )
        size = front_end.settings.lda if front_end.lda is None else len(front_end.lda)
        fitted = replace(front_end, zscores={}, lda=fit_lda(parts, int(classes.max()) + 1, size))
        return replace(
            fitted, zscores=fitted.finish([self.clips[n] for n in train], [self.speakers[n] for n in train])[1]
        )
