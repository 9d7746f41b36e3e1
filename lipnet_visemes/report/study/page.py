"""The study's page, with its tables as CSV and LaTeX and its figures as PDF."""

from lipnet_visemes.report import html
from lipnet_visemes.report.study import beyond, figures, paper
from lipnet_visemes.report.study.findings import Findings
from lipnet_visemes.report.summary import corpus_title
from lipnet_visemes.store.run import Run


def write_study(run: Run) -> None:
    found = Findings(run)
    tables = paper.tables(found) | beyond.tables(found)
    for name, table in tables.items():
        table.save(run.folder / "tables" / name)
    pictures = html.pictures(figures.drawings(found, tables), run.folder / "figures")
    significant = sum(row[-1].value < paper.LEVEL for row in tables["permutation-tests"].rows)
    made = {"tables": tables, "pictures": pictures, "significant": significant}
    html.write_page(run.folder, "study.html", title=corpus_title(run), **made, **html.footnotes(run))
