"""The tables that the paper does not have."""

from itertools import combinations
from typing import Any

import numpy as np

from lipnet_visemes.report.study.findings import Findings, with_error
from lipnet_visemes.report.tables import Number, Table
from lipnet_visemes.scoring.significance import LEVEL, holm, permutation_test
from lipnet_visemes.store.study import DSD_AND_DATA, SSD
from lipnet_visemes.visemes.distances import distances
from lipnet_visemes.visemes.maps import PHONEMES, RANDOM


def _with_p_values(header: list[str], rows: list[list[object]], differences: list[np.ndarray]) -> Table:
    raw = np.array(list(map(permutation_test, differences)))
    tests = [
        [Number(p, ".2g"), Number(q, ".2g", shade=-0.6 * (q < LEVEL))] for p, q in zip(raw, holm(raw), strict=True)
    ]
    return Table([*header, "p", "p, Holm"], [[*row, *p_values] for row, p_values in zip(rows, tests, strict=True)])


def _more_errors(findings: Findings, name: str, speaker: str, source: str) -> np.ndarray:
    """Than under SSD, for each utterance."""
    return findings.errors[name, speaker][source] - findings.errors[SSD, speaker][speaker]


def summary(findings: Findings) -> Table:
    """Means over the speakers, and a test of all their utterances against SSD."""
    rows: list[list[object]] = []
    for name in findings.conditions:
        errors, baseline = findings.by_speaker(name, errors=True), findings.by_speaker(SSD, errors=True)
        scores = with_error(findings.by_speaker(name)), with_error(errors), with_error(errors - baseline, "+.1f")
        rows.append([name, Number(findings.visemes(name)), *scores, int((errors < baseline).sum())])
    differences = [
        np.concatenate(
            [
                sum(_more_errors(findings, name, q, n) for n in findings.errors[name, q])
                for q in findings.speakers
                if (name, q) in findings.errors
            ]
        )
        for name in findings.conditions[1:]
    ]
    header = ["Maps", "Visemes", "Correctness", "Word error", "Error less SSD's", "Speakers better than SSD"]
    tested = _with_p_values(header, rows[1:], differences)
    return Table(tested.header, [[*rows[0][:4], "", "", "", ""], *tested.rows])


def _permutation_tests(findings: Findings) -> Table:
    """Each speaker's own map against each other map, all trained on that speaker."""
    cells = [
        (name, q, n)
        for q in findings.speakers
        for name in findings.conditions[1:]
        if name != DSD_AND_DATA
        for n in findings.errors[name, q]
    ]
    differences = [_more_errors(findings, *cell) for cell in cells]
    words = {q: findings.counts[SSD, q][q][:, 0].sum() for q in findings.speakers}
    rows: list[list[object]] = [
        [q, name, n, Number(100 * difference.sum() / words[q], "+.1f")]
        for (name, q, n), difference in zip(cells, differences, strict=True)
    ]
    return _with_p_values(["Speaker", "Maps", "Map's speaker", "Error less SSD's"], rows, differences)


def _distances(findings: Findings) -> Table:
    most = max(findings.distances.max(), 1e-9)
    rows = [
        [p, *(Number(x, ".2f", shade=-x / most) for x in row)]
        for p, row in zip(findings.speakers, findings.distances, strict=True)
    ]
    return Table(["Speaker", *findings.speakers], rows)


def _stability(findings: Findings) -> Table:
    rows = []
    for n, speaker in enumerate(findings.speakers):
        fold_maps, chance = findings.maps[findings.studied, speaker], findings.maps.get((RANDOM, speaker))
        sizes = [len(fold_map.visemes) for fold_map in fold_maps]
        within = distances(fold_maps, fold_maps, findings.phones)[np.triu_indices(findings.folds, 1)].mean()
        between = findings.distances[n].sum() / (len(findings.speakers) - 1) if len(findings.speakers) > 1 else np.nan
        shuffled = distances(fold_maps, chance, findings.phones).mean() if chance else np.nan
        rows.append([speaker, min(sizes), max(sizes), *(Number(x, ".2f") for x in (within, between, shuffled))])
    return Table(["Speaker", "Fewest visemes", "Most", "Between folds", "To other speakers", "To random maps"], rows)


def _transfer(findings: Findings) -> Table:
    """For each pair, the better direction first, and each test speaker's SSD, since some are simply easier to read."""
    rows: list[tuple[Any, ...]] = []
    for pair in combinations(findings.speakers, 2):
        scores = {p: findings.correctness(DSD_AND_DATA, q, p) for p, q in (pair, pair[::-1])}
        p, q = sorted(pair, key=lambda speaker: -scores[speaker].mean())
        folds = scores[p], findings.correctness(SSD, q), scores[q], findings.correctness(SSD, p)
        rows.append((p, q, *(Number(by_fold.mean()) for by_fold in folds), with_error(scores[p] - scores[q])))
    header = ["Trained on", "Tested on", "Correctness", "Its SSD", "The other way", "That one's SSD", "Advantage"]
    return Table(header, sorted(rows, key=lambda row: -row[-1].value))


def _size_curve(findings: Findings) -> Table:
    sizes = {PHONEMES: len(findings.phones)} | findings.sizes if PHONEMES in findings.conditions else findings.sizes
    errors = {size: findings.by_speaker(name, errors=True) for name, size in sizes.items()}
    rows = [[size, with_error(by_speaker), *map(Number, by_speaker)] for size, by_speaker in errors.items()]
    return Table(["Visemes", "Word error", *findings.speakers], rows)


def tables(findings: Findings) -> dict[str, Table]:
    makers = [summary, _permutation_tests, _distances, _stability]
    if DSD_AND_DATA in findings.crossed:
        makers.append(_transfer)
    if findings.sizes:
        makers.append(_size_curve)
    return {make.__name__.strip("_").replace("_", "-"): make(findings) for make in makers}
