"""A run's scores, pooled for people to read."""

from typing import Any, NamedTuple

from rich.console import Console
from rich.table import Table

from lipnet_visemes.scoring.alignment import Counts
from lipnet_visemes.store.run import Run

UNITS = ("word", "phoneme", "viseme")


class Line(NamedTuple):
    system: dict[str, Any]
    protocol: str
    speaker: str | None
    counts: dict[str, Counts]  # by unit


def pooled(run: Run, by_speaker: bool = False) -> list[Line]:
    """The test counts of each system and protocol, summed over the speakers unless `by_speaker`."""
    systems = {(entry["system"], entry["map"]): entry for entry in run.about["systems"]}
    lines: dict[tuple[str | None, ...], Line] = {}
    for row in run.table("results.csv", "system", "map", "unit"):
        speaker = row["test_speaker"] if by_speaker else None
        fresh = Line(systems[row["system"], row["map"]], row["protocol"], speaker, {})
        counts = lines.setdefault((row["system"], row["map"], row["protocol"], speaker), fresh).counts
        before = counts.get(row["unit"], Counts(0, 0, 0, 0))
        counts[row["unit"]] = Counts(*(n + int(row[key]) for n, key in zip(before, "hdsi", strict=True)))
    return list(lines.values())


def corpus_title(run: Run) -> str:
    return run.about["corpus"] + " (synthetic data)" * run.about["synthetic"]


def print_results(run: Run) -> None:
    table = Table("Map", "Protocol", title=f"Test results on {corpus_title(run)}, in percent")
    for heading in "Units", "Words", "Word\nerror", "Word\ncorrect", "Phoneme\naccuracy", "Viseme\naccuracy":
        table.add_column(heading, justify="right")
    for system, protocol, _, counts in pooled(run):
        word, phoneme, viseme = (counts[unit] for unit in UNITS)
        scores = (f"{x:.1f}" for x in (100 - word.accuracy, word.correctness, phoneme.accuracy, viseme.accuracy))
        table.add_row(system["map"], protocol, str(system["units"]), str(word.N), *scores)
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(table)
    console.print(f"Report: {run.folder / 'report.html'}", soft_wrap=True)
