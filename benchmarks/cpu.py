"""Time a Baum-Welch pass, a decode and whole commands beside Kaldi, on all cores. See docs/benchmarks.md."""

import argparse
import copy
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from lightning.pytorch import Callback

from lipnet_visemes import threads
from lipnet_visemes.corpora import kaldi
from lipnet_visemes.corpora.corpus import BRITISH_LETTERS, TEST, TRAIN
from lipnet_visemes.corpora.splits import Split
from lipnet_visemes.hmm.decoding import Weights
from lipnet_visemes.hmm.estimation import accumulate
from lipnet_visemes.language.language import Language
from lipnet_visemes.language.lexicon import load_lexicon
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.recogniser import frames_of, words_of
from lipnet_visemes.recogniser.recordings import Opener
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.recogniser.system import System
from lipnet_visemes.report.summary import pooled
from lipnet_visemes.store.cache import Cache
from lipnet_visemes.store.run import Run
from lipnet_visemes.training.data import Example, TrainingData
from lipnet_visemes.training.fit import fit
from lipnet_visemes.training.modules import BaumWelch
from lipnet_visemes.training.recipe import Recipe
from lipnet_visemes.visemes.maps import VisemeMap

HERE = Path(__file__).parent
COMMAND = Path(sys.executable).with_name("lipnet-visemes")
REPEATS = 5


class Clock(Callback):
    """The time from the start of each pass to the start of the next, so Lightning and the update are included."""

    def __init__(self):
        self.starts = []

    def on_train_epoch_start(self, *_):
        self.starts.append(time.perf_counter())


def median_seconds(work, repeats=REPEATS):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def command(*arguments, repeats=REPEATS):
    words = [COMMAND, *map(str, arguments)]
    return median_seconds(lambda: subprocess.run(words, check=True, capture_output=True), repeats)


def kaldi_figures(shared, upsample):
    done = subprocess.run(
        [sys.executable, HERE / "kaldi.py", shared, str(upsample)], check=True, stdout=subprocess.PIPE
    )
    return json.loads(done.stdout)


def engine(shared, cache):
    """Seconds for a pass and for a decode of Kaldi's workload: 100 frames a second, 99 states of 5 Gaussians."""
    utterances, _ = Split().assign(kaldi.read(shared / "data/grid-s1-aam"), 0)
    train, test = ([u for u in utterances if u.side == side] for side in (TRAIN, TEST))
    opener, settings = Opener(cache), FeatureSettings(zscore="global", frame_rate=100, delta_window=2)
    front_end, frames = FrontEnd.fit(settings, opener([u.load for u in train]), ["s1"] * len(train), cache)
    test_frames = frames_of(front_end, opener([u.load for u in test]), ["s1"] * len(test), cache)
    sentences = [u.words for u in train]
    lexicon = load_lexicon({word for words in sentences for word in words}, special=BRITISH_LETTERS)
    language = Language({word: variants[:1] for word, variants in lexicon.items()}, sentences)
    examples = [Example(u.id, u.speaker, u.words, x) for u, x in zip(train, frames, strict=True)]
    data, maps = TrainingData(examples, language, [], list(range(len(train)))), [VisemeMap.identity(language.phones)]

    module, clock = BaumWelch(data, maps, Recipe(mixtures=[1, 2, 5], passes=[4, 4, 8], frames_per_gaussian=0)), Clock()
    fit(module, [clock])
    system = System(module.hmm, maps[0], language.lexicon, language.bigram(sentences), Weights(30, 0))
    words_of(system, test_frames, 100)  # load the kernel
    decode = median_seconds(lambda: words_of(system, test_frames, 100))

    exact, fast, reference = 0.0, 0.0, copy.deepcopy(module.hmm).double()
    for positions in np.array_split(range(len(train)), 14):
        batch = data.batch(positions, maps)
        fast += accumulate(module.hmm, batch).log_likelihood[0]
        with torch.no_grad():
            exact += float(reference(batch).sum())
    print(
        f"{sum(map(len, frames)):,} training, {sum(map(len, test_frames)):,} test frames, {frames[0].shape[1]} wide; "
        f"{module.hmm.means.shape[1]} states, {int(module.hmm.in_use.sum())} Gaussians; {threads.count()} threads.\n"
        f"The pass's log-likelihood is within {abs(fast / exact - 1):.1e} (relative) of a dense float64 one."
    )
    return float(np.median(np.diff(clock.starts)[-REPEATS:])), decode


def word_error(run):
    return 100 - pooled(Run(run))[0].counts["word"].accuracy


def whole_commands(shared, scratch, video):
    """Seconds for each command, from starting Python to its exit, with the kernels already compiled."""
    stored = ["corpus=kaldi", f"corpus.root={shared / 'data/grid-s1-aam'}", "experiment=recognise"]
    cache, text = f"cache={scratch / 'cache'}", shared / "data/grid-s1-aam/text"
    command("train", "corpus.sentences=10", cache, f"out={scratch / 'warm'}", repeats=1)
    times = {
        "recipe": command("train", *stored, cache, f"out={scratch / 'stored'}", repeats=3),
        "demo": command("train", cache, f"out={scratch / 'demo'}", repeats=1),
        "score": command("score", text, text),
        "cluster": command("cluster", scratch / "demo/confusions/held-out-phonemes.csv"),
        "help": command("--help"),
    }
    print(f"Our recipe's word error is {word_error(scratch / 'stored'):.1f}%.")
    if video:
        grid = "train", "corpus=grid", f"corpus.root={shared / 'data/grid'}", cache, f"out={scratch / 'grid'}"
        times["grid_from_video"] = command(*grid, repeats=1)
        times["grid_from_cache"] = command(*grid, repeats=1)
        clip = shared / "data/grid-originals/s1/bbaf2n.mpg"
        times["transcribe"] = command("transcribe", scratch / "grid", clip, "--cache", scratch / "other", repeats=1)
        print(f"From video, our word error is {word_error(scratch / 'grid'):.1f}%.")
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--video", action="store_true", help="also time GRID from video, which takes minutes")
    video = parser.parse_args().video
    shared = Path(os.environ.get("LIPNET_VISEMES_SHARED", HERE / "../../shared")).resolve()
    if not (shared / "data/grid-s1-aam").is_dir():
        print("Skipped: set LIPNET_VISEMES_SHARED to the folder that holds data/grid-s1-aam and tools/.")
        return
    workload, recipe = kaldi_figures(shared, 4), kaldi_figures(shared, 2)
    with tempfile.TemporaryDirectory() as scratch:
        one_pass, decode = engine(shared, Cache(Path(scratch)))
        times = {
            "pass": {"ours": one_pass, "kaldi": workload["pass_seconds"]},
            "decode": {"ours": decode, "kaldi": workload["decode_seconds"]},
        } | {job: {"ours": seconds} for job, seconds in whole_commands(shared, Path(scratch), video).items()}
    times["recipe"]["kaldi"] = recipe["recipe_seconds"]
    print(
        f"Kaldi's recipe's word error is {recipe['word_error']:.1f}%.\n{'job':<16}{'ours':>9}{'kaldi':>9}{'ratio':>8}"
    )
    for job, own in times.items():
        beside = f"{own['kaldi']:9.3f}{own['kaldi'] / own['ours']:7.1f}x" if "kaldi" in own else ""
        print(f"{job:<16}{own['ours']:9.3f}{beside}")
    (HERE / "out").mkdir(exist_ok=True)
    (HERE / "out/cpu.json").write_text(json.dumps(times, indent=1) + "\n")


if __name__ == "__main__":
    main()
