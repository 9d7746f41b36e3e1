"""Fit an AAM to pictures by the project-out inverse compositional method (Matthews and Baker 2004)."""

import numpy as np
import torch

from lipnet_visemes.vision.aam import Aam

_DAMPING = 0.01  # as a share of the Hessian's diagonal


def _gradients(reference: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """(points, 2, points): from a shape, the warp's derivative at each point, as the mean of its triangles' by area."""
    sums, areas = np.zeros((len(reference), 2, len(reference))), np.full(len(reference), 1e-9)
    for triangle in triangles:
        corners = np.column_stack([reference[triangle], np.ones(3)])
        if (area := abs(np.linalg.det(corners))) > 1e-9:
            sums[np.ix_(triangle, [0, 1], triangle)] += area * np.linalg.inv(corners)[:2]
            areas[triangle] += area
    return sums / areas[:, None, None]


class Fitter:
    """All that depends only on the model is computed here, once. A step is then a warp and a few products."""

    def __init__(self, aam: Aam) -> None:
        self.aam, basis = aam, aam.shape_basis()
        moves = basis.reshape(len(basis), -1, 2)
        flat = aam.flat(aam.appearance.mean)
        slopes = np.stack(np.gradient(flat, axis=(1, 0)), axis=-1)[aam.mask]  # (pixels, channels, 2)
        steepest = np.einsum("ncd,knd->knc", slopes, aam.weights @ moves).reshape(len(basis), -1)
        steepest -= steepest @ aam.appearance.modes.T @ aam.appearance.modes
        hessian = steepest @ steepest.T
        step = basis.T @ np.linalg.solve(hessian + np.diag(_DAMPING * hessian.diagonal() + 1e-9), steepest)
        parts = step.T, aam.appearance.mean, _gradients(aam.reference, aam.triangles).reshape(-1, moves.shape[1]), basis
        self._parts = [torch.tensor(part, dtype=torch.float32) for part in parts]

    def __call__(self, frames: np.ndarray | torch.Tensor, shapes: np.ndarray, steps: int) -> np.ndarray:
        """Move (frames, points, 2) shapes until the frames under them look like the model, on the frames' device.

        Each step finds the warp of the template that best explains the error, and composes the shape with its inverse.
        """
        images = torch.as_tensor(frames).float()
        step, template, gradients, basis = (part.to(images) for part in self._parts)
        points = torch.tensor(shapes).to(images)
        for _ in range(steps):
            moves = ((self.aam.textures(images, points) - template) @ step).view(len(points), -1, 1, 2)
            points = points - (moves @ (gradients @ points).view(len(points), -1, 2, 2))[:, :, 0]
            points = (points.flatten(1) @ basis.T @ basis).view_as(points)
        return points.double().cpu().numpy()
