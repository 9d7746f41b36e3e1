"""Experiments that are several runs in one. Each part is a whole run, in a folder of its own."""

import shutil
from collections.abc import Callable, Sequence
from typing import Any

from lipnet_visemes import progress
from lipnet_visemes.errors import InputError
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.experiments.steps import Steps
from lipnet_visemes.store.cache import digest
from lipnet_visemes.store.run import RunWriter

_SHARED = (
    "corpus",
    "synthetic",
    "decoder",
    "beam",
    "device",
    "processes",
    "score_map",
    "score_visemes",
    "tracker",
    "pictures",
)
_TABLES = "results.csv", "validation.csv", "hypotheses.csv", "problems.csv"


class Parts:
    def __init__(self, writer: RunWriter, experiment: str) -> None:
        self.writer, self._tables = writer, dict[str, list[Sequence[object]]]()
        writer.about |= {"experiment": experiment, "parts": {}, "systems": [], "bridged_frames": 0}
        self._data: list[str] = []

    def run(
        self,
        name: str,
        experiment: Callable[[Setup, RunWriter], Steps],
        setup: Setup,
        is_whole: bool = True,
        **labels: Any,
    ) -> Steps:
        """The whole run's tables gain the part's rows, if it `is_whole` and not a smaller repeat."""
        progress.say(f"Part: {name}")
        about, own = self.writer.about, self.writer.part(name)
        try:
            steps = experiment(setup, own)
        except InputError:
            shutil.rmtree(own.folder, ignore_errors=True)
            raise
        own.write_summary()
        about |= {key: own.about[key] for key in _SHARED} | {
            "notes": list(dict.fromkeys(about["notes"] + own.about["notes"]))
        }
        about["parts"][name] = labels
        self._data.append(own.about["data"])
        for stage, seconds in own.timings.items():
            self.writer.timings[stage] = round(self.writer.timings.get(stage, 0) + seconds, 3)
        if is_whole:
            about["systems"] += [entry | {"part": name} for entry in own.about["systems"]]
            about["bridged_frames"] = max(about["bridged_frames"], own.about["bridged_frames"])
            for table in _TABLES:
                header, *rows = steps.records.tables[table]
                if table == "hypotheses.csv":
                    header, rows = (*header, "part"), [(*row, name) for row in rows]
                self._tables.setdefault(table, [header]).extend(rows)
        return steps

    def finish(self) -> None:
        self.writer.about["data"] = digest(self._data)
        self._tables["problems.csv"] = list(dict.fromkeys(map(tuple, self._tables["problems.csv"])))
        for name, rows in self._tables.items():
            self.writer.write_table(name, rows)
