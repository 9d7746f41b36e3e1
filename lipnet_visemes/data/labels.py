"""Hi-LDA's viseme labels, from a forced alignment of the sound, or else of the lips."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lipnet_visemes.corpora.corpus import Utterance
from lipnet_visemes.data.journal import Journal
from lipnet_visemes.data.screening import Screen
from lipnet_visemes.data.vocabulary import Vocabulary
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Features
from lipnet_visemes.hmm.decoding import force_align
from lipnet_visemes.language.language import Language
from lipnet_visemes.language.phones import SIL, SILENCES
from lipnet_visemes.models.base import Estimator
from lipnet_visemes.models.monophone import Monophone
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.settings import SOUND
from lipnet_visemes.training.data import Example, TrainingData
from lipnet_visemes.training.modules import BaumWelch
from lipnet_visemes.training.trainer import placement
from lipnet_visemes.visemes.maps import VisemeMap, load_map

_MOST_MISMATCH = 0.5  # seconds


class Labels(NamedTuple):
    classes: list[str]
    by_id: dict[str, np.ndarray]  # of the utterances that were aligned: the class of each frame of video
    mfccs: dict[str, np.ndarray]  # at each of those frames, if it was the sound that was aligned


def _phones(examples: list[Example], language: Language, rate: float, estimator: Estimator) -> list[np.ndarray]:
    """Each frame's phone, under monophones that are trained on these very utterances, where the estimator would be."""
    data = TrainingData(examples, language, [], list(range(len(examples))), frame_rate=rate)
    model = Monophone(states=estimator.model.states, mixtures=(1, 2, 4), passes=(10, 3), min_examples=1)
    checkpoints = estimator.checkpoints and estimator.checkpoints.within(f"labels from {examples[0].id}")
    aligner = replace(
        estimator,
        model=model,
        training=BaumWelch,
        trainer=placement(estimator.trainer),
        callbacks=(),
        checkpoints=checkpoints,
    )
    hmm = aligner.fit(data, [VisemeMap.identity(language.phones)]).model(0, data.final)
    names = np.array([phone for phone, _ in language.topology.states])
    return [names[path.graph.label[path.arcs]] for (path,) in force_align(hmm, data.features(data.final), data.graphs)]


def _at_frames_of(clip: Features, values: np.ndarray, rate: float) -> np.ndarray:
    nearest = np.rint(np.arange(len(clip.values)) * rate / clip.frame_rate).astype(int)
    return values[np.minimum(nearest, len(values) - 1)]


def _with_sound(utterances: Sequence[Utterance], pictures: Screen, sounds: Screen) -> list[Utterance]:
    """Those whose sound can be trained on, and lasts as long as their pictures."""
    audible = sounds.trainable(utterances)
    for u, sound, video in zip(audible, sounds.recordings(audible), pictures.recordings(audible), strict=True):
        if abs(sound.seconds - video.seconds) > _MOST_MISMATCH:
            cause = f"its sound lasts {sound.seconds:.2f} s, and its pictures {video.seconds:.2f} s"
            sounds.causes[u.id] = InputError(cause)
    return [u for u in audible if u.id not in sounds.causes]


def label_frames(
    utterances: Sequence[Utterance],
    clips: Sequence[Features],
    front_end: FrontEnd,
    screen: Screen,
    vocabulary: Vocabulary,
    estimator: Estimator,
    journal: Journal,
) -> Labels:
    """`clips` are the training utterances' static features. Their sound is used if most of them have one."""
    sounds, clip_of = screen.of_sound(), {u.id: clip for u, clip in zip(utterances, clips, strict=True)}
    audible, visemes = _with_sound(utterances, screen, sounds), load_map(str(front_end.settings.lda_map))
    uses_sound = 2 * len(audible) > len(utterances)
    unaligned = [(u, cause) for u, cause in sounds.turned_down(utterances) if uses_sound or u.sound]
    journal.report("not aligned by its sound", unaligned)
    journal.note(f"Hi-LDA's labels come from a forced alignment of the {'sound' if uses_sound else 'lips'}.")
    if uses_sound:
        utterances = audible
        front_end, frames = FrontEnd.fit(SOUND, *sounds.inputs(utterances), screen.opener.cache)
    else:
        frames = front_end.finish(clips, [u.speaker for u in utterances])[0]

    language, rate = vocabulary.language(utterances), front_end.frame_rate
    if 2 * len(visemes.left_out(language.phones)) > len(language.phones):
        journal.note(f"The map {visemes.name} lacks most of the phonemes, so they are Hi-LDA's classes.")
        visemes = VisemeMap.identity(language.phones)
    labels = Labels([SIL, *visemes.over(language.phones).visemes], {}, {})
    number = dict.fromkeys(SILENCES, 0) | {p: labels.classes.index(visemes.viseme(p), 1) for p in language.phones}
    examples = [Example(u.id, u.speaker, u.words, x) for u, x in zip(utterances, frames, strict=True)]
    for example, phones in zip(examples, _phones(examples, language, rate, estimator), strict=True):
        clip, width = clip_of[example.id], example.features.shape[1] // (SOUND.deltas + 1)
        labels.by_id[example.id] = np.array([number[phone] for phone in _at_frames_of(clip, phones, rate).tolist()])
        if uses_sound:
            labels.mfccs[example.id] = _at_frames_of(clip, example.features[:, :width], rate)
    return labels
