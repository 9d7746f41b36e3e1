"""`features=motion`, against motion that was planted."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates

from lipnet_visemes.vision.motion import textures, velocities, with_positions

OPENING = 3 * np.sin(np.arange(40) / 2.5)
LOWEST = 4  # of the regions


def face(nodding=0.0):
    """A texture whose lower part moves down by OPENING, and whose whole may nod."""
    texture = 128 + 300 * gaussian_filter(np.random.default_rng(0).normal(size=(90, 100)), 2)
    y, x = np.mgrid[:50, :100].astype(float)
    shifts = (opening * (y > 26) + nodding * np.cos(n) for n, opening in enumerate(OPENING))
    return np.array([map_coordinates(texture, [y + 20 - shift, x]) for shift in shifts]).clip(0, 255)[..., None]


def moved(frames):
    return velocities(textures(frames.astype(np.uint8)))


@pytest.mark.parametrize("nodding", [0, 1.5])
def test_the_jaw_is_followed_whatever_the_head_does(nodding):
    found = moved(face(nodding))
    assert np.corrcoef(found[1:, LOWEST], np.diff(OPENING))[0, 1] > 0.97
    assert found[:, 0].std() < 0.2 * found[:, LOWEST].std()
    assert np.corrcoef(with_positions(found, 25)[5:-5, 8 + LOWEST], OPENING[5:-5])[0, 1] > 0.97


def test_a_mirror_and_a_flickering_light_change_little():
    plain = moved(frames := face())
    flickering = frames * np.where(np.arange(len(frames)) % 2, 0.5, 1)[:, None, None, None]
    for changed in frames[:, :, ::-1], flickering:
        assert abs(moved(changed) - plain).max() < 0.1 * abs(plain).max()


@pytest.mark.parametrize("shape", [(1, 50, 100, 3), (9, 4, 200, 1), (9, 300, 20, 3)])
def test_a_still_picture_of_any_shape_has_not_moved(shape):
    features = with_positions(moved(np.full(shape, 90)), 25)
    assert features.shape == (shape[0], 16) and not features.any()
