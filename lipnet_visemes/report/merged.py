"""Several runs in one table and one page."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import pandas as pd

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import natural
from lipnet_visemes.report import figures, html, ranking
from lipnet_visemes.report.tables import Table
from lipnet_visemes.store.files import write_json
from lipnet_visemes.store.run import ABOUT, PARTS, Run, file_name
from lipnet_visemes.store.sweep import MERGED, SweepJob, check_free_for_report
from lipnet_visemes.store.tables import word_errors, write_frame

_INCIDENTAL = "out", "cache", "trainer.devices", "study.slurm"


class Merged(NamedTuple):
    ranking: pd.DataFrame
    failures: dict[str, str]


def _whole_or_parts(path: Path) -> list[Path]:
    """A run of several parts is merged as its parts, whose rows would otherwise count twice."""
    if not (run := Run(path)).about.get("corpus"):  # imported models have no results
        return []
    return [run.part(name).folder for name in run.about["parts"]] if "parts" in run.about else [path]


def _gather(folders: Sequence[Path]) -> tuple[list[Run], list[SweepJob]]:
    """The runs in or under the folders, or that sweeps there name, and those sweeps' jobs."""
    paths: list[Path] = []
    every_job: list[SweepJob] = []
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder}: " + ("is not a folder" if folder.exists() else "is missing"))
        jobs = SweepJob.under(folder).values()
        below = [
            path.parent
            for path in folder.rglob(ABOUT)
            if not any(p.startswith(".") for p in path.relative_to(folder).parts)
        ]
        if not (jobs or below):
            raise InputError(f"{folder}: holds no run")
        paths += below + [job.run for job in jobs if job.run and job.run.is_dir()]
        every_job += jobs
    parts = {part for path in paths for part in _whole_or_parts(path.resolve())}
    return [Run(path) for path in sorted(parts, key=lambda path: natural(str(path)))], every_job


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if f"{prefix}{key}" in _INCIDENTAL or key == "_partial_":
            continue
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        elif key == "_target_":
            yield prefix.rstrip("."), ".".join(str(value).split(".")[-2:])
        else:
            yield f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value)


def _settings(run: Run) -> dict[str, str]:
    """A part has those of its whole run, and its name. The scores of `evaluate` have none."""
    if run.folder.parent.name == PARTS and (run.folder.parents[1] / ABOUT).is_file():
        return {"part": run.folder.name} | _settings(Run(run.folder.parents[1]))
    return dict(_flat(run.settings())) if (run.folder / "config.yaml").is_file() else {}


def _differences(runs: Mapping[str, Run], jobs: Sequence[SweepJob]) -> pd.DataFrame:
    """Each run's value of the settings that two runs give differently. Those that a sweep set come first."""
    flat = list(map(_settings, runs.values()))
    settings = pd.DataFrame(flat, index=pd.Index(list(runs), name="Run"))
    typed = {word.partition("=")[0].lstrip("+") for job in jobs for word in job.overrides.split()}
    keys = sorted((key for key in settings if settings[key].nunique() > 1), key=lambda key: key not in typed)
    settings = settings[keys].fillna("")
    order = sorted(runs, key=lambda name: [natural(value) for value in settings.loc[name]])
    return settings.loc[order]


def _summary(run: Run) -> pd.DataFrame:
    """The scores of `evaluate` have no validation error."""
    table = word_errors(run.frame("results.csv"), "system", "map", "protocol").reset_index()
    table.columns = [*ranking.SYSTEM, "Words", "Test error"]
    validation = {}
    if (run.folder / "validation.csv").is_file():
        validation = word_errors(run.frame("validation.csv"), "system", "map")["word_error"].to_dict()
    systems = zip(table["System"], table["Map"], strict=True)
    table.insert(4, "Validation error", [validation.get(system, float("nan")) for system in systems])
    return table


def _by_run(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["Run"]).reset_index("Run").reset_index(drop=True)


def _ranking(runs: Mapping[str, Run], summary: pd.DataFrame, keys: list[str], seeds: pd.Series) -> pd.DataFrame:
    summary = summary.assign(seed=summary["Run"].map(seeds))
    if summary.duplicated([*keys, *ranking.SYSTEM, "seed"]).any():  # they differ in their data
        keys, summary = [*keys, "Name"], summary.assign(Name=summary["Run"])
    errors = _by_run({name: ranking.utterance_errors(run).assign(seed=seeds[name]) for name, run in runs.items()})
    return ranking.rank(summary, errors, keys)


def _write_tables(runs: Mapping[str, Run], settings: pd.DataFrame, out: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Returns the ranking, and what the page shows."""
    results = _by_run({name: runs[name].frame("results.csv") for name in settings.index})
    further_columns = settings.drop(columns=results.columns, errors="ignore")
    write_frame(out / "results.csv", results.join(further_columns, "Run").rename(columns={"Run": "run"}))
    summary = settings.reset_index().merge(_by_run({name: _summary(runs[name]) for name in settings.index}))
    keys = ranking.swept(settings)
    ranked = _ranking(runs, summary, keys, results.groupby("Run")["seed"].first())
    forms = {"p": ".2g", "p, Holm": ".2g", "Test difference": "+.1f"}
    tables = {"summary": Table.of(summary), "ranking": Table.of(ranked, forms)}
    for name, table in tables.items():
        table.save(out / name)
    curves = {f"against-{file_name(key)}": key for key in keys}
    drawings = {name: partial(ranking.against, summary, key) for name, key in curves.items()}
    naming = [*keys, *(["seed"] if "seed" in settings else [])] or ["Run"]
    labels = summary[naming].agg(", ".join, axis=1) + " · " + summary["Map"] + " " + summary["Protocol"]
    drawings["errors"] = partial(figures.word_errors, list(labels), summary[["Validation error", "Test error"]].values)
    counts = {"tested": ranked["p"].notna().sum(), "significant": (ranked["Significant"] == "yes").sum()}
    return ranked, {"tables": tables, "pictures": html.pictures(drawings, out), "curves": curves, **counts}


def merge(folders: Sequence[Path], out: Path) -> Merged:
    """Write every row of the results, a summary, a ranking and a page."""
    check_free_for_report(out)
    listed, jobs = _gather(folders)
    failures = {job.overrides: job.error for job in jobs if job.error}
    for run in listed:
        failures |= {f"{run.folder.name}: {job}": cause for job, cause in run.about.get("failures", {}).items()}
    root = Path(os.path.commonpath([run.folder.parent for run in listed] or [out]))
    runs = {run.folder.relative_to(root).as_posix(): run for run in listed}
    paths = {name: os.path.relpath(run.folder, out.resolve()) for name, run in runs.items()}
    write_json(out / MERGED, {"runs": list(paths.values()), "failures": failures})
    ranked, page = _write_tables(runs, _differences(runs, jobs), out) if runs else (pd.DataFrame(), {})
    about = {"synthetic": {run.about["synthetic"] for run in listed} == {True}, "failures": failures}
    links = {name: quote(f"{path}/report.html") for name, path in paths.items()}
    html.render(out, "merged.html", about=about, links=links, level=ranking.LEVEL, **page)
    return Merged(ranked, failures)
