"""Video is read as a player shows it, and its sound stays with its pictures."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from builders import film

from lipnet_visemes.formats.clips import Video
from lipnet_visemes.formats.media import read_frames
from lipnet_visemes.formats.mouths import read_mouth
from lipnet_visemes.formats.sound import SAMPLE_RATE, read_sound
from lipnet_visemes.recogniser.videos import given_track

COARSE = np.random.default_rng(0).integers(30, 220, (3, 4, 3), np.uint8)
PICTURE = cv2.resize(COARSE, (96, 64), interpolation=cv2.INTER_CUBIC)
FLASHES = 0.4, 1.6, 2.8  # seconds at which the picture is white and a tone starts


def difference(a, b):
    assert a.shape == b.shape
    return abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_the_display_matrix_turns_and_mirrors(tmp_path, quarters, mirrored):
    """FFmpeg's matrix turns the stored picture anticlockwise, and then mirrors it."""
    stored = np.rot90(PICTURE[:, ::-1] if mirrored else PICTURE, -quarters)
    path = film(tmp_path / "a.mp4", [np.ascontiguousarray(stored)] * 2, 90 * quarters, mirrored)
    frame = next(read_frames(path))
    assert difference(frame.image, PICTURE) < 3
    assert np.corrcoef(frame.planes[0].ravel(), cv2.cvtColor(PICTURE, cv2.COLOR_RGB2GRAY).ravel())[0, 1] > 0.99


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
@pytest.mark.parametrize("width", [48, 72, 128])
def test_pixels_that_are_not_square_are_made_so(tmp_path, width, suffix):
    path = film(tmp_path / f"a{suffix}", [cv2.resize(PICTURE, (width, 64))] * 2, aspect=Fraction(96, width))
    assert difference(next(read_frames(path)).image, PICTURE) < 3


def test_a_squeezed_and_turned_picture_keeps_the_users_landmarks_in_place(tmp_path):
    upright = np.zeros((96, 64, 3), np.uint8)
    upright[60:68, 20:28] = 255
    squeezed = cv2.resize(upright, (64, 48), interpolation=cv2.INTER_AREA)
    path = film(tmp_path / "a.mp4", [np.ascontiguousarray(np.rot90(squeezed, -1))] * 2, 90, aspect=Fraction(2))
    assert difference(next(read_frames(path)).image, upright) < 2
    corners = [[19.5, 29.5], [27.5, 29.5], [27.5, 33.5], [19.5, 33.5]]  # of the square in `squeezed`
    np.save(tmp_path / "marks.npy", np.array([corners] * 2))
    track = given_track(Video(path, landmarks=tmp_path / "marks.npy"), None)
    np.testing.assert_allclose(track.points[0], [[19.5, 59.5], [27.5, 59.5], [27.5, 67.5], [19.5, 67.5]], atol=0.01)


@pytest.mark.parametrize("top_first", [True, False])
def test_interlaced_frames_lose_their_combs(tmp_path, top_first):
    def bar(field):
        picture = np.full((64, 160, 3), 40, np.uint8)
        picture[:, 6 * field :][:, :24] = 220
        return picture

    graph = av.filter.Graph()
    source = graph.add_buffer(width=160, height=64, format="yuv420p", time_base=Fraction(1, 25))
    graph.link_nodes(source, graph.add("setfield", "tff" if top_first else "bff"), graph.add("buffersink")).configure()
    with av.open(str(tmp_path / "a.mpg"), "w") as file:
        stream = file.add_stream("mpeg2video", 25, {"flags": "+ilme+ildct"}, width=160, height=64, bit_rate=4_000_000)
        for n in range(10):
            woven = bar(2 * n + 1)
            woven[not top_first :: 2] = bar(2 * n)[not top_first :: 2]
            frame = av.VideoFrame.from_ndarray(woven, "rgb24").reformat(format="yuv420p")
            frame.pts, frame.time_base = n, Fraction(1, 25)
            graph.vpush(frame)
            file.mux(stream.encode(graph.vpull()))
        file.mux(stream.encode(None))
    with av.open(str(tmp_path / "a.mpg")) as file:
        combed = [frame.to_ndarray(format="rgb24") for frame in file.decode()]
    frames = list(read_frames(tmp_path / "a.mpg"))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(10) / 25)
    assert min(difference(picture, bar(2 * n)) for n, picture in enumerate(combed)) > 6
    assert max(difference(frame.image, bar(2 * n)) for n, frame in enumerate(frames)) < 2.5


def record(path, picture_times, sound_spans, offset=0):
    """Flashes with a tone, of which only the pictures at these times and these spans of the sound were kept."""
    rate, block = 48_000, 960
    with av.open(str(path), "w") as file:
        video = file.add_stream("h264", 25, {"bf": "0"}, width=32, height=32)
        video.codec_context.time_base = Fraction(1, 1000)
        audio = file.add_stream("pcm_s16le" if path.suffix == ".mkv" else "aac", rate, layout="mono")
        for time in picture_times:
            is_lit = any(-0.001 < time - flash < 0.199 for flash in FLASHES)
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), 230 if is_lit else 20, np.uint8), "rgb24")
            frame.pts, frame.time_base = round(1000 * (time + offset)), Fraction(1, 1000)
            file.mux(video.encode(frame))
        for first in (n for start, end in sound_spans for n in range(round(start * rate), round(end * rate), block)):
            times = (first + np.arange(block)) / rate
            is_on = sum((times >= flash) & (times < flash + 0.2) for flash in FLASHES)
            samples = (20_000 * is_on * np.sin(2000 * np.pi * times)).astype(np.int16)
            frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
            frame.sample_rate, frame.pts, frame.time_base = rate, first + offset * rate, Fraction(1, rate)
            file.mux(audio.encode(frame))
        file.mux([*video.encode(None), *audio.encode(None)])
    return path


def onsets(is_on, rate):
    on = np.flatnonzero(is_on) / rate
    return on[np.diff(on, prepend=-1) > 0.1]


EVEN = np.arange(85) / 25
UNEVEN = [time for n, time in enumerate(EVEN) if n % 10 not in (3, 7) and not 20 < n < 35]


@pytest.mark.parametrize(
    ("name", "picture_times", "sound_spans", "offset"),
    [
        ("plain.mp4", EVEN, [(0, 3.4)], 0),
        ("late-sound.mkv", EVEN, [(0.3, 3.4)], 0),
        ("late-sound.mp4", EVEN, [(0.3, 3.4)], 0),
        ("late-picture.mkv", EVEN[8:], [(0, 3.4)], 0),
        ("late-picture.mp4", EVEN[8:], [(0, 3.4)], 0),
        ("gaps-in-sound.mkv", EVEN, [(0, 0.8), (1.3, 2), (2.1, 3.4)], 0),
        ("variable-rate.mp4", UNEVEN, [(0, 3.4)], 0),
        ("broadcast.ts", UNEVEN, [(0.2, 3.4)], 3600),
    ],
)
@pytest.mark.parametrize("start", [0, 1.2])
def test_sound_and_picture_keep_their_times(tmp_path, name, picture_times, sound_spans, offset, start):
    video = Video(record(tmp_path / name, picture_times, sound_spans, offset), start)
    mouth, sound = read_mouth(video), read_sound(video)
    expected = [flash - start for flash in FLASHES if flash > start]
    assert mouth.frame_rate == 25
    assert onsets(mouth.frames.mean((1, 2, 3)) > 128, 25) == pytest.approx(expected)
    assert onsets(abs(sound) > 0.3, SAMPLE_RATE) == pytest.approx(expected, abs=0.005)
