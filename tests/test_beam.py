"""The beam search, against a plain dense one that prunes by the same rule."""

import numpy as np
import pytest
import torch
from builders import LEXICON, labial, random_graph, random_hmm, table

from lipnet_visemes.corpora import demo
from lipnet_visemes.hmm.decoding import Weights, decode, viterbi
from lipnet_visemes.language.graph import FINAL, START
from lipnet_visemes.language.language import Language
from lipnet_visemes.language.ngrams import estimate_ngrams
from lipnet_visemes.recogniser.recogniser import Recogniser
from lipnet_visemes.store.run import Run

pytestmark = pytest.mark.usefixtures("two_threads")


def pruned_score(graph, scores, log_transitions, weights, width):
    arcs = weights.scale * graph.lm + weights.penalty * graph.penalties
    arcs = arcs + np.append(log_transitions, 0)[graph.transitions].sum(1)
    best = np.where(np.arange(graph.nodes[0]) == START, 0, -np.inf)
    for row in scores:
        before, best = np.where(best >= best.max() - width, best, -np.inf), np.full_like(best, -np.inf)
        np.maximum.at(best, graph.target, before[graph.source] + arcs + row[graph.label])
    return best[FINAL]


@pytest.mark.parametrize("seed", range(20))
def test_scores_and_retries(seed):
    rng = np.random.default_rng(seed)
    graph, offsets = random_graph(rng, 30, 90), np.cumsum([0, *rng.integers(0, 40, 6)])
    scores, log_transitions = 2 * rng.normal(size=(2, offsets[-1], 4)), rng.normal(size=(2, 5))
    grid, density = [Weights(0.5, 1), Weights(3, -1)], np.tile(np.arange(4), (2, 1))
    found = viterbi(torch.tensor(scores), torch.tensor(log_transitions), density, graph, offsets, grid, beam=1)
    for m, w, u in np.ndindex(2, 2, 6):
        path, rows = found[m][w][u], scores[m, offsets[u] : offsets[u + 1]]
        widths = [*(2**n * max(grid[w].scale, 1) for n in range(8)), np.inf]
        expected = [pruned_score(graph, rows, log_transitions[m], grid[w], width) for width in widths]
        assert path.retries == next((n for n, score in enumerate(expected) if score > -np.inf), 8)
        assert path.score == pytest.approx(expected[path.retries], abs=1e-3)
        if len(path.arcs):
            assert [START, *graph.target[path.arcs]] == [*graph.source[path.arcs], FINAL]


def test_a_wide_beam_gives_the_exact_paths_with_the_same_ties():
    hmm, compiler = random_hmm(3, units=[labial])
    graph = compiler.grammar(estimate_ngrams([["bee", "ah"], ["pea", "ah"], ["far"]], LEXICON))
    features = [2 * np.random.default_rng(n).normal(size=(20 + n, 3)) for n in range(60)]
    exact, wide = ([paths[0][0] for paths in decode(hmm, features, graph, beam=beam)] for beam in (None, 150))
    assert [(path.arcs.tolist(), path.score) for path in wide] == [(path.arcs.tolist(), path.score) for path in exact]
    assert "bee" in {word for path in wide for word in path.words(compiler.words)}


def test_a_run_counts_its_retries_and_keeps_its_beam(train):
    settings = "corpus.talkers=1", "corpus.vocabulary=20", "corpus.sentences=60", "features=dct", "experiment=recognise"
    run = train(*settings, "beam=0.1", "decoder=viterbi")
    again = [row for row in table(run / "problems.csv") if row["action"] == "searched again"]
    assert Run(run).about["systems"][0]["retries"] >= len(again) > 0
    assert all(row["text"] for row in table(run / "hypotheses.csv"))
    assert (Recogniser.load(run).system.beam, Run(run).about["vocabulary"]) == (0.1, 20)


def test_a_graph_grows_linearly_with_its_language_model():
    sizes = []
    for vocabulary in 400, 4000:
        corpus = demo.read(1, vocabulary, vocabulary=vocabulary)
        assert len(corpus.pronunciations) == vocabulary
        sentences = [u.words for u in corpus.utterances]
        language = Language(corpus.pronunciations, sentences)
        bigram = language.bigram(sentences)
        phones = sum(len(variants[0]) for variants in language.lexicon.values())
        pairs = sum(map(len, bigram.followers.values()))
        sizes.append(len(language.compiler.grammar(bigram).source) / (6 * phones + pairs + 10 * len(language.lexicon)))
    assert sizes == pytest.approx([1, 1], abs=0.02)
