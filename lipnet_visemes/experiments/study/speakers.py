"""The study's speakers: their usable utterances, their folds, and a front end for each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lipnet_visemes import progress
from lipnet_visemes.corpora.corpus import Utterance
from lipnet_visemes.corpora.shared_folds import shared_folds
from lipnet_visemes.corpora.splits import by_speaker
from lipnet_visemes.data.journal import Journal
from lipnet_visemes.data.labels import label_frames
from lipnet_visemes.data.losses import check_losses
from lipnet_visemes.data.screening import Screen
from lipnet_visemes.data.speech import Speech
from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.experiments.opening import Opened
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.experiments.study.settings import Study
from lipnet_visemes.models.base import seed_everything
from lipnet_visemes.recogniser.encoders import Encoder
from lipnet_visemes.recogniser.encoding import fit_encoder
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.hilda import Statics
from lipnet_visemes.store.run import file_name
from lipnet_visemes.store.study import DSD_AND_DATA, EVERYONE, all_but
from lipnet_visemes.training.data import Example
from lipnet_visemes.training.trainer import device_of


class Speaker(NamedTuple):
    """The front end is fitted on all of the utterances. Hi-LDA, which uses labels, is fitted again for each fold."""

    utterances: list[Utterance]
    front_end: FrontEnd
    labelled: Statics | None  # under Hi-LDA


class Panel(NamedTuple):
    speakers: dict[str, Speaker]
    fold_of: dict[str, int]  # by the utterance's id
    folds: int

    def others(self, name: str) -> list[Utterance]:
        return [u for other, speaker in self.speakers.items() if other != name for u in speaker.utterances]

    def folds_of(self, utterances: Sequence[Utterance]) -> np.ndarray:
        return np.array([self.fold_of[u.id] for u in utterances], int)


def _check_names(speakers: list[str]) -> None:
    if len(speakers) < 2:
        raise InputError(f"the study compares speakers, and there is only {listing(speakers)}")
    names = Counter(file_name(name).casefold() for name in [EVERYONE, *speakers, *map(all_but, speakers)])
    if clashes := [name for name in speakers if names[file_name(name).casefold()] > 1]:
        raise InputError(f"rename the speaker {listing(clashes)}: the study's maps and files could not be told apart")


def usable_utterances(setup: Setup, opened: Opened, journal: Journal) -> list[Utterance]:
    """Speaker by speaker."""
    screen, names = opened.screen, list(by_speaker(opened.utterances))
    _check_names(names)
    kept = setup.split.sample(opened.utterances, screen.usable, setup.seed)
    groups = by_speaker(screen.without_copies([u for u, fine in zip(kept, screen.usable(kept), strict=True) if fine]))
    usable = [u for name in names for u in screen.trainable(groups.get(name, []))]
    if empty := [name for name in names if name not in {u.speaker for u in usable}]:
        raise screen.too_few(f"{listing(empty)} has no usable utterance; see corpus.speakers", opened.utterances)
    skipped = screen.turned_down(opened.utterances)
    check_losses("the training utterances", {u.id: cause for u, cause in skipped}, len(usable), setup.split.max_lost)
    if DSD_AND_DATA in setup.study.protocols:
        screen.one_form(usable, f"leave {DSD_AND_DATA} out of study.protocols")
    journal.report("skipped", skipped)
    return usable


def cut_folds(utterances: list[Utterance], study: Study, seed: int, journal: Journal) -> tuple[dict[str, int], int]:
    """Each utterance's fold by its id, and the number of folds."""
    fold_of, folds = shared_folds(utterances, study.folds, seed)
    if folds < study.fewest_folds:
        advice = "; study.maps=pooled needs two" if folds == 2 else ""
        raise InputError(
            f"{study.maps} maps need {study.fewest_folds} repetitions, and a speaker has only {folds}{advice}"
        )
    filled = Counter(speaker for speaker, _ in dict.fromkeys((u.speaker, fold_of[u.id]) for u in utterances))
    if short := [f"{name} fills {count}" for name, count in filled.items() if count < folds]:
        problem = f"each speaker must fill all {folds} folds, but {listing(short)}"
        raise InputError(f"{problem}; lower study.folds, or see corpus.speakers")
    if folds < study.folds:
        journal.note(f"There are {folds} folds, one for each repetition.")
    tokens = [(u.speaker, word, fold_of[u.id]) for u in utterances for word in u.words]
    folds_with = Counter((speaker, word) for speaker, word, _ in set(tokens))
    if unseen := sum(folds_with[speaker, word] == 1 for speaker, word, _ in tokens):
        journal.note(
            f"{unseen:,} of the {len(tokens):,} words are tested on models that never saw their speaker say them."
        )
    return fold_of, folds


def fit_front_ends(setup: Setup, opened: Opened, usable: list[Utterance], journal: Journal) -> dict[str, Speaker]:
    screen, device, shared = opened.screen, device_of(setup.estimator.trainer), None
    seed_everything(setup.seed)
    if setup.features.aams == "shared":
        screen.one_form(usable, "drop features.aams=shared")
        shared = fit_encoder(setup.features, screen.recordings(usable), setup.cache, device)

    def fit(utterances: list[Utterance]) -> Speaker:
        recordings, names = screen.inputs(utterances)
        with progress.hidden():
            front_end, _ = FrontEnd.fit(setup.features, recordings, names, setup.cache, device, shared)
            if not setup.features.lda:
                return Speaker(utterances, front_end, None)
            clips = front_end.statics(recordings, names, setup.cache)
            labels = label_frames(utterances, clips, front_end, screen, opened.vocabulary, setup.estimator, journal)
        labelled = Statics(clips, names, [labels.by_id.get(u.id) for u in utterances])
        return Speaker(utterances, labelled.fit(front_end, range(len(utterances))), labelled)

    groups = by_speaker(usable)
    return {name: fit(group) for name, group in progress.track(groups.items(), "Fitting front ends", len(groups))}


def statics_of(utterances: Sequence[Utterance], speaker: Speaker, screen: Screen) -> Statics:
    """Anyone's utterances through one speaker's encoder."""
    recordings, names = screen.inputs(utterances)
    with progress.hidden():
        return Statics(speaker.front_end.statics(recordings, names, screen.opener.cache), names)


def speech_of(speaker: Speaker, screen: Screen) -> Speech:
    """It is made when a job wants it, and has no encoder, so that it travels light."""
    frames = (speaker.labelled or statics_of(speaker.utterances, speaker, screen)).frames(speaker.front_end)
    examples = [Example(u.id, u.speaker, u.words, x) for u, x in zip(speaker.utterances, frames, strict=True)]
    light = replace(speaker.front_end, encoder=Encoder(speaker.front_end.settings))
    return Speech(examples, light, speaker.labelled)
