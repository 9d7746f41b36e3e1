"""The stages of an experiment on one split: prepare the data, train some maps, and test the systems."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from lipnet_visemes import devices, processes
from lipnet_visemes.corpora.splits import by_speaker
from lipnet_visemes.data.journal import Journal
from lipnet_visemes.data.labels import Labels, label_frames
from lipnet_visemes.data.sides import Sides, screen_sides, validation_folds
from lipnet_visemes.data.speech import Speech
from lipnet_visemes.data.vocabulary import note_unknown_words
from lipnet_visemes.evaluation import testing
from lipnet_visemes.evaluation.cross_validation import CrossValidation, cross_validate, validation_tables
from lipnet_visemes.evaluation.tables import joined
from lipnet_visemes.experiments.opening import Opened, general_facts, identify, open_corpus
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.experiments.study.settings import Study
from lipnet_visemes.formats.clips import Mouth
from lipnet_visemes.formats.files import write_mouth
from lipnet_visemes.hmm.decoders import choose_decoder
from lipnet_visemes.language.lexicon import UNSPOKEN
from lipnet_visemes.models.base import seed_everything
from lipnet_visemes.recogniser.encoders import AamEncoder
from lipnet_visemes.recogniser.encoding import sample
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.hilda import Statics
from lipnet_visemes.recogniser.recogniser import Frames, frames_of
from lipnet_visemes.recogniser.system import System
from lipnet_visemes.store.facts import SystemFacts
from lipnet_visemes.store.run import AUDIO, SPLIT, RunWriter, file_name, front_end_of, model_of
from lipnet_visemes.training.callbacks.clustering import VisemeClustering
from lipnet_visemes.training.callbacks.evaluation import Evaluated
from lipnet_visemes.training.data import Example, Fold, TrainingData
from lipnet_visemes.training.trainer import device_of
from lipnet_visemes.visemes.maps import VisemeMap

_EXAMPLES = 3


@dataclass(frozen=True)
class Prepared:
    """Nothing of the test side has gone into the front end or the data."""

    opened: Opened
    sides: Sides
    front_end: FrontEnd
    data: TrainingData
    hilda: tuple[Statics, Labels] | None


def prepare(setup: Setup, writer: RunWriter, journal: Journal) -> Prepared:
    if setup.study != Study():
        journal.note("study.* has no effect outside experiment=bear2018.")
    with writer.stage("corpus"):
        utterances, notes = setup.split.assign(setup.corpus, setup.seed)
        opened = open_corpus(setup, utterances, journal)
        journal.note(*notes)
    with writer.stage("front_end"):
        is_drawn = setup.split.is_drawn(setup.corpus)
        sides = screen_sides(opened.utterances, opened.screen, setup.split, is_drawn, setup.seed, journal)
        identify(setup, opened, sides.all, writer, journal)
        speech, labels = _speech(setup, opened, sides, writer, journal)
    with writer.stage("graphs"):
        language = opened.vocabulary.language(sides.train + sides.validation)
        first_copy, count = len(sides.train) + len(sides.validation), setup.copies.count

        def with_copies(train: Sequence[int]) -> list[int]:
            """A copy is trained on wherever its original is, and is never held out."""
            return [*train, *(first_copy + n * count + k for n in train for k in range(count))]

        folds = validation_folds(sides, setup.validation.folds, setup.validation.enough_words, setup.seed)
        folds = [Fold(with_copies(fold.train), fold.held_out) for fold in folds]
        data, (front_end, *_) = speech.training_data(folds, with_copies(range(len(sides.train))), language, setup.beam)
    note_unknown_words(language.lexicon, opened.vocabulary.arpa, sides.test, journal)
    for units in *setup.maps, opened.scorer.map:
        journal.left_out(units, [phone for phone in language.phones if phone != UNSPOKEN])
    return Prepared(opened, sides, front_end, data, (speech.statics, labels) if speech.statics and labels else None)


def _speech(
    setup: Setup, opened: Opened, sides: Sides, writer: RunWriter, journal: Journal
) -> tuple[Speech, Labels | None]:
    """The training utterances, the validation ones, and then any copies."""
    screen, (recordings, speakers) = opened.screen, opened.screen.inputs(sides.train)
    seed_everything(setup.seed)
    front_end, frames = FrontEnd.fit(
        setup.features, recordings, speakers, setup.cache, device_of(setup.estimator.trainer)
    )
    copied, others = [u for u in sides.train for _ in range(setup.copies.count)], screen.recordings(sides.validation)
    for u, recording in zip(sides.train, recordings, strict=True):
        others += setup.copies.of(recording, u.words, front_end.frame_rate, screen.compiler, setup.seed)
    utterances, other_speakers = sides.train + sides.validation + copied, [u.speaker for u in sides.validation + copied]
    other_clips = front_end.statics(others, other_speakers, setup.cache)
    frames += front_end.finish(other_clips, other_speakers)[0]
    examples = [Example(u.id, u.speaker, u.words, x) for u, x in zip(utterances, frames, strict=True)]
    if not setup.features.lda:
        return Speech(examples, front_end), None
    clips = front_end.statics(recordings, speakers, setup.cache)
    labels = label_frames(sides.train, clips, front_end, screen, opened.vocabulary, setup.resumable(writer), journal)
    classes = [labels.by_id.get(u.id) for u in sides.train] + [None] * len(others)
    return Speech(examples, front_end, Statics(clips + other_clips, speakers + other_speakers, classes)), labels


def train(
    setup: Setup,
    data: TrainingData,
    units: Sequence[VisemeMap | None],
    writer: RunWriter,
    journal: Journal,
    clustering: VisemeClustering | None = None,
) -> CrossValidation:
    """A recogniser for each of the units. None stands for phonemes."""
    maps = [given.over(data.language.phones) if given else VisemeMap.identity(data.language.phones) for given in units]
    with writer.stage("training"):
        validated = cross_validate(data, setup.resumable(writer), maps, setup.evaluation, clustering)
    writer.add_seconds("training", validated.module.earlier_seconds)
    for n in range(len(maps)):
        journal.note(*validated.module.notes(n, data.final))
    return validated


def test(
    setup: Setup, prepared: Prepared, trained: Sequence[CrossValidation], writer: RunWriter, journal: Journal
) -> list[Frames]:
    """Recognise the test set with every system that was trained, and write the run. Returns the test set's frames."""
    front_end, sides, scorer = prepared.front_end, prepared.sides, prepared.opened.scorer
    speakers, train_speakers = [u.speaker for u in sides.test], list(by_speaker(sides.train))
    model = AUDIO if setup.features.listens else setup.estimator.model.name
    decoder, device = choose_decoder(setup.decoder), partial(device_of, setup.estimator.trainer)
    with writer.stage("front_end"):
        frames = frames_of(front_end, prepared.opened.screen.open(sides.test), speakers, setup.cache)
    tables, systems = [], []
    with writer.stage("testing"):
        for fit, n in [(validated, n) for validated in trained for n in range(len(validated.evaluated))]:
            evaluated = fit.evaluated[n]
            system = evaluated.system
            assert system
            labels = testing.labels_of(model, front_end, system, train_speakers, setup.seed)
            system.model.cpu()  # so that each process can move it to its own device
            arguments = system, frames, speakers, front_end.frame_rate, decoder, device
            recognised = processes.everywhere(testing.recognise, *arguments)
            scores = testing.score(sides.test, recognised, scorer, labels, train_speakers, journal)
            tables.append(scores.tables | validation_tables(fit, n, scorer, labels))
            writer.about["order"] = system.ngrams.order
            systems.append(_save_system(model, system, evaluated, scores, writer))
    front_end.save(writer.folder / front_end_of(systems[0]))
    writer.write_frames(joined(tables))
    writer.about |= {"systems": systems, "train_speakers": train_speakers, "decoder": decoder}
    writer.about |= {"device": devices.name(device()), "processes": processes.count()}
    _describe_data(setup, prepared, writer)
    return frames


