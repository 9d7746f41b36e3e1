import inspect
import re
from pathlib import Path

import pytest
from hydra import compose, initialize_config_dir
from hydra.utils import get_object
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
        "language",
        "validation",
        "study",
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
