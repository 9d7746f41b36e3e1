"""LipNet (Assael, Shillingford, Whiteson and de Freitas 2016), with batch normalisation after each convolution."""

import torch
from torch import Tensor, nn
from torch.nn.utils import rnn

from lipnet_visemes.defaults import defaults
from lipnet_visemes.errors import InputError, check_number
from lipnet_visemes.networks.tcn import real_frames, without_looks

_DEFAULT = defaults("model/lipnet", "model")
_LAYERS = [(32, (3, 5, 5), 2), (64, (3, 5, 5), 1), (96, (3, 3, 3), 1)]  # channels, kernel, and stride in space
_HIDDEN = 256


class LipNet(nn.Module):
    """Three spatiotemporal convolutions and two bidirectional GRUs. `width` scales every layer; 1 is the paper's."""

    def __init__(
        self, shape: tuple[int, ...], outputs: int, width: float = _DEFAULT.width, dropout: float = _DEFAULT.dropout
    ) -> None:
        check_number("model.width", width, 0.01, 8)
        check_number("model.dropout", dropout, 0, 0.95)
        if len(shape) != 3:
            raise InputError("LipNet reads pictures; give features=crop")
        super().__init__()
        rows, columns, channels = shape
        self.convolutions, self.norms = nn.ModuleList(), nn.ModuleList()
        for full, kernel, stride in _LAYERS:
            size, padding = max(round(full * width), 1), (1, kernel[1] // 2, kernel[2] // 2)
            self.convolutions.append(nn.Conv3d(channels, size, kernel, (1, stride, stride), padding, bias=False))
            self.norms.append(nn.BatchNorm2d(size))
            rows, columns, channels = -(-rows // stride) // 2, -(-columns // stride) // 2, size
        hidden = max(round(_HIDDEN * width), 1)
        self.dropout = nn.Dropout(dropout)
        self.recurrent = nn.GRU(
            rows * columns * channels, hidden, 2, batch_first=True, dropout=dropout, bidirectional=True
        )
        self.output = nn.Linear(2 * hidden, outputs)

    def forward(self, clips: Tensor, lengths: Tensor) -> Tensor:
        """(clips, frames, rows, columns, channels) pixels from 0 to 255, padded, to (clips, frames, outputs) logits.

        Padding changes nothing.
        """
        count, frames = clips.shape[:2]
        x = without_looks(clips, real := real_frames(clips, lengths.numpy()))
        for convolution, normalise in zip(self.convolutions, self.norms, strict=True):
            x = convolution((x * real).permute(0, 4, 1, 2, 3)).transpose(1, 2).flatten(0, 1)  # channels stay last
            x = normalise(nn.functional.max_pool2d(x, 2)).relu()
            x = x.permute(0, 2, 3, 1).unflatten(0, (count, frames))
        with torch.autocast(x.device.type, enabled=False):
            packed = rnn.pack_padded_sequence(self.dropout(x.flatten(2).float()), lengths, True, False)
            return self.output(self.dropout(rnn.pad_packed_sequence(self.recurrent(packed)[0], True, 0, frames)[0]))
