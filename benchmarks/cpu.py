"""Time a Baum-Welch pass, a decode and whole commands beside Kaldi, on all cores. See docs/benchmarks.md."""

import argparse
import copy
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from harness import HERE, command, median_seconds, save, shared_folder, train, word_error, workload

from lipnet_visemes import threads
from lipnet_visemes.hmm.estimation import accumulate
from lipnet_visemes.store.cache import Cache


def kaldi_figures(shared, upsample):
    done = subprocess.run(
        [sys.executable, HERE / "kaldi.py", shared, str(upsample)], check=True, stdout=subprocess.PIPE
    )
    return json.loads(done.stdout)


def engine(shared, cache):
    """Seconds for a pass and for a decode of Kaldi's workload."""
    data, test_frames = workload(shared, cache)
    module, system, one_pass = train(data, "cpu")
    decode = median_seconds(lambda: system.recognise(test_frames, 100))

    exact, fast, reference = 0.0, 0.0, copy.deepcopy(module.hmm).double()
    for positions in np.array_split(range(len(data.final)), 14):
        batch = data.batch(positions)
        fast += float(accumulate(module.hmm, batch).log_likelihood[0])
        with torch.no_grad():
            exact += float(reference(batch).sum())
    frames = data.features(data.final)
    print(
        f"{sum(map(len, frames)):,} training, {sum(map(len, test_frames)):,} test frames, {frames[0].shape[1]} wide; "
        f"{module.hmm.means.shape[1]} states, {int(module.hmm.in_use.sum())} Gaussians; {threads.count()} threads.\n"
        f"The pass's log-likelihood is within {abs(fast / exact - 1):.1e} (relative) of a dense float64 one."
    )
    return one_pass, decode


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
    shared = shared_folder()
    peer, recipe = kaldi_figures(shared, 4), kaldi_figures(shared, 2)
    with tempfile.TemporaryDirectory() as scratch:
        one_pass, decode = engine(shared, Cache(Path(scratch)))
        times = {
            "pass": {"ours": one_pass, "kaldi": peer["pass_seconds"]},
            "decode": {"ours": decode, "kaldi": peer["decode_seconds"]},
        } | {job: {"ours": seconds} for job, seconds in whole_commands(shared, Path(scratch), video).items()}
    times["recipe"]["kaldi"] = recipe["recipe_seconds"]
    print(
        f"Kaldi's recipe's word error is {recipe['word_error']:.1f}%.\n{'job':<16}{'ours':>9}{'kaldi':>9}{'ratio':>8}"
    )
    for job, timing in times.items():
        beside = f"{timing['kaldi']:9.3f}{timing['kaldi'] / timing['ours']:7.1f}x" if "kaldi" in timing else ""
        print(f"{job:<16}{timing['ours']:9.3f}{beside}")
    save("cpu", times)


if __name__ == "__main__":
    main()
