"""Human lip-readers against the recogniser: Lan, Harvey and Theobald's Table 2 and Figure 4."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from lipnet_visemes.report.tables import Number, Table
from lipnet_visemes.visemes.readers import Reading

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FILES = "report.html", "readers.csv", "readers.tex", "readers.pdf"


def _by_reader(readings: Sequence[Reading]) -> list[list[Reading]]:
    return [list(group) for _, group in groupby(readings, lambda reading: (reading.reader, reading.is_human))]


def table(readings: Sequence[Reading], stages: Sequence[str]) -> Table:
    """A star marks a reader who keeps the score of an earlier stage."""
    rows = []
    for group in _by_reader(readings):
        scores = {(r.stage, unit): getattr(r, unit).accuracy for r in group for unit in ("word", "viseme")}
        cells = (
            Number(scores.get((stage, unit), float("nan")), ".2f") for stage in stages for unit in ("word", "viseme")
        )
        star = " *" if any(r.carried for r in group) else ""
        rows.append([group[0].reader + star, *cells])
    return Table(
        ["Reader", *(f"Stage {stage} {unit} accuracy" for stage in stages for unit in ("word", "viseme"))], rows
    )


def _figure(readings: Sequence[Reading]) -> "Figure":
    from lipnet_visemes.report.figures import plain_axes

    figure, (ax,) = plain_axes((6.5, 4.6))
    for n, group in enumerate(_by_reader(readings)):
        points = [(r.viseme.accuracy, r.word.accuracy) for r in group]
        colour = f"C{n % 10}" if group[0].is_human else "black"
        for start, end in pairwise(points):
            ax.annotate("", end, start, arrowprops={"arrowstyle": "->", "color": colour, "shrinkA": 4, "shrinkB": 4})
        ax.plot(*zip(*points, strict=True), "o" if group[0].is_human else "s", color=colour)
        ax.annotate(group[0].reader, points[-1], (6, 4), textcoords="offset points", color=colour, size=9)
    ax.set(xlabel="Viseme accuracy, %", ylabel="Word accuracy, %")
    ax.margins(0.12)
    return figure


def write(folder: Path, readings: Sequence[Reading], stages: Sequence[str], notes: Sequence[str]) -> None:
    from lipnet_visemes.report import html

    accuracies = table(readings, stages)
    accuracies.save(folder / "readers")
    pictures = html.pictures({"readers": partial(_figure, readings)}, folder)
    tables = {"readers": accuracies}
    html.render(folder, "readers.html", about={"synthetic": False}, tables=tables, pictures=pictures, notes=notes)
