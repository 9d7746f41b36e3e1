"""Videos and folders that show only a mouth."""

import cv2
import numpy as np
import pytest
from builders import about, film, mouth_corpus, table, word_error

from lipnet_visemes.cli.main import main
from lipnet_visemes.errors import InputError

pytestmark = pytest.mark.slow

QUICK = "experiment=recognise", "model.mixtures=1", "validation.folds=2"


def as_array(stem, frames):
    np.save(stem, frames)
    return stem.with_suffix(".npy")


def as_video(stem, frames):
    return film(stem.with_suffix(".mp4"), frames)


def as_a_detectors_crops(stem, frames):
    rng = np.random.default_rng(int(stem.name[-3:]))
    size = np.array(frames.shape[2:0:-1]) * rng.uniform(0.7, 1.6)
    stem.mkdir()
    for n, frame in enumerate(frames, 1):
        width, height = (size + rng.integers(-4, 5, 2)).astype(int)
        cv2.imwrite(str(stem / f"color_{n:03}.png"), cv2.resize(frame[..., ::-1], (width, height)))
    return stem


@pytest.fixture(scope="module")
def from_arrays(train, tmp_path_factory):
    return train(*mouth_corpus(tmp_path_factory.mktemp("arrays"), as_array), *QUICK)


@pytest.mark.parametrize("save", [as_video, as_a_detectors_crops])
def test_they_train_and_transcribe_as_arrays_do_with_no_setting(train, from_arrays, tmp_path, capsys, save):
    run = train(*mouth_corpus(tmp_path, save), *QUICK)
    assert about(run)["utterances"] == about(from_arrays)["utterances"] and not table(run / "problems.csv")
    assert word_error(run) < word_error(from_arrays) + 5 < 30
    rows, paths = table(run / "hypotheses.csv"), {row["id"]: row["path"] for row in table(tmp_path / "manifest.csv")}
    capsys.readouterr()
    assert main(["transcribe", str(run), *(str(tmp_path / paths[row["id"]]) for row in rows)]) == 0
    assert capsys.readouterr().out.splitlines() == [f"{row['id']} {row['text']}" for row in rows]


def test_a_face_is_not_read_as_a_mouth(shared, from_arrays, capsys):
    assert main(["transcribe", str(from_arrays), str(shared / "data/grid/s1/bbaf2n.mp4")]) == 1
    assert "its 360x288 pictures show more than a mouth" in capsys.readouterr().err


@pytest.fixture
def italian(shared):
    root = shared / "data/italian"
    language = f"language.lexicon={root / 'lexicon.txt'}", f"language.vowels={root / 'vowels.txt'}"
    return "corpus=manifest", f"corpus.root={root}", *language


def test_the_italian_recordings_are_all_used(train, italian):
    run = train(*italian, "experiment=recognise", "model.mixtures=1", "validation.enough_words=1")
    assert len(table(run / "split.csv")) == 466 and not table(run / "problems.csv")


def test_a_mouth_is_not_tracked_as_a_face(train, italian):
    with pytest.raises(InputError, match="no face"):
        train(*italian, "corpus.pictures=faces", "corpus.speakers=[p02,p05]", "corpus.max_per_speaker=8")
