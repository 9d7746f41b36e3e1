"""Train a model for each fold, and recognise what each was not trained on."""

import copy
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from lipnet_visemes.evaluation.tables import speaker_scores
from lipnet_visemes.models.base import Estimator
from lipnet_visemes.training.base import Training
from lipnet_visemes.training.callbacks.clustering import Clustered, VisemeClustering
from lipnet_visemes.training.callbacks.evaluation import Evaluated, P2VEvaluation
from lipnet_visemes.training.data import TrainingData
from lipnet_visemes.visemes.maps import VisemeMap
from lipnet_visemes.visemes.scorer import Scorer


class CrossValidation(NamedTuple):
    module: Training
    evaluated: list[Evaluated]  # one for each map
    clustered: Clustered | None


def cross_validate(
    data: TrainingData,
    estimator: Estimator,
    maps: Sequence[VisemeMap],
    evaluation: P2VEvaluation,
    clustering: VisemeClustering | None = None,
) -> CrossValidation:
    """Train every map on each of `data.folds` and on `data.final`, all together, and evaluate each on the folds.

    With `clustering`, the phonemes are among the maps, and their held-out confusions are clustered.
    """
    evaluation, clustering = copy.copy(evaluation), copy.copy(clustering)  # each keeps its result
    module = estimator.fit(data, maps, [evaluation, clustering] if clustering else [evaluation])
    return CrossValidation(module, list(evaluation.results.values()), clustering.result if clustering else None)


def validation_tables(
    validated: CrossValidation, map_number: int, scorer: Scorer, labels: Mapping[str, object]
) -> dict[str, pd.DataFrame]:
    """One map's scores on each fold, its accuracy under each pair of weights, and its final model's training curve."""
    module, tuned = validated.module, validated.evaluated[map_number].tuned
    data, hypotheses, by_fold = module.data, iter(tuned.hypotheses.named(tuned.alignment.symbols)), []
    for number, (train, held_out) in enumerate(data.folds):
        alignments = scorer(data.sentences(held_out), [next(hypotheses) for _ in held_out])
        of_fold = {**labels, "fold": number}
        by_fold.append(speaker_scores(data.speakers(held_out), set(data.speakers(train)), alignments, of_fold))
    system, final = {"system": labels["system"], "map": labels["map"]}, module.slot(map_number, data.final)
    weights = [system | pair._asdict() | {"accuracy": round(x, 4)} for pair, x in sorted(tuned.accuracies.items())]
    curve = [
        system | {"pass": number, "mixtures": stage or "", "log_likelihood": round(float(values[final]), 6)}
        for number, (stage, values) in enumerate(module.curve, 1)
    ]
    return {
        "validation.csv": pd.concat(by_fold),
        "weights.csv": pd.DataFrame(weights),
        "training.csv": pd.DataFrame(curve),
    }
