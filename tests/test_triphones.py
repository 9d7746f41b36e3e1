"""Context expansion, trees, transforms and MMI, each against brute force, a planted answer or another library."""

import itertools

import numpy as np
import pytest
import torch
from builders import LEXICON, about, random_batch, random_hmm, word_error
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from lipnet_visemes.features.lda import affine, fit_lda, hypervectors
from lipnet_visemes.hmm import mmi, trees
from lipnet_visemes.hmm.adaptation import Adapter, mllt
from lipnet_visemes.hmm.assignments import signed_moments
from lipnet_visemes.hmm.decoding import viterbi
from lipnet_visemes.hmm.forward_backward import forward_backward
from lipnet_visemes.hmm.model import HMM
from lipnet_visemes.hmm.tying import tie
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.graph import FINAL, START
from lipnet_visemes.language.lexicon import phones_of
from lipnet_visemes.language.ngrams import estimate_ngrams
from lipnet_visemes.language.topology import standard_topology
from lipnet_visemes.recogniser.recogniser import Recogniser


def finished_paths(graph, frames):
    alive = [np.arange(graph.nodes[0]) == FINAL]
    for _ in range(frames):
        alive.append(np.bincount(graph.source, alive[-1][graph.target], graph.nodes[0]) > 0)
    paths = [((), START)]
    for allowed in alive[-2::-1]:
        paths = [
            ((*p, a), graph.target[a])
            for p, n in paths
            for a in np.flatnonzero((graph.source == n) & allowed[graph.target])
        ]
    return [np.array(path) for path, _ in paths]


def densities_in_context(graph, arcs, topology, table):
    """Read the phones off a path of monophones, and look each frame up with its neighbours."""
    phones = topology.state_phone[graph.label[arcs]]
    starts = [any(topology.starts_phone[t] for t in taken if t >= 0) for taken in graph.transitions[arcs]]
    starts = np.array(starts) & (phones != topology.phones.index("sp"))
    spoken, place = [0, *phones[starts], 0], starts.cumsum()
    return [table[spoken[n - 1], state, spoken[n + 1]] for n, state in zip(place, graph.label[arcs], strict=True)]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["transcript", "grammar"])
