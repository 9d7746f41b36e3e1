"""Experiments that are several runs in one. Each part is a whole run, in a folder of its own."""

import shutil
from collections.abc import Callable
from typing import Any

from lipnet_visemes import progress
from lipnet_visemes.data.journal import Journal, Problem
from lipnet_visemes.errors import InputError
from lipnet_visemes.evaluation.tables import joined
from lipnet_visemes.experiments.fixed_split import Prepared
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.store.cache import digest
from lipnet_visemes.store.files import read_json
from lipnet_visemes.store.run import Run, RunWriter

_TABLES = "results.csv", "validation.csv", "hypotheses.csv"
_SHARED = "corpus synthetic decoder beam device processes score_map score_visemes tracker pictures".split()


def run_part(
    name: str,
    experiment: Callable[[Setup, RunWriter, Journal], Prepared],
    setup: Setup,
    whole: RunWriter,
    **labels: Any,
) -> Prepared:
    progress.say(f"Part: {name}")
    writer = whole.part(name)
    try:
        prepared = experiment(setup, writer, Journal())
    except InputError:
        shutil.rmtree(writer.folder, ignore_errors=True)
        raise
    whole.about.setdefault("parts", {})[name] = labels
    return prepared


def join_parts(whole: RunWriter, journal: Journal) -> None:
    """Give the whole run its parts' facts and rows. One that trained on a `share` of the data adds no rows.

    A part's label `system` tells two models of one kind apart in those rows.
    """
    parts = {name: Run(whole.part(name).folder) for name in whole.about["parts"]}
    full = {name: part for name, part in parts.items() if whole.about["parts"][name].get("share", 1) == 1}
    tables, problems = [], list[Problem]()
    for name, part in parts.items():
        whole.about |= {key: value for key, value in part.about.items() if key in _SHARED}  # type: ignore[typeddict-item]
        journal.notes = list(dict.fromkeys(journal.notes + part.about["notes"]))
        for stage, seconds in read_json(part.folder / "timings.json").items():
            whole.add_seconds(stage, seconds)
        if name in full:
            system = whole.about["parts"][name].get("system", part.about["systems"][0]["system"])
            rows = {file: part.frame(file).assign(system=system) for file in _TABLES}
            tables.append(rows | {"hypotheses.csv": rows["hypotheses.csv"].assign(part=name)})
            problems += map(Problem._make, part.frame("problems.csv").to_numpy().tolist())
    journal.problems = list(dict.fromkeys(problems))
    whole.write_frames(joined(tables))
    whole.about |= {
        "data": digest([part.about["data"] for part in parts.values()]),
        "systems": [{**system, "part": name} for name, part in full.items() for system in part.about["systems"]],
        "bridged_frames": max(part.about["bridged_frames"] for part in full.values()),
    }
