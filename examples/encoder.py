"""Your own encoder: the first stages of a pretrained ResNet-18, and a PCA of what they see.

It needs `pip install huggingface_hub`, which fetches timm's weights once. Any other module would serve in their place.

python examples/encoder.py
cd examples && lipnet-visemes train corpus=grid corpus.root=DIR features=custom features.encoder._target_=encoder.ResNet
"""

from collections.abc import Sequence

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

import lipnet_visemes as lv


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride, self.downsample = outputs // inputs, nn.Sequential()
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        if stride > 1:
            self.downsample.extend([nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)])

    def forward(self, x: Tensor) -> Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


class ResNet(nn.Module):
    """The feature map after so many `stages`, pooled to a small grid so that it keeps where things are."""

    def __init__(self, stages: int = 2, dimensions: int = 30) -> None:
        super().__init__()
        self.resnet, self.dimensions, widths = nn.Sequential(), dimensions, [64, 64, 128, 256, 512]
        stem = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        for name, layer in zip(["conv1", "bn1", "act1", "maxpool"], stem, strict=True):
            self.resnet.add_module(name, layer)
        for n in range(1, stages + 1):
            blocks = Block(widths[n - 1], widths[n]), Block(widths[n], widths[n])
            self.resnet.add_module(f"layer{n}", nn.Sequential(*blocks))
        weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
        self.resnet.load_state_dict({name: weights[name] for name in self.resnet.state_dict()})
        self.register_buffer("axes", torch.empty(0))  # a buffer, so that the run saves what `fit` puts here

    def embed(self, clip: Tensor) -> Tensor:
        pictures = (clip.permute(0, 3, 1, 2) / 255 - 0.45) / 0.225  # ImageNet's mean and deviation
        return nn.functional.adaptive_avg_pool2d(self.resnet(pictures), (3, 4)).flatten(1)

    @torch.no_grad()
    def fit(self, clips: Sequence[Tensor]) -> None:
        """It is given the training clips only. About a hundred are enough."""
        embedded = (self.embed(clip[::3]) for clip in clips[:: len(clips) // 100 + 1])
        movements = torch.cat([frames - frames.mean(0) for frames in embedded])
        self.axes = torch.pca_lowrank(movements, self.dimensions, niter=4)[2]

    def forward(self, clip: Tensor) -> Tensor:
        """uint8 (frames, height, width, 3) to (frames, dimensions)."""
        return self.embed(clip) @ self.axes


if __name__ == "__main__":
    corpus = lv.read_corpus("demo", talkers=1, sentences=60, vocabulary=12)
    print(lv.train(corpus, experiment="recognise", encoder=ResNet, out="runs/example-encoder").word_errors)
