import doctest
import re
from importlib import import_module
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent


def test_the_hmm_example_runs(capsys):
    example = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text("utf-8"), re.DOTALL)[0]
    exec(example, names := {})
    assert names["hmm"].means.grad.abs().sum() > 0
    assert capsys.readouterr().out.count("[Segment(") == 8


def test_the_python_page_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    exec(
        "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)),
        names := {},
    )
    assert list(names["run"].word_errors["map"]) == ["phonemes", "learned", "bear", "neti", "lee"]
    assert capsys.readouterr().out.splitlines()[-1] in list(names["run"].hypotheses["text"])
    assert len(names["in_memory"].utterances) == 20


@pytest.mark.parametrize("module", ["api", "corpora.corpus", "models.monophone", "models.triphone"])
def test_the_examples_in_docstrings(module):
    failed, attempted = doctest.testmod(import_module(f"lipnet_visemes.{module}"))
    assert attempted and not failed


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_the_notebooks_run_and_draw(path, tmp_path):
    notebook = nbformat.read(path, 4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert any("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))


def test_every_link_in_the_docs_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            headings = re.findall(r"^#+ (.+)", path.read_text("utf-8"), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], (
                page.name,
                anchor,
            )
