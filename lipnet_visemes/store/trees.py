"""Nested containers of arrays, tensors and plain values, laid flat for safetensors. Nothing is pickled."""

import json
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np
import torch

from lipnet_visemes.store.files import Arrays

_OUTLINE = "outline"


def flatten(tree: Any) -> Arrays:
    """The arrays, and beside them an outline in JSON of where each belongs. Any other object is a `TypeError`."""
    arrays: Arrays = {}

    def keep(array: np.ndarray) -> str:
        arrays[name := str(len(arrays))] = array
        return name

    def outline(value: Any) -> Any:
        if isinstance(value, torch.Tensor):  # as bytes, since NumPy has no bfloat16
            content = value.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy()
            return {"tensor": [keep(content), str(value.dtype).removeprefix("torch."), list(value.shape)]}
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            return {"array": keep(value)}
        if isinstance(value, Mapping):
            return {"dict": [[outline(key), outline(inner)] for key, inner in value.items()]}
        if isinstance(value, tuple):
            return {"tuple": [outline(inner) for inner in value]}
        if isinstance(value, list):
            return [outline(inner) for inner in value]
        if isinstance(value, np.generic):
            return value.item()
        return str(value) if isinstance(value, PurePath) else value

    text = json.dumps(outline(tree))
    return arrays | {_OUTLINE: np.frombuffer(text.encode(), np.uint8)}


def unflatten(arrays: Arrays) -> Any:
    def rebuild(node: dict[str, Any]) -> Any:
        ((kind, content),) = node.items()
        if kind == "tensor":
            name, dtype, shape = content
            if not arrays[name].size:
                return torch.empty(shape, dtype=getattr(torch, dtype))
            return torch.tensor(arrays[name]).view(getattr(torch, dtype)).reshape(shape)
        if kind == "array":
            return arrays[content].copy()
        return dict(content) if kind == "dict" else tuple(content)

    return json.loads(arrays[_OUTLINE].tobytes(), object_hook=rebuild)
