"""Sammon's (1969) projection, which keeps small distances best."""

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import pdist, squareform


def sammon(x: np.ndarray) -> tuple[np.ndarray, float]:
    """Points in the plane, and their stress: the sum of (d - their distance)^2 / d, over the sum of d."""
    wanted = pdist(x)
    unit = wanted.mean() or 1.0
    weights = np.divide(1, wanted, np.zeros_like(wanted), where=wanted > 0)
    weights /= wanted.sum() or 1.0

    def stress(flat: np.ndarray) -> tuple[float, np.ndarray]:
        points = flat.reshape(-1, 2) * unit
        errors = (distances := pdist(points)) - wanted
        pulls = squareform(2 * weights * errors / np.maximum(distances, 1e-12 * unit))
        return float(weights @ errors**2), unit * (pulls.sum(1)[:, None] * points - pulls @ points).ravel()

    centred = np.pad(x - x.mean(0), ((0, 0), (0, 1))).astype(float)
    start = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T / unit
    result = minimize(stress, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 200, "gtol": 1e-9})
    return result.x.reshape(-1, 2) * unit, float(result.fun)
