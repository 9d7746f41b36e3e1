"""The study's page, with its tables as CSV and LaTeX and its figures as PDF."""

from lipnet_visemes.report import html
from lipnet_visemes.report.study import beyond, figures, paper
from lipnet_visemes.report.study.findings import Findings
from lipnet_visemes.report.summary import corpus_title
from lipnet_visemes.scoring.significance import LEVEL
from lipnet_visemes.store.run import Run


def write_study(run: Run) -> None:
    findings = Findings(run)
    tables = paper.tables(findings) | beyond.tables(findings)
    significant = sum(row[-1].value < LEVEL for row in tables["permutation-tests"].rows)
    html.write_paper(
        run, "study.html", tables, figures.drawings(findings, tables), title=corpus_title(run), significant=significant
    )
