"""Time and peak memory of every command, on a small and a large input, and on a ten-minute utterance.

The inputs are demos of other seeds and a clip of another speaker, on which nothing was tuned. Peaks are for Linux.
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from harness import save, shared_folder

from lipnet_visemes.corpora import demo
from lipnet_visemes.formats.clips import Mouth
from lipnet_visemes.formats.dictionary import format_dictionary
from lipnet_visemes.formats.files import write_mouth
from lipnet_visemes.formats.media import read_frames, write_video

API = """import glob, sys, time
from lipnet_visemes.recogniser.recogniser import Recogniser
recogniser, files = Recogniser.load("small"), sorted(glob.glob("clips/*"))
for some in files[:1], files[:1], files:
    start = time.perf_counter()
    recogniser.transcribe(some)
    print(f"The API transcribes {len(some)} in {time.perf_counter() - start:.3f} s")
"""
TEN_MINUTES = 15_000  # frames


def measure(arguments):
    """A small process runs it, since a child of this process would start with this one's peak."""
    start, program = time.perf_counter(), [sys.executable, "-m", "lipnet_visemes", *map(str, arguments)]
    probe = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    probe += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    peak = subprocess.run([sys.executable, "-S", "-c", probe, *program], check=True, stdout=subprocess.PIPE).stdout
    return {"seconds": round(time.perf_counter() - start, 2), "MB": int(peak) // 1024}


def inputs(video):
    corpus = demo.read(1, 400, 7)
    utterances = corpus.utterances
    Path("lexicon.txt").write_text(format_dictionary(corpus.pronunciations))  # some words are only in the test set
    mouths = [u.load() for u in utterances]
    for utterance, mouth in zip(utterances, mouths, strict=True):
        write_mouth(Path(f"clips/{utterance.id}.npz"), mouth)
    count = int(np.searchsorted(np.cumsum([len(mouth.frames) for mouth in mouths]), TEN_MINUTES))
    joined = (np.concatenate([getattr(mouth, key) for mouth in mouths[:count]]) for key in ("frames", "landmarks"))
    write_mouth(Path("long.npz"), Mouth(next(joined), 25, next(joined)))
    words = [word for u in utterances[:count] for word in u.words]
    Path("said.txt").write_text(f"long {' '.join(words)}\n")
    for name, copies in ("few", 1), ("many", 250):
        Path(f"{name}.txt").write_text(
            "".join(f"{u.id}{n} {' '.join(u.words)}\n" for u in utterances for n in range(copies))
        )
    images = [frame.image for frame in read_frames(video)]
    for name, frames in ("minute", TEN_MINUTES // 10), ("long", TEN_MINUTES):
        write_video(
            Path(f"{name}.mp4"), ((x, n / 25) for n, x in enumerate(islice(cycle(images + images[::-1]), frames))), 25
        )


def main():
    video, figures = shared_folder() / "data/grid-originals/s26/bwaq8s.mpg", {}
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        inputs(video)
        clips, small, large = (
            sorted(Path("clips").iterdir()),
            ["seed=7", "cache=cache", "callbacks.clustering.size=null"],
            ["seed=7", "cache=cache", "callbacks.clustering.size=null", "corpus.sentences=1000"],
        )
        jobs = {
            "--help": ["--help"],
            "score, 400 sentences": ["score", "few.txt", "few.txt"],
            "score, 100,000 sentences": ["score", "many.txt", "many.txt"],
            "train, 400 sentences, cold": ["train", *small, "out=small"],
            "train, 400 sentences, warm": ["train", *small, "out=small"],
            "train, 4,000 sentences": ["train", *large, "out=large"],
            "check, 400 sentences": ["check", *small],
            "check, 4,000 sentences": ["check", *large],
            "cluster": ["cluster", "small/confusions/held-out-phonemes.csv"],
            "report, two runs": ["report", "small", "large"],
            "export, 400 sentences": ["export", "small", "--cache=cache", "--out=a"],
            "export, 4,000 sentences": ["export", "large", "--cache=cache", "--out=b"],
            "transcribe, 1 clip": ["transcribe", "small", clips[0]],
            "transcribe, 400 clips": ["transcribe", "small", *clips],
            "transcribe, ten minutes": ["transcribe", "small", "long.npz"],
            "transcribe --json, ten minutes": ["transcribe", "small", "long.npz", "--json"],
            "align, 1 clip": ["align", "small", clips[0]],
            "align, ten minutes": ["align", "small", "long.npz", "--transcripts=said.txt", "--lexicon=lexicon.txt"],
            "track, 3 seconds, cold": ["track", video, "--cache=cache"],
            "track, 3 seconds, warm": ["track", video, "--cache=cache", "--force"],
            "track --no-video, one minute": ["track", "minute.mp4", "--cache=cache", "--no-video"],
            "track --no-video, ten minutes": ["track", "long.mp4", "--cache=cache", "--no-video"],
        }
        for name, arguments in jobs.items():
            figures[name] = measure(arguments)
            print(f"| `{name}` | {figures[name]['seconds']} | {figures[name]['MB']} |", flush=True)
        subprocess.run([sys.executable, "-c", API], check=True, stderr=subprocess.DEVNULL)
        os.chdir("..")
    save("commands", figures)


if __name__ == "__main__":
    main()
