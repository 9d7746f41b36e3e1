"""The Triton kernels against the CPU kernels: on a GPU where there is one, and otherwise in Triton's interpreter."""

import copy
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from builders import LEXICON, labial, random_batch, random_graph, random_hmm

from lipnet_visemes import devices
from lipnet_visemes.hmm import kernels
from lipnet_visemes.hmm.cuda import agreement
from lipnet_visemes.hmm.decoding import Weights, decode, force_align, viterbi
from lipnet_visemes.hmm.estimation import accumulate, allow_pauses
from lipnet_visemes.hmm.forward_backward import forward_backward
from lipnet_visemes.hmm.model import UNUSED
from lipnet_visemes.language.graph import stack
from lipnet_visemes.language.ngrams import estimate_ngrams, one_word

pytest.importorskip("triton")
pytestmark = [
    pytest.mark.cuda,
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]  # NumPy's, about infinities

GPU = torch.cuda.is_available()
DENSITY = np.array([[0, 1, 2, 2], [2, 0, 1, 0]])
SEEDS = range(20 if GPU else 2)


@pytest.fixture
def both(monkeypatch):
    """The results of `work(device)` on the Triton kernels and on the CPU's. `tile` limits the bytes of a tile."""

    def both(work, tile=None):
        with monkeypatch.context() as patch:
            if not GPU:
                patch.setattr(kernels, "backend", lambda _: import_module("lipnet_visemes.hmm.cuda.launch"))
            if tile:
                patch.setattr(devices, "tile_bytes", lambda _: tile)
            found = work("cuda" if GPU else "cpu")
        return found, work("cpu")

    return both


def random_problem(seed, shared, nodes, arcs, dtype=torch.float32):
    rng = np.random.default_rng(seed)
    offsets = np.cumsum([0, *rng.integers(1, 200 if GPU else 8, 2), 0])
    graph = stack([random_graph(rng, nodes + n, arcs - n) for n in range(1 if shared else 3)])
    scores = torch.tensor(rng.normal(size=(2, offsets[-1], 3)) * rng.choice([1, 30]) - 200, dtype=dtype)
    return scores, torch.tensor(rng.normal(size=(2, 5))), graph, offsets


SHAPES = [(False, 4, 14, None), (True, 3, 30, 1), (False, 140, 600, 80_000)]


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 2e-5), (torch.float64, 1e-7)])
@pytest.mark.parametrize(("shared", "nodes", "arcs", "tile"), SHAPES)
@pytest.mark.parametrize("seed", SEEDS)
def test_likelihoods_and_gradients(both, seed, shared, nodes, arcs, tile, dtype, error):
    scores, log_transitions, graph, offsets = random_problem(seed, shared, nodes, arcs, dtype)

    def work(device):
        inputs = [x.to(device, copy=True).requires_grad_() for x in (scores, log_transitions)]
        totals = forward_backward(*inputs, DENSITY, graph, offsets, 1.5, -0.5)
        return totals, *torch.autograd.grad(totals, inputs, torch.linspace(-1, 1, 6).view(2, 3).to(totals))

    found, expected = both(work, tile)
    torch.testing.assert_close(found[0].cpu(), expected[0], rtol=error / 100, atol=error)
    torch.testing.assert_close(found[1].cpu(), expected[1], rtol=0, atol=error)
    torch.testing.assert_close(found[2].cpu(), expected[2], rtol=0, atol=error * offsets[-1])


def plain(paths):
    if isinstance(paths, list):
        return [plain(branch) for branch in paths]
    return paths.arcs.tolist(), round(paths.score, 6), paths.retries


@pytest.mark.parametrize(("shared", "nodes", "arcs", "tile"), [*SHAPES, (True, 300, 2500, None)])
@pytest.mark.parametrize("seed", SEEDS)
def test_best_paths_are_the_same_arcs(both, seed, shared, nodes, arcs, tile):
    scores, log_transitions, graph, offsets = random_problem(seed, shared, nodes, arcs)
    grid, beam = [Weights(1, 0), Weights(4, -3)], 30 / 4 ** (seed % 4) if shared and seed else None
    found, expected = both(
        lambda on: viterbi(scores.to(on), log_transitions, DENSITY, graph, offsets, grid, beam), tile
    )
    assert plain(found) == plain(expected)


