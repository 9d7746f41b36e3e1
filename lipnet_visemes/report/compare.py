"""The page of `experiment=compare`."""

from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from lipnet_visemes.report import figures, html
from lipnet_visemes.report.paired import utterance_errors
from lipnet_visemes.report.summary import corpus_title
from lipnet_visemes.report.tables import Number, Table
from lipnet_visemes.scoring.significance import bootstrap, holm, permutation_test
from lipnet_visemes.store.facts import SystemFacts
from lipnet_visemes.store.files import read_json
from lipnet_visemes.store.run import Run
from lipnet_visemes.store.tables import COUNTS, with_rates
from lipnet_visemes.visemes.distances import adjusted_rand, distances
from lipnet_visemes.visemes.maps import VisemeMap, read_map


class _Tested(NamedTuple):
    part: str
    label: str
    protocol: str
    share: float
    entry: SystemFacts
    utterances: int  # in training
    seconds: float
    visemes: float
    errors: np.ndarray  # for each test utterance
    words: np.ndarray

    @property
    def name(self) -> str:
        return f"{self.label}, {self.entry['map']}"

    @property
    def is_learned(self) -> bool:
        return VisemeMap(self.entry["map"], {}).is_learned

    @property
    def error(self) -> tuple[float, float, float]:
        """The word error, and its interval."""
        low, high = bootstrap(self.errors, self.words)
        return 100 * self.errors.sum() / self.words.sum(), 100 * low, 100 * high


def _tested(run: Run) -> list[_Tested]:
    tested = []
    for name, labels in run.about["parts"].items():
        part = run.part(name)
        by_map = utterance_errors(part)
        utterances, seconds = part.about["utterances"]["train"], read_json(part.folder / "timings.json")["training"]
        accuracy = with_rates(part.frame("results.csv").groupby(["unit", "map"])[COUNTS].sum())["accuracy"]
        for entry in part.about["systems"]:
            named = name, labels["label"], labels["protocol"], labels["share"], entry, utterances, seconds
            tested.append(_Tested(*named, float(accuracy["viseme", entry["map"]]), *by_map[entry["map"]]))
    return tested


def _paired(systems: list[_Tested]) -> Table:
    rows: list[list[Any]] = []
    for protocol in dict.fromkeys(system.protocol for system in systems):
        pairs = list(combinations([system for system in systems if system.protocol == protocol], 2))
        chances = np.array([permutation_test(a.errors - b.errors) for a, b in pairs])
        for (a, b), *p in zip(pairs, chances, holm(chances), strict=True):
            gaps = (a.errors - b.errors).sum() / a.words.sum(), *bootstrap(a.errors - b.errors, a.words)
            rows.append(
                [protocol, a.name, b.name, *(Number(100 * x, "+.1f") for x in gaps), *(Number(x, ".2g") for x in p)]
            )
    return Table(["Speakers", "A", "B", "Word error, A less B", "From", "To", "p", "p, Holm"], rows)


def _agreement(run: Run, systems: list[_Tested]) -> Table:
    maps = [
        (system, read_map(run.part(system.part).folder / f"maps/{system.entry['map']}.csv"))
        for system in systems
        if system.is_learned
    ]
    rows = []
    for (a, first), (b, second) in combinations(maps, 2):
        if (a.protocol, first.name) != (b.protocol, second.name):
            continue
        phones = [phone for members in first.visemes.values() for phone in members]
        scores = adjusted_rand(first, second, phones), distances([first], [second], phones).item()
        rows.append(
            [
                a.protocol,
                first.name,
                a.label,
                b.label,
                len(first.visemes),
                len(second.visemes),
                *(Number(x, ".2f") for x in scores),
            ]
        )
    return Table(
        ["Speakers", "Map", "A", "B", "A's visemes", "B's visemes", "Adjusted Rand index", "Distance, bits"], rows
    )


def _intervals(systems: list[_Tested]) -> Figure:
    figure, (ax,) = figures.plain_axes((8, 1 + 0.25 * len(systems)))
    for n, system in enumerate(systems):
        error, *ends = system.error
        ax.plot([*ends, error], [n] * 3, "o-", markevery=[2], color="C0" if system.protocol == "seen" else "C1")
    ax.set_yticks(range(len(systems)), [f"{system.name[-60:]} ({system.protocol})" for system in systems], size=8)
    ax.set(xlabel="Word error, %", ylim=(len(systems) - 0.5, -0.5), xlim=(0, None))
    return figure


def _curves(systems: list[_Tested]) -> Figure:
    protocols = list(dict.fromkeys(system.protocol for system in systems))
    figure, axes = figures.plain_axes((4.8 * len(protocols), 3.6), len(protocols))
    for ax, protocol in zip(axes, protocols, strict=True):
        curves: dict[str, list[tuple[float, ...]]] = {}
        for system in (system for system in systems if system.protocol == protocol and not system.is_learned):
            curves.setdefault(system.name[-50:], []).append((system.utterances, *system.error))
        lines = []
        for size, error, low, high in (np.array(sorted(points)).T for points in curves.values()):
            lines += ax.plot(size, error, "o-")
            ax.fill_between(size, low, high, color=lines[-1].get_color(), alpha=0.15, linewidth=0)
        ax.legend(lines, list(curves), frameon=False, fontsize=8)
        ax.set(
            title=f"{protocol.capitalize()} speakers",
            xlabel="Training utterances",
            ylabel="Word error, %",
            ylim=(0, None),
        )
    return figure


def write_compare(run: Run) -> None:
    tested = _tested(run)
    whole = [system for system in tested if system.share == 1]
    header = ["Part", "Model", "Units", "Speakers", "Word error", "From", "To"]

    def row(system: _Tested, *more: Any) -> list[Any]:
        return [system.part, system.label, system.entry["map"], system.protocol, *map(Number, system.error), *more]

    tables = {
        "systems": Table(
            [*header, "Viseme accuracy", "Parameters", "Training, s"],
            [
                row(system, Number(system.visemes), system.entry["parameters"], Number(system.seconds))
                for system in whole
            ],
        ),
        "paired-tests": _paired(whole),
        "amounts": Table([*header, "Training utterances"], [row(system, system.utterances) for system in tested]),
        "maps": _agreement(run, whole),
    }
    drawings = {"errors": partial(_intervals, whole)} | (
        {"amounts": partial(_curves, tested)} if len(tested) > len(whole) else {}
    )
    html.write_paper(run, "compare.html", tables, drawings, title=corpus_title(run))
