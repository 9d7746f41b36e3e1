"""The active appearance model: s = s0 + sum of p_i s_i, and A = A0 + sum of lambda_i A_i."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import distance_transform_edt
from scipy.spatial import Delaunay

from lipnet_visemes.features.pca import Pca, fit_pca
from lipnet_visemes.store.files import Arrays, nest, unnest
from lipnet_visemes.vision.warp import barycentric, sample

Pictures = np.ndarray | torch.Tensor  # warps and projections run on the device that holds them

_FRAMES_AT_ONCE = 500


def procrustes(shapes: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Move, turn and scale (frames, points, 2) shapes into the tangent plane of a centred reference of norm one."""
    z, target = shapes @ np.array([1, 1j]), reference @ np.array([1, 1j])
    z = z - z.mean(1, keepdims=True)
    overlap = z @ target.conj()
    z = z / np.where(overlap == 0, 1, overlap)[:, None]
    return np.stack([z.real, z.imag], axis=-1)


def _mean_shape(shapes: np.ndarray) -> np.ndarray:
    """Generalised Procrustes analysis, which settles in a few rounds."""
    aligned = shapes - shapes.mean(1, keepdims=True)
    for _ in range(5):
        mean = aligned.mean(0) / np.linalg.norm(aligned.mean(0))
        aligned = procrustes(shapes, mean)
    return mean


def _picture_size(shape: np.ndarray) -> tuple[int, int]:
    width, height = np.ceil(shape.max(0)).astype(int).tolist()
    return width + 1, height + 1


def _textures(frames: Pictures, shapes: Pictures, weights: np.ndarray) -> torch.Tensor:
    if len(frames) <= _FRAMES_AT_ONCE:
        return sample(frames, shapes, weights).flatten(1)
    parts = [slice(start, start + _FRAMES_AT_ONCE) for start in range(0, len(frames), _FRAMES_AT_ONCE)]
    return torch.cat([sample(frames[part], shapes[part], weights).flatten(1) for part in parts])


@dataclass
class Aam:
    """Appearance is read on the mean shape, through a piecewise-affine warp."""

    mean_shape: np.ndarray  # (points, 2), centred and of norm one
    shape: Pca
    reference: np.ndarray  # (points, 2), in the pixels of the shape-free picture
    triangles: np.ndarray
    appearance: Pca

    def __post_init__(self) -> None:
        self.mask, self.weights = barycentric(self.reference, self.triangles, _picture_size(self.reference))

    @classmethod
    def fit(
        cls, frames: Pictures, shapes: np.ndarray, shape_size: float, appearance_size: float, width: int = 56
    ) -> "Aam":
        """Fit to (frames, height, width, channels) pictures and their (frames, points, 2) landmarks.

        The shape-free picture is `width` pixels across.
        """
        mean_shape = _mean_shape(shapes)
        aligned = procrustes(shapes, mean_shape)
        reference = (mean_shape - mean_shape.min(0)) * width / np.ptp(mean_shape, axis=0).max()
        triangles = Delaunay(reference).simplices
        _, weights = barycentric(reference, triangles, _picture_size(reference))
        shape = fit_pca(aligned.reshape(len(aligned), -1), shape_size)
        return cls(
            mean_shape, shape, reference, triangles, fit_pca(_textures(frames, shapes, weights), appearance_size)
        )

    def shape_parameters(self, shapes: np.ndarray) -> np.ndarray:
        return self.shape.project(procrustes(shapes, self.mean_shape).reshape(len(shapes), -1))

    def appearance_parameters(self, frames: Pictures, shapes: np.ndarray) -> np.ndarray:
        return self.appearance.project(self.textures(frames, shapes))

    def textures(self, frames: Pictures, shapes: Pictures) -> torch.Tensor:
        """(frames, pixels * channels): the frames warped onto the mean shape."""
        return _textures(frames, shapes, self.weights)

    def error(self, frames: Pictures, shapes: np.ndarray) -> np.ndarray:
        """For each frame, the root mean square of what the model cannot reconstruct, in the frames' units."""
        centred = self.textures(frames, shapes).cpu().numpy() - self.appearance.mean
        parameters = centred @ self.appearance.modes.T
        left = np.einsum("nd,nd->n", centred, centred) - np.einsum("nk,nk->n", parameters, parameters)
        return np.sqrt(np.maximum(left, 0) / centred.shape[1])

    def shape_basis(self) -> np.ndarray:
        """Orthonormal rows that span the model's shapes, at any place and size and a slight tilt."""
        x, y = self.mean_shape.T
        similarities = np.array([(x, y), (-y, x), (x * 0 + 1, y * 0), (x * 0, y * 0 + 1)]).swapaxes(1, 2)
        return np.ascontiguousarray(np.linalg.qr(np.vstack([similarities.reshape(4, -1), self.shape.modes]).T)[0].T)

    def flat(self, texture: np.ndarray) -> np.ndarray:
        """The shape-free picture of a texture, whose edge is carried outwards."""
        picture = np.zeros((*self.mask.shape, len(texture) // len(self.weights)))
        picture[self.mask] = texture.reshape(len(self.weights), -1)
        return picture[tuple(distance_transform_edt(~self.mask, return_distances=False, return_indices=True))]

    def draw(self, shape: np.ndarray, appearance: np.ndarray, size: tuple[int, int] = (192, 144)) -> np.ndarray:
        """The (height, width, channels) uint8 mouth that some leading parameters describe, on white."""
        zoom = 0.85 * size[0] / np.ptp(self.mean_shape[:, 0])
        points = self.shape.restore(shape).reshape(-1, 2) * zoom + np.array(size) / 2
        flat = self.flat(self.appearance.restore(appearance))
        mask, weights = barycentric(points, self.triangles, size)
        picture = np.full((*mask.shape, flat.shape[2]), 255, np.uint8)
        picture[mask] = sample(flat[None], self.reference[None], weights)[0].numpy().clip(0, 255).round()
        return picture

    def arrays(self) -> Arrays:
        mesh = {"mean_shape": self.mean_shape, "reference": self.reference, "triangles": self.triangles}
        return mesh | nest("shape", self.shape._asdict()) | nest("appearance", self.appearance._asdict())

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Aam":
        shape, appearance = Pca(**unnest("shape", arrays)), Pca(**unnest("appearance", arrays))
        return cls(arrays["mean_shape"], shape, arrays["reference"], arrays["triangles"], appearance)