def test_a_graph_in_context_has_the_monophones_paths_with_the_tables_densities(seed, kind):
    rng, topology = np.random.default_rng(seed), standard_topology(phones_of(LEXICON), 1 + seed % 2)
    mono, count = tie(topology), len(topology.phones)
    variant = rng.integers(0, 2, (count, len(topology.states), 1)) + rng.integers(
        0, 2, (1, len(topology.states), count)
    )
    table = np.unique(3 * mono.density[:, None] + variant * topology.is_speech[:, None], return_inverse=True)[
        1
    ].reshape(variant.shape)
    in_context, tying = trees.tied(topology, mono, table)
    model = estimate_ngrams([["ah", "bee"], ["far", "ah", "ah"], ["pea"]], LEXICON, 2 + seed // 2)
    plain, graph = (
        compiler.transcript(["ah", "ah"]) if kind == "transcript" else compiler.grammar(model)
        for compiler in (Compiler(topology, LEXICON), Compiler(in_context, LEXICON))
    )
    frames = 8 + 2 * (seed % 2) + (kind == "transcript") * 2 - (seed % 2 == 0)
    scores, steps = rng.normal(size=(frames, table.max() + 1)), np.append(rng.normal(size=len(topology.transitions)), 0)
    each = [
        scores[range(frames), densities_in_context(plain, arcs, topology, table)].sum()
        + steps[plain.transitions[arcs]].sum()
        + plain.lm[arcs].sum()
        for arcs in finished_paths(plain, frames)
    ]
    search = (
        torch.tensor(scores)[None],
        torch.tensor(steps[None, :-1]),
        tying.density[None],
        graph,
        np.array([0, frames]),
    )
    assert len(each) > 20
    assert forward_backward(*search).item() == pytest.approx(logsumexp(each), abs=1e-5)
    assert viterbi(*search)[0][0][0].score == pytest.approx(max(each), abs=1e-4)


def test_a_tree_finds_the_planted_context_and_gives_it_to_unseen_ones():
    topology = standard_topology(["a", "b", "m", "t"], 1)
    a, b, m, t = (topology.phones.index(phone) for phone in "abmt")
    look, rows = {0: 9, a: 0, b: 5, m: 5.2, t: -5}, []
    for left, phone, right in itertools.product(look, repeat=3):
        if (left, phone, right) != (m, a, t):
            mean = look[phone] + 2 * (phone == a and left in (b, m))
            for state in np.flatnonzero(topology.state_phone == phone):
                rows.append((left, state, right, 50 * mean, 50 * (mean**2 + 1), 50))
    left, state, right, *moments = np.array(rows).T
    seen = trees.Seen(left.astype(int), state.astype(int), right.astype(int), np.column_stack(moments))
    mono = tie(topology)
    table = trees.grow(seen, topology, mono, mono.density.max() + 2, 10, np.array([0.01]))[:, topology.state_id["a", 1]]
    assert len(set(table[[b, m]].ravel())) == len(set(table[[0, a, t]].ravel())) == 1 and table[b, 0] != table[t, 0]


def test_lda_whitens_the_classes_and_points_where_fisher_does():
    rng = np.random.default_rng(0)
    labels, mixing = rng.integers(0, 2, 4000), rng.normal(size=(4, 4)) + 2 * np.eye(4)
    x = (rng.normal(size=(4000, 4)) @ mixing + labels[:, None] * [1, 2, 0, -1] + 7).astype(np.float32)
    matrix = fit_lda([(x[:999], labels[:999]), (x[999:], labels[999:])], 2, 0.99)
    means = [x[labels == n].mean(0) for n in (0, 1)]
    fisher = np.linalg.solve(np.cov((x - np.array(means)[labels]).T), means[1] - means[0])
    assert len(matrix) == 1 and abs(np.corrcoef(x @ fisher, affine(x, matrix)[:, 0])[0, 1]) > 0.9999
    assert affine(x, matrix)[labels == 1].std() == pytest.approx(1, abs=0.05) and abs(affine(x, matrix).mean()) < 1e-4
    assert hypervectors(np.arange(3)[:, None], 1).tolist() == [[0, 0, 1], [0, 1, 2], [1, 2, 2]]


def sampled(count, seed=0):
    topology = standard_topology(list("abcdef"), 3)
    hmm, rng = HMM(topology, [tie(topology)], 3), np.random.default_rng(seed)
    with torch.no_grad():
        hmm.means.copy_(torch.tensor(rng.normal(0, 3, hmm.means.shape)))
        hmm.log_variances.copy_(torch.tensor(rng.normal(0, 1, hmm.means.shape)))
    density = rng.integers(0, hmm.means.shape[1], count)
    means, deviations = (
        hmm.means[0, density, 0].detach().numpy(),
        (hmm.log_variances[0, density, 0] / 2).exp().detach().numpy(),
    )
    return hmm, rng.normal(means, deviations).astype(np.float32), density


def test_fmllr_undoes_a_planted_transform_and_hardly_moves_on_a_few_frames():
    hmm, x, density = sampled(8000)
    distorted = affine(x, np.array([[1.3, 0.3, 0, 2], [-0.2, 0.8, 0.1, -1], [0, 0.3, 1.1, 0.5]]))
    assert abs(affine(distorted, Adapter(hmm, 1)(distorted, distorted, density)) - x).mean() < 0.03
    np.testing.assert_allclose(Adapter(hmm, 1e4)(distorted[:2], distorted[:2], density[:2]), np.eye(3, 4), atol=0.02)


def test_mllt_makes_correlated_classes_diagonal():
    hmm, x, density = sampled(20_000)
    mixing = np.array([[1, 0.5, 0], [0.3, 1, -0.4], [0, 0.4, 1]], np.float32)
    mixed = x @ mixing.T
    with torch.no_grad():
        hmm.means.copy_(hmm.means @ torch.tensor(mixing.T))
        for _ in range(12):
            variances = np.array([mixed[density == n].var(0) for n in range(hmm.means.shape[1])])
            hmm.log_variances[0, :, 0] = torch.tensor(variances).log()
            turn = mllt(hmm, mixed, density).astype(np.float32)
            mixed, mixing = mixed @ turn.T, turn @ mixing
            hmm.means.copy_(hmm.means @ torch.tensor(turn.T))
    np.testing.assert_allclose(mixing / mixing.diagonal()[:, None], np.eye(3), atol=0.05)


def test_signed_moments_are_scipys():
    (hmm, _), rng = random_hmm(0), np.random.default_rng(0)
    x, weights = rng.normal(size=(150, 3)), rng.normal(size=(150, hmm.means.shape[1])) * (rng.random((150, 1)) < 0.7)
    means, log_variances, logits = (p[0].detach().double().numpy() for p in list(hmm.parameters())[:3])
    shares = softmax(norm.logpdf(x[:, None, None], means, np.exp(log_variances / 2)).sum(3) + logits, axis=2)
    powers = np.column_stack([x, x**2, np.ones(150)])
    expected = [np.einsum("td,tdk,tn->dkn", np.maximum(sign * weights, 0), shares, powers) for sign in (1, -1)]
    np.testing.assert_allclose(signed_moments(hmm, torch.tensor(x), torch.tensor(weights), 0), expected, atol=1e-4)


def test_mmis_statistics_are_its_gradient_and_its_updates_raise_it():
    hmm, compiler = random_hmm(1)
    batch, rivals = random_batch(1, compiler), compiler.grammar(estimate_ngrams([list(LEXICON)], LEXICON))
    mmi.mutual_information(hmm, 0.3 * hmm.scores(batch), batch, rivals, 0.3).sum().backward()
    objective, moments = mmi.accumulate(hmm, batch, rivals, 0.3, 0)
    net = moments[0] - moments[1]
    slope = 0.3 * (net[..., :3] - net[..., -1:] * hmm.means[0]) * (-hmm.log_variances[0]).exp()
    np.testing.assert_allclose(slope.detach(), hmm.means.grad[0], atol=0.02 * hmm.means.grad.abs().max())
    for _ in range(3):
        mmi.update(hmm, moments, 5)
        before, (objective, moments) = objective, mmi.accumulate(hmm, batch, rivals, 0.3, 0)
        assert objective > before


@pytest.mark.parametrize(
    "off", ["model.leaves=0", "model.lda=0", "model.mllt=false", "model.adapt=false", "model.mmi=0", "units=fisher"]
)
def test_each_step_can_be_switched_off_and_a_saved_model_gives_the_same_frames(toy, train, off):
    run = train(
        *toy.overrides(), "experiment=recognise", "model=triphone", "model.rounds=1", "validation.enough_words=1", off
    )
    assert word_error(run, "fisher" if "units" in off else "phonemes") < 30  # bee and pea look alike
    (words,) = Recogniser.load(run, speaker="bob").transcribe([toy.folder / "bob_17.npy"])
    times = " ".join(f"{word.start:.2f}-{word.end:.2f}" for word in words)
    assert f"{' '.join(word.text for word in words)},{times}" in (run / "hypotheses.csv").read_text()
    assert about(run)["systems"][0]["system"] == "triphone"


def test_adaptation_recovers_a_new_speaker_without_labels(toy, train):
    turn = np.eye(10) + np.random.default_rng(1).normal(0, 0.55, (10, 10))
    for n in range(20):
        toy.put(f"cy_{n}", np.load(toy.folder / f"cy_{n}.npy") @ turn)
    common = (
        *toy.overrides(),
        "experiment=recognise",
        "model=triphone",
        "corpus.test_speakers=[cy]",
        "model.mmi=0",
        "model.lda=10",
    )
    adapted, plain = (word_error(train(*common, f"model.adapt={on}")) for on in ("true", "false"))
    assert adapted < 30 and adapted < plain
