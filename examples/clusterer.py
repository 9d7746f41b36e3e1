"""Your own clusterer: average linkage on the phonemes' confusions.

python examples/clusterer.py
cd examples && lipnet-visemes train callbacks.clustering.method._target_=clusterer.Linkage callbacks.clustering.size=7
"""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import lipnet_visemes as lv


class Linkage:
    def __init__(self, method: str = "average") -> None:
        self.method = method

    def __call__(self, evidence: lv.Evidence, size: int) -> dict[str, list[str]]:
        rates = evidence.confusions / np.maximum(evidence.confusions.sum(1, keepdims=True), 1)
        tree = hierarchy.linkage(squareform(2 - rates - rates.T, checks=False), self.method)
        visemes: dict[str, list[str]] = {}
        for phoneme, number in zip(evidence.phonemes, hierarchy.cut_tree(tree, size)[:, 0], strict=True):
            visemes.setdefault(f"v{number + 1}", []).append(phoneme)
        return visemes


if __name__ == "__main__":
    corpus = lv.read_corpus("demo", talkers=2, sentences=60, vocabulary=20)
    run = lv.train(corpus, clusterer=Linkage(), size=[4, 7], out="runs/example-clusterer")
    print(run.maps["learned-7"])
    print(run.word_errors)
