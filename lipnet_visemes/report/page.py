"""The self-contained `report.html` of a run."""

from functools import partial
from typing import Any

from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.report import confidence, figures, html
from lipnet_visemes.report.compare import write_compare
from lipnet_visemes.report.lan2012 import write_lan2012
from lipnet_visemes.report.study.page import write_study
from lipnet_visemes.report.summary import UNITS, corpus_title, pooled
from lipnet_visemes.scoring.confusion import read_confusion
from lipnet_visemes.store.run import Run, file_name, front_end_of
from lipnet_visemes.visemes.maps import BEAR, read_map


def write_report(run: Run) -> None:
    if "study" in run.about:
        return write_study(run)
    if "parts" in run.about:
        for name in run.about["parts"]:
            write_report(run.part(name))
        return (write_lan2012 if run.about["experiment"] == "lan2012" else write_compare)(run)
    folder, systems, best = run.folder, run.about["systems"], run.best_system()
    maps = {s["map"]: read_map(path) for s in systems if (path := folder / f"maps/{file_name(s['map'])}.csv").is_file()}
    encoder = FrontEnd.load(folder / front_end_of(best)).encoder
    aam = encoder.aam
    drawings: dict[str, Any] = {
        "training": partial(figures.training_curves, run.table("training.csv", "map", "pass")),
        "test": partial(figures.confusion_matrix, read_confusion(folder / f"confusions/{best['name']}-viseme.csv")),
    }
    if aam:
        drawings["aam"] = (
            partial(figures.aam_modes, aam)
            if run.about["pictures"]
            else partial(figures.shape_modes, aam, encoder.lips)
        )
    if BEAR in maps:
        held_out = read_confusion(folder / "confusions/held-out-phonemes.csv")
        drawings["held_out"] = partial(figures.confusion_matrix, held_out, list(maps[BEAR].visemes.values()))
    tables = {"confidence": confidence.table(words := confidence.words_of(run))}
    if words:
        drawings["confidence"] = partial(confidence.figure, words)
        tables["confidence"].save(folder / "tables/confidence")
    scores = {"tables": tables, "units": UNITS, "lines": pooled(run), "speaker_lines": pooled(run, by_speaker=True)}
    found = {"best": best, "maps": maps, "aam": aam, "pictures": html.pictures(drawings)}
    html.write_page(folder, "run.html", title=corpus_title(run), **scores, **found, **html.footnotes(run))
