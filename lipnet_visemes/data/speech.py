"""From utterances' features to training data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lipnet_visemes.language.language import Language
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.hilda import Statics
from lipnet_visemes.training.data import Example, Fold, TrainingData


@dataclass(frozen=True)
class Speech:
    """Utterances through a front end. Under Hi-LDA they also have their labelled `statics`, to fit that to."""

    examples: list[Example]
    front_end: FrontEnd
    statics: Statics | None = None

    def training_data(
        self, folds: Sequence[Fold], final: list[int], language: Language, beam: float | None
    ) -> tuple[TrainingData, list[FrontEnd]]:
        """The data, and the front ends of the final model, if there is one, and then of each fold's.

        Under Hi-LDA the examples are laid end to end once for each training set, each time through an LDA fitted on
        that set. So no fold has any part in the features of the model that is to recognise it.
        """
        examples, training_sets = self.examples, [tuple(s) for s in (final, *(fold.train for fold in folds)) if s]
        front_ends = dict.fromkeys(training_sets, self.front_end)
        if self.statics:
            front_ends = {train: self.statics.fit(self.front_end, train) for train in front_ends}
            starts = {train: n * len(self.examples) for n, train in enumerate(front_ends)}
            examples = [
                example._replace(features=x)
                for front_end in front_ends.values()
                for example, x in zip(self.examples, self.statics.frames(front_end), strict=True)
            ]
            folds = [Fold(*(np.add(part, starts[tuple(fold.train)]).tolist() for part in fold)) for fold in folds]
        width = examples[0].features.shape[-1] // (self.front_end.settings.deltas + 1)
        data = TrainingData(examples, language, folds, final, beam, width, self.front_end.frame_rate)
        return data, [front_ends[train] for train in training_sets]
