"""Decode 1,000 words under a back-off bigram, beside Kaldi, and time graphs of up to 10,000. See docs/benchmarks.md."""

import contextlib
import gc
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import HERE, median_seconds, save, shared_folder

from lipnet_visemes.corpora import demo
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.language import Language
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.recordings import Opener
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.recogniser.system import System
from lipnet_visemes.scoring.alignment import align
from lipnet_visemes.store.cache import Cache
from lipnet_visemes.store.files import read_arrays, write_arrays
from lipnet_visemes.training.callbacks import P2VEvaluation
from lipnet_visemes.training.data import Example, Fold, TrainingData
from lipnet_visemes.training.fit import fit
from lipnet_visemes.training.modules import BaumWelch
from lipnet_visemes.training.recipe import Recipe
from lipnet_visemes.visemes.maps import PHONEMES, VisemeMap

TALKERS, SENTENCES, TEXT_ONLY = 4, 500, 40  # the talkers whose sentences give the bigram are never drawn
BEAMS, SCALES = (6, 7, 7.5, 8, 8.5, 9, 9.5, 10, 12, 16, 25), (16, 24, 32, 48, 64, 96)
SLACK = 0.25  # points of word error that pruning may cost
K2_PYTHON = HERE.parent / ".venv-k2/bin/python"


def language_of(vocabulary, talkers):
    corpus = demo.read(TALKERS + talkers, SENTENCES, vocabulary=vocabulary)
    text = [u.words for u in corpus.utterances[TALKERS * SENTENCES :]]
    bigram = Language(corpus.pronunciations, [list(corpus.pronunciations)]).bigram(text)
    return corpus, Language(corpus.pronunciations, text, given=bigram), bigram


def error(examples, hypotheses):
    return 100 - align([e.words for e in examples], hypotheses).counts().accuracy


def recognise(system, features, decoder="viterbi"):
    return [[word.text for word in best.words] for (best,) in system.recognise(features, 50, decoder)]


def prepare(scratch):
    """The examples for training, for validation and for the test, and our system."""
    corpus, language, _ = language_of(1000, TEXT_ONLY)
    spoken, cache = corpus.utterances[: TALKERS * SENTENCES], Cache(scratch)
    sides = [[u for n, u in enumerate(spoken) if n % 5 in remainders] for remainders in ((0, 1, 2), (3,), (4,))]
    inputs = [(Opener(cache)([u.load for u in side]), [u.speaker for u in side], cache) for side in sides]
    front_end, frames = FrontEnd.fit(FeatureSettings(), *inputs[0])
    train, validation, test = (
        [Example(u.id, u.speaker, u.words, x) for u, x in zip(side, features, strict=True)]
        for side, features in zip(sides, [frames, front_end(*inputs[1]), front_end(*inputs[2])], strict=True)
    )
    positions = list(range(len(train) + len(validation)))
    fold, evaluation = Fold(positions[: len(train)], positions[len(train) :]), P2VEvaluation(SCALES, [-1, 0, 1])
    data = TrainingData(train + validation, language, [fold], fold.train)
    module = BaumWelch(data, [VisemeMap.identity(language.phones)], Recipe(mixtures=4, start="flat"))
    fit(module, [evaluation], {"accelerator": "cpu"})
    return train, validation, test, evaluation.results[PHONEMES].system


def time_ours(system, features, decoder="viterbi", repeats=5):
    words = recognise(system, features, decoder)
    return median_seconds(lambda: recognise(system, features, decoder), repeats, 0), words


def time_k2(scratch, system, test):
    """In k2's own environment, if `make test-k2` has built it."""
    system.save(scratch / "system")
    write_arrays(scratch / "frames", {f"{n:06}": e.features for n, e in enumerate(test)})
    return json.loads(subprocess.run([K2_PYTHON, __file__, scratch], check=True, stdout=subprocess.PIPE).stdout)


