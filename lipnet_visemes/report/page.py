"""The self-contained `report.html` of a run."""

from functools import partial
from typing import Any

from lipnet_visemes.recogniser.front_end import saved_aam
from lipnet_visemes.report import confidence, figures, html
from lipnet_visemes.report.summary import UNITS, corpus_title, pooled
from lipnet_visemes.scoring.confusion import read_confusion
from lipnet_visemes.store.run import Run, file_name, front_end_of
from lipnet_visemes.visemes.maps import BEAR, read_map

_MOST_MATRICES = 4


def write_page(run: Run) -> None:
    folder, systems, best = run.folder, run.about["systems"], run.best_system()
    maps = {s["map"]: read_map(path) for s in systems if (path := folder / f"maps/{file_name(s['map'])}.csv").is_file()}
    encoder = saved_aam(folder / front_end_of(best))
    drawings: dict[str, Any] = {
        "training": partial(figures.training_curves, run.table("training.csv", "map", "pass")),
        "test": partial(figures.confusion_matrix, read_confusion(folder / f"confusions/{best['name']}-viseme.csv")),
    }
    if encoder and run.about["pictures"]:
        drawings["aam"] = partial(figures.aam_modes, encoder.aam)
    elif encoder:
        drawings["aam"] = partial(figures.shape_modes, encoder.aam, encoder.lips)
    if BEAR in maps:
        held_out = read_confusion(folder / "confusions/held-out-phonemes.csv")
        drawings["held_out"] = partial(figures.confusion_matrix, held_out, list(maps[BEAR].visemes.values()))
    shown = {"best": best, "maps": maps, "aam": encoder and encoder.aam}
    _write(run, "run.html", drawings, **shown)


def write_evaluation(run: Run) -> None:
    names = [system["name"] for system in run.about["systems"]][:_MOST_MATRICES]
    confusions = {name: read_confusion(run.folder / f"confusions/{name}-viseme.csv") for name in names}
    _write(run, "evaluation.html", {name: partial(figures.confusion_matrix, x) for name, x in confusions.items()})


def _write(run: Run, template: str, drawings: dict[str, Any], **values: Any) -> None:
    """A page with the test scores and the confidences."""
    tables = {"confidence": confidence.table(words := confidence.words_of(run))}
    if words:
        drawings["confidence"] = partial(confidence.figure, words)
        tables["confidence"].save(run.folder / "tables/confidence")
    values |= {"tables": tables, "units": UNITS, "lines": pooled(run), "speaker_lines": pooled(run, by_speaker=True)}
    values |= {"title": corpus_title(run), "pictures": html.pictures(drawings)}
    html.render(run.folder, template, **values, **html.footnotes(run))
