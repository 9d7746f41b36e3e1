import copy

import numpy as np
import pytest
import torch
from builders import labial, random_batch, random_hmm

from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.decoding import force_align
from lipnet_visemes.hmm.estimation import (
    accumulate,
    allow_pauses,
    expected_log_likelihood,
    flat_start,
    mix_up,
    update,
)
from lipnet_visemes.hmm.forward_backward import forward_backward
from lipnet_visemes.hmm.model import HMM
from lipnet_visemes.hmm.tying import tie
from lipnet_visemes.language.graph import stack

pytestmark = pytest.mark.usefixtures("two_threads")


def fresh(units=(str,), components=4):
    model, compiler = random_hmm(0)
    return HMM(model.topology, [tie(model.topology, unit) for unit in units], 3, components), compiler


def train(hmm, batch, passes=3):
    flat_start(hmm, [batch])
    stages = []
    for components in 1, 2, 4:
        mix_up(hmm, components)
        stages.append([])
        for _ in range(passes):
            statistics = accumulate(hmm, batch)
            update(hmm, statistics)
            stages[-1].append(statistics.log_likelihood / statistics.frames)
    return np.array(stages)


@pytest.mark.parametrize("seed", range(5))
def test_em_never_lowers_the_likelihood_between_mix_ups(seed):
    hmm, compiler = fresh([str, labial])
    stages = train(hmm, random_batch(seed, compiler), passes=10)
    assert np.diff(stages, axis=1).min() > -1e-6
    assert (stages[-1, -1] > stages[0, 0] + 0.5).all()


def test_flat_start_takes_each_models_own_mean_and_variance():
    hmm, compiler = fresh([str, str])
    batch = random_batch(0, compiler, members=np.array([[True] * 12, [True] * 5 + [False] * 7]))
    flat_start(hmm, [batch], variance_floor=0.1)
    for model, frames in enumerate([batch.frames, batch.frames[: batch.offsets[5]]]):
        torch.testing.assert_close(hmm.means[model, 4, 0], frames.mean(0))
        torch.testing.assert_close(hmm.log_variances[model, 4, 0].exp(), frames.var(0, correction=0))
        torch.testing.assert_close(hmm.variance_floor[model], 0.1 * frames.var(0, correction=0))


def test_models_trained_together_equal_models_trained_alone():
    together, compiler = fresh([str, labial, labial])
    members = np.random.default_rng(0).random((3, 12)) < 0.7
    train(together, random_batch(1, compiler, members=members))
    for model, unit in enumerate([str, labial, labial]):
        alone, _ = fresh([unit])
        train(alone, random_batch(1, compiler, members=members[[model]]))
        torch.testing.assert_close(together.select([model]).state_dict(), alone.state_dict(), atol=1e-3, rtol=1e-3)


def test_a_map_trains_like_a_lexicon_rewritten_in_visemes():
    tied, compiler = fresh([labial])
    lexicon = {"bee": [("b", "iy")], "pea": [("b", "iy")], "ah": [("aa",), ("iy", "aa")], "far": [("f", "aa")]}
    model, rewritten = random_hmm(0, lexicon=lexicon)
    plain = HMM(model.topology, [tie(model.topology)], 3, 4)
    np.testing.assert_allclose(
        train(tied, random_batch(2, compiler)), train(plain, random_batch(2, rewritten)), rtol=1e-4
    )


def test_statistics_add_across_batches():
    hmm, compiler = random_hmm(0)
    features = [np.random.default_rng(n).normal(size=(40, 3)) for n in range(4)]
    graphs = [compiler.transcript([word]) for word in compiler.words]
    whole, first, rest = (
        accumulate(hmm, Batch.of(features[part], stack(graphs[part]))) for part in (slice(4), slice(1), slice(1, 4))
    )
    torch.testing.assert_close(vars(first + rest), vars(whole))
    assert whole.occupancy.sum() == pytest.approx(160, rel=1e-4)


def test_the_statistics_give_the_gradient_of_the_likelihood():
    hmm, compiler = random_hmm(1, units=[str, labial])
    batch = random_batch(0, compiler)
    exact = copy.deepcopy(hmm).double()
    exact(batch).sum().backward()
    expected_log_likelihood(hmm, accumulate(hmm, batch)).sum().backward()
    for ours, theirs in zip(hmm.parameters(), exact.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad.float(), atol=5e-3, rtol=1e-4)


