"""From what the study's jobs found to its tables and files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lipnet_visemes.corpora.corpus import Utterance
from lipnet_visemes.evaluation.tables import score_table
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.experiments.study.cells import PHONEME_CELL, Cell, Maps
from lipnet_visemes.experiments.study.jobs import Result
from lipnet_visemes.experiments.study.speakers import Panel, Speaker
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.language.language import Language
from lipnet_visemes.language.lexicon import pronounce
from lipnet_visemes.ragged import Ragged
from lipnet_visemes.recogniser.system import System, restored_model
from lipnet_visemes.scoring.alignment import Tokens
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.store.facts import SystemFacts
from lipnet_visemes.store.run import RunWriter, file_name, front_end_of, model_of
from lipnet_visemes.store.study import DSD_AND_DATA, EVERYONE, FOLD_MAPS
from lipnet_visemes.store.tables import word_errors
from lipnet_visemes.visemes.distances import most_typical
from lipnet_visemes.visemes.maps import PHONEMES
from lipnet_visemes.visemes.scorer import Scorer

_HYPOTHESES = "system map id speaker reference text protocol map_speaker train_speaker fold errors".split()


class Trial(NamedTuple):
    cell: Cell
    fold: int
    utterance: Utterance


def _score(
    trials: Sequence[Trial], hypotheses: Sequence[Tokens], scorer: Scorer, labels: Mapping[str, object]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of `results.csv` and of `hypotheses.csv`."""
    references = [trial.utterance.words for trial in trials]
    rows = [(*cell, fold, utterance.speaker) for cell, fold, utterance in trials]
    table = pd.DataFrame(rows, columns=[*Cell._fields, "fold", "test_speaker"]).assign(**labels)
    alignments = scorer(references, hypotheses)
    texts = table.rename(columns={"test_speaker": "speaker"}).assign(
        id=[trial.utterance.id for trial in trials],
        reference=list(map(" ".join, references)),
        text=list(map(" ".join, hypotheses)),
        errors=alignments["word"].by_utterance()[:, 1:].sum(1),
    )
    group = table.groupby(list(table), sort=False).ngroup()
    return score_table(table[~group.duplicated()].to_dict("records"), group, alignments), texts[_HYPOTHESES]


def _speaker_facts(speaker: Speaker, confused: Result, language: Language) -> dict[str, Any]:
    aam, words = speaker.front_end.encoder.aam, Counter(word for u in speaker.utterances for word in u.words)
    return {
        "utterances": len(speaker.utterances),
        "words": dict(words),
        "phonemes": dict(Counter(pronounce(words.elements(), language.lexicon))),
        "shape": len(aam.shape.modes) if aam else None,
        "appearance": len(aam.appearance.modes) if aam else None,
        "dimensions": confused["dimensions"],
        "weights": confused["weights"],
        "phoneme_weights": confused["phoneme_weights"],
        "phoneme_accuracy": Confusion(language.phones, np.sum(confused["confusions"], 0)).counts().accuracy,
        "starved": confused["starved"],
    }


def _write_maps(maps: Maps, phones: Sequence[str], writer: RunWriter) -> None:
    """Every fold's maps, and as a file of its own, the most typical of each that is studied or fixed."""
    rows: list[Sequence[object]] = [("map", "map_speaker", "fold", "viseme", "phonemes")]
    for (name, speaker), of_folds in maps.by_fold.items():
        if name == PHONEMES:
            continue
        rows += [(name, speaker, k, *row) for k, units in enumerate(of_folds) for row in units.rows()[1:]]
        if name == maps.studied or name in [units.name for units in maps.fixed]:
            stem = file_name(f"{name}-{speaker}" if name == maps.studied else name)
            most_typical(of_folds, phones).save(writer.folder / "maps", stem)
    writer.write_table(FOLD_MAPS, rows)


def _tested(name: str, panel: Panel, maps: Maps, confused: Result, recognised: Result) -> tuple[list[Trial], Ragged]:
    """What one speaker's models were tested on, and their words."""
    utterances, words = panel.speakers[name].utterances, [Ragged(*recognised["hypotheses"])]
    pairs = [(cell, u) for u in utterances for cell in maps.cells[name]]
    if PHONEME_CELL[1:] in maps.by_fold and PHONEME_CELL not in maps.cells[name]:  # the first job's recognisers
        pairs += [(PHONEME_CELL, u) for u in utterances]
        words.append(Ragged(*confused["hypotheses"]).take(np.arange(len(utterances))))
    if len((transferred := Ragged(*recognised["transferred"])).lengths):
        pairs += [(Cell(DSD_AND_DATA, maps.studied, name), u) for u in panel.others(name)]
        words.append(transferred)
    return [Trial(cell, panel.fold_of[u.id], u) for cell, u in pairs], Ragged.join(words)


