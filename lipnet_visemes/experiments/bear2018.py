"""`experiment=bear2018`: confusions for each speaker, maps from them, and recognisers for the maps."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from lightning.pytorch.callbacks import Checkpoint, EarlyStopping

from lipnet_visemes import progress
from lipnet_visemes.corpora.corpus import TRAIN
from lipnet_visemes.data.journal import Journal
from lipnet_visemes.data.vocabulary import note_unknown_words
from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.experiments.opening import general_facts, identify, open_corpus
from lipnet_visemes.experiments.setup import Setup, Validation
from lipnet_visemes.experiments.study import jobs
from lipnet_visemes.experiments.study.cells import learn_maps
from lipnet_visemes.experiments.study.results import write_results
from lipnet_visemes.experiments.study.speakers import (
    Panel,
    cut_folds,
    fit_front_ends,
    speech_of,
    statics_of,
    usable_utterances,
)
from lipnet_visemes.experiments.study.workers import Job, Workers, methods_by_device
from lipnet_visemes.report.study.page import write_study
from lipnet_visemes.store.cache import digest
from lipnet_visemes.store.run import RunWriter
from lipnet_visemes.store.study import DSD_AND_DATA
from lipnet_visemes.visemes.maps import LEARNED


def _check(setup: Setup, journal: Journal) -> None:
    if setup.decoder == "k2":
        raise InputError("the study searches many models at once, so needs decoder=viterbi")
    if setup.split.train_share != 1 or setup.copies.count or getattr(setup.estimator.model, "choose_mixtures", False):
        raise InputError("the study takes none of corpus.train_share, model.choose_mixtures and copies.count")
    if setup.split.test or setup.split.test_speakers:
        raise InputError("the study cross-validates on all utterances; drop corpus.test and corpus.test_speakers")
    if any(isinstance(callback, EarlyStopping | Checkpoint) for callback in setup.estimator.callbacks):
        raise InputError("every fold of the study is a test set, so it takes no EarlyStopping or ModelCheckpoint")
    if any(units.spelling for units in setup.maps):
        raise InputError("the study compares maps of phonemes, so its units cannot be characters or words")
    if setup.study.map == LEARNED and setup.clustering.size is None:
        raise InputError("study.map=learned needs a callbacks.clustering.size other than null")
    if setup.validation.folds != Validation().folds:
        journal.note("The study has folds of its own, so validation.* has no effect; see study.folds.")


def _at_least(fewest: int, results: dict[str, jobs.Result], failures: dict[str, str]) -> None:
    if len(results) < fewest:
        raise InputError(f"too few jobs finished: {listing((f'{job}: {why}' for job, why in failures.items()), 3)}")


def run(setup: Setup, writer: RunWriter, journal: Journal) -> None:
    _check(setup, journal)
    with writer.stage("corpus"):
        opened = open_corpus(setup, [replace(u, side=TRAIN) for u in setup.split.chosen(setup.corpus)], journal)
    with writer.stage("front_end"):
        usable = usable_utterances(setup, opened, journal)
        fold_of, folds = cut_folds(usable, setup.study, setup.seed, journal)
        identify(setup, opened, usable, writer, journal)
        panel = Panel(fit_front_ends(setup, opened, usable, journal), fold_of, folds)
    language, estimator = opened.vocabulary.language(usable), setup.resumable(writer)
    note_unknown_words(language.lexicon, opened.vocabulary.arpa, usable, journal)
    is_nested, slurm = setup.study.maps == "nested", setup.study.slurm
    method = jobs.Method(
        estimator, setup.evaluation, setup.clustering, language, folds, is_nested, setup.beam, setup.study_learns
    )
    identity = writer.inputs

    def speech(name: str) -> tuple[Any, ...]:
        with writer.stage("front_end"):
            return speech_of(panel.speakers[name], opened.screen), panel.folds_of(panel.speakers[name].utterances)

    def speech_and_maps(name: str) -> tuple[Any, ...]:
        by_fold = [[maps.by_fold[cell[1:]][k] for cell in maps.cells[name]] for k in range(folds)]
        others = panel.others(name) if DSD_AND_DATA in setup.study.protocols else []
        with writer.stage("front_end"):
            visitors = statics_of(others, panel.speakers[name], opened.screen), panel.folds_of(others)
        return *speech(name), by_fold, confused[name]["weights"], *visitors, maps.kept(name, language.phones)

    with closing(Workers(methods_by_device(method, slurm is not None), slurm, writer.unfinished)) as workers:
        first = {name: Job(digest(identity, name), jobs.confuse, partial(speech, name)) for name in panel.speakers}
        confused = workers("Phoneme recognisers", first)
        _at_least(2, confused, workers.failures)
        with writer.stage("clustering"):
            maps = learn_maps(setup, language, panel, confused)
        identity.append(digest({key: [units.visemes for units in of_folds] for key, of_folds in maps.by_fold.items()}))
        second = {
            name: Job(digest(identity, name), jobs.recognise, partial(speech_and_maps, name)) for name in confused
        }
        recognised = workers("Viseme recognisers", second)
        _at_least(1, recognised, workers.failures)
    if workers.resumed:
        progress.say(f"{workers.resumed} jobs had finished before, and were not run again.")
    for units in *maps.fixed, opened.scorer.map:
        journal.left_out(units, language.phones)
    with writer.stage("scoring"):
        write_results(setup, panel, maps, confused, recognised, language, opened.scorer, writer)
    writer.about |= general_facts(setup, language, opened.scorer)
    writer.about |= {"decoder": "viterbi", "failures": workers.failures}
    writer.finish(journal.notes, journal.problems, write_study)
