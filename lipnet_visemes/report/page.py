"""The self-contained `report.html` of a run."""

from functools import partial
from typing import Any

from lipnet_visemes.recogniser.front_end import saved_aam
from lipnet_visemes.report import confidence, figures, html
from lipnet_visemes.report.maps import SURE, Section, learned_section, map_table
from lipnet_visemes.report.summary import UNITS, Line, corpus_title, pooled
from lipnet_visemes.report.tables import Number, Table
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
    map_tables = {name: f"map-{file_name(name)}" for name in maps}
    tables = {"systems": _systems(run)} | {map_tables[name]: map_table(units) for name, units in maps.items()}
    learned = learned_section(run, maps, encoder) if "learned" in run.about else Section({}, {}, [])
    shown = {"best": best, "maps": maps, "map_tables": map_tables, "aam": encoder and encoder.aam, "sure": SURE}
    _write(run, "run.html", tables | learned.tables, drawings | learned.drawings, verdicts=learned.verdicts, **shown)


def _systems(run: Run) -> Table:
    rows = []
    for system in run.about["systems"]:
        size = f"{system['gaussians']:,} Gaussians" if "gaussians" in system else f"{system['parameters']:,} parameters"
        weights = Number(system["scale"], "g"), Number(system["penalty"], "g")
        rows.append([system["name"], system["units"], size, *weights, Number(100 - system["validation_accuracy"])])
    return Table(["System", "Units", "Size", "Grammar scale", "Insertion penalty", "Validation word error"], rows)


def _results(lines: list[Line]) -> Table:
    rows = []
    for system, protocol, _, counts in lines:
        word, rates = counts["word"], (x for unit in UNITS for x in (counts[unit].correctness, counts[unit].accuracy))
        rows.append(
            [system["name"], protocol, word.N, word.D, word.S, word.I, *map(Number, (100 - word.accuracy, *rates))]
        )
    names = (f"{unit.capitalize()} {rate}" for unit in UNITS for rate in ("corr.", "acc."))
    return Table(["System", "Speakers", "N", "D", "S", "I", "Word error", *names], rows)


def write_evaluation(run: Run) -> None:
    names = [system["name"] for system in run.about["systems"]][:_MOST_MATRICES]
    confusions = {name: read_confusion(run.folder / f"confusions/{name}-viseme.csv") for name in names}
    _write(run, "evaluation.html", {}, {name: partial(figures.confusion_matrix, x) for name, x in confusions.items()})


def _write(run: Run, template: str, tables: dict[str, Table], drawings: dict[str, Any], **values: Any) -> None:
    """A page with the test scores and the confidences."""
    tables = tables | {"results": _results(lines := pooled(run))}
    if words := confidence.words_of(run):
        tables["confidence"], drawings["confidence"] = confidence.table(words), partial(confidence.figure, words)
    values |= {"units": UNITS, "lines": lines, "speaker_lines": pooled(run, by_speaker=True)}
    html.write_paper(run, template, tables, drawings, title=corpus_title(run), **values)
