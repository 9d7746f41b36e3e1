"""A user's module, as the tests name it in `_target_` and `--trust`."""

import os
import signal
import zlib
from pathlib import Path

import numpy as np
import torch
from lightning.pytorch import Callback
from torch import nn

import lipnet_visemes as lv


class Net(nn.Module):
    def __init__(self, shape, outputs, hidden=24):
        super().__init__()
        first = nn.Conv1d(shape[0], hidden, 5, padding=2)
        self.layers = nn.Sequential(
            first, nn.BatchNorm1d(hidden), nn.ReLU(), nn.Dropout(0.1), nn.Conv1d(hidden, outputs, 1)
        )

    def forward(self, frames, lengths):
        return self.layers(frames.mT).mT


class Pooled(Net):
    def forward(self, frames, lengths):
        return super().forward(frames, lengths)[:, ::2]


class Blocks(nn.Module):
    """The mean brightness of twelve blocks, less that of the training clips."""

    def __init__(self, gain=1.0):
        super().__init__()
        self.gain = gain

    def fit(self, clips):
        self.register_buffer("mean", torch.cat([self.blocks(clip) for clip in clips]).mean(0))
        self.register_buffer("clips", torch.tensor(len(clips)))

    def blocks(self, clip):
        assert clip.dtype == torch.uint8 and clip.shape[3] == 3
        return nn.functional.adaptive_avg_pool2d(clip.float().mean(3), (3, 4)).flatten(1)

    def forward(self, clip):
        return self.gain * (self.blocks(clip) - self.mean)


class Forgetful(Blocks):
    def fit(self, clips):
        self.mean = self.blocks(clips[0]).mean(0)


class OneRow(nn.Module):
    def forward(self, clip):
        return clip.float().mean((0, 1, 2))[None]


class Dealt:
    def __call__(self, evidence, size):
        return {f"pile{n}": evidence.phonemes[n::size] for n in range(size)}


def vowels_apart(evidence, size):
    return {"vowel": evidence.vowels, "consonant": set(evidence.phonemes) - set(evidence.vowels)}


def read(root, limit=20):
    rows = [line.split(",") for line in Path(root, "manifest.csv").read_text().splitlines()[1:]]
    kept = [row for row in rows if int(row[0].split("_")[1]) < limit]
    return lv.Corpus("mine", [lv.Utterance.of(*row[:3], np.load(Path(root, row[3])), row[4]) for row in kept])


class Interrupts(Callback):
    """Notes each pass in a file, and stops the run at the start of those whose numbers the file `at` lists."""

    def __init__(self, folder, kill=False):
        self.folder, self.kill = Path(folder), kill

    def on_train_epoch_start(self, trainer, module):
        if not trainer.is_global_zero:
            return
        log, switch = self.folder / "passes", self.folder / "at"
        done = log.read_text() if log.exists() else ""
        stops = switch.read_text().split() if switch.exists() else []
        if str(done.count("\n")) in stops[:1]:
            switch.write_text(" ".join(stops[1:]))
            if self.kill:
                os.kill(os.getpid(), signal.SIGKILL)
            raise KeyboardInterrupt
        log.write_text(f"{done}{module.maps[0].name} {trainer.current_epoch}\n")


class Telltale:
    """Names its one viseme after all its evidence, so that any change in that shows."""

    def __call__(self, evidence, size):
        facts = [np.round(x, 3).tolist() if isinstance(x, np.ndarray) else x for x in vars(evidence).values()]
        return {f"v{zlib.crc32(repr([*facts, size]).encode())}": evidence.phonemes}
