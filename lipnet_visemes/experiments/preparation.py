"""From a corpus to training examples, and later to test frames."""

from collections.abc import Sequence

import numpy as np

from lipnet_visemes.corpora.corpus import TEST, TRAIN, VALIDATION, Utterance
from lipnet_visemes.corpora.splits import by_speaker, cut_folds
from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.experiments.intake import Intake
from lipnet_visemes.experiments.labels import Labelled, labelled
from lipnet_visemes.experiments.records import Records
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.hilda import Statics
from lipnet_visemes.recogniser.recogniser import Frames, frames_of
from lipnet_visemes.store.run import SPLIT
from lipnet_visemes.training.data import Example, Fold, TrainingData, Views


class Preparation:
    """Fits the front end and the language on the training side. Nothing of the test side goes into either."""

    def __init__(self, setup: Setup, records: Records) -> None:
        self.setup, self.records = setup, records
        self.labelled: Labelled | None = None
        with records.writer.stage("corpus"):
            self.intake = intake = Intake(setup, records, *setup.split.assign(setup.corpus, setup.seed))
        with records.writer.stage("front_end"):
            self._screen()
            intake.identify(self.train + self.validation + self.test)
            self.front_end, frames = FrontEnd.fit(
                setup.features, *intake.inputs(self.train), setup.cache, intake.device
            )
            known, frames, folds, final = self._examples(frames)
        with records.writer.stage("graphs"):
            examples = [Example(u.id, u.speaker, u.words, x) for u, x in zip(known, frames, strict=True)]
            language, statics = (
                intake.language(self.train + self.validation),
                frames[0].shape[-1] // (setup.features.deltas + 1),
            )
            self.data = TrainingData(examples, language, folds, final, setup.beam, statics, self.front_end.frame_rate)
        intake.check_vocabulary(language, self.test)

    def _examples(self, frames: list[np.ndarray]) -> tuple[list[Utterance], list[np.ndarray], list[Fold], list[int]]:
        """The training and validation utterances and any copies, their frames, the folds and the training set.

        A copy is trained on wherever its original is, and is never held out.
        """
        setup, intake, known, count = self.setup, self.intake, self.train + self.validation, self.setup.copies.count
        originals = zip(self.train, intake.inputs(self.train)[0], strict=True)
        how = self.front_end.frame_rate, intake.compiler, setup.seed
        copies = [copy for u, own in originals for copy in setup.copies.of(own, u.words, *how)]
        copied = [u for u in self.train for _ in range(count)]
        more = Statics(self.front_end.statics(copies, speakers := [u.speaker for u in copied], setup.cache), speakers)

        def grown(train: Sequence[int]) -> list[int]:
            return [*train, *(len(known) + n * count + k for n in train for k in range(count))]

        final, folds = grown(range(len(self.train))), [Fold(grown(own.train), own.held_out) for own in self._folds()]
        if not setup.features.lda:
            frames += self.front_end(*intake.inputs(self.validation), setup.cache) + more.frames(self.front_end)
            return known + copied, frames, folds, final
        self.labelled = labelled(intake, self.front_end, known, range(len(self.train)))
        own = self.labelled.statics
        statics = Statics([*own.clips, *more.clips], [*own.speakers, *speakers], [*own.labels, *[None] * len(copies)])
        self.front_end = statics.fit(self.front_end, final)
        views = Views(statics, self.front_end, [final, *(fold.train for fold in folds)])
        return (known + copied) * views.count, views.frames, list(map(views.fold, folds)), final

    def test_frames(self) -> list[Frames]:
        with self.records.writer.stage("front_end"):
            speakers = [u.speaker for u in self.test]
            return frames_of(self.front_end, self.intake.screen.open(self.test), speakers, self.setup.cache)

    def _screen(self) -> None:
        intake, screen, about = self.intake, self.intake.screen, self.records.writer.about
        kept = self.setup.split.sample(intake.utterances, screen.usable, self.setup.seed)
        if self.setup.split.is_drawn(self.setup.corpus):
            drawn, kept = kept, screen.copies_together(kept)
            if moved := [u.id for u, before in zip(kept, drawn, strict=True) if u.side != before.side]:
                self.records.note(
                    f"Trained on and not tested, since each is the same recording as a training clip: {listing(moved)}."
                )
        usable = screen.trainable(kept)
        self.train, self.validation = ([u for u in usable if u.side == side] for side in (TRAIN, VALIDATION))
        self.train = self.setup.split.share(self.train, self.setup.seed)
        self.test = [u for u in kept if u.side == TEST and u.words]
        screen.usable([u for u in kept if not u.words])  # records why they are left out
        if len(self.train) < 2:
            raise intake.too_few(f"training needs two usable utterances, and there are {len(self.train)}")
        intake.check_training_losses(usable)
        if not self.test:
            raise InputError("the test set has no utterance with words; check its texts, and corpus.max_per_speaker")
        intake.check_test_losses(self.test, screen.recordings(self.train)[0].form)
        self.records.problems("skipped", intake.skipped())
        odd = [(u.id, u.side, error) for u in self.test if (error := intake.compiler.unknown(u.words))]
        self.records.problems("scored as it is", odd)
        about["utterances"] = {TRAIN: len(self.train), VALIDATION: len(self.validation), TEST: len(self.test)}
        used = sorted(self.train + self.validation + self.test, key=lambda u: u.id)
        self.records.tables[SPLIT] = [("id", "speaker", "side"), *((u.id, u.speaker, u.side) for u in used)]
        about["train_speakers"] = list(by_speaker(self.train))

    def _folds(self) -> list[Fold]:
        """The corpus's own validation set if it has one. Otherwise folds that are to training what the test set is."""
        everything = list(range(len(self.train)))
        if self.validation:
            return [Fold(everything, list(range(len(self.train), len(self.train) + len(self.validation))))]
        unseen = not {u.speaker for u in self.test} & {u.speaker for u in self.train}
        folds, words = [], 0
        for ids in cut_folds(self.train, self.setup.validation.folds, unseen, self.setup.seed):
            if words < self.setup.validation.enough_words:
                held_out = [n for n in everything if self.train[n].id in ids]
                folds.append(Fold([n for n in everything if self.train[n].id not in ids], held_out))
                words += sum(len(self.train[n].words) for n in held_out)
        return folds
