"""Mel-frequency cepstral coefficients, through torchaudio."""

from functools import cache
from typing import Any

import numpy as np
import torch

RATE = 100.0  # frames a second
_COEFFICIENTS, _FILTERS, _WINDOW, _EMPHASIS = 13, 26, 0.025, 0.97


@cache
def _transform(sample_rate: int) -> Any:
    from torchaudio.transforms import MFCC

    frames = {"n_fft": 512, "win_length": round(_WINDOW * sample_rate), "hop_length": round(sample_rate / RATE)}
    spectrum = frames | {"n_mels": _FILTERS, "window_fn": torch.hamming_window, "pad_mode": "constant"}
    return MFCC(sample_rate, _COEFFICIENTS, log_mels=True, melkwargs=spectrum)


def mfcc(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """(frames, 13), c0 first, of pre-emphasised 25 ms Hamming windows. Frame n is centred on n / `RATE` seconds."""
    emphasised = np.append(samples[:1], samples[1:] - np.float32(_EMPHASIS) * samples[:-1])
    return _transform(sample_rate)(torch.from_numpy(emphasised)).T.contiguous().numpy()
