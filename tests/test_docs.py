import inspect
import re
from pathlib import Path

import nbformat
import pytest
from hydra import compose, initialize_config_dir
from hydra.utils import get_object
from nbclient import NotebookClient
from omegaconf import OmegaConf

from lipnet_visemes.cli.config import CONF

ROOT = Path(__file__).parent.parent


def test_the_hmm_example_runs(capsys):
    example = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)[1]
    exec(example, names := {})
    assert names["hmm"].means.grad.abs().sum() > 0
    assert capsys.readouterr().out.count("[Segment(") == 8


@pytest.mark.parametrize(
    "key",
    [
        "features",
        "tracking",
        "copies",
        "language",
        "validation",
        "study",
        "report",
        "model",
        "training",
        "callbacks.clustering",
        "callbacks.evaluation",
    ],
)
def test_the_config_and_the_python_api_have_the_same_defaults(key):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        node = OmegaConf.to_container(
            OmegaConf.select(compose("config", ["corpus=grid", "training=gradient"]), key), resolve=True
        )
    parameters = inspect.signature(get_object(node["_target_"])).parameters
    defaults = {
        name: own.default for name, own in parameters.items() if own.default is not own.empty and name != "plan"
    }
    assert {name: list(x) if isinstance(x, tuple) else x for name, x in defaults.items()} == {
        name: value for name, value in node.items() if not name.startswith("_")
    }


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
            assert anchor in [re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings], (
                page.name,
                anchor,
            )
