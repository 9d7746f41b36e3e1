"""The person-specific trackers, against the face mesh on clips that they did not learn from."""

import json

import av
import cv2
import numpy as np
import pytest
from builders import film, table

from lipnet_visemes.cli.main import main
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Video
from lipnet_visemes.formats.frames import in_colour
from lipnet_visemes.formats.landmarks import read_landmarks
from lipnet_visemes.formats.media import read_frames, write_video
from lipnet_visemes.recogniser.recordings import Opener
from lipnet_visemes.recogniser.settings import TrackingSettings
from lipnet_visemes.recogniser.trackers import Trackers
from lipnet_visemes.store import spool
from lipnet_visemes.store.cache import Cache
from lipnet_visemes.vision import tracking
from lipnet_visemes.vision.aam import Aam
from lipnet_visemes.vision.aam_fitting import Fitter
from lipnet_visemes.vision.windows import Window


@pytest.fixture(scope="module")
def clips(shared):
    return sorted((shared / "data/grid/s1").iterdir())[::60]


@pytest.fixture(scope="module")
def opener(clips, tmp_path_factory):
    cache = Cache(tmp_path_factory.mktemp("cache"))

    def opener(name, lessons=clips[:12], **settings):
        trackers = Trackers(name, TrackingSettings(**settings))
        trackers.learn_from({"s1": {path.stem: lambda path=path: Video(path) for path in lessons}})
        open_all = Opener(cache, None, trackers)
        return lambda *videos: open_all(
            [lambda v=v: v if isinstance(v, Video) else Video(v) for v in videos], speakers=["s1"] * len(videos)
        )

    return opener


@pytest.fixture(scope="module")
def images(clips):
    return [frame.image for frame in read_frames(clips[-1])][15:55]


def distance(a, b):
    return np.linalg.norm(a - b, axis=-1).mean()


@pytest.mark.parametrize(
    ("name", "refine"), [("linear_predictors", False), ("linear_predictors", True), ("aam", False)]
)
def test_followers_stay_near_the_mesh_without_calling_on_it(opener, clips, name, refine):
    ours, mesh = (
        [r.track for r in open_videos(*clips[12:])]
        for open_videos in (opener(name, refine=refine), opener("face_mesh"))
    )
    assert max(distance(a.lips, b.lips) for a, b in zip(ours, mesh, strict=True)) < 1
    assert np.mean([track.meshed for track in ours]) < 0.03
    jitter = [
        np.mean([abs(np.diff(track.lips[-12:], 2, axis=0)).mean() for track in tracks]) for tracks in (ours, mesh)
    ]
    assert refine or name == "aam" or jitter[0] < jitter[1]


@pytest.mark.parametrize("speaker", ["s26", "s4"])
def test_other_people_get_their_own_tracker_or_else_the_mesh(opener, shared, speaker):
    videos = sorted((shared / "data/grid-originals" / speaker).iterdir())
    (mesh,), (learned,), (stranger,) = (
        o(videos[-1])
        for o in (opener("face_mesh"), opener("linear_predictors", videos[:1]), opener("linear_predictors"))
    )
    assert stranger.track.meshed.all() and distance(stranger.track.lips, mesh.track.lips) < 0.1
    assert (
        distance(learned.track.lips, mesh.track.lips) < (3 if speaker == "s4" else 1.5)
        and learned.track.meshed.mean() < 0.5
    )


