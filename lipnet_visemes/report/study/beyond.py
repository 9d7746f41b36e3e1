"""The tables that the paper does not have."""

from itertools import combinations

import numpy as np

from lipnet_visemes.report.study.findings import Findings, with_error
from lipnet_visemes.report.study.paper import LEVEL
from lipnet_visemes.report.tables import Number, Table
from lipnet_visemes.scoring.significance import holm, permutation_test
from lipnet_visemes.store.study import DSD_AND_DATA, SSD
from lipnet_visemes.visemes.controls import RANDOM
from lipnet_visemes.visemes.distances import distances
from lipnet_visemes.visemes.maps import BEAR, PHONEMES


def _with_p_values(header: list[str], rows: list[list[object]], differences: list[np.ndarray]) -> Table:
    raw = np.array(list(map(permutation_test, differences)))
    tests = [
        [Number(p, ".2g"), Number(q, ".2g", shade=-0.6 * (q < LEVEL))] for p, q in zip(raw, holm(raw), strict=True)
    ]
    return Table([*header, "p", "p, Holm"], [[*row, *own] for row, own in zip(rows, tests, strict=True)])


def _more_errors(found: Findings, name: str, speaker: str, source: str) -> np.ndarray:
    """Than under SSD, for each utterance."""
    return found.errors[name, speaker][source] - found.errors[SSD, speaker][speaker]


def summary(found: Findings) -> Table:
    """Means over the speakers, and a test of all their utterances against SSD."""
    rows: list[list[object]] = []
    for name in found.conditions:
        errors, own = found.by_speaker(name, errors=True), found.by_speaker(SSD, errors=True)
        scores = with_error(found.by_speaker(name)), with_error(errors), with_error(errors - own, "+.1f")
        rows.append([name, Number(found.visemes(name)), *scores, int((errors < own).sum())])
    differences = [
        np.concatenate(
            [
                sum(_more_errors(found, name, q, n) for n in found.errors[name, q])
                for q in found.speakers
                if (name, q) in found.errors
            ]
        )
        for name in found.conditions[1:]
    ]
    header = ["Maps", "Visemes", "Correctness", "Word error", "Error less SSD's", "Speakers better than SSD"]
    tested = _with_p_values(header, rows[1:], differences)
    return Table(tested.header, [[*rows[0][:4], "", "", "", ""], *tested.rows])


def _permutation_tests(found: Findings) -> Table:
    """Each speaker's own map against each other map, all trained on that speaker."""
    cells = [
        (name, q, n)
        for q in found.speakers
        for name in found.conditions[1:]
        if name != DSD_AND_DATA
        for n in found.errors[name, q]
    ]
    differences = [_more_errors(found, *cell) for cell in cells]
    words = {q: found.counts[SSD, q][q][:, 0].sum() for q in found.speakers}
    rows: list[list[object]] = [
        [q, name, n, Number(100 * own.sum() / words[q], "+.1f")]
        for (name, q, n), own in zip(cells, differences, strict=True)
    ]
    return _with_p_values(["Speaker", "Maps", "Map's speaker", "Error less SSD's"], rows, differences)


def _distances(found: Findings) -> Table:
    most = max(found.distances.max(), 1e-9)
    rows = [
        [p, *(Number(x, ".2f", shade=-x / most) for x in own)]
        for p, own in zip(found.speakers, found.distances, strict=True)
    ]
    return Table(["Speaker", *found.speakers], rows)


def _stability(found: Findings) -> Table:
    rows = []
    for n, speaker in enumerate(found.speakers):
        own, chance = found.maps[BEAR, speaker], found.maps.get((RANDOM, speaker))
        sizes = [len(one.visemes) for one in own]
        within = distances(own, own, found.phones)[np.triu_indices(found.folds, 1)].mean()
        between = found.distances[n].sum() / (len(found.speakers) - 1) if len(found.speakers) > 1 else np.nan
        shuffled = distances(own, chance, found.phones).mean() if chance else np.nan
        rows.append([speaker, min(sizes), max(sizes), *(Number(x, ".2f") for x in (within, between, shuffled))])
    return Table(["Speaker", "Fewest visemes", "Most", "Between folds", "To other speakers", "To random maps"], rows)


def _transfer(found: Findings) -> Table:
    """For each pair, the better direction first, and each test speaker's SSD, since some are simply easier to read."""
    rows = []
    for pair in combinations(found.speakers, 2):
        scores = {p: found.correctness(DSD_AND_DATA, q, p) for p, q in (pair, pair[::-1])}
        p, q = sorted(pair, key=lambda speaker: -scores[speaker].mean())
        folds = scores[p], found.correctness(SSD, q), scores[q], found.correctness(SSD, p)
        rows.append((p, q, *(Number(own.mean()) for own in folds), with_error(scores[p] - scores[q])))
    header = ["Trained on", "Tested on", "Correctness", "Its SSD", "The other way", "That one's SSD", "Advantage"]
    return Table(header, sorted(rows, key=lambda row: -row[-1].value))


def _size_curve(found: Findings) -> Table:
    sizes = {PHONEMES: len(found.phones)} | found.sizes if PHONEMES in found.conditions else found.sizes
    errors = {size: found.by_speaker(name, errors=True) for name, size in sizes.items()}
    rows = [[size, with_error(own), *map(Number, own)] for size, own in errors.items()]
    return Table(["Visemes", "Word error", *found.speakers], rows)


def tables(found: Findings) -> dict[str, Table]:
    makers = [summary, _permutation_tests, _distances, _stability]
    makers += [_transfer] * (DSD_AND_DATA in found.crossed) + [_size_curve] * bool(found.sizes)
    return {make.__name__.strip("_").replace("_", "-"): make(found) for make in makers}
