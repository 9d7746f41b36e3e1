import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    folder = os.environ.get("LIPNET_VISEMES_SHARED")
    if not folder:
        pytest.skip("needs real data: set LIPNET_VISEMES_SHARED to the folder that holds data/ and reference/")
    return Path(folder).resolve()


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