def _save_system(
    model: str, system: System, evaluated: Evaluated, scores: testing.Scores, writer: RunWriter
) -> SystemFacts:
    name = file_name(f"{model}-{system.map.name}")
    scores.write_confusions(name, writer)
    if system.map.groups_phonemes:
        system.map.save(writer.folder / "maps", file_name(system.map.name))
    system.save(writer.folder / model_of({"name": name}))
    facts = {"name": name, "system": model, "map": system.map.name, "units": len(system.map.visemes)}
    facts |= system.model.sizes() | ({"mixtures": evaluated.mixtures} if evaluated.mixtures else {})
    facts |= {"retries": scores.retries, **system.weights._asdict(), "validation_accuracy": evaluated.tuned.accuracy}
    return cast(SystemFacts, facts | {"homophenes": system.map.homophenes(system.lexicon)})


def _describe_data(setup: Setup, prepared: Prepared, writer: RunWriter) -> None:
    front_end, sides, screen = prepared.front_end, prepared.sides, prepared.opened.screen
    writer.about |= general_facts(setup, prepared.data.language, prepared.opened.scorer)
    writer.about |= {
        "utterances": {side: len(utterances) for side, utterances in sides._asdict().items()},
        "features": front_end.settings.name,
        "dimensions": int(np.size(prepared.data.examples[0].features[0])),
        "frame_rate": front_end.frame_rate,
    }
    if isinstance(front_end.encoder, AamEncoder) and (tested := screen.recordings(sides.test)):
        readable = [recording for recording in tested if not front_end.objection(recording)][:: len(tested) // 20 + 1]
        writer.about["aam_error"] = round(front_end.encoder.error(sample(readable, 400)), 2) if readable else None
    split = pd.DataFrame([(u.id, u.speaker, u.side) for u in sides.all], columns=["id", "speaker", "side"])
    writer.write_frames({SPLIT: split.sort_values("id")})
    for utterance in sides.test[:_EXAMPLES] if setup.corpus.synthetic else ():  # to try `transcribe` on
        if isinstance(clip := utterance.load(), Mouth):
            write_mouth(writer.folder / "examples" / f"{file_name(utterance.id)}.npz", clip)
