"""A sweep's folder: a record of each job, and the merged report."""

import os
from dataclasses import dataclass
from pathlib import Path

from lipnet_visemes.errors import InputError
from lipnet_visemes.store.files import read_json, write_json

MERGED = "merged.json"
_SUFFIX = ".job.json"
_REPORT = "report.html", "results.csv", "summary.csv", "summary.tex", "errors.pdf"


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
        """A run inside the sweep's folder, the parent of this one, is named so that it can be moved with it."""
        run, folder = self.run and self.run.resolve(), folder.resolve()
        if run and run.is_relative_to(folder.parent):
            run = Path(os.path.relpath(run, folder))
        write_json(
            folder / f"{name}{_SUFFIX}", {"overrides": self.overrides, "run": run and str(run), "error": self.error}
        )

    @classmethod
    def under(cls, folder: Path) -> dict[Path, "SweepJob"]:
        records = {path: read_json(path) for path in sorted(folder.rglob(f"*{_SUFFIX}"))}
        return {path: cls(**own | {"run": own["run"] and path.parent / own["run"]}) for path, own in records.items()}
