"""Draw synthetic mouths from a few articulatory values."""

from typing import NamedTuple

import numpy as np

from lipnet_visemes.formats.clips import Mouth

FRAME_RATE = 25.0
_WIDTH, _HEIGHT = 48, 40
_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_TEETH, _TONGUE, _CAVITY = np.array([[235, 230, 215], [200, 90, 105], [45, 15, 20]], np.float32)


class Face(NamedTuple):
    """What makes one synthetic speaker look unlike another."""

    skin: np.ndarray
    lips: np.ndarray
    size: float
    effort: float  # how widely the mouth moves

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Face":
        skin = np.array([225, 180, 150], np.float32) * rng.uniform(0.6, 1.0)
        return cls(
            skin, skin * np.array([0.85, 0.5, 0.55], np.float32), rng.uniform(0.93, 1.07), rng.uniform(0.92, 1.08)
        )


def _soft(distance: np.ndarray) -> np.ndarray:
    """The share of a pixel that is covered, from its signed distance inside an edge."""
    return np.clip(distance + 0.5, 0, 1)[..., None]


def render(poses: np.ndarray, face: Face, rng: np.random.Generator) -> Mouth:
    """Draw (frames, 5) poses: opening, spread, pout, teeth and tongue, each from 0 to 1.

    The head drifts, and both the pixels and the 32 landmarks carry noise.
    """
    opening, spread, pout, teeth, tongue = poses.clip(0, 1).astype(np.float32).T[..., None, None]
    half_width = face.size * (11 + 7 * spread)
    inner = 0.8 * half_width, face.size * (0.4 + 7 * face.effort * opening)
    outer = half_width, inner[1] + face.size * (2.5 + 3 * pout)
    drift = rng.normal(0, 0.08, (2, len(poses), 1, 1)).cumsum(1).clip(-2, 2)
    cx, cy = (np.reshape([_WIDTH / 2, _HEIGHT / 2], (2, 1, 1, 1)) + drift).astype(np.float32)
    x, y = np.arange(_WIDTH, dtype=np.float32) - cx, np.arange(_HEIGHT, dtype=np.float32)[:, None] - cy

    def inside(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return _soft((1 - np.hypot(x / a, y / b)) * b)

    mouth = _CAVITY + (_TONGUE - _CAVITY) * _soft(y - inner[1] * (1 - 1.6 * tongue))
    mouth = mouth + (_TEETH - mouth) * _soft(inner[1] * (1.6 * teeth - 1) - y)
    picture = face.skin + (face.lips - face.skin) * inside(*outer)
    picture += (mouth - picture) * inside(*inner)
    picture += 5 * rng.standard_normal((*picture.shape[:3], 1), np.float32)
    contours = [
        np.stack([cx + a * np.cos(_ANGLES), cy + b * np.sin(_ANGLES)], axis=-1)[:, 0] for a, b in (outer, inner)
    ]
    landmarks = np.concatenate(contours, axis=1)
    landmarks += rng.normal(0, 0.15, landmarks.shape)
    return Mouth(picture.clip(0, 255).astype(np.uint8), FRAME_RATE, landmarks.astype(np.float32))
