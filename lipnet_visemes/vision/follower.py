"""A tracker for one person's face, which knows by its AAM's residual when it is lost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from lipnet_visemes.store.files import Arrays, nest, unnest
from lipnet_visemes.vision.aam import Aam
from lipnet_visemes.vision.aam_fitting import Fitter
from lipnet_visemes.vision.predictors import Predictors
from lipnet_visemes.vision.schemes import ANCHORS
from lipnet_visemes.vision.windows import Window, as_complex, as_points

SIDE = 128  # of the patch, in which the face is upright and of one size
_EYES = np.array([31.5 + 30j, 95.5 + 30j])
_CENTRE = (SIDE - 1) * (0.5 + 0.5j)
_TOP, _BOTTOM, _LEFT, _RIGHT, _BLANK = 32, 112, 32, 96, 20
_SHAPE_MODES, _APPEARANCE_MODES = 10, 20
_WIDTHS = 44, 32, 24  # of an AAM that is fitted, one that only checks, and a coarse one
_POSES, _POSE_ERROR = 5, (0.03, 1.5)  # each labelled frame is cut so often, this wrongly: as a share, and in pixels
_BLUR, _STEPS = 2.0, (6, 4)
_STARTS = 6
_SLACK, _LIMITS = 2.2, (0.26, 0.36)


class Labelled(NamedTuple):
    """A grey picture around a face, with a scheme's points and the mesh's in its pixels, and where it was cut."""

    picture: np.ndarray
    points: np.ndarray  # or the mesh's again, where the frame has no labels of the user's
    mesh: np.ndarray
    window: Window

    @classmethod
    def of(cls, grey: np.ndarray, points: np.ndarray, mesh: np.ndarray) -> "Labelled":
        (factor,), (shift,) = _poses(mesh[None, -2:], _EYES)
        window, size = Window.along(factor * _CENTRE + shift, 1.25 * SIDE * factor), (2 * SIDE, 2 * SIDE)
        return cls(window.cut(grey, size), window.from_image(points, size), window.from_image(mesh, size), window)


def _poses(anchors: np.ndarray, usual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The similarities, as complex factors and shifts, that best take the `usual` anchors to each set of them."""
    centred, z = usual - usual.mean(), as_complex(anchors)
    factors = z @ (centred.conj() / (centred @ centred.conj()))
    return factors, z.sum(1) / len(usual) - factors * usual.mean()


@njit(cache=True, nogil=True, fastmath=True)
def _normalised(cuts: np.ndarray) -> np.ndarray:
    """Give the middle of each face the same brightness and contrast. A blank patch is left far from any face."""
    patches, count = np.empty(cuts.shape, np.float32), (_BOTTOM - _TOP) * (_RIGHT - _LEFT)
    for n in range(len(cuts)):
        total = squares = 0
        for y in range(_TOP, _BOTTOM):
            for x in range(_LEFT, _RIGHT):
                total, squares = total + int(cuts[n, y, x]), squares + int(cuts[n, y, x]) ** 2
        deviation = (squares * count - total * total) ** 0.5 / count
        mean, gain = np.float32(total / count - _BLANK * (deviation < 1.5)), np.float32(1 / (deviation + 1))
        for y in range(SIDE):
            for x in range(SIDE):
                patches[n, y, x] = (np.float32(cuts[n, y, x]) - mean) * gain
    return patches


