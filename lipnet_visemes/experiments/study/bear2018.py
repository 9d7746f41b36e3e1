"""The study from start to end: confusions for each speaker, maps from them, and recognisers for the maps."""

from functools import partial
from typing import Any

from lipnet_visemes import progress
from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.experiments.records import Records
from lipnet_visemes.experiments.setup import Setup, Validation
from lipnet_visemes.experiments.study import jobs
from lipnet_visemes.experiments.study.cells import Maps
from lipnet_visemes.experiments.study.ledger import Ledger
from lipnet_visemes.experiments.study.panel import Panel
from lipnet_visemes.experiments.study.workers import Job, Workers
from lipnet_visemes.store.cache import digest
from lipnet_visemes.store.files import Arrays
from lipnet_visemes.store.run import RunWriter
from lipnet_visemes.store.study import DSD_AND_DATA
from lipnet_visemes.training.recipe import Recipe
from lipnet_visemes.visemes.distances import most_typical
from lipnet_visemes.visemes.maps import BEAR, PHONEMES


def _method(setup: Setup, panel: Panel) -> jobs.Method:
    assert isinstance(setup.model, Recipe)
    rate = next(iter(panel.front_ends.values())).frame_rate
    training = setup.model, setup.training, setup.clustering.grid, setup.evaluation.grid, setup.callbacks, setup.trainer
    return jobs.Method(
        panel.language, *training, panel.folds, setup.study.maps == "nested", setup.beam, rate, setup.seed
    )


def _some(results: dict[str, Arrays], workers: Workers, fewest: int) -> dict[str, Arrays]:
    if len(results) < fewest:
        raise InputError(f"too few jobs finished: {listing((f'{k}: {v}' for k, v in workers.failures.items()), 3)}")
    return results


def run(setup: Setup, writer: RunWriter) -> None:
    if type(setup.model) is not Recipe or setup.decoder == "k2":
        raise InputError(
            "the study trains and searches many HMMs at once, so needs model=monophone and decoder=viterbi"
        )
    if setup.split.train_share != 1 or setup.model.choose_mixtures or setup.copies.count:
        raise InputError("the study takes none of corpus.train_share, model.choose_mixtures and copies.count")
    records = Records(writer)
    if setup.validation != Validation():
        records.note("The study has folds of its own, so validation.* has no effect; see study.folds.")
    panel = Panel(setup, records)
    ledger, phones, identity = (
        Ledger(panel, records),
        panel.language.phones,
        (writer.about["settings"], writer.about["data"]),
    )

    def own_speech(speaker: str) -> tuple[Any, ...]:
        return (panel.speech(speaker, panel.utterances[speaker]),)

    with Workers(_method(setup, panel), setup.study.slurm, writer.unfinished) as workers:
        first = {
            name: Job(digest(identity, name), jobs.confuse, partial(own_speech, name)) for name in panel.utterances
        }
        confused = _some(workers("Phoneme recognisers", first), workers, 2)
        with writer.stage("clustering"):
            maps = Maps(setup, phones, {speaker: found["confusions"] for speaker, found in confused.items()})
        cells = {name: [cell for cell in maps.cells(name) if not maps.is_known(cell)] for name in confused}
        phonemes = [own for own in maps.fixed.values() if own.name == PHONEMES]
        kept = {name: [most_typical(maps.by_fold[BEAR, name], phones), *phonemes] for name in confused}

        def inputs(speaker: str) -> tuple[Any, ...]:
            by_fold = [[maps.by_fold[cell[1:]][k] for cell in cells[speaker]] for k in range(panel.folds)]
            others = panel.speech(speaker, panel.others(speaker) if DSD_AND_DATA in setup.study.protocols else [])
            return *own_speech(speaker), by_fold, confused[speaker]["weights"], others, kept[speaker]

        second = {
            name: Job(digest(identity, name, list(confused)), jobs.recognise, partial(inputs, name))
            for name in confused
        }
        recognised = _some(workers("Viseme recognisers", second), workers, 1)
    if workers.resumed:
        progress.say(f"{workers.resumed} jobs had finished before, and were not run again.")
    with writer.stage("scoring"):
        for own in [*maps.fixed.values(), panel.intake.score_map]:
            records.left_out(own, phones)
        ledger.maps(maps)
        for speaker, found in confused.items():
            ledger.confusions(speaker, found)
        for speaker, found in recognised.items():
            known = confused[speaker] if any(map(maps.is_known, maps.cells(speaker))) else None
            ledger.results(speaker, cells[speaker], found, known)
            ledger.systems(speaker, kept[speaker], found, confused[speaker]["weights"])
        ledger.account([*confused.values(), *recognised.values()])
        writer.about["failures"] = workers.failures
        records.write()


run.has_workers = True  # type: ignore[attr-defined]
