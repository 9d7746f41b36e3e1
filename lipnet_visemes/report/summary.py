"""A run's scores, pooled for people to read."""

from typing import NamedTuple

from lipnet_visemes.report.tables import Number, Table, print_table
from lipnet_visemes.scoring.alignment import Counts
from lipnet_visemes.store.facts import SystemFacts
from lipnet_visemes.store.run import Run
from lipnet_visemes.store.tables import word_errors
from lipnet_visemes.visemes.linkage import MERGED

UNITS = ("word", "phoneme", "viseme")


class Line(NamedTuple):
    system: SystemFacts
    protocol: str
    speaker: str | None
    counts: dict[str, Counts]  # by unit


def pooled(run: Run, by_speaker: bool = False) -> list[Line]:
    """The test counts of each system and protocol, summed over the speakers unless `by_speaker`."""
    systems = {(entry["system"], entry["map"]): entry for entry in run.about["systems"]}
    columns = ["unit", "system", "map", "protocol", *(["test_speaker"] if by_speaker else [])]
    sums = run.frame("results.csv").groupby(columns, sort=False)[list(Counts._fields)].sum()
    lines: dict[tuple[str, ...], Line] = {}
    for (unit, *key), counts in zip(sums.index, sums.to_numpy().tolist(), strict=True):
        fresh = Line(systems[key[0], key[1]], key[2], key[3] if by_speaker else None, {})
        lines.setdefault(tuple(key), fresh).counts[unit] = Counts(*counts)
    return list(lines.values())


def corpus_title(run: Run) -> str:
    return f"{run.about['corpus']} (synthetic data)" if run.about["synthetic"] else str(run.about["corpus"])


def _study_table(run: Run) -> Table:
    errors = word_errors(run.frame("results.csv"), "protocol", "map").reset_index()
    errors = errors[~errors["map"].str.startswith(f"{MERGED}-")]
    return Table.of(errors.set_axis(["Protocol", "Map", "Words", "Word error"], axis=1))


def _systems_table(run: Run) -> Table:
    parts = {entry["part"]: run.part(entry["part"]) for entry in run.about["systems"] if "part" in entry}
    header, rows = ["Map", "Protocol", "Units", "Words", "Word\nerror", "Word\ncorrect"], []
    for name, part in (parts or {"": run}).items():
        for system, protocol, _, counts in pooled(part):
            word, phoneme, viseme = (counts[unit] for unit in UNITS)
            scores = map(Number, (100 - word.accuracy, word.correctness, phoneme.accuracy, viseme.accuracy))
            title = name or (system["system"] if len({entry["system"] for entry in run.about["systems"]}) > 1 else "")
            rows.append([f"{title}\n{system['map']}".strip(), protocol, system["units"], word.N, *scores])
    return Table([*header, "Phoneme\naccuracy", "Viseme\naccuracy"], rows)


def print_results(run: Run) -> None:
    table = _study_table(run) if "study" in run.about else _systems_table(run)
    print_table(f"Test results on {corpus_title(run)}, in percent", table, run.folder)