def test_hd_turned_and_unevenly_timed_video(opener, images, tmp_path):
    matrix = cv2.getRotationMatrix2D((180, 144), 10, 3.5) + np.array([[0, 0, 700], [0, 0, 380]])
    large = film(tmp_path / "hd.mp4", [cv2.warpAffine(image, matrix, (1920, 1080)) for image in images])
    phone = film(tmp_path / "phone.mp4", [np.ascontiguousarray(np.rot90(image, -1)) for image in images], 90)
    kept = [n for n in range(40) if n not in (9, 10, 25)]
    write_video(tmp_path / "uneven.mp4", [(images[n], n / 25) for n in kept], 25)
    plain, hd, turned, uneven = opener("linear_predictors")(
        film(tmp_path / "a.mp4", images), large, phone, tmp_path / "uneven.mp4"
    )
    assert distance(plain.track.lips @ matrix[:, :2].T + matrix[:, 2], hd.track.lips) < 3.5 * 0.7
    assert distance(plain.track.lips, turned.track.lips) < 0.4 > distance(plain.track.lips[kept], uneven.track.lips)
    assert (uneven.frames, uneven.frame_rate) == (40, 25) and max(clip.track.meshed.sum() for clip in (hd, turned)) <= 2
    for other in hd, turned:
        assert abs(next(other.pieces()).frames.astype(int) - next(plain.pieces()).frames).mean() < 5


@pytest.mark.parametrize("name", ["linear_predictors", "face_mesh"])
def test_grey_frames_and_a_face_that_leaves_a_second_one_are_counted_gaps(opener, images, shared, tmp_path, name):
    other = next(read_frames(shared / "data/grid-originals/s26/bgbsza.mpg")).image
    other = cv2.copyMakeBorder(cv2.resize(other[:, 60:300], (192, 230)), 29, 29, 0, 0, cv2.BORDER_REPLICATE)
    both = [np.hstack([image[:, :272] * (not 15 <= n < 25), other]) for n, image in enumerate(images)]
    both[:3] = [np.full_like(both[0], 128)] * 3
    crowded, plain = opener(name)(film(tmp_path / "two.mp4", both), film(tmp_path / "one.mp4", images))
    assert np.flatnonzero(~crowded.track.found).tolist() == [0, 1, 2, *range(15, 25)]
    assert distance(crowded.track.lips[crowded.track.found], plain.track.lips[crowded.track.found]) < 1
    if name != "face_mesh":
        (late,) = opener(name)(film(tmp_path / "late.mp4", both[15:]))
        assert np.flatnonzero(late.track.found).tolist() == list(range(10, 25))
        assert distance(late.track.lips[10:], plain.track.lips[25:]) < 1


def test_mouths_are_the_same_from_the_spool_and_from_a_second_reading(clips, images, tmp_path, monkeypatch):
    video = film(tmp_path / "long.mp4", (images + images[::-1]) * 4)
    trackers = Trackers("linear_predictors")
    trackers.learn_from({"s1": {path.stem: lambda path=path: Video(path) for path in clips[:3]}})
    (first,), (cached,) = (Opener(Cache(tmp_path / "a"), None, trackers)([lambda: Video(video)]) for _ in range(2))
    monkeypatch.setattr(spool, "_MOST_BYTES", 4_000_000)
    (full,) = Opener(Cache(tmp_path / "b"), None, trackers)([lambda: Video(video)])
    again = [list(recording.pieces()) for recording in (cached, full)]
    video.unlink()
    assert [len(piece.frames) for piece in first.pieces()] == [250, 70]
    for pieces in again:
        assert all(
            np.array_equal(a.frames, b.frames) and np.array_equal(a.landmarks, b.landmarks)
            for a, b in zip(first.pieces(), pieces, strict=True)
        )


@pytest.mark.parametrize("form", ["csv", "pts"])
def test_a_tracker_learns_the_users_own_scheme(opener, clips, tmp_path, write, form):
    def scheme(track):
        """Two eye corners, and then 17 points between the mesh's."""
        return np.concatenate([track.eyes, (track.lips[:, :34:2] + track.lips[:, 1:34:2]) / 2], axis=1)

    mesh, rows = opener("face_mesh")(*clips[:3], clips[-1]), ["Id;Frame;" + ";".join(f"X{n};Y{n}" for n in range(19))]
    for path, recording in zip(clips[:3], mesh, strict=False):
        for n, frame in list(enumerate(read_frames(path)))[14:54:4]:
            points = scheme(recording.track)[n]
            rows.append(f"{path.stem};{n};" + ";".join(f"{x:.2f}".replace(".", ",") for x in points.ravel()))
            write(
                f"pts/s1/{path.stem}{n}.pts",
                "version: 1\r\nn_points:  19\r\n{\r\n" + "".join(f"{x} {y}\r\n" for x, y in points + 1) + "}",
            )
            cv2.imwrite(str(tmp_path / f"pts/s1/{path.stem}{n}.png"), frame.image[..., ::-1])
    labels = write("labels.csv", "\n".join(rows)) if form == "csv" else tmp_path / "pts"
    (ours,) = opener("linear_predictors", labels=str(labels), lips=[2, 18])(clips[-1])
    assert (
        str(ours.form) == "video of a face with 17 landmarks"
        and distance(ours.track.points, scheme(mesh[-1].track)) < 1
    )