def _save_systems(
    name: str,
    speaker: Speaker,
    maps: Maps,
    models: Sequence[Any],
    weights: Sequence[tuple[float, float]],
    results: pd.DataFrame,
    setup: Setup,
    language: Language,
    writer: RunWriter,
) -> list[SystemFacts]:
    """They take the weights that most folds chose. Their accuracy under cross-validation stands for validation."""
    ngrams, model = language.ngrams([u.words for u in speaker.utterances]), setup.estimator.model
    chosen, systems = Weights(*Counter(weights).most_common(1)[0][0]), list[SystemFacts]()
    errors = word_errors(results, "test_speaker", "map", "map_speaker")["word_error"]
    for units, stored in zip(maps.kept(name, language.phones), models, strict=True):
        error = errors.get((name, units.name, name if units.name == maps.studied else EVERYONE), 100)
        facts: SystemFacts = {"name": f"{model.name}-{units.name}", "speaker": name, "system": model.name}
        facts |= {"map": units.name, "scale": chosen.scale, "penalty": chosen.penalty}
        systems.append(facts | {"validation_accuracy": float(100 - error)})
        trained = restored_model(stored[0], stored[1], model.plugins())
        System(trained, units, language.lexicon, ngrams, chosen, setup.beam).save(writer.folder / model_of(facts))
    speaker.front_end.save(writer.folder / front_end_of(systems[0]))
    return systems


def write_results(
    setup: Setup,
    panel: Panel,
    maps: Maps,
    confused: Mapping[str, Result],
    recognised: Mapping[str, Result],
    language: Language,
    scorer: Scorer,
    writer: RunWriter,
) -> None:
    """`confused` and `recognised` are the results of each speaker's two jobs, less any that failed."""
    front_end, words = next(iter(panel.speakers.values())).front_end, language.compiler.words
    labels = {"system": setup.estimator.model.name, "features": front_end.settings.name, "seed": setup.seed}
    validation, results, hypotheses, systems = [], [], [], []
    for name, first in confused.items():
        speaker, labels["train_speaker"] = panel.speakers[name], name
        for k, table in enumerate(first["confusions"]):
            writer.write_table(f"confusions/{file_name(name)}/fold{k}.csv", Confusion(language.phones, table).rows())
        if setup.study.maps == "nested":  # the phoneme recognisers' words are then each fold's validation data
            trials = [Trial(PHONEME_CELL, k, u) for k in range(panel.folds) for u in speaker.utterances]
            trials = [trial for trial in trials if panel.fold_of[trial.utterance.id] != trial.fold]
            validation.append(_score(trials, Ragged(*first["hypotheses"]).named(words), scorer, labels)[0])
        if second := recognised.get(name):
            trials, numbers = _tested(name, panel, maps, first, second)
            scores, texts = _score(trials, numbers.named(words), scorer, labels)
            results.append(scores)
            hypotheses.append(texts)
            models = second["models"], first["weights"]
            systems += _save_systems(name, speaker, maps, *models, scores, setup, language, writer)
    tables = {"results.csv": results, "validation.csv": validation or [results[0][:0]], "hypotheses.csv": hypotheses}
    writer.write_frames({file: pd.concat(parts) for file, parts in tables.items()})
    folds = [(u.id, u.speaker, panel.fold_of[u.id]) for speaker in panel.speakers.values() for u in speaker.utterances]
    writer.write_table("folds.csv", [("id", "speaker", "fold"), *folds])
    _write_maps(maps, language.phones, writer)
    costs = pd.DataFrame([result["cost"] for result in [*confused.values(), *recognised.values()]])
    for stage in "training", "decoding":  # the jobs' own seconds, wherever and whenever they ran
        writer.add_seconds(stage, float(costs[stage].sum()))
    writer.about |= {"features": front_end.settings.name, "frame_rate": front_end.frame_rate, "systems": systems}
    writer.about |= {"train_speakers": list(panel.speakers), "device": " and ".join(sorted(set(costs["device"])))}
    writer.about["study"] = {
        "folds": panel.folds,
        "maps": setup.study.maps,
        "map": maps.studied,
        "speakers": {name: _speaker_facts(panel.speakers[name], first, language) for name, first in confused.items()},
        "linked": maps.linked,
        "lexicon": {word: " ".join(variants[0]) for word, variants in language.lexicon.items()},
        "rule": setup.clustering.rule._replace(vowels=language.vowels)._asdict(),
        **{key: int(costs[key].sum()) for key in ("models", "frames_trained")},
    }
