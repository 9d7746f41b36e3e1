"""A sweep's folder: a record of each job, and the merged report."""

import os
from dataclasses import dataclass
from pathlib import Path

from lipnet_visemes.errors import InputError
from lipnet_visemes.store.files import read_json, write_json
from lipnet_visemes.store.places import shareable_settings

MERGED = "merged.json"
_SUFFIX = ".job.json"
_REPORT = "report.html", "results.csv", "summary.csv", "summary.tex", "ranking.csv", "ranking.tex", "errors.pdf"


def check_free_for_report(folder: Path) -> None:
    """A merged report replaces only an earlier one."""
    if folder.is_file() or (not (folder / MERGED).is_file() and any((folder / name).exists() for name in _REPORT)):
        raise InputError(f"{folder}: holds files that a merged report would replace; choose another folder")


@dataclass(frozen=True)
class SweepJob:
    overrides: str
    run: Path | None = None
    error: str | None = "it did not finish"

    def save(self, folder: Path, name: str) -> None:
        """The run is named from this folder, so that it can be moved with it."""
        run = self.run and os.path.relpath(self.run.resolve(), folder.resolve())
        told = shareable_settings({"overrides": self.overrides, "error": self.error})
        write_json(folder / f"{name}{_SUFFIX}", told | {"run": run})

    @classmethod
    def under(cls, folder: Path) -> dict[Path, "SweepJob"]:
        records = {path: read_json(path) for path in sorted(folder.rglob(f"*{_SUFFIX}"))}
        return {path: cls(**job | {"run": job["run"] and path.parent / job["run"]}) for path, job in records.items()}
