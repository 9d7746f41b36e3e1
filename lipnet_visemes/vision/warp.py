"""Piecewise-affine warps between shapes with the same triangles."""

import numpy as np
import torch
from torch.nn import functional


def barycentric(shape: np.ndarray, triangles: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Express the pixels of a (width, height) picture that lie inside a mesh as mixtures of its points.

    Returns the (height, width) mask of those pixels and their (pixels, points) weights, so that `weights @ other`
    is where each pixel goes when the mesh takes another shape.
    """
    corners = np.concatenate([shape[triangles].swapaxes(1, 2), np.ones((len(triangles), 1, 3))], axis=1)
    solid = abs(np.linalg.det(corners)) > 1e-9
    triangles, inverses = triangles[solid], np.linalg.inv(corners[solid])
    pixels = np.dstack([*np.indices(size[::-1])[::-1], np.ones(size[::-1])])  # x, y and 1
    depth, owner = np.full(size[::-1], -np.inf), np.zeros(size[::-1], int)
    for n, (points, inverse) in enumerate(zip(shape[triangles], inverses, strict=True)):
        (left, top), (right, bottom) = np.maximum([points.min(0), points.max(0) + 2], 0).astype(int)
        box = np.s_[top:bottom, left:right]
        within = (pixels[box] @ inverse.T).min(2)
        owner[box][within > depth[box]] = n
        depth[box] = np.maximum(depth[box], within)
    mask = depth >= -1e-9
    weights = np.zeros((mask.sum(), len(shape)), np.float32)
    np.put_along_axis(
        weights, triangles[owner[mask]], (inverses[owner[mask]] @ pixels[mask][..., None])[..., 0], axis=1
    )
    return mask, weights


def sample(frames: np.ndarray | torch.Tensor, shapes: np.ndarray | torch.Tensor, weights: np.ndarray) -> torch.Tensor:
    """(frames, pixels, channels): what lies under the mesh's pixels in each (height, width, channels) frame.

    The work is done on the device that holds the frames.
    """
    height, width = frames.shape[1:3]
    images, scale = torch.as_tensor(frames).permute(0, 3, 1, 2), (2 / (width - 1), 2 / (height - 1))
    images = images.to(torch.float32, memory_format=torch.contiguous_format)
    if isinstance(shapes, np.ndarray):  # each small torch call would hand the GIL over
        points = torch.from_numpy((shapes * scale - 1).swapaxes(1, 2).astype(np.float32, order="C")).to(images.device)
    else:
        points = (shapes.to(images) * images.new_tensor(scale) - 1).mT
    flat = functional.linear(points.flatten(0, 1), torch.from_numpy(weights).to(images.device))
    places = flat.view(len(points), 1, 2, -1).mT
    return functional.grid_sample(images, places, padding_mode="border", align_corners=True)[:, :, 0].mT