def test_track_writes_landmarks_that_stand_in_for_tracking(opener, clips, tmp_path, capsys, write):
    command = [
        "track",
        *map(str, clips[:2]),
        str(write("bad.mp4", "x")),
        "--out",
        str(tmp_path / "out"),
        "--cache",
        str(tmp_path),
    ]
    assert main(command) == 1 and "bad.mp4: cannot be read" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="already there"):
        main(command)
    marks, drawn = (tmp_path / "out" / (clips[0].stem + suffix) for suffix in (".csv", ".tracked.mp4"))
    (mesh,), (given, part) = (
        opener("face_mesh")(clips[0]),
        opener("aam")(Video(clips[0], landmarks=marks), Video(clips[0], 1, 2, landmarks=marks)),
    )
    assert distance(read_landmarks(marks).points, mesh.track.lips) < 1 and len(table(marks)) == 75
    np.testing.assert_allclose(given.track.lips, read_landmarks(marks).points, atol=1e-4)
    np.testing.assert_array_equal(part.track.lips, given.track.lips[25:50])
    x, y = given.track.lips[40, 5].round().astype(int)
    before, after = (list(read_frames(path))[40].image[y, x].astype(int) for path in (clips[0], drawn))
    assert after[1] - after[0] > before[1] - before[0] + 15
    np.save(tmp_path / "short.npy", mesh.track.lips[:70])
    (error,) = opener("face_mesh")(Video(clips[0], landmarks=tmp_path / "short.npy"))
    assert isinstance(error, InputError) and "landmarks for 70 frames, but" in str(error)


@pytest.mark.slow
def test_a_run_keeps_its_trackers_and_shows_its_worst_frames(shared, train, tmp_path, capsys):
    root = shared / "data/grid"
    run = train(
        "corpus=grid", f"corpus.root={root}", "corpus.max_per_speaker=40", "experiment=recognise", "model.mixtures=1"
    )
    rows = table(run / "hypotheses.csv")[:2]
    capsys.readouterr()
    main(
        [
            "transcribe",
            str(run),
            *(str(root / f"s1/{row['id'][3:]}.mp4") for row in rows),
            "--json",
            "--cache",
            str(tmp_path),
        ]
    )
    assert [transcript["text"] for transcript in json.loads(capsys.readouterr().out)] == [row["text"] for row in rows]
    worst = max(table(run / "tracking.csv"), key=lambda row: float(row["doubt"]))
    assert f"{worst['id']}, frame {worst['worst_frame']}" in (run / "report.html").read_text()


def test_an_aam_fits_a_picture_that_it_drew():
    rng, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 10, endpoint=False)
    y, x = np.mgrid[:96, :96]

    def face(opening, cx=48, cy=48):
        picture = np.exp(-(((x - cx) / 16) ** 2) - ((y - cy) / (8 + 4 * opening)) ** 2) + 0.3 * np.sin((x - cx) / 7)
        ring = np.column_stack([16 * np.cos(angles), (8 + 4 * opening) * np.sin(angles)])
        return picture[..., None].astype(np.float32), np.vstack([ring, 2 * ring]) + np.array([cx, cy])

    aam = Aam.fit(*map(np.array, zip(*map(face, rng.uniform(-1, 1, 30)), strict=True)), 1, 1)
    pictures, truth = map(np.array, zip(face(0.8, 51, 46), face(-0.5, 46, 49), strict=True))
    start = np.array([face(0)[1]] * 2)
    fitted = Fitter(aam)(pictures, start, 25)
    assert distance(fitted, truth) < 0.15 and (aam.error(pictures, fitted) < aam.error(pictures, start) / 10).all()


