"""The page of `experiment=compare`."""

from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from lipnet_visemes.report import figures, html
from lipnet_visemes.report.summary import corpus_title
from lipnet_visemes.report.tables import Number, Table
from lipnet_visemes.scoring.alignment import align, pool
from lipnet_visemes.scoring.significance import bootstrap, holm, permutation_test
from lipnet_visemes.store.files import read_json
from lipnet_visemes.store.run import Run
from lipnet_visemes.visemes.distances import adjusted_rand, distances
from lipnet_visemes.visemes.maps import BEAR, VisemeMap, read_map


class _Tested(NamedTuple):
    part: str
    label: str
    protocol: str
    share: float
    entry: dict[str, Any]
    utterances: int  # in training
    seconds: float
    visemes: float
    errors: np.ndarray  # for each test utterance
    words: np.ndarray

    @property
    def name(self) -> str:
        return f"{self.label}, {self.entry['map']}"

    @property
    def error(self) -> tuple[float, float, float]:
        """The word error, and its interval."""
        low, high = bootstrap(self.errors, self.words)
        return 100 * self.errors.sum() / self.words.sum(), 100 * low, 100 * high


def _tested(run: Run) -> list[_Tested]:
    found = []
    for name, labels in run.about["parts"].items():
        part = run.part(name)
        rows = sorted(part.table("hypotheses.csv", "id", "map"), key=lambda row: row["id"])
        utterances, seconds = part.about["utterances"]["train"], read_json(part.folder / "timings.json")["training"]
        visemes = pool(part.table("results.csv", "unit", "map"), "unit", "map")
        for entry in part.about["systems"]:
            own = [row for row in rows if row["map"] == entry["map"]]
            counts = align(*([row[key].split() for row in own] for key in ("reference", "text"))).by_utterance()
            accuracy = visemes["viseme", entry["map"]].accuracy
            named = name, labels["label"], labels["protocol"], labels["share"], entry
            found.append(_Tested(*named, utterances, seconds, accuracy, counts[:, 1:].sum(1), counts[:, :3].sum(1)))
    return found


def _paired(systems: list[_Tested]) -> Table:
    rows: list[list[Any]] = []
    for protocol in dict.fromkeys(own.protocol for own in systems):
        pairs = list(combinations([own for own in systems if own.protocol == protocol], 2))
        chances = np.array([permutation_test(a.errors - b.errors) for a, b in pairs])
        for (a, b), *p in zip(pairs, chances, holm(chances), strict=True):
            gaps = (a.errors - b.errors).sum() / a.words.sum(), *bootstrap(a.errors - b.errors, a.words)
            rows.append(
                [protocol, a.name, b.name, *(Number(100 * x, "+.1f") for x in gaps), *(Number(x, ".2g") for x in p)]
            )
    return Table(["Speakers", "A", "B", "Word error, A less B", "From", "To", "p", "p, Holm"], rows)


def _agreement(run: Run, systems: list[_Tested]) -> Table:
    maps: list[tuple[_Tested, VisemeMap]] = [
        (own, read_map(run.part(own.part).folder / f"maps/{BEAR}.csv")) for own in systems if own.entry["map"] == BEAR
    ]
    rows = []
    for (a, first), (b, second) in (
        pair for pair in combinations(maps, 2) if pair[0][0].protocol == pair[1][0].protocol
    ):
        phones = [phone for own in first.visemes.values() for phone in own]
        scores = adjusted_rand(first, second, phones), distances([first], [second], phones).item()
        rows.append(
            [a.protocol, a.label, b.label, len(first.visemes), len(second.visemes), *(Number(x, ".2f") for x in scores)]
        )
    return Table(["Speakers", "A", "B", "A's visemes", "B's visemes", "Adjusted Rand index", "Distance, bits"], rows)


def _intervals(systems: list[_Tested]) -> Figure:
    figure, (ax,) = figures.plain_axes((8, 1 + 0.25 * len(systems)))
    for n, own in enumerate(systems):
        error, *ends = own.error
        ax.plot([*ends, error], [n] * 3, "o-", markevery=[2], color="C0" if own.protocol == "seen" else "C1")
    ax.set_yticks(range(len(systems)), [f"{own.name[-60:]} ({own.protocol})" for own in systems], size=8)
    ax.set(xlabel="Word error, %", ylim=(len(systems) - 0.5, -0.5), xlim=(0, None))
    return figure


def _curves(systems: list[_Tested]) -> Figure:
    protocols = list(dict.fromkeys(own.protocol for own in systems))
    figure, axes = figures.plain_axes((4.8 * len(protocols), 3.6), len(protocols))
    for ax, protocol in zip(axes, protocols, strict=True):
        curves: dict[str, list[tuple[float, ...]]] = {}
        for own in (own for own in systems if own.protocol == protocol and own.entry["map"] != BEAR):
            curves.setdefault(own.name[-50:], []).append((own.utterances, *own.error))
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
    every = _tested(run)
    whole = [own for own in every if own.share == 1]
    header = ["Part", "Model", "Units", "Speakers", "Word error", "From", "To"]

    def row(own: _Tested, *more: Any) -> list[Any]:
        return [own.part, own.label, own.entry["map"], own.protocol, *map(Number, own.error), *more]

    tables = {
        "systems": Table(
            [*header, "Viseme accuracy", "Parameters", "Training, s"],
            [row(own, Number(own.visemes), own.entry["parameters"], Number(own.seconds)) for own in whole],
        ),
        "paired-tests": _paired(whole),
        "amounts": Table([*header, "Training utterances"], [row(own, own.utterances) for own in every]),
        "maps": _agreement(run, whole),
    }
    drawings = {"errors": partial(_intervals, whole)} | (
        {"amounts": partial(_curves, every)} if len(every) > len(whole) else {}
    )
    html.write_paper(run, "compare.html", tables, drawings, title=corpus_title(run))
