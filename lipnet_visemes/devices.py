"""Choose a device, move arrays to it, and say how much work fits on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch

from lipnet_visemes import gpu_check, progress
from lipnet_visemes.errors import InputError
from lipnet_visemes.libraries import is_installed

CPU = torch.device("cpu")
_SHARE_OF_A_GPU = 16  # so that a few tiles at once, and other programs, still fit
_TILES_KEPT = 6
_CPU_TILE = 1 << 27


def usable_gpus() -> int:
    """The number of CUDA devices, or none if Triton, which runs the kernels, is missing."""
    return torch.cuda.device_count() if torch.cuda.is_available() and is_installed("triton") else 0


@cache
def _say_once(message: str) -> None:
    progress.say(message)


def trusted(device: torch.device, or_cpu: bool) -> torch.device:
    """A GPU whose kernels agree with the CPU's. In place of any other, the CPU if that will do."""
    if device.type != "cuda" or not (problem := gpu_check.problem(device)):
        return device
    if not or_cpu:
        raise InputError(problem)
    _say_once(f"Using the CPU, since {problem}.")
    return CPU


def find(name: str | torch.device = "auto") -> torch.device:
    """`cpu`, `cuda` or `cuda:1`. `auto` is a GPU where there is one."""
    name = str(name)
    if name == "cpu" or (name == "auto" and not usable_gpus()):
        return CPU
    gpus = [f"cuda:{n}" for n in range(usable_gpus())]
    if name in gpus or (gpus and name in ("auto", "cuda")):
        return torch.device(name if name in gpus else f"cuda:{torch.cuda.current_device()}")
    choices = ", ".join(["auto", "cpu", *gpus])
    raise InputError(f"there is no device {name!r}; choose from {choices}, and see `lipnet-visemes doctor`")


def choose(name: str | torch.device = "auto") -> torch.device:
    """As `find`, but a GPU must pass the check of its kernels, and `auto` is the CPU if it does not."""
    return trusted(find(name), or_cpu=name == "auto")


def name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"


def tile_bytes(device: torch.device) -> int:
    """The memory that one piece of a large job may take."""
    if device.type != "cuda":
        return _CPU_TILE
    return torch.cuda.get_device_properties(device).total_memory // _SHARE_OF_A_GPU


def holds(device: torch.device, size: int) -> bool:
    """Whether so many bytes of training data may stay on a device."""
    return size <= _TILES_KEPT * tile_bytes(device)


def upload(array: np.ndarray | torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy a small array to a device without waiting for the work that is queued there."""
    values = array if isinstance(array, torch.Tensor) else torch.from_numpy(np.ascontiguousarray(array))
    if device.type == "cuda" and not values.is_cuda:
        return values.pin_memory().to(device, non_blocking=True)
    return values.to(device)


@contextmanager
def full_float32(device: torch.device) -> Iterator[None]:
    """Keep a GPU's products, convolutions and recurrent layers from rounding to TF32. All threads share the setting."""
    cudnn: Any = torch.backends.cudnn
    backends = [torch.backends.cuda.matmul, cudnn.conv, cudnn.rnn] if device.type == "cuda" else []
    before = [backend.fp32_precision for backend in backends]
    try:
        for backend in backends:
            backend.fp32_precision = "ieee"
        yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision
