"""How the parts of a mouth move, from optical flow. It says little about who is speaking, or in what light."""

from functools import cache

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d

_WIDTH, _LEAST_HEIGHT = 50, 16  # pixels, in which the regions are also given
_SHADING = 4  # the scale above which brightness is put down to the light
_DRIFT = 0.32  # seconds, the scale above which a position is put down to error
_STILL = 1e-3  # pixels

# Each is a Gaussian and its mirror image: how far from the picture's centre, across and down, and its two deviations.
_UP_AND_DOWN = (0, -6, 4, 2), (0, -3, 4, 2), (0, 0, 4, 2), (0, 3, 4, 2), (0, 7, 4, 2), (8, 0, 3, 3)
_IN_AND_OUT = (7, -3, 3, 3), (7, 2, 3, 3)


def textures(frames: np.ndarray) -> np.ndarray:
    """From a clip's pictures to small grey ones, each without its shading and at one contrast."""
    size = _WIDTH, max(round(frames.shape[1] * _WIDTH / frames.shape[2]), _LEAST_HEIGHT)
    grey = np.array([cv2.resize(x.mean(2, np.float32), size, interpolation=cv2.INTER_AREA) for x in frames])
    grey -= gaussian_filter(grey, (0, _SHADING, _SHADING))
    return (128 + 40 * grey / (grey.std((1, 2), keepdims=True) + 0.5)).clip(0, 255).astype(np.uint8)


def _gaussian(height: int, across: float, down: float, wide: float, tall: float) -> np.ndarray:
    y, x = np.mgrid[:height, :_WIDTH] - (np.array([height, _WIDTH])[:, None, None] - 1) / 2
    weights = np.exp(-np.square((x - across) / wide) / 2 - np.square((y - down) / tall) / 2)
    return weights / weights.sum()


@cache
def _regions(height: int) -> np.ndarray:
    """(height * width * 2, regions): what each takes of the flow. A mirrored picture gives the same."""
    vertical, horizontal = ([_gaussian(height, *place) for place in places] for places in (_UP_AND_DOWN, _IN_AND_OUT))
    nothing = np.zeros((height, _WIDTH))
    regions = [np.dstack([nothing, right + right[:, ::-1]]) for right in vertical]
    regions += [np.dstack([right - right[:, ::-1], nothing]) for right in horizontal]
    return np.column_stack([region.ravel() for region in regions])


def velocities(pictures: np.ndarray) -> np.ndarray:
    """(pictures, regions), from `textures`: how far each region has moved since the picture before.

    The head's own motion is taken from the top third, where the nose is.
    """
    regions = _regions(height := pictures.shape[1])
    moved = np.zeros((len(pictures), regions.shape[1]))
    for n in range(1, len(pictures)):
        flow = cv2.calcOpticalFlowFarneback(pictures[n - 1], pictures[n], np.empty(0), 0.5, 1, 7, 2, 5, 1.1, 0)
        moved[n] = (flow - np.median(flow[: height // 3].reshape(-1, 2), 0)).ravel() @ regions
    return moved


def with_positions(moved: np.ndarray, frame_rate: float) -> np.ndarray:
    """Velocities and their running sums, less those sums' drift, each in its own deviations over the clip."""
    positions = moved.cumsum(0)
    both = np.hstack([moved, positions - gaussian_filter1d(positions, _DRIFT * frame_rate, axis=0, mode="nearest")])
    return (both / np.maximum(both.std(0), _STILL)).astype(np.float32)
