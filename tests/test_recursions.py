"""Forward-backward and Viterbi against an enumeration of every path."""

import itertools

import numpy as np
import pytest
import torch
from builders import LEXICON, all_paths, densities, labial, random_batch, random_graph, random_hmm, sentence_scores
from scipy.special import logsumexp

from lipnet_visemes import devices
from lipnet_visemes.errors import InputError
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.cpu import launch
from lipnet_visemes.hmm.decoding import Weights, decode, force_align, viterbi
from lipnet_visemes.hmm.estimation import accumulate
from lipnet_visemes.hmm.forward_backward import forward_backward
from lipnet_visemes.language.graph import NONE, stack
from lipnet_visemes.language.ngrams import ENTER, EXIT, estimate_ngrams, one_word

pytestmark = pytest.mark.usefixtures("two_threads")

DENSITY = np.array([[0, 1, 2, 2], [2, 0, 1, 0]])


def enumerate_scores(graph, scores, log_transitions, density, weights):
    """Every path, and its score as a torch expression."""
    paths = all_paths(graph, len(scores))
    arcs = torch.tensor(paths, dtype=torch.long).reshape(len(paths), len(scores))
    transition_scores = [
        sum((log_transitions[t] for t in taken if t != NONE), 0 * log_transitions[0]) for taken in graph.transitions
    ]
    fixed = torch.tensor(weights.scale * graph.lm.astype(float) + weights.penalty * graph.penalties)
    emitted = scores[torch.arange(len(scores)), torch.tensor(density[graph.label])[arcs]]
    return paths, ((torch.stack(transition_scores) + fixed)[arcs] + emitted).sum(1)


def random_problem(seed, shared):
    rng = np.random.default_rng(seed)
    offsets = np.cumsum([0, *rng.integers(1, 6, 3)])
    graphs = [random_graph(rng)] * 3 if shared else [random_graph(rng) for _ in range(3)]
    scores = torch.tensor(rng.normal(size=(2, offsets[-1], 3)) * rng.choice([1, 10]), requires_grad=True)
    log_transitions = torch.tensor(rng.normal(size=(2, 5)), requires_grad=True)
    return scores, log_transitions, graphs, graphs[0] if shared else stack(graphs), offsets


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("seed", range(15))
def test_likelihoods_occupancies_and_counts(seed, shared):
    scores, log_transitions, graphs, graph, offsets = random_problem(seed, shared)
    found = forward_backward(scores, log_transitions, DENSITY, graph, offsets, 1.5, -0.5)
    for m, u in itertools.product(range(2), range(3)):
        rows = scores[m, offsets[u] : offsets[u + 1]]
        expected = enumerate_scores(graphs[u], rows, log_transitions[m], DENSITY[m], Weights(1.5, -0.5))[1].logsumexp(0)
        torch.testing.assert_close(found[m, u], expected, atol=1e-7, rtol=0)
        gradients = (
            torch.autograd.grad(x, [scores, log_transitions], retain_graph=True) for x in (found[m, u], expected)
        )
        torch.testing.assert_close(*gradients, atol=1e-6, rtol=0)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("seed", range(15))
def test_best_paths(seed, shared):
    scores, log_transitions, graphs, graph, offsets = random_problem(seed, shared)
    grid = [Weights(1, 0), Weights(0, 2), Weights(4, -3)]
    found = viterbi(scores, log_transitions, DENSITY, graph, offsets, grid)
    for m, w, u in itertools.product(range(2), range(3), range(3)):
        rows = scores[m, offsets[u] : offsets[u + 1]]
        paths, totals = enumerate_scores(graphs[u], rows, log_transitions[m], DENSITY[m], grid[w])
        path = found[m][w][u]
        if not paths:
            assert (len(path.arcs), path.score) == (0, -np.inf)
            continue
        arcs = tuple(path.arcs - (0 if shared else graph.first_arc[u]))
        assert totals[paths.index(arcs)].item() == pytest.approx(totals.max().item(), abs=1e-5)
        assert path.score == pytest.approx(totals.max().item(), abs=1e-4)


@pytest.mark.parametrize("states", [1, 2])
@pytest.mark.parametrize("words", [["ah"], ["bee", "ah"], []])
def test_a_transcript_graph_holds_exactly_the_ways_to_say_it(words, states):
    hmm, compiler = random_hmm(1, states)
    fewest = compiler.fewest_frames(words)
    frames = np.random.default_rng(0).normal(size=(fewest + 4, 3)).astype(np.float32)
    expected = sentence_scores(hmm, words, densities(hmm, 0, frames))
    graph = compiler.transcript(words)
    assert (len(all_paths(graph, len(frames))), graph.nodes[0]) == (len(expected), compiler.transcript_nodes(words))
    assert hmm(Batch.of([frames], graph)).item() == pytest.approx(logsumexp(expected), rel=1e-5)
    assert accumulate(hmm, Batch.of([frames], graph)).log_likelihood[0] == pytest.approx(logsumexp(expected), rel=1e-5)
    (path,) = next(force_align(hmm, [frames], [graph]))
    assert path.score == pytest.approx(max(expected), rel=1e-5)
    spoken = tuple(phone.name for phone in path.phones(hmm.topology) if phone.name != "sp")
    assert spoken in [
        ("sil", *sum(pronunciations, ()), "sil")
        for pronunciations in itertools.product(*(LEXICON[word] for word in words))
    ]
    assert all_paths(graph, fewest) and not all_paths(graph, fewest - 1)