@pytest.mark.parametrize(("dimensions", "components", "offset"), [(1, 1, 0), (7, 3, 1000), (177 if GPU else 9, 5, 0)])
def test_emissions(both, dimensions, components, offset):
    lexicon = {f"w{n}": [(f"p{n}",)] for n in range(11)}  # more densities than one block
    hmm, _ = random_hmm(6, dimensions=dimensions, components=components, units=[str, len], lexicon=lexicon)
    hmm.means.data += offset
    hmm.weight_logits.data[:, 3:, 1:-1] = UNUSED
    frames = 3 * torch.randn(131, dimensions, generator=torch.Generator().manual_seed(0)) + offset
    with torch.no_grad():
        found, expected = both(lambda device: copy.deepcopy(hmm).to(device).emissions(frames).cpu())
    torch.testing.assert_close(found, expected, rtol=1e-4 if offset else 2e-6, atol=1e-5)


@pytest.mark.parametrize(("dimensions", "tile"), [(3, None), (4, 30_000), *[(256, None), (300, 1)] * GPU])
def test_statistics(both, dimensions, tile):
    hmm, compiler = random_hmm(2, states=1, dimensions=dimensions, units=[str, labial])
    allow_pauses(hmm, False)
    members = np.array([[True, True, False], [False, True, True]])
    batch = random_batch(1, compiler, 3, dimensions, (40, 300) if GPU else (12, 20), members)
    found, expected = both(lambda device: vars(accumulate(copy.deepcopy(hmm).to(device), batch)), tile)
    assert expected["frames"].tolist() == (members @ batch.lengths).tolist()
    error = 2e-5 * dimensions
    torch.testing.assert_close(found, expected, rtol=error, atol=30 * error, check_device=False)


def test_homophenes_tie_by_word_order_and_transcripts_align(both):
    hmm, compiler = random_hmm(3, states=1, units=[labial])
    means = hmm.means[0, hmm.density[0], 0].detach().numpy()
    spoken = [("sil", 1), ("sil", 3), ("p", 1), ("p", 1), ("iy", 1), ("iy", 1), ("sil", 1), ("sil", 3)]
    hmm.log_variances.data -= 4
    frames = means[[hmm.topology.state_id[state] for state in spoken]]

    def work(device):
        model, graph = copy.deepcopy(hmm).to(device), compiler.grammar(one_word(LEXICON))
        ((path,),) = next(decode(model, [frames], graph))
        (aligned,) = next(force_align(model, [frames], [compiler.transcript(["pea"])]))
        return path.timed_words(compiler.words, hmm.topology), aligned.timed_words(compiler.words, hmm.topology)

    assert both(work) == (([("bee", 2, 6)], [("pea", 2, 6)]),) * 2


def test_a_narrow_beam_is_widened_alike(both):
    hmm, compiler = random_hmm(4)
    graph = compiler.grammar(estimate_ngrams([["bee", "ah"], ["far"]], LEXICON))
    features = [3 * np.random.default_rng(n).normal(size=(12, 3)) for n in range(2)]
    found, expected = both(lambda on: [p[0][0] for p in decode(copy.deepcopy(hmm).to(on), features, graph, beam=4)])
    assert [(p.arcs.tolist(), p.retries) for p in found] == [(p.arcs.tolist(), p.retries) for p in expected]
    assert any(path.retries for path in found)


@pytest.mark.skipif(GPU, reason="the other tests compile the kernels for this GPU")
@pytest.mark.parametrize("capability", [80, 90])
def test_every_kernel_compiles(capability, tmp_path):
    script, environment = Path(__file__).with_name("compile_kernels.py"), {"TRITON_CACHE_DIR": str(tmp_path)}
    environment |= {name: value for name, value in os.environ.items() if not name.startswith("TRITON_")}
    done = subprocess.run([sys.executable, script, str(capability)], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert set(done.stdout.splitlines()) == {
        f"{name} sm_{capability}" for name in ("score", "recursions", "add_moments", "best_paths")
    }


def test_the_check_before_first_use_passes_these_kernels(both):
    size = () if GPU else (2, 1)
    assert agreement.verdict(*both(lambda device: agreement.results(torch.device(device), *size))) == "passed"
