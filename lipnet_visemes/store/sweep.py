"""A sweep's folder: a record of each job, and the merged report."""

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
        run = self.run and str(self.run.resolve())
        write_json(folder / f"{name}{_SUFFIX}", {"overrides": self.overrides, "run": run, "error": self.error})

    @classmethod
    def under(cls, folder: Path) -> list["SweepJob"]:
        records = map(read_json, sorted(folder.rglob(f"*{_SUFFIX}")))
        return [cls(own["overrides"], own["run"] and Path(own["run"]), own["error"]) for own in records]