@pytest.mark.parametrize("seed", range(6))
def test_decoding_finds_the_best_of_all_sentences(seed):
    hmm, compiler = random_hmm(seed, states=1)
    bigram = estimate_ngrams([["bee", "ah"], ["bee", "far"], ["ah"], ["bee", "ah", "ah"]], LEXICON)
    frames = np.random.default_rng(seed).normal(size=(8, 3)).astype(np.float32)
    emissions, weights = densities(hmm, 0, frames), Weights(0.7, 2.5)

    def score(words):
        lm = sum(
            max(bigram.followers[h].get(w, -np.inf), bigram.backoffs[h] + bigram.unigrams[w])
            for h, w in itertools.pairwise([ENTER, *words, EXIT])
        )
        acoustic = max(sentence_scores(hmm, words, emissions), default=-np.inf)
        return acoustic + weights.scale * lm + weights.penalty * (len(words) + 2)

    best = max((words for n in range(5) for words in itertools.product(LEXICON, repeat=n)), key=score)
    ((path,),) = next(decode(hmm, [frames], compiler.grammar(bigram), [weights]))
    assert path.words(compiler.words) == best
    assert path.score == pytest.approx(score(best), rel=1e-5)


def test_homophenes_tie_by_word_order_and_isolated_words_come_alone():
    hmm, compiler = random_hmm(3, units=[labial])
    rng = np.random.default_rng(0)
    features = [2 * rng.normal(size=(rng.integers(12, 60), 3)) for _ in range(150)]
    found = {path.words(compiler.words) for ((path,),) in decode(hmm, features, compiler.grammar(one_word(LEXICON)))}
    assert found == {("ah",), ("bee",), ("far",)}


def test_tiling_and_lanes_change_no_path(monkeypatch):
    hmm, compiler = random_hmm(4, units=[str, labial])
    graph = compiler.grammar(estimate_ngrams([["bee", "ah"], ["far"]], LEXICON))
    features = [np.random.default_rng(n).normal(size=(n, 3)) for n in range(0, 100, 3)]

    def arcs():
        return [[paths[0].arcs.tolist() for paths in by_model] for by_model in decode(hmm, features, graph)]

    together = arcs()
    monkeypatch.setattr(devices, "tile_bytes", lambda _: 16000)
    monkeypatch.setattr(launch, "_WIDE_TRELLIS_CELLS", 0)
    assert arcs() == together
    assert together[:2] == [[[], []]] * 2 and all(together[2])


def test_gradcheck_in_every_parameter_and_the_frames():
    hmm, compiler = random_hmm(5, states=1, dimensions=2, units=[str, labial])
    hmm, batch = hmm.double(), random_batch(0, compiler, utterances=2, dimensions=2, frames=(12, 16))
    names = [name for name, _ in hmm.named_parameters()]

    def likelihood(frames, *values):
        new_batch = Batch(frames, batch.offsets, batch.graph)
        return torch.func.functional_call(hmm, dict(zip(names, values, strict=True)), (new_batch,))

    assert names == ["means", "log_variances", "weight_logits", "transition_logits"]
    assert torch.autograd.gradcheck(likelihood, [batch.frames.double().requires_grad_(), *hmm.parameters()])


@pytest.mark.parametrize(("dimensions", "components", "offset"), [(1, 1, 0), (7, 3, 0), (40, 5, 0), (5, 2, 1000)])
@pytest.mark.parametrize("gradients", [False, True])
def test_emissions_equal_scipy(dimensions, components, offset, gradients):
    hmm, _ = random_hmm(6, dimensions=dimensions, components=components, units=[str, labial])
    hmm.means.data += offset
    frames = 3 * torch.randn(131, dimensions, generator=torch.Generator().manual_seed(0)) + offset
    with torch.set_grad_enabled(gradients):
        found = hmm.emissions(frames).detach()
    for model in range(2):
        expected = densities(hmm, model, frames.numpy())
        np.testing.assert_allclose(
            found[model][:, hmm.density[model]], expected, rtol=1e-4 if offset else 5e-6, atol=1e-5
        )


def test_arrays_that_do_not_fit_are_refused_before_a_kernel_reads_them():
    hmm, compiler = random_hmm(0)
    graph = compiler.transcript(["bee"])
    with pytest.raises(ValueError, match=r"frames must be \(frames, 3\)"):
        accumulate(hmm, Batch.of([np.zeros((20, 4))], graph))
    with pytest.raises(ValueError, match="another topology"):
        accumulate(random_hmm(0, states=1)[0], Batch.of([np.zeros((20, 3))], graph))
    with pytest.raises(InputError, match="over the limit"):
        accumulate(hmm, Batch.of([np.zeros((40_000, 3))], compiler.transcript(["bee"] * 1000)))
