"""The engine against the outputs of HTK 3.4.1."""

import csv

import numpy as np
import pytest
import torch

from lipnet_visemes.formats.dictionary import read_dictionary
from lipnet_visemes.formats.htk import read_mlf, read_parameters
from lipnet_visemes.formats.transcripts import read_transcripts
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.decoding import Weights, decode
from lipnet_visemes.hmm.estimation import accumulate, update
from lipnet_visemes.hmm.htk import load_mmf
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.graph import stack
from lipnet_visemes.language.lexicon import make_lexicon
from lipnet_visemes.language.ngrams import estimate_ngrams, load_ngrams
from lipnet_visemes.scoring.alignment import align


@pytest.fixture
def htk(shared):
    return shared / "reference/htk"


@pytest.fixture
def hmm(htk):
    return load_mmf(htk / "model.mmf")


@pytest.fixture
def compiler(htk, hmm):
    return Compiler(hmm.topology, make_lexicon(*read_dictionary(htk / "dictionary.txt")))


@pytest.fixture
def words(htk):
    return read_transcripts(htk / "words.mlf")


@pytest.fixture
def features(htk, words):
    return [read_parameters(htk / f"features/{name}.htk").values for name in words]


@pytest.fixture
def batch(features, words, compiler):
    return Batch.of(features, stack([compiler.transcript(sentence) for sentence in words.values()]))


def read_tsv(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def test_all_scoring_cases(shared):
    cases = read_tsv(shared / "reference/scoring.tsv")
    found = align([case["reference"].split() for case in cases], [case["hypothesis"].split() for case in cases])
    assert len(cases) == 300
    assert found.by_utterance().tolist() == [[int(case[key]) for key in "HDSI"] for case in cases]


def test_parameter_encodings(htk):
    plain = read_parameters(htk / "features/s1_bbaz5s.htk")
    assert (plain.values.shape, plain.frame_rate) == ((150, 30), 50)
    assert np.array_equal(read_parameters(htk / "encodings/s1_bbaz5s.checksum.htk").values, plain.values)
    error = read_parameters(htk / "encodings/s1_bbaz5s.compressed.htk").values - plain.values
    assert (abs(error) <= np.ptp(plain.values, axis=0) / 30000).all()


@pytest.mark.parametrize("gradients", [False, True])
def test_log_likelihoods(htk, hmm, batch, words, gradients):
    expected = {row["id"]: float(row["log_likelihood_per_frame"]) for row in read_tsv(htk / "forward.tsv")}
    with torch.set_grad_enabled(gradients):
        found = hmm(batch)[0].detach().numpy() / batch.lengths
    np.testing.assert_allclose(found, [expected[name] for name in words], rtol=1e-5)


def test_model_after_one_pass(htk, hmm, batch):
    update(hmm, accumulate(hmm, batch), min_examples=1)
    expected = load_mmf(htk / "model-after-one-pass.mmf").requires_grad_(False)
    hmm.requires_grad_(False)
    ours, theirs = hmm.density[0], expected.density[0, [expected.topology.state_id[s] for s in hmm.topology.states]]
    alive = expected.in_use[0, theirs]  # HTK drops the few components whose weight fell to nothing
    deviations = (expected.log_variances[0, theirs] / 2).exp()
    assert ((hmm.means[0, ours] - expected.means[0, theirs]) / deviations)[alive].abs().max() < 0.01
    assert (hmm.log_variances[0, ours] - expected.log_variances[0, theirs])[alive].abs().max() < 0.01
    np.testing.assert_allclose(hmm.weight_logits[0, ours].exp(), expected.weight_logits[0, theirs].exp(), atol=1e-3)
    transitions = [expected.topology.matrices[phone][i, j] for phone, i, j in hmm.topology.transitions]
    np.testing.assert_allclose(hmm.log_transitions()[0].exp(), transitions, atol=1e-3)


def test_bigram(htk):
    sentences = list(read_transcripts(htk / "train-words.mlf").values())
    ours = estimate_ngrams(sentences, {word for sentence in sentences for word in sentence})
    theirs = load_ngrams(htk / "bigram.arpa")
    assert ours.unigrams == pytest.approx(theirs.unigrams, abs=3e-4)
    assert ours.backoffs == pytest.approx(theirs.backoffs, abs=3e-4)
    assert ours.followers.keys() == theirs.followers.keys()
    for history, row in theirs.followers.items():
        assert ours.followers[history] == pytest.approx(row, abs=3e-4)


def test_transcriptions_and_their_times(htk, hmm, compiler, features, words):
    expected = read_mlf(htk / "recognised.mlf")
    graph = compiler.grammar(load_ngrams(htk / "bigram.arpa"))
    paths = [found[0][0] for found in decode(hmm, features, graph, [Weights(8, -5)])]
    assert len(paths) == 40
    for name, path in zip(words, paths, strict=True):
        found = path.timed_words(compiler.words, hmm.topology)
        assert [(word.name, word.start) for word in found] == [(w.name, round(50 * w.start)) for w in expected[name]]
        pauses = {phone.start: phone.end for phone in path.phones(hmm.topology) if phone.name == "sp"}
        assert [pauses.get(word.end, word.end) for word in found] == [round(50 * w.end) for w in expected[name]]
    assert align(list(words.values()), [path.words(compiler.words) for path in paths]).counts() == (140, 21, 79, 2)
