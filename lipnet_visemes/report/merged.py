"""Several runs in one table and one page."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import natural
from lipnet_visemes.formats.tables import format_rows
from lipnet_visemes.formats.text import read_text
from lipnet_visemes.report import figures, html
from lipnet_visemes.report.summary import word_errors
from lipnet_visemes.report.tables import Number, Table
from lipnet_visemes.store.files import write_atomically, write_json
from lipnet_visemes.store.run import ABOUT, Run
from lipnet_visemes.store.sweep import MERGED, SweepJob, check_free_for_report

_INCIDENTAL = "out", "cache", "trainer.devices", "study.slurm"


def _whole_or_parts(path: Path) -> list[Path]:
    """A run of several parts is merged as its parts, whose rows would otherwise count twice."""
    if not (run := Run(path)).about.get("corpus"):  # imported models have no results
        return []
    return [run.part(name).folder for name in run.about["parts"]] if "parts" in run.about else [path]


def _gather(folders: Sequence[Path]) -> tuple[list[Run], dict[str, str]]:
    """The runs in or under the folders, or that sweeps there name, and the causes of what failed."""
    paths: list[Path] = []
    failures: dict[str, str] = {}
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
        failures |= {job.overrides: job.error for job in jobs if job.error}
    paths = [own for path in paths for own in _whole_or_parts(path.resolve())]
    runs = [Run(path) for path in sorted(set(paths), key=lambda path: natural(str(path)))]
    return runs, failures | {
        f"{run.folder.name}: {job}": why for run in runs for job, why in run.about.get("failures", {}).items()
    }


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if f"{prefix}{key}" in _INCIDENTAL or key == "_partial_":
            continue
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        elif key == "_target_":
            yield prefix.rstrip("."), ".".join(value.split(".")[-2:])
        else:
            yield f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value)


def _differences(runs: Sequence[Run]) -> list[dict[str, str]]:
    """Each run's value of the settings that two runs give differently."""
    paths = [run.folder / "config.yaml" for run in runs]
    try:
        settings = [dict(_flat(yaml.safe_load(read_text(path)))) if path.is_file() else {} for path in paths]
    except (yaml.YAMLError, AttributeError) as error:
        raise InputError(f"a run's config.yaml is damaged: {error}") from error
    keys = [
        key
        for key in dict.fromkeys(k for own in settings for k in own)
        if len({own[key] for own in settings if key in own}) > 1
    ]
    return [{key: own.get(key, "") for key in keys} for own in settings]


def merge(folders: Sequence[Path], out: Path) -> tuple[Table, dict[str, str]]:
    """Write every row of the results, a summary and a page. Returns the summary, and what failed."""
    check_free_for_report(out)
    runs, failures = _gather(folders)
    root = Path(os.path.commonpath([run.folder.parent for run in runs] or [out]))
    names, settings = [run.folder.relative_to(root).as_posix() for run in runs], _differences(runs)
    order = sorted(range(len(runs)), key=lambda n: [natural(value) for value in settings[n].values()])
    results: list[dict[str, str]] = []
    rows: list[list[Any]] = []
    labels = []
    for name, run, own in ((names[n], runs[n], settings[n]) for n in order):
        results += [
            {"run": name} | row | {k: v for k, v in own.items() if k not in row}
            for row in run.table("results.csv", "unit")
        ]
        validation = word_errors(run, "validation.csv", "system", "map")
        for key, (error, words) in word_errors(run, "results.csv", "system", "map", "protocol").items():
            held_out = validation.get(key[:2], (float("nan"),))[0]
            rows.append([name, *own.values(), *key, words, Number(held_out), Number(error)])
            labels.append(" ".join([", ".join(own.values()) or name, "·", *key[1:]]))
    header = [
        "Run",
        *(settings[0] if runs else []),
        "System",
        "Map",
        "Protocol",
        "Words",
        "Validation error",
        "Test error",
    ]
    summary, links = (
        Table(header, rows),
        {n: quote(os.path.relpath(r.folder / "report.html", out.resolve())) for n, r in zip(names, runs, strict=True)},
    )
    write_json(
        out / MERGED, {"runs": [os.path.relpath(run.folder, out.resolve()) for run in runs], "failures": failures}
    )
    table = (
        [
            [key.upper() if len(key) == 1 else key for key in results[0]],
            *([row.get(key, "") for key in results[0]] for row in results),
        ]
        if results
        else []
    )
    write_atomically(out / "results.csv", format_rows([list(map(_number, row)) for row in table]).encode())
    summary.save(out / "summary")
    drawings = {"errors": partial(figures.word_errors, labels, [[cell.value for cell in row[-2:]] for row in rows])}
    page = {"tables": {"summary": summary}, "pictures": html.pictures(drawings if rows else {}, out), "links": links}
    html.write_page(
        out,
        "merged.html",
        about={"synthetic": {r.about["synthetic"] for r in runs} == {True}, "failures": failures},
        **page,
    )
    return summary, failures


def _number(cell: str) -> object:
    """A negative score is written as a number, and not as text that a spreadsheet must not run."""
    return float(cell) if cell.startswith("-") and cell[1:].replace(".", "", 1).isdecimal() else cell