def _patches(greys: Sequence[np.ndarray], factors: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    poses = zip(greys, factors.tolist(), shifts.tolist(), strict=True)
    cuts = [Window.along(a * _CENTRE + b, a * SIDE).cut(grey, (SIDE, SIDE)) for grey, a, b in poses]
    return _normalised(np.array(cuts))


def _blurred(patches: np.ndarray) -> np.ndarray:
    return np.stack([cv2.GaussianBlur(patch, (0, 0), _BLUR) for patch in patches])[..., None]


def _upright(shapes: np.ndarray, factors: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    return as_points((as_complex(shapes) - shifts[:, None]) / factors[:, None])


def _placed(shapes: np.ndarray, factors: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    return as_points(as_complex(shapes) * factors[:, None] + shifts[:, None])


def spread_out(vectors: np.ndarray, count: int) -> list[int]:
    """Positions of vectors that cover the range of them all: the most usual, and then each the furthest from those."""
    chosen = [int(np.square(vectors - vectors.mean(0)).sum(1).argmin())]
    distances = np.full(len(vectors), np.inf)
    while len(chosen) < min(count, len(vectors)):
        distances = np.minimum(distances, np.square(vectors - vectors[chosen[-1]]).sum(1))
        distances[chosen] = -1
        chosen.append(int(distances.argmax()))
    return chosen


@dataclass(frozen=True)
class Follower:
    """Linear predictors move the points, or an AAM does, or one after the other. Shapes end in the mesh's anchors."""

    anchors: np.ndarray  # (anchors, 2), in the patch
    aam: Aam
    coarse: Aam | None  # of blurred patches, for an AAM that tracks alone
    predictors: Predictors | None
    refines: bool
    scheme: np.ndarray  # (2 * the mesh's points + 1, 2 * points): the affine map from the mesh's points, in the patch
    starts: np.ndarray  # (starts, points, 2): where the face tends to be in the video
    limit: float = 1.0  # of the residual

    @classmethod
    def fit(cls, labelled: Sequence[Labelled], others: Sequence[Labelled], kind: str, refine: bool) -> "Follower":
        """Learn from the `labelled` frames. The `others`, of which only the mesh is read, show the usual residual."""
        shapes, meshes = (np.array([getattr(frame, name) for frame in labelled]) for name in ("points", "mesh"))
        anchors = _upright(shapes, *_poses(shapes[:, -2:], _EYES)).mean(0)[-len(ANCHORS) :]
        factors, shifts = _poses(shapes[:, -len(ANCHORS) :], as_complex(anchors))
        mesh, upright = (_upright(points, factors, shifts).reshape(len(points), -1) for points in (meshes, shapes))
        scheme = (
            np.eye(mesh.shape[1] + 1, mesh.shape[1]) if np.array_equal(mesh, upright) else _regression(mesh, upright)
        )

        rng, copies = np.random.default_rng(0), np.arange(len(labelled)).repeat(_POSES)
        turn, move = as_complex(rng.normal(0, 1, (2, len(copies), 2))) * np.array(_POSE_ERROR)[:, None]
        factors, shifts = factors[copies] * (1 + turn), shifts[copies] + factors[copies] * (move - turn * _CENTRE)
        patches = _patches([labelled[n].picture for n in copies.tolist()], factors, shifts)
        shapes = _upright(shapes[copies], factors, shifts)
        few, modes = np.s_[::_POSES], min(_APPEARANCE_MODES, len(labelled) // 2 + 1)
        aam = Aam.fit(patches[few, ..., None], shapes[few], _SHAPE_MODES, modes, _WIDTHS[not (refine or kind == "aam")])
        coarse = (
            Aam.fit(_blurred(patches[few]), shapes[few], _SHAPE_MODES, modes // 2 + 1, _WIDTHS[2])
            if kind == "aam"
            else None
        )
        predictors = None if kind == "aam" else Predictors.fit(patches, shapes)
        follower = cls(anchors, aam, coarse, predictors, refine or kind == "aam", scheme, np.empty(0))

        checked = [*others] or [*labelled]
        begun = follower.from_mesh(np.array([frame.mesh for frame in checked]))
        residuals = follower([frame.picture for frame in checked], begun)[1]
        places = np.array(
            [frame.window.to_image(x, frame.picture.shape) for frame, x in zip(checked, begun, strict=True)]
        )
        starts = places[spread_out(places[:, -len(ANCHORS) :].reshape(len(places), -1), _STARTS)]
        return replace(follower, starts=starts, limit=float(np.clip(_SLACK * np.quantile(residuals, 0.9), *_LIMITS)))

    @cached_property
    def _basis(self) -> np.ndarray:
        return self.aam.shape_basis()

    @cached_property
    def _fitters(self) -> list[Fitter]:
        return [Fitter(aam) for aam in (self.coarse, self.aam) if aam]

    def _pose(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        factors, shifts = _poses(shapes[:, -len(ANCHORS) :], as_complex(self.anchors))
        return np.where(abs(factors) > 1e-3, factors, 1), shifts

    def from_mesh(self, meshes: np.ndarray) -> np.ndarray:
        """The face mesh's shapes in this scheme."""
        pose = self._pose(meshes)
        mapped = _upright(meshes, *pose).reshape(len(meshes), -1) @ self.scheme[:-1] + self.scheme[-1]
        return _placed(mapped.reshape(len(meshes), -1, 2), *pose)

    def __call__(self, greys: Sequence[np.ndarray], shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the shapes of the frames before, those of these, and their residuals. One over 1 is a lost track."""
        pose = self._pose(shapes)
        patches, shapes = _patches(greys, *pose), _upright(shapes, *pose)
        if self.predictors:
            shapes = self.predictors(patches, shapes, self._basis)
        if self.coarse:
            shapes = self._fitters[0](_blurred(patches), shapes, _STEPS[0])
        if self.refines:
            shapes = self._fitters[-1](patches[..., None], shapes, _STEPS[1])
        return _placed(shapes, *pose), self.aam.error(patches[..., None], shapes) / self.limit

    def arrays(self) -> Arrays:
        plain = {name: np.asarray(getattr(self, name)) for name in ("anchors", "refines", "scheme", "starts", "limit")}
        models = nest("aam", self.aam.arrays()) | nest("coarse", self.coarse.arrays() if self.coarse else {})
        return plain | models | nest("predictors", self.predictors._asdict() if self.predictors else {})

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Follower":
        aam, coarse, predictors = (unnest(name, arrays) for name in ("aam", "coarse", "predictors"))
        models = (
            Aam.from_arrays(aam),
            Aam.from_arrays(coarse) if coarse else None,
            Predictors(**predictors) if predictors else None,
        )
        rest = arrays["scheme"], arrays["starts"], float(arrays["limit"])
        return cls(arrays["anchors"], *models, bool(arrays["refines"]), *rest)


def _regression(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    centred = x - x.mean(0)
    slopes = np.linalg.solve(centred.T @ centred + 0.2 * len(x) * np.eye(x.shape[1]), centred.T @ y)
    return np.vstack([slopes, y.mean(0) - x.mean(0) @ slopes])
