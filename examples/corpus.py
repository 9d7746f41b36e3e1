"""Your own corpus reader, for clips kept as `<root>/<speaker>/<name>.npy` with their words in `<name>.txt`.

python examples/corpus.py
cd examples && lipnet-visemes train corpus._target_=corpus.read corpus.root=DIR
"""

import tempfile
from pathlib import Path

import numpy as np

import lipnet_visemes as lv


def read(root: str) -> lv.Corpus:
    utterances = []
    for path in sorted(Path(root).glob("*/*.npy")):  # a video would do as well
        speaker, text = path.parent.name, path.with_suffix(".txt").read_text("utf-8")
        utterances.append(lv.Utterance.of(f"{speaker}_{path.stem}", speaker, text, path, frame_rate=25))
    return lv.Corpus("folders", utterances)


def write_synthetic_clips(root: Path) -> None:
    """Something to read: each word is a place in feature space."""
    rng = np.random.default_rng(0)
    places = {word: rng.normal(size=6) for word in ["", "yes", "no", "maybe", "later"]}
    for n in range(60):
        words, folder = rng.choice(list(places)[1:], 3, replace=False), root / f"speaker{n % 2}"
        frames = np.repeat([places[word] for word in ["", *words, ""]], 10, axis=0)
        folder.mkdir(exist_ok=True)
        np.save(folder / f"{n}.npy", frames + rng.normal(0, 0.3, frames.shape))
        (folder / f"{n}.txt").write_text(" ".join(words), "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_synthetic_clips(Path(folder))
        print(lv.train(read(folder), experiment="recognise", out="runs/example-corpus").word_errors)
