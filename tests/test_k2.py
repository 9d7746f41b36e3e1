"""Against real k2. `make test-k2` builds an environment that has it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from builders import LEXICON, all_paths, labial, random_batch, random_hmm, table

from lipnet_visemes.cli.main import main
from lipnet_visemes.corpora import kaldi
from lipnet_visemes.hmm.decoding import Weights, decode
from lipnet_visemes.hmm.estimation import allow_pauses
from lipnet_visemes.hmm.forward_backward import forward_backward
from lipnet_visemes.hmm.paths import BestPath
from lipnet_visemes.language.ngrams import estimate_ngrams
from lipnet_visemes.recogniser.recogniser import Recogniser
from lipnet_visemes.store.run import Run

k2 = pytest.importorskip("k2", reason="needs k2: run `make test-k2`")
from lipnet_visemes.hmm.k2_decoder import lattices, to_dense, to_fsa  # noqa: E402

BIGRAM = estimate_ngrams([["bee", "ah"], ["pea", "ah"], ["far"], ["far", "far"]], LEXICON)


def noise(*lengths):
    return [2 * np.random.default_rng(n).normal(size=(n, 3)).astype(np.float32) for n in lengths]


@pytest.mark.parametrize("grammar", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_forward_backward_has_the_values_and_gradients_of_k2(seed, grammar):
    hmm, compiler = random_hmm(seed, units=[labial])
    batch, weights = random_batch(seed, compiler, frames=(60, 61)), Weights(2, -1)
    graph = compiler.grammar(BIGRAM) if grammar else batch.graph
    inputs = [x.detach().requires_grad_() for x in (hmm.emissions(batch.frames), hmm.log_transitions())]
    ours = forward_backward(*inputs, hmm.density, graph, batch.offsets, *weights)[0]
    fsa = to_fsa(graph, inputs[1][0], hmm.density[0], weights)
    dense = to_dense(inputs[0][0], batch.offsets, range(12))
    theirs = k2.intersect_dense(k2.create_fsa_vec([fsa[0]] * 12) if grammar else fsa, dense, 1e4).get_tot_scores(
        True, True
    )
    torch.testing.assert_close(ours, theirs.float(), rtol=1e-6, atol=0)
    mix = torch.linspace(-1, 2, 12)
    torch.testing.assert_close(
        *(torch.autograd.grad(x.float() @ mix, inputs) for x in (ours, theirs)), atol=2e-4, rtol=1e-4
    )


@pytest.mark.parametrize("pauses", [False, True])
def test_best_paths_have_the_same_words_times_and_ties(pauses):
    hmm, compiler = random_hmm(3, units=[labial])
    allow_pauses(hmm, pauses)
    graph, features, weights = compiler.grammar(BIGRAM), noise(0, 3, *range(20, 80)), Weights(1.5, 2)
    found = [lattice.best_path() for lattice in lattices(hmm, features, graph, weights)]
    expected = [path for ((path,),) in decode(hmm, features, graph, [weights])]
    timed = [[path.timed_words(compiler.words, hmm.topology) for path in paths] for paths in (found, expected)]
    assert timed[0] == timed[1] and "bee" in {word.name for words in timed[0] for word in words}
    assert [path.score for path in found] == pytest.approx([path.score for path in expected], rel=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_n_best_lists_equal_an_enumeration_of_every_path(seed):
    hmm, compiler = random_hmm(seed, states=1)
    graph, (frames,) = compiler.grammar(BIGRAM), noise(8)
    with torch.no_grad():
        scores, transitions = hmm.emissions(torch.from_numpy(frames))[0].numpy(), np.append(hmm.log_transitions(), 0)
    weight, best = graph.lm + transitions[graph.transitions].sum(1), {}
    for arcs in map(np.array, all_paths(graph, 8)):
        words = BestPath(graph, arcs, 0).words(compiler.words)
        score = weight[arcs].sum() + scores[np.arange(8), hmm.density[0].numpy()[graph.label[arcs]]].sum()
        best[words] = max(score, best.get(words, -np.inf))
    found = next(lattices(hmm, [frames], graph, lattice_beam=1000)).n_best(10)
    assert [path.words(compiler.words) for path in found] == sorted(best, key=best.get, reverse=True)[:10]
    assert [path.score for path in found] == pytest.approx(sorted(best.values(), reverse=True)[:10], abs=1e-4)
    assert all(len(path.arcs) == 8 for path in found)


def test_an_empty_lattice_is_retried_with_a_wider_beam():
    hmm, compiler = random_hmm(4)
    graph, features = compiler.grammar(BIGRAM), noise(*range(20, 50))
    found = list(lattices(hmm, features, graph, beam=0.5))
    assert [len(lattice.best_path().arcs) for lattice in found] == list(range(20, 50))
    fsa = to_fsa(graph, hmm.log_transitions()[0].detach(), hmm.density[0])
    for lattice, x in zip(found, features, strict=True):
        dense = to_dense(hmm.emissions(torch.from_numpy(x))[0].detach(), [0, len(x)], [0])
        assert (k2.connect(k2.intersect_dense_pruned(fsa, dense, 0.5, 8, 0, 10**6)).num_arcs == 0) == (
            lattice.retries > 0
        )
    assert sum(lattice.retries for lattice in found) > 0


def command(*arguments):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_grid_end_to_end(shared, train, tmp_path):
    root, run = shared / "data/grid-s1-aam", tmp_path / "run"
    settings = "corpus=kaldi", f"corpus.root={root}", "model.mixtures=2", "callbacks.clustering.size=null"
    command(Path(__file__).parent.parent / "train.py", *settings, "decoder=k2", f"out={run}", f"cache={tmp_path}")
    built_in = train(*settings, "decoder=viterbi")
    assert (Run(run).about["decoder"], Run(built_in).about["decoder"]) == ("k2", "viterbi")
    found, expected = (table(folder / "hypotheses.csv") for folder in (run, built_in))
    assert len(found) == 400 and [row["text"] for row in found] == [row["text"] for row in expected]
    assert sum(a["times"] != b["times"] for a, b in zip(found, expected, strict=True)) <= 2  # ties within rounding

    np.save(tmp_path / "clip.npy", next(u for u in kaldi.read(root).utterances if u.id == found[0]["id"]).load().values)
    lines = command("-m", "lipnet_visemes", "transcribe", run, tmp_path / "clip.npy", "--n-best", 3).splitlines()
    assert lines[0] == f"clip-1 {found[0]['text']}" and len({line.split(maxsplit=1)[1] for line in lines}) == 3


def test_doctor_finds_k2():
    report = command("-m", "lipnet_visemes", "doctor")
    assert k2.__dev_version__ in report and report.rstrip().endswith("k2") and "pip install" not in report


def test_triphones_give_the_same_words_and_confidences_with_both_decoders(toy, train, tmp_path):
    common = (
        *toy.overrides(),
        "experiment=recognise",
        "model=triphone",
        "model.mmi=1",
        "language.order=3",
        "model.frames_per_leaf=10",
    )
    ours, theirs = (train(*common, f"decoder={name}") for name in ("viterbi", "k2"))
    assert table(ours / "words.csv") == table(theirs / "words.csv") and len(table(ours / "words.csv")) > 30

    main(["export", str(ours), "--out", str(tmp_path / "out"), "--no-features"])
    fsa = k2.arc_sort(k2.create_fsa_vec([k2.Fsa.from_str((tmp_path / "out/k2/graph.txt").read_text(), acceptor=False)]))
    names, recogniser = (
        k2.SymbolTable.from_file(str(tmp_path / "out/k2/words.txt")),
        Recogniser.load(ours, speaker="ann"),
    )
    for row in table(ours / "hypotheses.csv")[:5]:
        (x,) = recogniser.frames([toy.folder / f"{row['id']}.npy"])
        dense = to_dense(recogniser.system.model.emissions(torch.tensor(x))[0].detach(), [0, len(x)], [0])
        path = k2.shortest_path(k2.intersect_dense(fsa, dense, 1e4), True)
        assert [names[n] for n in path.aux_labels.tolist() if n > 0] == row["text"].split()


@pytest.mark.parametrize("scale", [255, 1e5])
def test_clips_that_fit_very_badly_get_the_same_words_from_both_decoders(toy, train, scale):
    for n in range(15, 20):
        toy.put(f"ann_{n}", np.load(toy.folder / f"ann_{n}.npy").repeat(n - 14, axis=0) * scale)
    ours, theirs = (train(*toy.overrides(), "experiment=recognise", f"decoder={name}") for name in ("viterbi", "k2"))
    found, expected = ([row["text"] for row in table(run / "hypotheses.csv")] for run in (theirs, ours))
    assert found == expected and all(found)


def test_what_k2_multiplies_fits_32_bits(monkeypatch):
    hmm, compiler = random_hmm(0)
    graph, intersect, products = compiler.grammar(BIGRAM), k2.intersect_dense_pruned, []

    def counted(fsa, dense, beam, lattice_beam, fewest, most):
        assert most > graph.nodes[0]
        products.append(dense.dim0() * most * (int(dense.duration.max()) + 1))
        return intersect(fsa, dense, beam, lattice_beam, fewest, most)

    monkeypatch.setattr(k2, "intersect_dense_pruned", counted)
    assert len(list(lattices(hmm, noise(*[30] * 50), graph))) == 50 and 0 < max(products) < 2**31
