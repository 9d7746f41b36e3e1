"""What the benchmarks share: the workload, and the clocks."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
from lightning.pytorch import Callback

from lipnet_visemes.corpora import kaldi
from lipnet_visemes.corpora.corpus import BRITISH_LETTERS, TEST, TRAIN
from lipnet_visemes.corpora.splits import Split
from lipnet_visemes.hmm.decoding import Weights
from lipnet_visemes.language.language import Language
from lipnet_visemes.language.lexicon import load_lexicon
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.recogniser import frames_of
from lipnet_visemes.recogniser.recordings import Opener
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.recogniser.system import System
from lipnet_visemes.report.summary import pooled
from lipnet_visemes.store.run import Run
from lipnet_visemes.training.data import Example, TrainingData
from lipnet_visemes.training.fit import fit
from lipnet_visemes.training.modules import BaumWelch
from lipnet_visemes.training.recipe import Recipe
from lipnet_visemes.visemes.maps import VisemeMap

HERE = Path(__file__).resolve().parent
REPEATS = 5


def now():
    """The time, once any GPU has caught up."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


class Clock(Callback):
    """The time from the start of each pass to the start of the next, so Lightning and the update are included."""

    def __init__(self):
        self.starts = []

    def on_train_epoch_start(self, *_):
        self.starts.append(now())


def median_seconds(work, repeats=REPEATS, warm_up=1):
    times = []
    for _ in range(warm_up + repeats):
        start = now()
        work()
        times.append(now() - start)
    return statistics.median(times[warm_up:])


def command(*arguments, repeats=REPEATS):
    words = [sys.executable, "-m", "lipnet_visemes", *map(str, arguments)]
    return median_seconds(lambda: subprocess.run(words, check=True, capture_output=True), repeats, warm_up=0)


def word_error(run):
    return 100 - pooled(Run(run))[0].counts["word"].accuracy


def shared_folder():
    shared = Path(os.environ.get("LIPNET_VISEMES_SHARED", HERE / "../../shared")).resolve()
    if not (shared / "data/grid-s1-aam").is_dir():
        print("Skipped: set LIPNET_VISEMES_SHARED to the folder that holds data/grid-s1-aam.")
        sys.exit()
    return shared


def save(name, figures):
    (HERE / "out").mkdir(exist_ok=True)
    (HERE / f"out/{name}.json").write_text(json.dumps(figures, indent=1) + "\n")


def workload(shared, cache, settings=None):
    """The training data and the test frames of `grid-s1-aam`, by default at 100 frames a second."""
    utterances, _ = Split().assign(kaldi.read(shared / "data/grid-s1-aam"), 0)
    train, test = ([u for u in utterances if u.side == side] for side in (TRAIN, TEST))
    opener, settings = Opener(cache), settings or FeatureSettings(zscore="global", frame_rate=100, delta_window=2)
    front_end, frames = FrontEnd.fit(settings, opener([u.load for u in train]), ["s1"] * len(train), cache)
    test_frames = frames_of(front_end, opener([u.load for u in test]), ["s1"] * len(test), cache)
    sentences = [u.words for u in train]
    lexicon = load_lexicon({word for words in sentences for word in words}, special=BRITISH_LETTERS)
    language = Language({word: variants[:1] for word, variants in lexicon.items()}, sentences)
    examples = [Example(u.id, u.speaker, u.words, x) for u, x in zip(train, frames, strict=True)]
    sizes = frames[0].shape[1] // (settings.deltas + 1), front_end.frame_rate
    return TrainingData(examples, language, [], list(range(len(train))), None, *sizes), test_frames


def train(data, accelerator):
    """Phonemes of five Gaussians a state. Returns the module, its system, and the median seconds of the last passes."""
    language, clock = data.language, Clock()
    maps = [VisemeMap.identity(language.phones)]
    module = BaumWelch(data, maps, Recipe(mixtures=[1, 2, 5], passes=[4, 4, 8], frames_per_gaussian=0))
    fit(module, [clock], {"accelerator": accelerator, "enable_progress_bar": False})
    bigram = language.bigram(data.sentences(data.final))
    system = System(module.model(0, data.final), maps[0], language.lexicon, bigram, Weights(30, 0))
    return module, system, float(np.median(np.diff(clock.starts)[-REPEATS:]))
