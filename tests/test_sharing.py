"""A run that is handed to someone else shows no one's face or mouth, and no folder of the user's."""

import base64
import re
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from builders import Toy, about, table

from lipnet_visemes.cli.main import main
from lipnet_visemes.store.places import shareable

pytestmark = pytest.mark.slow


def mentions(folder, text):
    return [path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


@pytest.mark.parametrize("home", ["ann-smith", "elsewhere"])
def test_no_file_of_a_sweep_or_its_runs_names_the_users_folders(tmp_path, write, monkeypatch, home):
    monkeypatch.setenv("HOME", str(tmp_path / home))
    (folder := tmp_path / "ann-smith/lip data").mkdir(parents=True)
    toy = Toy(folder)
    (folder / "ann_0.npy").unlink()
    settings = (
        *toy.overrides(),
        f"units={write('ann-smith/map.csv', 'lips p b m')}",
        f"corpus.test={write('ann-smith/test.list', 'bob_1')}",
        f"cache={tmp_path}/ann-smith/cache",
        f"out={tmp_path}/ann-smith/sweep",
    )
    command = [sys.executable, "-m", "lipnet_visemes", "train", "-m", "model.states=0,3", "experiment=recognise"]
    done = subprocess.run([*command, *settings], capture_output=True, text=True)
    sweep = shutil.move(tmp_path / "ann-smith/sweep", tmp_path / "handed over")
    assert done.returncode == 1 and not mentions(sweep, "ann-smith") and not mentions(sweep, str(tmp_path)), done.stderr
    (run,) = sweep.glob("manifest-*")
    assert "/ann_0.npy: there is no such file" in table(run / "problems.csv")[0]["cause"]
    assert main(["export", str(run), "--out", str(tmp_path / "export")]) == 0
    assert len(list((tmp_path / "export/htk/features").iterdir())) == 59


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("/mnt/ann/lip data/a.mp4: there is no such file", "…/a.mp4: there is no such file"),
        ("corpus.root=/mnt/ann/clips units=[/mnt/ann/a.csv,lee]", "corpus.root=…/clips units=[…/a.csv,lee]"),
        ("C:\\Users\\ann\\a.mp4: is damaged", "…/a.mp4: is damaged"),
        ("/mnt/ann/clips/", "…/clips"),
        *((text, text) for text in ("data/grid/s1/a.mp4", "/p/ and /b/ look alike", "and/or 3/4")),
    ],
)
def test_paths_in_messages(text, shared):
    assert shareable(text) == shared


def skin(run):
    """How many pixels of the run's pictures, in its files and in its page, have the colours of skin or lips."""
    contents = [path.read_bytes() for path in run.rglob("*") if path.suffix in (".png", ".jpg")]
    contents += map(
        base64.b64decode, re.findall(r"data:image/(?:png|jpeg);base64,([^\"]+)", (run / "report.html").read_text())
    )
    pictures = [cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR).astype(int) for content in contents]
    return sum(
        ((r > g + 15) & (g > b) & (r > 60) & (r < 2 * g)).sum() for b, g, r in (x.transpose(2, 0, 1) for x in pictures)
    )


def test_people_are_pictured_only_on_request(shared, train):
    settings = "corpus=grid", f"corpus.root={shared / 'data/grid'}", "corpus.max_per_speaker=20", "model.mixtures=1"
    plain, pictured = (train(*settings, "experiment=recognise", *more) for more in ([], ["report.pictures=true"]))
    assert about(plain)["worst_tracked"] == about(pictured)["worst_tracked"] != {}
    assert skin(pictured) > 100_000 and skin(plain) < 500
