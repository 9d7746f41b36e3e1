"""The study's speakers: their usable utterances, their folds, and a front end for each."""

import threading
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lipnet_visemes import progress
from lipnet_visemes.corpora.corpus import TRAIN, Utterance
from lipnet_visemes.corpora.shared_folds import shared_folds
from lipnet_visemes.corpora.splits import by_speaker
from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.experiments.intake import Intake
from lipnet_visemes.experiments.labels import labelled
from lipnet_visemes.experiments.records import Records
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.recogniser.encoders import Encoder
from lipnet_visemes.recogniser.encoding import fit_encoder
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.hilda import Statics
from lipnet_visemes.store.run import file_name
from lipnet_visemes.store.study import DSD_AND_DATA, EVERYONE, all_but
from lipnet_visemes.training.data import Example, Fold, Views


class Speech(NamedTuple):
    """Utterances in one speaker's feature space."""

    examples: list[Example]
    folds: np.ndarray
    hilda: tuple[Statics, FrontEnd] | None = None

    def seen_from(
        self, folds: list[Fold], others: "Speech | None" = None
    ) -> tuple[list[Example], list[Fold], list[list[np.ndarray]]]:
        """The examples, the folds' positions among them, and for each fold, the frames of the `others`."""
        if self.hilda is None:
            return self.examples, folds, [[own.features for own in others.examples] if others else []] * len(folds)
        views = Views(*self.hilda, [fold.train for fold in folds])
        examples = [own._replace(features=x) for own, x in zip(self.examples * views.count, views.frames, strict=True)]
        front_ends = (views.front_ends[tuple(fold.train)] for fold in folds)
        theirs = [others.hilda[0].frames(own) if others and others.hilda else [] for own in front_ends]
        return examples, list(map(views.fold, folds)), theirs

    def within(self, *folds: int) -> list[int]:
        return np.flatnonzero(np.isin(self.folds, folds)).tolist()

    def without(self, *folds: int) -> list[int]:
        return np.flatnonzero(~np.isin(self.folds, folds)).tolist()


