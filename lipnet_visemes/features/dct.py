"""The two-dimensional DCT of pictures."""

import numpy as np
from scipy.fft import dctn


def low_frequencies(pictures: np.ndarray, count: int) -> np.ndarray:
    """The first `count` coefficients of (frames, height, width) pictures, in JPEG's zigzag order."""
    row, column = np.indices(pictures.shape[1:]).reshape(2, -1)
    diagonal = row + column
    order = np.lexsort((np.where(diagonal % 2, row, column), diagonal))[:count]
    return dctn(pictures.astype(np.float32), axes=(1, 2), norm="ortho")[:, row[order], column[order]]
