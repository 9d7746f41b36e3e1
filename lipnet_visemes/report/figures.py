"""The report's figures."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.vision.schemes import contours

if TYPE_CHECKING:  # it imports torch, which a merged report does not need
    from lipnet_visemes.vision.aam import Aam

_MODES, _DEVIATIONS = 3, (-3, 0, 3)
_MOST_LABELS, _MOST_ROWS = 60, 150
MOST_LINES = 10  # there are no more colours


def plain_axes(size: tuple[float, float], columns: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=size, layout="constrained")
    axes = list(figure.subplots(1, columns, squeeze=False)[0])
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def aam_modes(aam: "Aam") -> Figure:
    """The first modes of shape and of appearance, at the mean and three deviations each way."""
    figure = Figure(figsize=(9.6, 4.0))
    margins = {"left": 0.06, "right": 1, "bottom": 0, "top": 0.9, "wspace": 0.02, "hspace": 0.02}
    axes = figure.subplots(len(_DEVIATIONS), 2 * _MODES, gridspec_kw=margins)
    for ax in axes.flat:
        ax.set_axis_off()
    for part, (name, pca) in enumerate([("Shape", aam.shape), ("Appearance", aam.appearance)]):
        for mode, variance in enumerate(pca.variances[:_MODES]):
            column = axes[:, part * _MODES + mode]
            column[0].set_title(f"{name} {mode + 1}\n{variance / max(pca.total, 1e-30):.0%} of variance", size=8)
            for ax, deviations in zip(column, _DEVIATIONS, strict=True):
                parameters = np.zeros((2, mode + 1), np.float32)
                parameters[part, mode] = deviations * np.sqrt(variance)
                shape, appearance = parameters[0, : len(aam.shape.modes)], parameters[1, : len(aam.appearance.modes)]
                ax.imshow(aam.draw(shape, appearance), cmap="gray", vmin=0, vmax=255)
    for ax, deviations in zip(axes[:, 0], _DEVIATIONS, strict=True):
        label = f"{deviations:+} s.d." if deviations else "mean"
        ax.text(-0.05, 0.5, label, transform=ax.transAxes, ha="right", va="center", size=8)
    return figure


def outline(ax: Axes, aam: "Aam", shape: np.ndarray, lips: slice) -> None:
    """The lips that some leading shape parameters describe. It shows nobody's skin."""
    points = aam.shape.restore(shape).reshape(-1, 2)
    for contour in contours(len(points[lips])):
        ax.fill(*points[contour].T, fill=False, color="tab:blue", linewidth=1)
    ax.plot(*points[lips].T, ".", color="tab:blue", markersize=2.5)
    (x, y), reach = aam.mean_shape[lips].mean(0), 0.75 * np.ptp(aam.mean_shape[lips, 0])
    ax.set(xlim=(x - reach, x + reach), ylim=(y + 0.7 * reach, y - 0.7 * reach), aspect="equal")


def shape_modes(aam: "Aam", lips: slice) -> Figure:
    """The first modes of shape as outlines, at the mean and three deviations each way."""
    figure = Figure(figsize=(6.0, 4.4), layout="constrained")
    axes = figure.subplots(len(_DEVIATIONS), _MODES)
    for (row, mode), ax in np.ndenumerate(axes):
        ax.set_axis_off()
        if mode < len(aam.shape.variances):
            variance, deviations = aam.shape.variances[mode], _DEVIATIONS[row]
            outline(ax, aam, np.eye(mode + 1, dtype=np.float32)[mode] * deviations * np.sqrt(variance), lips)
            share = f"Shape {mode + 1}: {variance / max(aam.shape.total, 1e-30):.0%} of variance\n"
            ax.set_title(("" if row else share) + (f"{deviations:+} s.d." if deviations else "mean"), size=8)
    return figure


def training_curves(rows: Sequence[dict[str, str]]) -> Figure:
    figure, (ax,) = plain_axes((7.5, 3.2))
    rows = [row for row in rows if row["mixtures"]] or rows  # MMI's objective is on another scale
    names = list(dict.fromkeys(row["map"] for row in rows))[:MOST_LINES]
    curves = [[row for row in rows if row["map"] == name] for name in names]
    lines = [ax.plot([int(r["pass"]) for r in c], [float(r["log_likelihood"]) for r in c], ".-")[0] for c in curves]
    for before, row in pairwise([{"mixtures": ""}, *curves[0]]):
        if before["mixtures"] != row["mixtures"]:
            ax.axvline(int(row["pass"]) - 0.5, color="0.85", zorder=0)
            ax.text(
                int(row["pass"]) - 0.3, 1.02, row["mixtures"], transform=ax.get_xaxis_transform(), color="0.4", size=8
            )
    ax.legend(lines, names, frameon=False, loc="lower right")
    ax.set(xlabel="Pass", ylabel="Log-likelihood per frame")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def confusion_matrix(confusion: Confusion, groups: Sequence[Sequence[str]] = ()) -> Figure:
    """Shaded by each row's share, with the labels of each group together and boxed. Only the commonest are shown."""
    commonest = {confusion.labels[n] for n in np.argsort(-confusion.table[:-1].sum(1), kind="stable")[:_MOST_LABELS]}
    groups = [[label for label in group if label in commonest] for group in groups]
    labels = list(dict.fromkeys([*(label for group in groups for label in group), *sorted(commonest)]))
    order = [*map(confusion.labels.index, labels), -1]
    counts = confusion.table[np.ix_(order, order)]
    shares = counts / np.maximum(confusion.table[order].sum(1, keepdims=True), 1)
    side = max(4.0, 1.2 + 0.2 * len(order))
    figure = Figure(figsize=(side, side))
    ax = figure.add_axes((0.9 / side, 0.1 / side, 1 - 1 / side, 1 - 1 / side))
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for i, j in np.argwhere(counts):
        colour = "white" if shares[i, j] > 0.55 else "0.15"
        ax.text(j, i, f"{counts[i, j]:.0f}", ha="center", va="center", size=5.5, color=colour)
    for start, end in pairwise(np.cumsum([0, *map(len, groups)]) - 0.5):
        ax.plot([start, end, end, start, start], [start, start, end, end, start], color="tab:orange", linewidth=1.2)
    turn = 90 if max(map(len, labels), default=0) > 2 else 0
    ax.set_xticks(range(len(order)), [*labels, "Del"], size=7, rotation=turn)
    ax.set_yticks(range(len(order)), [*labels, "Ins"], size=7)
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    ax.set(xlabel="Recognised", ylabel="Spoken")
    return figure


def word_errors(labels: Sequence[str], errors: Sequence[Sequence[float]]) -> Figure:
    """Each system's validation and test error."""
    labels = [label if len(label) < 70 else f"…{label[-68:]}" for label in labels[:_MOST_ROWS]]
    errors = errors[:_MOST_ROWS]
    figure, (ax,) = plain_axes((9, 1.1 + 0.2 * len(labels)))
    for values, name, marker in zip(np.transpose(errors), ("Validation", "Test"), "ox", strict=True):
        ax.plot(values, range(len(labels)), marker, label=name, markersize=5)
    ax.set_yticks(range(len(labels)), labels, size=8)
    ax.set(xlabel="Word error, %", ylim=(len(labels) - 0.5, -0.5))
    ax.grid(axis="y", color="0.92")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure
