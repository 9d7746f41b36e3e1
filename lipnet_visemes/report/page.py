"""The self-contained `report.html`."""

import base64
import io
import warnings
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.report import figures
from lipnet_visemes.report.summary import UNITS, corpus_title, pooled
from lipnet_visemes.scoring.confusion import read_confusion
from lipnet_visemes.store.files import read_json, write_atomically
from lipnet_visemes.store.run import FRONT_END, Run, file_name
from lipnet_visemes.visemes.maps import BEAR, read_map

_DPI = 130


def _inline(figure: Figure) -> dict[str, object]:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="png", dpi=_DPI, metadata={"Software": None})
    source = "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
    return {"source": source, "width": round(100 * figure.get_figwidth())}


def write_report(run: Run) -> None:
    folder, systems = run.folder, run.about["systems"]
    maps = {s["map"]: read_map(path) for s in systems if (path := folder / f"maps/{file_name(s['map'])}.csv").is_file()}
    best = run.best_system()
    aam = FrontEnd.load(folder / FRONT_END).encoder.aam
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):  # users' labels are plain text
        drawn = {
            "training": figures.training_curves(run.table("training.csv", "map", "pass")),
            "test": figures.confusion_matrix(read_confusion(folder / f"confusions/{best['name']}-viseme.csv")),
        }
        if aam:
            drawn["aam"] = figures.aam_modes(aam)
        if BEAR in maps:
            held_out = read_confusion(folder / "confusions/held-out-phonemes.csv")
            drawn["held_out"] = figures.confusion_matrix(held_out, list(maps[BEAR].visemes.values()))
        pictures = {name: _inline(figure) for name, figure in drawn.items()}
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page = templates.get_template("report.html").render(
        about=run.about,
        title=corpus_title(run),
        units=UNITS,
        lines=pooled(run),
        speaker_lines=pooled(run, by_speaker=True),
        best=best,
        maps=maps,
        aam=aam,
        pictures=pictures,
        problems=run.table("problems.csv", "id", "cause"),
        timings=read_json(folder / "timings.json"),
        config=(folder / "config.yaml").read_text("utf-8") if (folder / "config.yaml").is_file() else "",
    )
    write_atomically(folder / "report.html", page.encode())
