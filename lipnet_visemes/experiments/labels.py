"""Viseme labels for the frames of videos, from a forced alignment of their sound, or else of the lips."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from lipnet_visemes import processes
from lipnet_visemes.corpora.corpus import Utterance
from lipnet_visemes.errors import InputError
from lipnet_visemes.experiments.intake import Intake
from lipnet_visemes.formats.clips import Features
from lipnet_visemes.hmm.decoding import force_align
from lipnet_visemes.language.phones import SIL, SILENCES
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.hilda import Statics
from lipnet_visemes.recogniser.settings import SOUND
from lipnet_visemes.training.data import Example, TrainingData
from lipnet_visemes.training.fit import trained
from lipnet_visemes.training.modules import BaumWelch
from lipnet_visemes.training.recipe import Recipe
from lipnet_visemes.visemes.maps import VisemeMap, load_map

_MOST_MISMATCH = 0.5  # seconds


class Labelled(NamedTuple):
    statics: Statics
    classes: list[str]
    sound: dict[int, np.ndarray]  # by position, the MFCCs at each frame of video


def _aligned(
    intake: Intake, utterances: Sequence[Utterance], frames: Sequence[np.ndarray], rate: float
) -> list[np.ndarray]:
    """Each frame's phone, under monophones trained on these very utterances."""
    setup, language = intake.setup, intake.language(utterances)
    examples = [Example(u.id, u.speaker, u.words, x) for u, x in zip(utterances, frames, strict=True)]
    data = TrainingData(examples, language, [], list(range(len(examples))), frame_rate=rate)
    recipe = Recipe(states=setup.model.states, mixtures=(1, 2, 4), passes=(10, 3), min_examples=1)
    build = partial(BaumWelch, data, [VisemeMap.identity(language.phones)], recipe)
    places = ("devices", "num_nodes", "strategy") * (processes.count() > 1)
    options = {
        key: value for key, value in setup.trainer.items() if key in ("accelerator", "enable_progress_bar", *places)
    }
    hmm = processes.everywhere(trained, build, [], options, setup.seed).model(0, data.final)
    names = np.array([phone for phone, _ in language.topology.states])
    return [names[path.graph.label[path.arcs]] for (path,) in force_align(hmm, frames, data.graphs)]


def _at(values: np.ndarray, rate: float, clip: Features) -> np.ndarray:
    return values[
        np.minimum(np.rint(np.arange(len(clip.values)) * rate / clip.frame_rate).astype(int), len(values) - 1)
    ]


def labelled(intake: Intake, front_end: FrontEnd, utterances: Sequence[Utterance], train: Sequence[int]) -> Labelled:
    """Only the utterances at the `train` positions are aligned. Their sound is used if most of them have one."""
    cache, (recordings, speakers) = intake.setup.cache, intake.inputs(utterances)
    clips, ears = front_end.statics(recordings, speakers, cache), intake.ears
    audible = ears.trainable([utterances[n] for n in train])
    seconds = {u.id: recording.seconds for u, recording in zip(utterances, recordings, strict=True)}
    for u, sound in zip(audible, ears.recordings(audible), strict=True):
        if abs(sound.seconds - seconds[u.id]) > _MOST_MISMATCH:
            ears.causes[u.id] = InputError(
                f"its sound lasts {sound.seconds:.2f} s, and its pictures {seconds[u.id]:.2f} s"
            )
    heard = {u.id for u in audible} - ears.causes.keys()
    if by_ear := 2 * len(heard) > len(train):
        train = [n for n in train if utterances[n].id in heard]
    own, who = [utterances[n] for n in train], [speakers[n] for n in train]
    if by_ear:
        front_end, frames = FrontEnd.fit(SOUND, ears.recordings(own), who, cache)
    else:
        frames = front_end.finish([clips[n] for n in train], who)[0]
    unheard = [(u.id, u.side, ears.causes[u.id]) for u in utterances if u.id in ears.causes and (by_ear or u.sound)]
    intake.records.problems("not aligned by its sound", unheard)
    intake.records.note(f"Hi-LDA's labels come from a forced alignment of the {'sound' if by_ear else 'lips'}.")

    phones, visemes = intake.language(own).phones, load_map(str(intake.setup.features.lda_map))
    if 2 * len(visemes.left_out(phones)) > len(phones):
        intake.records.note(f"The map {visemes.name} lacks most of the phonemes, so they are Hi-LDA's classes.")
        visemes = VisemeMap.identity(phones)
    classes = [SIL, *visemes.over(phones).visemes]
    number = dict.fromkeys(SILENCES, 0) | {phone: classes.index(visemes.viseme(phone), 1) for phone in phones}
    labels: list[np.ndarray | None] = [None] * len(clips)
    rate = front_end.frame_rate
    for n, names in zip(train, _aligned(intake, own, frames, rate), strict=True):
        labels[n] = np.array([number[name] for name in _at(names, rate, clips[n]).tolist()])
    width = frames[0].shape[1] // (SOUND.deltas + 1)
    mfccs = {n: _at(x[:, :width], rate, clips[n]) for n, x in zip(train, frames, strict=True) if by_ear}
    return Labelled(Statics(clips, speakers, labels), classes, mfccs)
