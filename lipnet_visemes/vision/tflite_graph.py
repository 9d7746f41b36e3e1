"""Run the face mesh's TFLite graph as a batched torch module.

Only what that graph uses is here: its ordinary operators and MediaPipe's three attention operators. Tensors keep
TFLite's channels-last order, which is also the fast one for torch's CPU convolutions.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tflite
import torch
from flatbuffers import flexbuffers
from torch import Tensor, nn
from torch.nn import functional

_DTYPES = {tflite.TensorType.FLOAT32: "<f4", tflite.TensorType.FLOAT16: "<f2", tflite.TensorType.INT32: "<i4"}


def _channels_first(x: Tensor) -> Tensor:
    return x.permute(0, 3, 1, 2)


def _channels_last(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1)


def _convolve(x: Tensor, weight: Tensor, bias: Tensor, *, stride: int, same: bool, depthwise: bool) -> Tensor:
    size = weight.shape[1]
    if size == stride == 1 and not depthwise:
        return functional.linear(x, weight.flatten(1), bias)
    padding = max((-(-x.shape[1] // stride) - 1) * stride + size - x.shape[1], 0) if same else 0
    if padding % 2:  # TensorFlow puts the odd pixel at the bottom and the right
        x = functional.pad(x, (0, 0, 0, 1, 0, 1))
    kernel = weight.permute(3, 0, 1, 2) if depthwise else _channels_first(weight)
    groups = x.shape[3] if depthwise else 1
    return _channels_last(functional.conv2d(_channels_first(x), kernel, bias, stride, padding // 2, 1, groups))


def _prelu(x: Tensor, slopes: Tensor) -> Tensor:
    return _channels_last(functional.prelu(_channels_first(x), slopes.flatten()))


def _max_pool(x: Tensor) -> Tensor:
    return _channels_last(functional.max_pool2d(_channels_first(x), 2))


def _pad(x: Tensor, _: Tensor, *, amounts: list[int]) -> Tensor:
    return functional.pad(x, amounts)


def _reshape(x: Tensor, *_: Tensor, shape: list[int]) -> Tensor:
    return x.reshape(len(x), *shape[1:])


@cache
def _kept(values: tuple[float, ...], device: torch.device) -> Tensor:
    """A constant that is copied to a GPU once, since each copy waits for it."""
    return torch.tensor(values, device=device)


def _attention_matrix(points: Tensor, *, options: dict[str, Any]) -> Tensor:
    """(batch, 4, 4), from a small grid to the enlarged, levelled box around some of the points."""
    device = points.device
    across = points[:, options["right_rotation_idx"]] - points[:, options["left_rotation_idx"]]
    angle = torch.atan2(across[:, 1], across[:, 0]) - options["target_rotation_radians"]
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    low, high = (points[:, _kept(tuple(options["subset_idxs"]), device), :2] @ turn).aminmax(dim=1)
    size = (high - low) * _kept((options["scale_x"], options["scale_y"]), device)
    matrix = torch.eye(4, device=device).repeat(len(points), 1, 1)
    matrix[:, :2, :2] = turn * (size / _kept((options["output_width"], options["output_height"]), device))[:, None]
    matrix[:, :2, 3] = (turn @ ((low + high - size) / 2)[..., None])[..., 0]
    return matrix


def _transform_points(points: Tensor, matrix: Tensor) -> Tensor:
    return points @ matrix[:, :2, :2].mT + matrix[:, None, :2, 3]


def _sample(x: Tensor, matrix: Tensor, *, options: dict[str, Any]) -> Tensor:
    """Both grids have pixel n's centre at n + 0.5. With whole indices the lips land a pixel above MediaPipe's."""
    height, width = options["output_height"], options["output_width"]
    grid = (
        torch.cartesian_prod(torch.arange(height, device=x.device), torch.arange(width, device=x.device)).flip(1) + 0.5
    )
    places = _transform_points(grid, matrix) * 2 / _kept((x.shape[2], x.shape[1]), x.device) - 1
    sampled = functional.grid_sample(_channels_first(x), places.view(-1, height, width, 2), align_corners=False)
    return _channels_last(sampled).contiguous()


_PLAIN: dict[str, Callable[..., Tensor]] = {
    "ADD": lambda shortcut, branch: branch.add_(shortcut),  # nothing else reads a residual branch
    "MUL": torch.mul,
    "PRELU": _prelu,
    "MAX_POOL_2D": _max_pool,
    "STRIDED_SLICE": lambda x, *_: x,  # the one slice in the graph keeps everything
    "TransformLandmarks": _transform_points,
}
_CUSTOM: dict[str, Callable[..., Tensor]] = {
    "Landmarks2TransformMatrix": _attention_matrix,
    "TransformTensorBilinear": _sample,
}


class _Step(NamedTuple):
    function: Callable[..., Tensor]
    inputs: list[int]
    output: int
    last_use: list[int]  # tensors to free afterwards


class TfliteGraph(nn.Module):
    """The part of a graph that computes the named outputs from its one input."""

    def __init__(self, path: Path, outputs: Sequence[str]) -> None:
        super().__init__()
        model = tflite.Model.GetRootAs(path.read_bytes(), 0)
        graph = model.Subgraphs(0)
        named = {graph.Tensors(n).Name().decode(): int(n) for n in graph.OutputsAsNumpy()}
        self._input, self._outputs = graph.Inputs(0), [named[name] for name in outputs]
        self._steps: list[_Step] = []
        needed = set(self._outputs)
        for operator in map(graph.Operators, reversed(range(graph.OperatorsLength()))):
            if (output := operator.Outputs(0)) not in needed:
                continue
            code, inputs = model.OperatorCodes(operator.OpcodeIndex()), operator.InputsAsNumpy().tolist()
            name = code.CustomCode().decode() if code.CustomCode() else tflite.opcode2name(code.BuiltinCode())
            constants = {n: value for n in inputs if (value := _constant(model, n)) is not None}
            if name == "DEQUANTIZE":
                self.register_buffer(str(output), constants[inputs[0]].float())
                continue
            for n, value in constants.items():
                self.register_buffer(str(n), value)
            self._steps.insert(0, _Step(_function(model, name, operator), inputs, output, list({*inputs} - needed)))
            needed.update(inputs)

    def forward(self, x: Tensor) -> list[Tensor]:
        values = {self._input: x} | {int(name): value for name, value in self.named_buffers()}
        for step in self._steps:
            values[step.output] = step.function(*(values[n] for n in step.inputs))
            for n in step.last_use:
                del values[n]
        return [values[n] for n in self._outputs]


def _constant(model: Any, index: int) -> Tensor | None:
    tensor = model.Subgraphs(0).Tensors(index)
    buffer = model.Buffers(tensor.Buffer())
    if not buffer.DataLength():
        return None
    shape = [tensor.Shape(n) for n in range(tensor.ShapeLength())]
    return torch.tensor(np.frombuffer(buffer.DataAsNumpy(), _DTYPES[tensor.Type()]).reshape(shape))


def _function(model: Any, name: str, operator: Any) -> Callable[..., Tensor]:
    if name in ("CONV_2D", "DEPTHWISE_CONV_2D"):
        options = tflite.Conv2DOptions() if name == "CONV_2D" else tflite.DepthwiseConv2DOptions()
        options.Init(operator.BuiltinOptions().Bytes, operator.BuiltinOptions().Pos)
        same = options.Padding() == tflite.Padding.SAME
        return partial(_convolve, stride=options.StrideW(), same=same, depthwise=name != "CONV_2D")
    if name == "PAD":
        amounts = _constant(model, operator.Inputs(1))
        assert amounts is not None
        return partial(_pad, amounts=amounts.flip(0).flatten().tolist())
    if name == "RESHAPE":
        return partial(_reshape, shape=model.Subgraphs(0).Tensors(operator.Outputs(0)).ShapeAsNumpy().tolist())
    if name in _CUSTOM:
        return partial(_CUSTOM[name], options=flexbuffers.Loads(operator.CustomOptionsAsNumpy().tobytes()))
    return _PLAIN[name]
