"""Figures of a learned map: its mouths, its place among other maps, and the tree of its merges."""

from collections.abc import Mapping, Sequence
from textwrap import fill, shorten

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lipnet_visemes.recogniser.encoders import AamEncoder
from lipnet_visemes.report.figures import plain_axes
from lipnet_visemes.store.maps import PUBLISHED
from lipnet_visemes.visemes.maps import LEARNED, RANDOM, VisemeMap
from lipnet_visemes.vision.schemes import contours

_A_ROW, _MOST_FEATURES = 7, 64
_MARKERS = "so^v<>ph*X"
_LIPS, _INSIDE = "#d98c8c", "#40202a"


def _lips(ax: Axes, encoder: AamEncoder, shape: np.ndarray) -> None:
    """Drawn from the landmarks alone, so that they show nobody's skin."""
    points, mean = encoder.aam.shape.restore(shape).reshape(-1, 2)[encoder.lips], encoder.aam.mean_shape[encoder.lips]
    for contour, colour in zip(outlines := contours(len(points)), (_LIPS, _INSIDE), strict=False):
        ax.fill(*points[contour].T, facecolor=colour, edgecolor=_INSIDE, linewidth=0.6)
    if not outlines:
        ax.plot(*points.T, ".", color=_INSIDE, markersize=3)
    (x, y), reach = mean.mean(0), 0.65 * np.ptp(mean[:, 0])
    ax.set(xlim=(x - reach, x + reach), ylim=(y + 0.7 * reach, y - 0.7 * reach), aspect="equal")


def mouths(units: VisemeMap, poses: np.ndarray, encoder: AamEncoder, with_appearance: bool) -> Figure:
    """`poses` has each viseme's features, as the encoder gives them."""
    rows = -(-len(poses) // _A_ROW)
    columns = -(-len(poses) // rows)
    figure = Figure(figsize=(1.35 * columns, 1.45 * rows))
    margins = {"left": 0, "right": 1, "bottom": 0, "top": 1 - 0.3 / rows, "wspace": 0.03, "hspace": 0.45}
    axes = figure.subplots(rows, columns, squeeze=False, gridspec_kw=margins).ravel()
    for ax in axes:
        ax.set_axis_off()
    for ax, (viseme, members), pose in zip(axes, units.visemes.items(), poses, strict=False):
        shape, appearance = encoder.parameters_of(pose.astype(np.float32))
        if with_appearance:
            ax.imshow(encoder.aam.draw(shape, appearance), cmap="gray", vmin=0, vmax=255)
        else:
            _lips(ax, encoder, shape)
        ax.set_title(fill(f"{viseme}: {' '.join(members)}", 20, max_lines=2, placeholder=" …"), size=8)
    return figure


def profiles(units: VisemeMap, poses: np.ndarray) -> Figure:
    """For features that no mouth can be drawn from: how far each viseme's first ones are from their mean."""
    poses = poses[:, :_MOST_FEATURES] - poses[:, :_MOST_FEATURES].mean(0)
    figure, (ax,) = plain_axes((4 + 0.1 * poses.shape[1], 0.8 + 0.22 * len(poses)))
    reach = abs(poses).max() or 1
    figure.colorbar(ax.imshow(poses, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto"), label="Deviations")
    ax.set_yticks(
        range(len(poses)),
        [shorten(" ".join(members), 40, placeholder=" …") for members in units.visemes.values()],
        size=8,
    )
    ax.set_xlabel("Static feature")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _against_size(ax: Axes, sizes: pd.DataFrame, column: str) -> None:
    by_kind = {kind: sizes[sizes["kind"] == kind] for kind in (LEARNED, PUBLISHED, RANDOM)}
    band = by_kind[RANDOM].groupby("visemes")[column].quantile(np.array([0.05, 0.95])).unstack()
    ax.fill_between(band.index, band[0.05], band[0.95], color="0.88", linewidth=0, label="Random, 5 to 95%")
    ax.plot(by_kind[LEARNED]["visemes"], by_kind[LEARNED][column], ".-", color="C0", label="Learned")
    if len(published := by_kind[PUBLISHED]):
        ax.plot(published["visemes"], published[column], "D", color="C1", markersize=3.5, label="Published")
    ax.set_xlabel("Visemes")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))


def sizes(table: pd.DataFrame, tested: Mapping[str, tuple[int, float]]) -> Figure:
    """`tested` has the size and the test word error of each map that was trained."""
    figure, (words, looks) = plain_axes((9.6, 4), 2)
    _against_size(words, table, "predicted_word_error")
    if len(tested) <= len(_MARKERS):
        for (name, point), marker in zip(tested.items(), _MARKERS, strict=False):
            words.plot(*point, marker, color="k", fillstyle="none", markersize=8, label=f"{name[:24]}, tested")
    else:
        words.plot(*zip(*tested.values(), strict=True), "ko", fillstyle="none", label="Tested")
    shown = [*table.loc[table["kind"] == PUBLISHED, "predicted_word_error"], *(error for _, error in tested.values())]
    low = min(*shown, table["predicted_word_error"].min())
    words.set(
        ylabel="Word error, % (predicted, unless tested)",
        ylim=(max(low - 2, 0), min(2 * max(shown) - low + 5, max(*shown, 100) + 3)),
    )
    words.legend(frameon=False, fontsize=8)
    _against_size(looks, table, "looks")
    looks.set(ylabel="Looks kept on the test set, %", ylim=(0, 102))
    return figure


def merge_tree(merges: Sequence[tuple[list[str], list[str]]], units: VisemeMap) -> Figure:
    """Each merge is drawn at the number of visemes that it leaves. The map's own have its visemes' colours."""
    count = len(merges) + 1
    order: dict[str, list[str]] = {}
    for first, second in merges:
        order[first[0]] = order.pop(first[0], first) + order.pop(second[0], second)
    (leaves,) = order.values()
    tips = {phoneme: (float(n), count) for n, phoneme in enumerate(leaves)}
    colours = {viseme: f"C{n % 7}" for n, viseme in enumerate(dict.fromkeys(map(units.viseme, leaves)))}
    figure, (ax,) = plain_axes((max(5, 0.8 + 0.24 * count), 3.4))
    for n, (first, second) in enumerate(merges, 1):
        (left, below_left), (right, below_right), level = tips[first[0]], tips[second[0]], count - n
        colour = colours[units.viseme(first[0])] if level >= len(units.visemes) else "0.5"
        ax.plot([left, left, right, right], [below_left, level, level, below_right], color=colour, linewidth=1.3)
        tips[first[0]] = (left + right) / 2, level
    ax.axhline(len(units.visemes) - 0.5, color="0.3", linestyle=":", linewidth=1)
    ax.set_xticks(range(count), leaves, size=8, rotation=90 * (max(map(len, leaves)) > 2))
    ax.set(ylabel="Visemes left", ylim=(count, 0))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
