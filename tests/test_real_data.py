"""The video side on real clips, and the engine on the real corpora."""

import itertools

import cv2
import numpy as np
import pytest
from builders import film, table, word_error

from lipnet_visemes.cli.main import main
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Video
from lipnet_visemes.formats.kaldi import read_ark
from lipnet_visemes.formats.media import read_frames
from lipnet_visemes.recogniser.recordings import Opener
from lipnet_visemes.store.cache import Cache
from lipnet_visemes.visemes.maps import load_map
from lipnet_visemes.vision.face_models import FOLDER_VARIABLE, MESH, model_path
from lipnet_visemes.vision.tracking import Job, Tracker

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tracker(shared):
    return lambda paths, track=Tracker(): [t for t, _ in track([Job(path, read_frames(path)) for path in paths])]  # noqa: B008


@pytest.fixture(scope="module")
def images(shared):
    return [frame.image for frame in itertools.islice(read_frames(shared / "data/grid/s1/bbaf2n.mp4"), 20, 40)]


def test_lips_are_where_mediapipe_puts_them(shared, tracker):
    """Points 61, 17, 291, 0, 14 and 13 in two frames, from `FaceMesh(refine_landmarks=True)` of MediaPipe 0.10.21."""
    expected = [
        [[140.3, 219.7], [160.2, 230.0], [177.7, 218.2], [159.3, 214.6], [159.6, 221.1], [159.5, 219.6]],
        [[138.0, 211.7], [158.1, 223.1], [176.6, 211.2], [157.5, 209.2], [157.7, 214.5], [157.6, 214.5]],
    ]
    (track,) = tracker([shared / "data/grid/s1/bbaf2n.mp4"])
    np.testing.assert_allclose(track.lips[[10, 30]][:, [0, 5, 10, 15, 25, 35]], expected, atol=0.3)


def test_landmarks_follow_a_turned_and_enlarged_picture(tracker, images, tmp_path):
    matrix = cv2.getRotationMatrix2D((180, 144), 15, 3) + np.array([[0, 0, 500], [0, 0, 220]])
    large = [cv2.warpAffine(image, matrix, (1280, 720)) for image in images]
    sideways = [np.ascontiguousarray(np.rot90(image, -1)) for image in images]
    paths = film(tmp_path / "a.mp4", images), film(tmp_path / "b.mp4", large), film(tmp_path / "c.mp4", sideways, 90)
    plain, moved, phone = tracker(paths)
    assert np.linalg.norm(plain.lips @ matrix[:, :2].T + matrix[:, 2] - moved.lips, axis=2).mean() < 3 * 0.7
    assert np.linalg.norm(plain.lips - phone.lips, axis=2).mean() < 0.5


def test_gaps_are_counted_bad_videos_named_and_landmarks_cached(images, tmp_path, write, monkeypatch):
    grey = [np.full_like(images[0], 128)] * 3
    gappy = film(tmp_path / "gappy.mp4", grey + images[:5] + grey + images[5:10])
    paths = gappy, film(tmp_path / "grey.mp4", grey), write("text.mp4", "not a video"), write("empty.mpg", "")
    found, *errors = Opener(Cache(tmp_path / "cache"))([lambda path=path: Video(path) for path in paths])
    assert found.track.found.tolist() == ([False] * 3 + [True] * 5) * 2 and found.faceless == 6
    assert "grey.mp4: no face was found in any of its 3 frames" in str(errors[0])
    assert "text.mp4: cannot be read as a video" in str(errors[1]) and "empty.mpg: cannot be read" in str(errors[2])
    monkeypatch.delattr(Tracker, "__call__")
    (again,) = Opener(Cache(tmp_path / "cache"))([lambda: Video(gappy)])
    assert np.array_equal(again.track.lips, found.track.lips)


def test_a_wrong_model_file_is_refused(write, tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(InputError, match="does not hold"):
        model_path(MESH)
    write(MESH, "something else")
    with pytest.raises(InputError, match="SHA-256 differs"):
        model_path(MESH)


def test_grid_from_video(shared, train, capsys, tmp_path):
    root = shared / "data/grid"
    twelve = "callbacks.clustering.size=12", "experiment.published=none"
    twelve += "validation.enough_words=1", "callbacks.evaluation.confidence=false"  # for speed
    run = train("corpus=grid", f"corpus.root={root}", f"corpus.test={root / 'test.list'}", *twelve)
    assert word_error(run) <= 19 and word_error(run, "learned") <= 17
    learned = load_map(str(run / "maps/learned.json"))
    assert all(len(set(map(learned.viseme, group))) == 1 for group in ("bmp", "fv"))
    looks = {row["map"]: float(row["looks"]) for row in table(run / "map-sizes.csv") if row["visemes"] == "12"}
    assert max(looks, key=looks.get) == "learned-12" and {"lee", "fisher"} <= looks.keys()
    rows = [row for row in table(run / "hypotheses.csv") if row["map"] == "phonemes"]
    right = [row for row in rows if row["text"] == row["reference"]]
    errors = []
    for row in right:
        lines = map(str.split, (root / f"alignments/s1/{row['id'][3:]}.align").read_text().splitlines())
        starts = [int(start) / 25000 for start, _, word in lines if word not in ("sil", "sp")]
        errors += [
            abs(float(span.split("-")[0]) - start) for span, start in zip(row["times"].split(), starts, strict=True)
        ]
    assert np.median(errors[1::6] + errors[3::6] + errors[5::6]) < 0.15
    capsys.readouterr()
    files = [root / f"s1/{row['id'][3:]}.mp4" for row in right[:3]] + [shared / "data/grid-originals/s1/bbaf2n.mpg"]
    main(["transcribe", str(run), *map(str, files), "--cache", str(tmp_path)])
    expected = [f"{row['id'][3:]} {row['text']}" for row in right[:3]] + ["bbaf2n bin blue at f two now"]
    assert capsys.readouterr().out.splitlines() == expected


def test_avletters_beats_kaldis_monophones(shared, train):
    assert (
        word_error(train("corpus=avletters", f"corpus.root={shared / 'data/avletters'}", "experiment=recognise")) < 53.9
    )


def test_geometry_with_broken_tracks(shared, train):
    root = shared / "data/grid-geometry"
    run = train(
        "corpus=kaldi", f"corpus.root={root}", "corpus.speakers=[s15]", "experiment=recognise", "model.mixtures=4"
    )
    lengths = {name: len(x) for name, x in read_ark(root / "feats.ark") if name.startswith("s15_")}
    skipped = {row["id"] for row in table(run / "problems.csv") if row["cause"].startswith("too short")}
    assert {name for name, n in lengths.items() if n < 15} <= skipped <= {name for name, n in lengths.items() if n < 45}
    assert skipped and word_error(run) < 60
