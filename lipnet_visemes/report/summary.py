"""A run's scores, pooled for people to read."""

from typing import Any, NamedTuple

from lipnet_visemes.report.tables import Number, Table, print_table
from lipnet_visemes.scoring.alignment import Counts, pool
from lipnet_visemes.store.run import Run
from lipnet_visemes.visemes.controls import MERGED

UNITS = ("word", "phoneme", "viseme")


class Line(NamedTuple):
    system: dict[str, Any]
    protocol: str
    speaker: str | None
    counts: dict[str, Counts]  # by unit


def pooled(run: Run, by_speaker: bool = False) -> list[Line]:
    """The test counts of each system and protocol, summed over the speakers unless `by_speaker`."""
    systems = {(entry["system"], entry["map"]): entry for entry in run.about["systems"]}
    columns = "unit", "system", "map", "protocol", *["test_speaker"] * by_speaker
    lines: dict[tuple[str, ...], Line] = {}
    for (unit, *key), counts in pool(run.table("results.csv", *columns), *columns).items():
        fresh = Line(systems[key[0], key[1]], key[2], key[3] if by_speaker else None, {})
        lines.setdefault(tuple(key), fresh).counts[unit] = counts
    return list(lines.values())


def corpus_title(run: Run) -> str:
    return run.about["corpus"] + " (synthetic data)" * run.about["synthetic"]


def word_errors(run: Run, table: str, *columns: str) -> dict[tuple[str, ...], tuple[float, int]]:
    """The word error and the number of words, pooled over the rows that agree in these columns."""
    words = pool((row for row in run.table(table, "unit", *columns) if row["unit"] == "word"), *columns)
    return {key: (100 - own.accuracy, own.N) for key, own in words.items()}


def print_results(run: Run) -> None:
    if "study" in run.about:
        header = ["Protocol", "Map", "Words", "Word error"]
        errors = word_errors(run, "results.csv", "protocol", "map")
        rows = [
            [*key, words, Number(error)]
            for key, (error, words) in errors.items()
            if not key[1].startswith(f"{MERGED}-")
        ]
    else:
        header = [
            "Map",
            "Protocol",
            "Units",
            "Words",
            "Word\nerror",
            "Word\ncorrect",
            "Phoneme\naccuracy",
            "Viseme\naccuracy",
        ]
        rows = []
        parts = {name: run.part(name) for name in dict.fromkeys(s["part"] for s in run.about["systems"] if "part" in s)}
        for name, (system, protocol, _, counts) in (
            (n, line) for n, own in (parts or {"": run}).items() for line in pooled(own)
        ):
            word, phoneme, viseme = (counts[unit] for unit in UNITS)
            scores = map(Number, (100 - word.accuracy, word.correctness, phoneme.accuracy, viseme.accuracy))
            rows.append([f"{name}\n{system['map']}".strip(), protocol, system["units"], word.N, *scores])
    print_table(f"Test results on {corpus_title(run)}, in percent", Table(header, rows), run.folder)
