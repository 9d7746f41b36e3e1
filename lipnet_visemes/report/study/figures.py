"""The study's figures. Speakers run down the page, or take a panel each, so that any number stay readable."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.cluster.hierarchy import dendrogram, linkage
from scipy.spatial.distance import squareform

from lipnet_visemes.report.study.findings import Findings, with_error
from lipnet_visemes.report.tables import Table
from lipnet_visemes.store.study import DSD, DSD_AND_DATA, MS, SI, SSD
from lipnet_visemes.visemes.maps import PHONEMES, RANDOM

_WIDTH = 9.0
_LOOKS = {
    SSD: ("#d62728", "o"),
    MS: ("#1f77b4", "s"),
    SI: ("#ff7f0e", "^"),
    DSD: ("#1f77b4", "s"),
    DSD_AND_DATA: ("#6a3d9a", "v"),
    PHONEMES: ("black", "D"),
    RANDOM: ("0.6", "x"),
}
_CORRECTNESS = "Word correctness, % ± 1 s.e."
_LONGEST_NAME = 16


def _short(names: Sequence[str]) -> list[str]:
    half = _LONGEST_NAME // 2
    return [name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}" for name in names]


def _single(height: float, width: float = _WIDTH) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    ax = figure.subplots()
    ax.spines[["top", "right"]].set_visible(False)
    return figure, ax


def _points(ax: Axes, places: np.ndarray, folds: Sequence[np.ndarray], name: str, size: float = 4) -> None:
    scores = list(map(with_error, folds))
    colour, marker = _LOOKS[name]
    values, errors = [score.value for score in scores], [score.error or 0 for score in scores]
    ax.errorbar(values, places, xerr=errors, fmt=marker, color=colour, markersize=size, linewidth=0.9, label=name)


def _guessing(ax: Axes, findings: Findings) -> None:
    ax.axvline(100 / len(findings.lexicon), color="0.4", linestyle="--", linewidth=0.9, label="guessing")


def _by_speaker(findings: Findings, names: Sequence[str]) -> Figure:
    names = [name for name in names if name in findings.conditions]
    rows = np.arange(len(findings.speakers))
    figure, ax = _single(1.2 + len(rows) * (0.12 + 0.06 * len(names)))
    for n, name in enumerate(names):
        places = rows + 0.8 * ((n + 0.5) / len(names) - 0.5)
        _points(ax, places, [findings.correctness(name, speaker) for speaker in findings.speakers], name)
    for row in rows[::2]:
        ax.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    _guessing(ax, findings)
    ax.set_yticks(rows, _short(findings.speakers))
    ax.set(xlabel=_CORRECTNESS, ylabel="Test speaker", xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=len(names) + 1, frameon=False)
    return figure


def _panels(findings: Findings, protocol: str) -> Figure:
    speakers, places = findings.speakers, np.arange(len(findings.speakers))
    columns = min(len(speakers), 6)
    rows, panel = math.ceil(len(speakers) / columns), 0.55 + 0.11 * len(speakers)
    figure = Figure(figsize=(_WIDTH, height := 0.5 + rows * panel))
    left = 0.05 + 0.006 * max(map(len, _short(speakers)))
    margins = {
        "left": left,
        "right": 0.99,
        "top": 1 - 0.3 / height,
        "bottom": 0.55 / height,
        "hspace": 0.55 / (panel - 0.4),
    }
    axes = figure.subplots(rows, columns, squeeze=False, gridspec_kw=margins | {"wspace": 0.08}).ravel()
    most = 1.1 * np.nanmax([findings.correctness(protocol, q, n).mean() for q in speakers for n in speakers], initial=1)
    for n, (ax, speaker) in enumerate(zip(axes, speakers, strict=False)):
        others = [findings.correctness(protocol, speaker, other) for other in speakers if other != speaker]
        _points(ax, np.delete(places, n), others, protocol, 2.5)
        _points(ax, places[[n]], [findings.correctness(SSD, speaker)], SSD, 3.5)
        _guessing(ax, findings)
        ax.set_yticks(*((places, _short(speakers)) if n % columns == 0 else ([],)))
        ax.xaxis.set_major_locator(MaxNLocator(4, prune="upper"))
        ax.tick_params(labelsize=7, length=2)
        ax.set(xlim=(0, most), ylim=(len(speakers) - 0.5, -0.5))
        ax.set_title(_short([speaker])[0], size=9, pad=3)
    for ax in axes[len(speakers) :]:
        ax.set_axis_off()
    figure.supxlabel(_CORRECTNESS, y=0.05 / height, size=9)
    figure.supylabel("Whose models" if protocol == DSD_AND_DATA else "Whose map", x=0.005, size=9)
    return figure


def _histogram(counts: Table) -> Figure:
    figure, ax = _single(2.8)
    rows = sorted(counts.rows, key=lambda row: -row[1])
    ax.bar(range(len(rows)), [row[1] for row in rows], color=_LOOKS[MS][0])
    ax.set_xticks(range(len(rows)), [row[0] for row in rows], size=8, rotation=90 if len(rows) > 40 else 0)
    ax.set(xlabel="Phoneme", ylabel="Occurrences", xlim=(-1, len(rows)))
    return figure


def _dendrogram(findings: Findings) -> Figure:
    figure, ax = _single(0.9 + 0.19 * len(findings.speakers), 6.0)
    tree = linkage(squareform(findings.distances, checks=False).clip(0), "average")
    dendrogram(tree, labels=_short(findings.speakers), ax=ax, orientation="right", color_threshold=0, leaf_font_size=9)
    ax.set(xlabel="Mean distance between maps, bits")
    return figure


def _size_curve(findings: Findings, curve: Table) -> Figure:
    figure, ax = _single(3.8, 7.0)
    sizes = [row[0] for row in curve.rows]
    ax.plot(sizes, [[cell.value for cell in row[2:]] for row in curve.rows], color="0.8", linewidth=0.7)
    ax.plot(sizes, [row[1].value for row in curve.rows], ".-", color="black", label="merged, mean of the speakers")
    colour, marker = _LOOKS[SSD]
    ax.plot(findings.visemes(SSD), findings.by_speaker(SSD, errors=True).mean(), marker, color=colour, label=SSD)
    ax.set(xlabel="Visemes", ylabel="Word error, %")
    ax.legend(frameon=False)
    return figure


def drawings(findings: Findings, tables: dict[str, Table]) -> dict[str, Callable[[], Figure]]:
    makers: dict[str, Callable[[], Figure]] = {
        "phonemes": partial(_histogram, tables["phonemes"]),
        "ssd-ms-si": partial(_by_speaker, findings, [SSD, MS, SI, PHONEMES, RANDOM]),
    }
    makers |= {name.lower().replace("&", "-"): partial(_panels, findings, name) for name in findings.crossed}
    if findings.crossed:
        makers["means"] = partial(_by_speaker, findings, [SSD, *findings.crossed])
    if len(findings.speakers) > 1:
        makers["dendrogram"] = partial(_dendrogram, findings)
    if findings.sizes:
        makers["size-curve"] = partial(_size_curve, findings, tables["size-curve"])
    return makers