@pytest.mark.parametrize(
    ("codec", "pixels", "space"),
    [("h264", "yuv420p", 1), ("h264", "yuv420p", 6), ("mjpeg", "yuvj420p", 5), ("ffv1", "gray", 2)],
)
def test_colours_cut_from_the_planes_are_ffmpegs(tmp_path, codec, pixels, space):
    image = cv2.resize(
        np.random.default_rng(0).integers(30, 220, (3, 4, 3), np.uint8), (160, 120), interpolation=cv2.INTER_CUBIC
    )
    with av.open(str(tmp_path / "a.mkv"), "w") as file:
        stream = file.add_stream(codec, 25, width=160, height=120, pix_fmt=pixels)
        stream.codec_context.colorspace = space
        file.mux([*stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")), *stream.encode(None)])
    (frame,), window = read_frames(tmp_path / "a.mkv"), Window(80, 60, 90, 0.2)
    assert abs(in_colour([window.of(frame, (80, 60))])[0].astype(int) - window.cut(frame.image, (80, 60))).mean() < 1.6


def test_a_damaged_clip_is_not_learned_from(opener, shared):
    videos = sorted((shared / "data/grid-originals/s1").iterdir())
    *_, damaged, sound = (recording.track for recording in opener("linear_predictors", videos)(*videos))
    assert (damaged.meshed | ~damaged.found).mean() > 0.8 and not sound.meshed.any()


@pytest.mark.usefixtures("two_threads")
def test_processes_and_threads_give_the_same_tracks_and_mouths(clips, shared, write, tmp_path, monkeypatch):
    videos = [*clips[:3], shared / "data/grid-originals/s1/lrarzn.mpg", write("bad.mp4", "x")]
    trackers, loads = Trackers("linear_predictors"), {path.stem: lambda path=path: Video(path) for path in videos}
    trackers.learn_from({"s1": loads})
    *threaded, _ = Opener(Cache(tmp_path / "a"), None, trackers)(list(loads.values()))
    monkeypatch.setattr(tracking, "_WORTH_A_FORK", 1)
    *forked, error = Opener(Cache(tmp_path / "b"), None, trackers)(list(loads.values()))
    assert "bad.mp4: cannot be read" in str(error) and forked[-1].faceless == 12
    for a, b in zip(threaded, forked, strict=True):
        assert np.array_equal(a.track.points, b.track.points)
        assert np.array_equal(next(a.pieces()).frames, next(b.pieces()).frames)


@pytest.mark.parametrize(("left", "top"), [(4, 970), (900, 480), (1780, 0)])
def test_a_face_48_pixels_wide_is_found_anywhere_in_1080p_and_again_after_a_gap(clips, tmp_path, left, top):
    originals = [frame.image for frame in read_frames(clips[0])][30:36]
    frames = np.full((len(originals), 1080, 1920, 3), 128, np.uint8)
    for n in 0, 1, 4, 5:
        frames[n, top : top + 108, left : left + 135] = cv2.resize(originals[n], (135, 108), None, 0, 0, cv2.INTER_AREA)
    paths = film(tmp_path / "near.mp4", originals), film(tmp_path / "far.mp4", list(frames))
    (near, _), (far, _) = tracking.Tracker()([tracking.Job(path, read_frames(path)) for path in paths])
    assert far.found.tolist() == [True, True, False, False, True, True]
    expected = (near.lips + 0.5) * 135 / 360 - 0.5 + (left, top)
    assert np.linalg.norm(far.lips - expected, axis=2)[far.found].mean() < 1