def tune_kaldi(kaldi, validation):
    """The scale that does best with a wide beam, and its error."""
    errors = {scale: error(validation, kaldi.decode("validation", validation, scale, 25, 10**6)[1]) for scale in SCALES}
    return min(errors.items(), key=lambda item: item[1])


def time_kaldi(kaldi, scale, allowed, validation, test):
    """With the fastest beam and limit on active states whose validation error is allowed."""
    tried = {}
    for options in itertools.product([scale], BEAMS, (50, 100, 200, 400, 10**6)):
        seconds, words = kaldi.decode("validation", validation, *options)
        if error(validation, words) <= allowed:
            tried[options] = seconds
    options = min(tried, key=tried.get)
    print(f"Kaldi's scale, beam and most active states: {options}. Its graph took {kaldi.graph_seconds:.1f} s.")
    runs = [kaldi.decode("test", test, *options) for _ in range(9)]
    return statistics.median(seconds for seconds, _ in runs), runs[0][1]


def decoding(shared, scratch):
    """Both sides prune as far as they can, staying within `SLACK` of the worse one's unpruned validation error."""
    from kaldi_vocabulary import Kaldi

    train, validation, test, exact = prepare(scratch)
    held_out, features, gaussians = (
        [e.features for e in validation],
        [e.features for e in test],
        int(exact.model.in_use.sum()),
    )
    kaldi = Kaldi(shared, train, exact.lexicon, exact.bigram, gaussians)
    kaldi.keep("validation", validation)
    kaldi.keep("test", test)
    (scale, theirs), ours = tune_kaldi(kaldi, validation), error(validation, recognise(exact, held_out))
    allowed, systems = max(ours, theirs) + SLACK, (replace(exact, beam=beam) for beam in BEAMS)
    system = next(pruned for pruned in systems if error(validation, recognise(pruned, held_out)) <= allowed)
    print(f"{sum(map(len, features)):,} frames, {features[0].shape[1]} wide; {gaussians} Gaussians.")
    print(
        f"Unpruned validation error: ours {ours:.1f}%, Kaldi's {theirs:.1f}%. Our {system.weights}, beam {system.beam}."
    )
    found = {
        "ours": time_ours(system, features, repeats=9),
        "kaldi": time_kaldi(kaldi, scale, allowed, validation, test),
    }
    found["ours, exact"] = time_ours(exact, features, repeats=3)
    if K2_PYTHON.exists():
        found["k2"] = time_k2(scratch, system, test)
    for name, (seconds, words) in found.items():
        print(f"{name:<14}{seconds:8.3f} s{seconds / found['ours'][0]:7.1f}x   word error {error(test, words):.1f}%")
    return {name: seconds for name, (seconds, _) in found.items()}


def graph_building(vocabulary):
    _, language, bigram = language_of(vocabulary, TEXT_ONLY * vocabulary // 1000)
    gc.freeze()  # or the collector would spend the time on the corpus
    seconds = median_seconds(lambda: Compiler(language.topology, language.lexicon).grammar(bigram), 3, 0)
    graph, pairs = language.compiler.grammar(bigram), sum(map(len, bigram.followers.values()))
    phones = sum(len(pronunciation) for (pronunciation,) in language.lexicon.values())
    size = f"{graph.nodes[0]:,} nodes, {len(graph.source):,} arcs, {sum(x.nbytes for x in graph) / 1e6:.1f} MB"
    print(f"{vocabulary:,} words, {phones:,} phones, {pairs:,} bigrams: {size}, built in {seconds:.2f} s")
    return {"ours": seconds}


def main():
    if sys.argv[1:]:  # as `time_k2` calls it
        frames = [np.array(x) for _, x in sorted(read_arrays(Path(sys.argv[1], "frames")).items())]
        print(json.dumps(time_ours(System.load(Path(sys.argv[1], "system")), frames, "k2", 1)))
        return
    shared = shared_folder()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        times = {"decode": decoding(shared, Path(scratch))}
    save("vocabulary", times | {f"graph of {size}": graph_building(size) for size in (1000, 3000, 10_000)})


if __name__ == "__main__":
    main()