def test_a_torch_optimiser_trains_the_module_with_gaussians_switched_off():
    hmm, compiler = fresh()
    batch = random_batch(0, compiler)
    flat_start(hmm, [batch])
    allow_pauses(hmm, False)
    optimiser, losses = torch.optim.Adam(hmm.parameters(), 0.1), []
    for _ in range(20):
        optimiser.zero_grad()
        (loss := -hmm(batch).sum() / len(batch.frames)).backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] - 0.3
    assert all(parameter.isfinite().all() for parameter in hmm.parameters())
    assert hmm.in_use.sum(2).max() == 1


def test_mixing_up_splits_as_hhed_does():
    hmm, _ = fresh(components=5)
    mix_up(hmm, 2)
    hmm.weight_logits.data[0, :, :2] = torch.tensor([0.9, 0.1]).log()
    hmm.means.data[0, :, :2, 0] = torch.tensor([0.0, 10.0])
    hmm.log_variances.data[...] = np.log(4)
    mix_up(hmm, 4)  # once split, the heavy one gives way to the light one
    assert hmm.weight_logits[0, 0].softmax(0).tolist() == pytest.approx([0.45, 0.05, 0.45, 0.05, 0])
    assert hmm.means[0, 0, :4, 0].tolist() == pytest.approx([0.4, 10.4, -0.4, 9.6])


def test_a_starved_phone_keeps_its_values_and_variances_are_floored():
    hmm, compiler = fresh()
    sentences = [["bee"]] * 3 + [["far"]] * 2
    features = [np.repeat([[0.0, 0, 7], [1, 2, 7], [3, 1, 7], [0, 0, 7]], 10, axis=0)] * 5
    batch = Batch.of(features, stack([compiler.transcript(words) for words in sentences]))
    flat_start(hmm, [batch])
    before = hmm.means.detach().clone()
    for _ in range(8):
        starved = update(hmm, accumulate(hmm, batch))
    assert np.array(hmm.topology.phones)[starved[0]].tolist() == ["aa", "f", "p"]
    moved = (hmm.means != before)[0, hmm.density[0], 0].any(1).tolist()
    assert {phone for (phone, _), shifted in zip(hmm.topology.states, moved, strict=True) if not shifted} == {
        "aa",
        "f",
        "p",
    }
    torch.testing.assert_close(hmm.log_variances[0, :, 0].exp().amin(0)[:2], hmm.variance_floor[0, :2])
    assert all(parameter.isfinite().all() for parameter in hmm.parameters())


def test_an_utterance_that_no_path_fits_adds_nothing():
    hmm, compiler = random_hmm(0)
    graph, features = compiler.transcript(["bee"]), [np.ones((30, 3)), np.ones((9, 3))]
    torch.testing.assert_close(
        *(vars(accumulate(hmm, Batch.of(utterances, graph))) for utterances in (features, features[:1]))
    )


def test_pauses_can_be_switched_off_and_on():
    hmm, compiler = fresh()
    hmm.means.data[0, hmm.density[0, [hmm.topology.state_id["sil", i] for i in (1, 2, 3)]]] = 5.0
    frames = np.repeat([5.0, 0, 5, 0, 5], 8)[:, None].repeat(3, axis=1)

    def phones():
        (path,) = next(force_align(hmm, [frames], [compiler.transcript(["bee", "far"])]))
        return path.phones(hmm.topology), path.timed_words(compiler.words, hmm.topology)

    allow_pauses(hmm, False)
    assert [phone.name for phone in phones()[0]] == ["sil", "b", "iy", "f", "aa", "sil"]
    allow_pauses(hmm, True)
    assert ("sp", 16, 24) in phones()[0]
    assert phones()[1] == [("bee", 8, 16), ("far", 24, 32)]


@pytest.mark.parametrize(("spread", "outlier"), [(1, 0), (2.5, 0), (3.5, 0), (5, 0), (9, 0), (1, 15), (1, 60)])
def test_statistics_are_exact_within_and_beyond_the_range_of_plain_numbers(spread, outlier):
    hmm, compiler = random_hmm(7)
    features = [spread * np.random.default_rng(n).normal(size=(n, 3)) for n in range(40, 400, 30)]
    for x in features:
        x[20] += outlier
    batch, exact = Batch.of(features, compiler.transcript(["bee", "ah", "far"])), copy.deepcopy(hmm).double()
    scores = exact.emissions(batch.frames)
    expected = forward_backward(scores, exact.log_transitions(), hmm.density, batch.graph, batch.offsets).sum()
    statistics = accumulate(hmm, batch)
    assert statistics.log_likelihood.item() == pytest.approx(expected.item(), rel=1e-6)
    occupancy = torch.autograd.grad(expected, scores)[0].sum(1)
    torch.testing.assert_close(statistics.occupancy.sum(2), occupancy, rtol=1e-4, atol=2e-3)
