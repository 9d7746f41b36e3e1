"""A small temporal-convolution network, on features or on pictures."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lipnet_visemes.defaults import defaults
from lipnet_visemes.devices import upload
from lipnet_visemes.errors import check_number

_DEFAULT = defaults("model/tcn", "model")
_CHANNELS, _KERNEL, _DILATIONS = 128, 5, (1, 2, 4)
_PICTURE_CHANNELS = 16, 32, 48
_STEPS_A_SECOND = 25


def real_frames(clips: Tensor, lengths: np.ndarray) -> Tensor:
    """Which frames of padded clips are not padding, in a shape that multiplies them."""
    return upload(np.arange(clips.shape[1]) < lengths[:, None], clips.device).view(
        *clips.shape[:2], *[1] * (clips.ndim - 2)
    )


def without_looks(clips: Tensor, real: Tensor) -> Tensor:
    """Each clip of pixels loses its own mean picture, and with it the speaker's looks and the light."""
    x = clips.float() * real
    return (x - x.sum(1, keepdim=True) / real.sum(1, keepdim=True)) / 32


class _Pictures(nn.Module):
    """Three strided convolutions over each grey frame, its changes since the last, and its distance from the mean."""

    def __init__(self, shape: tuple[int, ...], width: float) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        (rows, columns), channels = shape[:2], 3
        for n, full in enumerate(_PICTURE_CHANNELS):
            size, kernel = max(round(full * width), 1), 3 if n else 5
            layers += [
                nn.Conv2d(channels, size, kernel, 2, kernel // 2, bias=False),
                nn.BatchNorm2d(size),
                nn.ReLU(True),
            ]
            rows, columns, channels = -(-rows // 2), -(-columns // 2), size
        self.layers, self.size = nn.Sequential(*layers, nn.Flatten()), rows * columns * channels

    def forward(self, clips: Tensor, lengths: np.ndarray) -> Tensor:
        real, grey = real_frames(clips, lengths), clips.float().mean(4, keepdim=True)
        moving = without_looks(grey, real)
        still = (grey - grey.mean((2, 3), keepdim=True)) / 64
        x = torch.cat([still, moving, 2 * moving.diff(dim=1, prepend=moving[:, :1])], 4).flatten(0, 1)
        places = upload(np.flatnonzero(np.arange(clips.shape[1]) < lengths[:, None]), clips.device)
        found = self.layers(x.index_select(0, places).permute(0, 3, 1, 2))
        return found.new_zeros(len(x), self.size).index_copy(0, places, found).unflatten(0, clips.shape[:2])


class Tcn(nn.Module):
    """Residual dilated convolutions. `stride` frames go in together and come out together: by default, 40 ms."""

    suits_bfloat16_on_cpu = True

    def __init__(
        self,
        shape: tuple[int, ...],
        outputs: int,
        width: float = _DEFAULT.width,
        dropout: float = _DEFAULT.dropout,
        layers: int = _DEFAULT.layers,
        stride: int | None = None,
        frame_rate: float = _STEPS_A_SECOND,
    ) -> None:
        check_number("model.width", width, 0.01, 8)
        check_number("model.dropout", dropout, 0, 0.95)
        check_number("model.layers", layers, 1, 100, whole=True)
        stride = max(round(frame_rate / _STEPS_A_SECOND), 1) if stride is None else stride
        check_number("model.network.stride", stride, 1, 400, whole=True)
        super().__init__()
        self.stride, channels = stride, max(round(_CHANNELS * width), 1)
        self.pictures = _Pictures(shape, width) if len(shape) > 1 else None
        self.input = nn.Conv1d(stride * (self.pictures.size if self.pictures else 2 * shape[0]), channels, 1)
        dilations = [_DILATIONS[n % len(_DILATIONS)] for n in range(layers)]
        self.convolutions = nn.ModuleList(nn.Conv1d(channels, channels, _KERNEL, 1, "same", n) for n in dilations)
        self.norms = nn.ModuleList(nn.LayerNorm(channels) for _ in range(layers + 1))
        self.dropout, self.output = dropout, nn.Linear(channels, stride * outputs)

    def _dropped(self, x: Tensor) -> Tensor:
        """Dropout with one mask for all the clips of a batch, since drawing masks is slow on a CPU."""
        return x * functional.dropout(x.new_ones(x.shape[1:]), self.dropout) if self.training else x

    def forward(self, clips: Tensor, frame_counts: Tensor) -> Tensor:
        """Padded (clips, frames, ...) to (clips, frames, outputs) logits. Padding changes nothing."""
        lengths = frame_counts.numpy()
        if self.pictures:
            x = self._dropped(self.pictures(clips, lengths))
        else:
            x = torch.cat([clips, 2 * self.stride * clips.diff(dim=1, prepend=clips[:, :1])], 2)
        count, frames = x.shape[:2]
        x = functional.pad(x * real_frames(x, lengths), (0, 0, 0, -frames % self.stride))
        x = functional.linear(x.reshape(count, -1, self.input.in_channels), self.input.weight[..., 0], self.input.bias)
        real = real_frames(x, -(-lengths // self.stride))
        for convolution, normalise in zip(self.convolutions, self.norms, strict=False):
            planes = (normalise(x) * real)[:, None].permute(0, 3, 1, 2)  # channels stay last
            assert isinstance(convolution, nn.Conv1d)
            reach = convolution.dilation[0]
            planes = functional.conv2d(
                planes, convolution.weight[:, :, None], convolution.bias, 1, (0, reach * (_KERNEL // 2)), (1, reach)
            )
            x = x + self._dropped(planes[:, :, 0].mT.relu())
        return self.output(self.norms[-1](x)).view(count, -1, self.output.out_features // self.stride)[:, :frames]
