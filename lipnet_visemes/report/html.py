"""What the pages share: their templates, and figures as pictures inside them."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import matplotlib
from matplotlib.figure import Figure

from lipnet_visemes import threads
from lipnet_visemes.formats.text import read_bytes
from lipnet_visemes.language.phones import is_mostly_arpabet
from lipnet_visemes.report.tables import Table
from lipnet_visemes.store.files import read_json, write_atomically
from lipnet_visemes.store.run import PARTS, Run

_DPI = 130
_STYLE = {"text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42}  # users' labels are plain text


def _encoded(figure: Figure, kind: str, **metadata: None) -> bytes:
    with io.BytesIO() as buffer, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=kind, dpi=_DPI, metadata=metadata)
        return buffer.getvalue()


def pictures(drawings: Mapping[str, Callable[[], Figure]], pdfs: Path | None = None) -> dict[str, dict[str, object]]:
    """Draw the figures for a page, and as PDF files into a folder if one is given."""

    def draw(name: str) -> dict[str, object]:
        with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
            figure = drawings[name]()
            source = "data:image/png;base64," + base64.b64encode(_encoded(figure, "png", Software=None)).decode()
            if pdfs:
                figure.set_layout_engine("none")  # it has been laid out
                write_atomically(pdfs / f"{name}.pdf", _encoded(figure, "pdf", CreationDate=None))
        return {"source": source, "width": round(100 * figure.get_figwidth()), "pdf": bool(pdfs)}

    in_parallel = pdfs and len(drawings) > 2 and threads.can_fork()
    return dict(zip(drawings, (threads.spread_forked if in_parallel else map)(draw, list(drawings)), strict=True))


def render(folder: Path, template: str, **values: Any) -> None:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    write_atomically(folder / "report.html", templates.get_template(template).render(values).encode())


def footnotes(run: Run) -> dict[str, Any]:
    """What ends every run's page."""
    config = run.folder / "config.yaml"
    return {
        "about": run.about,
        "tracked": _tracked(run),
        "problems": run.table("problems.csv", "id", "cause"),
        "timings": read_json(run.folder / "timings.json"),
        "config": config.read_text("utf-8") if config.is_file() else "",
    }


def _tracked(run: Run) -> dict[str, dict[str, Any]]:
    speakers = run.about.get("worst_tracked", {})
    kind, suffix = ("jpeg", "jpg") if run.about.get("pictures") else ("png", "png")
    rows = run.table("tracking.csv", "speaker") if speakers else []
    return {
        speaker: {
            "source": f"data:image/{kind};base64,"
            + base64.b64encode(read_bytes(run.folder / f"tracking/{n}.{suffix}")).decode(),
            "frames": frames,
            "meshed": sum(int(row["meshed"]) for row in rows if row["speaker"] == speaker),
            "total": sum(int(row["frames"]) for row in rows if row["speaker"] == speaker),
        }
        for n, (speaker, frames) in enumerate(speakers.items())
    }


def write_paper(
    run: Run, template: str, tables: Mapping[str, Table], drawings: Mapping[str, Callable[[], Figure]], **values: Any
) -> None:
    """A run's page, with its tables as CSV and LaTeX and its figures as PDF."""
    is_arpabet = is_mostly_arpabet(" ".join(table.phoneme_text for table in tables.values()))
    for name, table in tables.items():
        table.save(run.folder / "tables" / name, is_arpabet)
    links = {name: f"{PARTS}/{quote(name)}/report.html" for name in run.about.get("parts", ())}
    made = {"tables": tables, "pictures": pictures(drawings, run.folder / "figures"), "links": links}
    render(run.folder, template, **made, **values, **footnotes(run))
