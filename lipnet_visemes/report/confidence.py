"""How well a run's systems know when they are wrong."""

import numpy as np
from matplotlib.figure import Figure

from lipnet_visemes.report.figures import MOST_LINES, plain_axes
from lipnet_visemes.report.tables import Number, Table
from lipnet_visemes.scoring.calibration import area_under_roc, calibration_error, errors_left, reliability
from lipnet_visemes.store.run import Run

Words = dict[str, tuple[np.ndarray, np.ndarray]]
"""By system: each recognised test word's confidence, and whether it is right."""

_REJECTED = 0, 0.1, 0.25


def words_of(run: Run) -> Words:
    if not (run.folder / "words.csv").is_file():
        return {}
    systems = run.frame("words.csv").groupby(["system", "map"], sort=False)
    return {"-".join(key): (rows["confidence"].to_numpy(), rows["right"].to_numpy(bool)) for key, rows in systems}


def table(words: Words) -> Table:
    rows = []
    for name, scored in words.items():
        left = (Number(100 * errors_left(*scored)[int(share * len(scored[0]))]) for share in _REJECTED)
        rows.append(
            [
                name,
                len(scored[0]),
                Number(area_under_roc(*scored), ".3f"),
                Number(calibration_error(*scored), ".3f"),
                *left,
            ]
        )
    rejections = (f"Wrong, % after rejecting {share:.0%}" if share else "Wrong, %" for share in _REJECTED)
    return Table(["System", "Words output", "Area under ROC", "Calibration error", *rejections], rows)


def figure(words: Words) -> Figure:
    words = dict(list(words.items())[:MOST_LINES])
    drawn, (left, right) = plain_axes((9, 3.6), 2)
    left.plot([0, 1], [0, 1], color="0.8")
    lines = []
    for scored in words.values():
        (counts, expected, found), errors = reliability(*scored), errors_left(*scored)
        lines += right.plot(100 * np.arange(len(errors)) / len(errors), 100 * errors)
        left.plot(expected, found, color=lines[-1].get_color(), linewidth=1)
        left.scatter(expected, found, 6 + 150 * np.sqrt(counts / counts.sum()), color=lines[-1].get_color(), alpha=0.6)
    left.set(xlabel="Confidence", ylabel="Share of words that are right")
    right.set(xlabel="Words rejected, %", ylabel="Kept words that are wrong, %", xlim=(0, 90), ylim=(0, None))
    right.legend(lines, list(words), frameon=False, fontsize=8)
    return drawn
