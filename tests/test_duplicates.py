"""A test recording that was saved again is not trained on, and another take of its sentence is."""

import re
import shutil

import av
import cv2
import numpy as np
import pytest
from builders import film, table

from lipnet_visemes.cli.main import main
from lipnet_visemes.formats.media import read_frames, write_video

pytestmark = pytest.mark.slow


def remuxed(source, stem):
    with av.open(str(source)) as old, av.open(str(stem.with_suffix(".mkv")), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in old.demux(video=0):
            if packet.size:
                packet.stream = stream
                new.mux(packet)
    return stem.with_suffix(".mkv")


def encoded_again(source, stem):
    write_video(stem.with_suffix(".mp4"), [(frame.image, frame.time) for frame in read_frames(source)], 25)
    return stem.with_suffix(".mp4")


def edited(source, stem):
    """Trimmed, shrunk and brightened."""
    images = [cv2.resize(frame.image, None, fx=0.8, fy=0.8) for frame in read_frames(source)][4:]
    return film(stem.with_suffix(".mov"), [cv2.convertScaleAbs(image, beta=12) for image in images])


@pytest.mark.parametrize("corpus", ["grid/s1", "italian/clips"])
def test_copies_of_test_videos_are_skipped(shared, train, tmp_path, write, corpus):
    videos = sorted((shared / "data" / corpus).iterdir())[::15][:20]
    rows = [(path.stem, path, "train" if n > 2 else "test") for n, path in enumerate(videos)]
    ways = dict(zip([remuxed, encoded_again, edited], videos, strict=False))
    rows += [(way.__name__, way(path, tmp_path / way.__name__), "train") for way, path in ways.items()]
    # Each has a text of its own, so that only what it shows can give a copy away.
    texts = [f"{a} {b}" for a in "bin lay set place red".split() for b in "one two three four five".split()]
    lines = (f"{name},s,{text},{path},{side}\n" for (name, path, side), text in zip(rows, texts, strict=False))
    manifest = write("manifest.csv", "id,speaker,text,path,split\n" + "".join(lines))
    run = train("corpus=manifest", f"corpus.root={manifest}", "experiment=recognise", "model.mixtures=1")
    assert {row["id"]: row["cause"] for row in table(run / "problems.csv") if row["action"] == "skipped"} == {
        way.__name__: f"it holds the same data as {path.stem}, of the test set" for way, path in ways.items()
    }


def test_features_that_were_stored_more_coarsely_are_skipped(toy, train):
    toy.put("ann_0", np.load(toy.folder / "ann_17.npy").astype(np.float16))
    (problem,) = table(train(*toy.overrides(), "experiment=recognise") / "problems.csv")
    assert (problem["id"], problem["cause"]) == ("ann_0", "it holds the same data as ann_17, of the test set")


def test_a_split_that_is_drawn_at_random_keeps_copies_together(toy, train, write):
    for n in range(10):
        shutil.copy(toy.folder / f"ann_{n}.npy", toy.folder / f"ann_{n + 10}.npy")
        toy.put(f"ann_{n + 10}", None, toy.rows[f"ann_{n}"].split(",")[2], "train")
    overrides = toy.overrides()
    write("manifest.csv", "id,speaker,text,path\n" + "".join(row.rsplit(",", 1)[0] + "\n" for row in toy.rows.values()))
    sides = {row["id"]: row["side"] for row in table(train(*overrides, "experiment=recognise") / "split.csv")}
    assert len(sides) == 60 and [sides[f"ann_{n}"] for n in range(10)] == [sides[f"ann_{n + 10}"] for n in range(10)]


def test_avletters_repetitions_stay_apart(shared, capsys, tmp_path):
    assert main(["check", "corpus=avletters", f"corpus.root={shared / 'data/avletters'}", f"cache={tmp_path}"]) == 0
    assert "780 utterances" in capsys.readouterr().out


def test_italian_sessions_stay_apart(shared, capsys, tmp_path, write):
    """Session 7 is made of clips of p01's other sessions, and p03 has four clips twice. The rest are new takes."""
    root = shared / "data/italian"
    odd_sessions = [path.stem for path in (root / "clips").iterdir() if int(path.stem.split("_")[1][1:]) % 2]
    tested = write("test.list", "\n".join(odd_sessions))
    settings = f"corpus.root={root}", f"language.lexicon={root / 'lexicon.txt'}", f"corpus.test={tested}"
    main(["check", "corpus=manifest", *settings, f"cache={tmp_path}"])
    *problems, _ = capsys.readouterr().out.splitlines()
    pairs = [
        re.fullmatch(r"(\w+): it holds the same data as (\w+), of the test set", line).groups() for line in problems
    ]
    assert len(pairs) == 11
    for pair in pairs:
        a, b = (np.array([x.image for x in read_frames(root / f"clips/{name}.mp4")], float) for name in pair)
        assert np.corrcoef((a - a.mean(0)).ravel(), (b - b.mean(0)).ravel())[0, 1] > 0.95
