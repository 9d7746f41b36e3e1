"""Damage that leaves a file readable."""

import shutil

import numpy as np
import pytest
from builders import about

from lipnet_visemes.cli.main import main
from lipnet_visemes.store.cache import Cache


def flip(path, place):
    content = bytearray(path.read_bytes())
    content[place] ^= 1
    path.write_bytes(content)


def test_no_changed_byte_of_a_cache_entry_is_believed(tmp_path):
    cache, arrays = Cache(tmp_path), {"points": np.arange(6, dtype=np.float32).reshape(3, 2), "found": np.ones(3, bool)}
    cache.put("tracks", "a", arrays)
    (path,) = tmp_path.rglob("*.safetensors")
    for place in range(path.stat().st_size):
        flip(path, place)
        np.testing.assert_equal(cache.remember("tracks", "a", lambda: arrays), arrays)
        np.testing.assert_equal(cache.get("tracks", "a"), arrays)
    shutil.copy(path, path.with_stem("b"))
    assert cache.get("tracks", "b") is None


def test_every_file_of_a_model_is_checked_by_every_command(toy, train, tmp_path):
    run, clip = train(*toy.overrides(), "experiment=recognise"), str(toy.folder / "ann_16.npy")
    files = sorted((run / "models").iterdir())
    assert len(files) == len(about(run)["checksums"]) == 4
    for path in files:
        flip(path, place := path.read_bytes().rindex(b"0") if path.suffix == ".json" else -4)
        for command, *more in ["transcribe", clip], ["align", clip, "--out", str(tmp_path / "a")], ["export"]:
            with pytest.raises(SystemExit, match=f"models/{path.name} does not match its checksum"):
                main([command, str(run), *more])
        flip(path, place)
    assert main(["transcribe", str(run), clip]) == 0
