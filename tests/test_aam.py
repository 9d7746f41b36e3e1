import cv2
import numpy as np
import pytest

from lipnet_visemes.corpora.mouths import Face, render
from lipnet_visemes.devices import CPU
from lipnet_visemes.recogniser.encoding import ENCODERS
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.store.cache import Cache
from lipnet_visemes.vision.aam import Aam
from lipnet_visemes.vision.tracks import Track
from lipnet_visemes.vision.warp import barycentric, sample
from lipnet_visemes.vision.windows import Window


@pytest.fixture(scope="module")
def poses():
    return np.random.default_rng(0).random((400, 5))


@pytest.fixture(scope="module")
def mouth(poses):
    rng = np.random.default_rng(1)
    return render(poses, Face.draw(rng), rng)


def test_an_affine_warp_equals_opencvs():
    image = cv2.GaussianBlur(np.random.default_rng(0).random((60, 70, 3), np.float32), (0, 0), 2)
    square = np.array([[0, 0], [19, 0], [0, 14], [19, 14], [8, 6.5]])
    matrix = np.array([[1.5, 0.5, 10], [-0.25, 2, 12]])
    mask, weights = barycentric(square, np.array([[0, 1, 4], [1, 3, 4], [3, 2, 4], [2, 0, 4]]), (22, 15))
    found = sample(image[None], (square @ matrix[:, :2].T + matrix[:, 2])[None], weights)
    expected = cv2.warpAffine(image, matrix, (20, 15), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    assert mask[:, :20].all() and not mask[:, 20:].any()
    np.testing.assert_allclose(found.reshape(15, 20, 3), expected, atol=1e-3)


def test_parameters_ignore_where_the_mouth_is(mouth):
    aam = Aam.fit(mouth.frames, mouth.landmarks, 3, 4)
    matrix = cv2.getRotationMatrix2D((0, 0), -20, 2) + np.array([[0, 0, 40], [0, 0, 5]])
    frames = np.stack([cv2.warpAffine(frame, matrix, (160, 140), flags=cv2.INTER_CUBIC) for frame in mouth.frames[:40]])
    moved, still = mouth.landmarks[:40] @ matrix[:, :2].T + matrix[:, 2], mouth.landmarks[:40]
    np.testing.assert_allclose(aam.shape_parameters(moved), aam.shape_parameters(still), atol=1e-5)
    difference = aam.appearance_parameters(frames, moved) - aam.appearance_parameters(mouth.frames[:40], still)
    assert (difference.std(0) < 0.15 * np.sqrt(aam.appearance.variances)).all()


@pytest.mark.parametrize(
    ("kind", "width", "visible"),
    [("aam", 30, 5), ("shape", 6, 3), ("appearance", 24, 1), ("combined", 12, 5), ("pca", 20, 2), ("dct", 20, 1)],
)
def test_features_recover_the_poses_that_were_drawn(mouth, poses, tmp_path, kind, width, visible):
    settings = FeatureSettings(kind, combined=12)
    encoder = ENCODERS[settings.kind]
    values = encoder.fitted(settings, [], lambda _: mouth, Cache(tmp_path), CPU)(mouth)
    residuals = np.linalg.lstsq(np.c_[values, np.ones(400)], poses, rcond=None)[1]
    assert values.shape == (400, width)
    assert (residuals / (400 * poses.var(0)))[:visible].max() < 0.35


@pytest.mark.parametrize("width", [20, 75])
def test_a_windows_picture_and_its_points_agree(width):
    rows, columns = np.indices((200, 200), np.float32)
    window, size = Window(90.5, 101, width, 0.4), (20, 10)
    pixels = np.stack(np.indices((10, 20))[::-1], axis=-1)
    np.testing.assert_allclose(window.cut(np.dstack([columns, rows]), size), window.to_image(pixels, size), atol=0.05)
    np.testing.assert_allclose(window.from_image(np.array([90.5, 101]), size), [9.5, 4.5])


def test_faceless_and_dropped_frames_are_bridged():
    times = np.array([0, 1, 2, 3, 4, 7, 8]) / 25
    lips = np.array([np.nan, 1, np.nan, 3, 4, 7, np.nan])[:, None, None].repeat(2, axis=2)
    track = Track.bridging(times, lips, lips)
    assert (track.frame_rate, track.found.sum()) == (25, 4)
    np.testing.assert_allclose(track.lips[:, 0, 0], [1, 1, 2, 3, 4, 7, 7])
    np.testing.assert_allclose(track.evenly(np.array([99.0, 1, 99, 3, 4, 7, 99])), [1, 1, 2, 3, 4, 5, 6, 7, 7])
