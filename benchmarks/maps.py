"""Hold the learned maps against published and random ones on real data. See docs/maps.md."""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from harness import shared_folder

import lipnet_visemes as lv

RANDOM = [f"random-12-{n}" for n in range(1, 21)]
UNSEEN = 12  # the method's settings were chosen on the geometry's first twelve speakers


def word_errors(corpus, out, *overrides, **settings):
    quiet = "trainer.enable_progress_bar=false", "callbacks.evaluation.confidence=false", "experiment.published=none"
    run = lv.train(corpus, *quiet, *overrides, out=out, **settings)
    print(pd.read_csv(run.folder / "tables/measures.csv").query("Map not in @RANDOM").round(2).to_string(index=False))
    return run.word_errors.set_index("map")["word_error"]


def beside_controls(errors):
    losses = errors - errors["phonemes"]
    print(errors.drop(RANDOM).round(1).to_string())
    print(f"Its loss is {losses['learned'] / losses['lee']:.2f} of Lee's.")
    beaten = (errors[RANDOM] > errors["learned"]).sum()
    low, high = errors[RANDOM].min(), errors[RANDOM].max()
    print(f"It beats {beaten} of {len(RANDOM)} random maps, which get {low:.1f} to {high:.1f}.")


def grid(data, folder):
    corpus = lv.read_corpus("grid", data / "grid")
    word_errors(corpus, folder / "grid", size=[9, 12, 15], units=["preston-blair", "lee", "fisher", "polly-us"])


def geometry(data, folder):
    root = data / "grid-geometry"
    names = sorted({line.split()[1] for line in (root / "utt2spk").read_text().splitlines()}, key=lambda s: int(s[1:]))
    by_speaker = {}
    for name in names[UNSEEN:]:
        corpus = lv.read_corpus("kaldi", root, speakers=[name])
        by_speaker[name] = word_errors(
            corpus, folder / name, "validation.enough_words=1", size=12, units=["lee", *RANDOM]
        )
    errors = pd.DataFrame(by_speaker)
    print(errors.drop(RANDOM).round(1).to_string())
    beside_controls(errors.mean(axis=1))


def avletters(data, folder):
    corpus = lv.read_corpus("avletters", data / "avletters")
    beside_controls(word_errors(corpus, folder / "avletters", size=12, units=["lee", *RANDOM]))


def main():
    corpora = {job.__name__: job for job in (grid, geometry, avletters)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", choices=corpora, help="(default: all)")
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    arguments, data = parser.parse_args(), shared_folder() / "data"
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.corpora or corpora:
            corpora[name](data, arguments.keep or Path(scratch))


if __name__ == "__main__":
    main()
