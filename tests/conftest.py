import os
import re
from pathlib import Path

import pytest
import torch
from builders import Toy

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads this as it is imported


@pytest.fixture(scope="session", autouse=True)
def state_folder(tmp_path_factory):
    """Keep the notes of where test corpora are out of the user's own folders."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def shared():
    folder = os.environ.get("LIPNET_VISEMES_SHARED")
    if not folder:
        pytest.skip("needs real data: set LIPNET_VISEMES_SHARED to the folder that holds data/ and reference/")
    return Path(folder).resolve()


@pytest.fixture
def two_threads():
    """For tests of work that is spread over the cores, whatever `OMP_NUM_THREADS` is."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def train(tmp_path_factory):
    """Run the main job in this process, as `train.py` would with these overrides. Returns the run folder.

    A learned map doubles the work, so there is one only if the test `learns`, or gives a size or a clusterer.
    """
    from lipnet_visemes import running
    from lipnet_visemes.configuration.composing import Request, composed
    from lipnet_visemes.configuration.overrides import prepared

    cache = tmp_path_factory.mktemp("cache")

    def train(*overrides, learns=False):
        if not (
            learns or any(re.match(r"callbacks.clustering.(size|method)|experiment=(?!compare)", x) for x in overrides)
        ):
            overrides = *overrides, "callbacks.clustering.size=null"
        request = Request(prepared([f"out={tmp_path_factory.mktemp('run')}", f"cache={cache}", *overrides]))
        return running.run(composed(request), request)

    return train


@pytest.fixture
def toy(tmp_path):
    return Toy(tmp_path)
