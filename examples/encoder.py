"""Your own encoder: a pretrained ResNet-18, and a PCA of what it sees. It needs `pip install timm`.

python examples/encoder.py
cd examples && lipnet-visemes train corpus=grid corpus.root=DIR features=custom features.encoder._target_=encoder.ResNet
"""

from collections.abc import Sequence

import timm
import torch
from torch import Tensor, nn

import lipnet_visemes as lv


class ResNet(nn.Module):
    """The feature map after so many `stages`, pooled to a small grid, so that it keeps where things are."""

    def __init__(self, stages: int = 2, dimensions: int = 30) -> None:
        super().__init__()
        self.resnet = timm.create_model("resnet18.a1_in1k", pretrained=True, features_only=True, out_indices=[stages])
        self.dimensions = dimensions
        self.register_buffer("axes", torch.empty(0))  # a buffer, so that the run saves what `fit` puts here

    def embed(self, clip: Tensor) -> Tensor:
        pictures = (clip.permute(0, 3, 1, 2) / 255 - 0.45) / 0.225  # ImageNet's mean and deviation
        (feature_map,) = self.resnet(pictures)
        return nn.functional.adaptive_avg_pool2d(feature_map, (3, 4)).flatten(1)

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