class Panel:
    """A front end is fitted on all of its speaker's utterances. Hi-LDA, which uses labels, is refitted in jobs."""

    def __init__(self, setup: Setup, records: Records) -> None:
        self.setup, self._lock = setup, threading.Lock()
        with records.writer.stage("corpus"):
            if setup.split.test or setup.split.test_speakers:
                raise InputError(
                    "the study cross-validates on all utterances; drop corpus.test and corpus.test_speakers"
                )
            self.intake = Intake(setup, records, [replace(u, side=TRAIN) for u in setup.split.chosen(setup.corpus)])
            self._check_names(list(by_speaker(self.intake.utterances)))
        with records.writer.stage("front_end"):
            self.utterances = self._usable()
            records.problems("skipped", self.intake.skipped())
            everything = [u for own in self.utterances.values() for u in own]
            self.fold_of, self.folds = shared_folds(everything, setup.study.folds, setup.seed)
            self._check_folds(records)
            self.intake.identify(everything)
            self._labelled: dict[str, Statics] = {}
            self._shared = None
            if setup.features.aams == "shared":
                self.intake.screen.one_form(everything, "drop features.aams=shared")
                self._shared = fit_encoder(
                    setup.features, self.intake.inputs(everything)[0], setup.cache, self.intake.device
                )
            self.front_ends = {
                speaker: self._fit(own)
                for speaker, own in progress.track(self.utterances.items(), "Fitting front ends", len(self.utterances))
            }
        self.language = self.intake.language(everything)
        self.intake.check_vocabulary(self.language, everything)

    def _check_names(self, speakers: list[str]) -> None:
        if len(speakers) < 2:
            raise InputError(f"the study compares speakers, and there is only {listing(speakers)}")
        names = Counter(file_name(name).casefold() for name in [EVERYONE, *speakers, *map(all_but, speakers)])
        if clashes := [name for name in speakers if names[file_name(name).casefold()] > 1]:
            raise InputError(
                f"rename the speaker {listing(clashes)}: the study's maps and files could not be told apart"
            )

    def _usable(self) -> dict[str, list[Utterance]]:
        screen, setup = self.intake.screen, self.setup
        kept = setup.split.sample(self.intake.utterances, screen.usable, setup.seed)
        kept = screen.without_copies([u for u, fine in zip(kept, screen.usable(kept), strict=True) if fine])
        groups = {speaker: list[Utterance]() for speaker in by_speaker(self.intake.utterances)} | by_speaker(kept)
        usable = {speaker: screen.trainable(own) for speaker, own in groups.items()}
        if empty := [speaker for speaker, own in usable.items() if not own]:
            raise self.intake.too_few(f"{listing(empty)} has no usable utterance; see corpus.speakers")
        self.intake.check_training_losses([u for own in usable.values() for u in own])
        if DSD_AND_DATA in setup.study.protocols:
            screen.one_form([u for own in usable.values() for u in own], f"leave {DSD_AND_DATA} out of study.protocols")
        return usable

    def _check_folds(self, records: Records) -> None:
        folds, study = self.folds, self.setup.study
        if folds < study.fewest_folds:
            problem = f"{study.maps} maps need {study.fewest_folds} repetitions, and a speaker has only {folds}"
            raise self.intake.too_few(problem + "; study.maps=pooled needs two" * (folds == 2))
        used = {name: len({self.fold_of[u.id] for u in own}) for name, own in self.utterances.items()}
        if short := [f"{name} fills {count}" for name, count in used.items() if count < folds]:
            problem = f"each speaker must fill all {folds} folds, but {listing(short)}"
            raise self.intake.too_few(f"{problem}; lower study.folds, or see corpus.speakers")
        if folds < study.folds:
            records.note(f"There are {folds} folds, one for each repetition.")
        said = [
            (u.speaker, word, self.fold_of[u.id]) for own in self.utterances.values() for u in own for word in u.words
        ]
        spread = Counter((speaker, word) for speaker, word, _ in set(said))
        if unseen := sum(spread[speaker, word] == 1 for speaker, word, _ in said):
            records.note(
                f"{unseen:,} of the {len(said):,} words are tested on models that never saw their speaker say them."
            )

    def _fit(self, utterances: list[Utterance]) -> FrontEnd:
        setup, intake, everything = self.setup, self.intake, range(len(utterances))
        with progress.hidden():
            front_end, _ = FrontEnd.fit(
                setup.features, *intake.inputs(utterances), setup.cache, intake.device, self._shared
            )
            if not setup.features.lda:
                return front_end
            statics = self._labelled[utterances[0].speaker] = labelled(
                intake, front_end, utterances, everything
            ).statics
        return statics.fit(front_end, everything)

    def others(self, speaker: str) -> list[Utterance]:
        return [u for name, own in self.utterances.items() if name != speaker for u in own]

    def speech(self, speaker: str, utterances: list[Utterance]) -> Speech:
        """Anyone's utterances through one speaker's front end. They are encoded when wanted, and not kept."""
        with self._lock, progress.hidden(), self.intake.records.writer.stage("front_end"):
            front_end, (recordings, speakers) = self.front_ends[speaker], self.intake.inputs(utterances)
            statics = Statics(front_end.statics(recordings, speakers, self.setup.cache), speakers)
            frames = statics.frames(front_end)
        examples = [Example(u.id, u.speaker, u.words, x) for u, x in zip(utterances, frames, strict=True)]
        statics = self._labelled.get(speaker, statics) if utterances == self.utterances[speaker] else statics
        hilda = None if front_end.lda is None else (statics, replace(front_end, encoder=Encoder(front_end.settings)))
        return Speech(examples, np.array([self.fold_of[u.id] for u in utterances], int), hilda)
