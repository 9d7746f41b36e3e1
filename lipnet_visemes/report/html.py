"""What the pages share: their templates, and figures as pictures inside them."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from lipnet_visemes.store.files import read_json, write_atomically
from lipnet_visemes.store.run import Run

_DPI = 130
_STYLE = {"text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42}  # users' labels are plain text


def _encoded(figure: Figure, kind: str, **metadata: None) -> bytes:
    with io.BytesIO() as buffer, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=kind, dpi=_DPI, metadata=metadata)
        return buffer.getvalue()


def pictures(drawings: Mapping[str, Callable[[], Figure]], pdfs: Path | None = None) -> dict[str, dict[str, object]]:
    """Draw the figures for a page, and as PDF files into a folder if one is given."""
    drawn = {}
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        for name, draw in drawings.items():
            figure = draw()
            source = "data:image/png;base64," + base64.b64encode(_encoded(figure, "png", Software=None)).decode()
            drawn[name] = {"source": source, "width": round(100 * figure.get_figwidth())}
            if pdfs:
                write_atomically(pdfs / f"{name}.pdf", _encoded(figure, "pdf", CreationDate=None))
    return drawn


def write_page(folder: Path, template: str, **values: Any) -> None:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    write_atomically(folder / "report.html", templates.get_template(template).render(values).encode())


def footnotes(run: Run) -> dict[str, Any]:
    """What ends every run's page."""
    config = run.folder / "config.yaml"
    return {
        "about": run.about,
        "problems": run.table("problems.csv", "id", "cause"),
        "timings": read_json(run.folder / "timings.json"),
        "config": config.read_text("utf-8") if config.is_file() else "",
    }
