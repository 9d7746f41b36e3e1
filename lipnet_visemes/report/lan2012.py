"""The page of `experiment=lan2012`, with the paper's figures."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from lipnet_visemes.features.sammon import sammon
from lipnet_visemes.recogniser.encoders import AamEncoder
from lipnet_visemes.recogniser.front_end import saved_aam
from lipnet_visemes.report import confidence, figures, html
from lipnet_visemes.report.summary import corpus_title, pooled
from lipnet_visemes.report.tables import Number, Table
from lipnet_visemes.scoring.confusion import Confusion, read_confusion
from lipnet_visemes.store.files import Arrays, read_arrays
from lipnet_visemes.store.run import PROJECTED, Run, front_end_of

_MODES, _DEVIATIONS = 3, (3, -3)


def _combined_modes(encoder: AamEncoder, pictures: bool) -> Figure:
    assert encoder.pca
    figure = Figure(figsize=(6.6, 3.5), layout="constrained")
    axes = figure.subplots(len(_DEVIATIONS), _MODES)
    for (row, mode), ax in np.ndenumerate(axes):
        ax.set_axis_off()
        if mode < len(encoder.pca.variances):
            parameters = (
                np.eye(mode + 1, dtype=np.float32)[mode] * _DEVIATIONS[row] * np.sqrt(encoder.pca.variances[mode])
            )
            shape, appearance = encoder.parameters_of(parameters)
            if pictures:
                ax.imshow(encoder.aam.draw(shape, appearance), cmap="gray", vmin=0, vmax=255)
            else:
                figures.outline(ax, encoder.aam, shape, encoder.lips)
            ax.set_title(f"Mode {mode + 1}, {_DEVIATIONS[row]:+} s.d.", size=9)
    return figure


def _projections(frames: Arrays, titles: dict[str, str], visemes: list[str]) -> Figure:
    shown = [key for key in titles if key in frames]
    figure, axes = figures.plain_axes((3.2 * len(shown), 3.3), len(shown))
    for ax, key in zip(axes, shown, strict=True):
        points, stress = sammon(frames[key])
        styles = zip((~frames["second"], frames["second"]), ("tab:red", "tab:green"), "o^", strict=True)
        marks = [
            ax.scatter(points[rows, 0], points[rows, 1], s=9, c=colour, marker=marker)
            for rows, colour, marker in styles
        ]
        ax.set(title=f"{titles[key]} (stress {stress:.2f})", xticks=[], yticks=[])
    axes[0].legend(marks, [f"/{name}/" for name in visemes], framealpha=1)
    return figure


def confusion_table(confusion: Confusion) -> Table:
    """The paper's Figure 5. %c is the share of hits among what was not deleted, and %d the share deleted."""

    def shares(hits: float, kept: float, deleted: float) -> list[Number]:
        return [Number(100 * a / b if b else np.nan, ".2f") for a, b in ((hits, kept), (deleted, kept + deleted))]

    table, counts, size = confusion.table.astype(int), confusion.counts(), len(confusion.labels)
    rows: list[list[Any]] = [
        [label, *table[n].tolist(), *shares(table[n, n], table[n, :-1].sum(), table[n, -1])]
        for n, label in enumerate(confusion.labels)
    ]
    total = ["Total", *[""] * (size + 1), *shares(counts.H, counts.H + counts.S, counts.D)]
    return Table(
        ["", *confusion.labels, "Del", "%c", "%d"], [*rows, ["Ins", *table[-1, :-1].tolist(), "", "", ""], total]
    )


def write_lan2012(run: Run) -> None:
    parts, rows, words = {name: run.part(name) for name in run.about["parts"]}, [], confidence.Words()
    for name, part in parts.items():
        words |= {f"{name}: {system}": scored for system, scored in confidence.words_of(part).items()}
        for system, protocol, _, counts in pooled(part):
            chosen = (
                system.get("mixtures") or "",
                *(Number(weight, "g") for weight in (system["scale"], system["penalty"])),
            )
            scores = (Number(counts[unit].accuracy, ".2f") for unit in ("word", "viseme"))
            rows.append([name, part.about["features"], system["map"], protocol, *chosen, counts["word"].N, *scores])
    header = ["Part", "Features", "Units", "Speakers", "Gaussians", "s", "p", "Words"]
    header += ["Word accuracy", "Viseme accuracy"]
    hilda, best = parts["hilda"], parts["hilda"].best_system()
    confusion = read_confusion(hilda.folder / f"confusions/{best['name']}-viseme.csv")
    tables = {
        "accuracy": Table(header, rows),
        "confusions": confusion_table(confusion),
        "confidence": confidence.table(words),
    }
    encoder = saved_aam(hilda.folder / front_end_of(best))
    titles = {"mfcc": "MFCC", "plain": "AAM" if encoder else "Before Hi-LDA", "hilda": "Hi-LDA"}
    drawings: dict[str, Any] = {
        "sammon": partial(_projections, read_arrays(run.folder / PROJECTED), titles, run.about["contrasted"])
    }
    if encoder and encoder.settings.kind == "combined":
        drawings["modes"] = partial(_combined_modes, encoder, run.about["pictures"])
    if words:
        drawings["confidence"] = partial(confidence.figure, words)
    html.write_paper(run, "lan2012.html", tables, drawings, title=corpus_title(run))
