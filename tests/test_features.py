import numpy as np
import pytest

from lipnet_visemes.features.dct import low_frequencies
from lipnet_visemes.features.dynamics import add_deltas, dynamics
from lipnet_visemes.features.pca import fit_pca
from lipnet_visemes.features.zscore import ZScore
from lipnet_visemes.formats.clips import Features
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.recordings import Opener
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.store.cache import Cache


@pytest.mark.parametrize("size", [5, 0.5, 0.98])
def test_pca_equals_the_eigenvectors_of_the_covariance(size):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(900, 300)) * 0.975 ** np.arange(300) @ np.linalg.qr(rng.normal(size=(300, 300)))[0] + 7
    values, vectors = np.linalg.eigh(np.cov(x.T, bias=True))
    values, vectors = values[::-1], vectors[:, ::-1]
    pca = fit_pca(x, size)
    count = size if size >= 1 else np.searchsorted(values.cumsum() / values.sum(), size) + 1
    np.testing.assert_allclose(pca.variances, values[:count], rtol=2e-3)
    np.testing.assert_allclose(abs(pca.modes[:3] @ vectors[:, :3]), np.eye(3), atol=0.02)
    np.testing.assert_allclose(pca.project(x).var(0), values[:count], rtol=2e-3)


def test_pca_keeps_no_mode_that_the_data_lacks():
    assert len(fit_pca(np.outer(np.arange(9.0), [1, 2, 3, 4]), 3).modes) == 1


def test_deltas_follow_htks_formula():
    x = np.random.default_rng(0).normal(size=(9, 2))
    expected = [sum(k * (x[min(t + k, 8)] - x[max(t - k, 0)]) for k in (1, 2)) / 10 for t in range(9)]
    np.testing.assert_allclose(add_deltas(x, 2)[:, :4], np.hstack([x, expected]))
    np.testing.assert_allclose(add_deltas(x, 2)[:, 4:], add_deltas(np.array(expected), 1)[:, 2:])


def test_clips_of_any_rate_land_on_one_clock():
    rates = [25, 29.97, 25, 50]
    clips = [Features(np.sin(n + 9 * np.arange(60) / rate)[:, None], rate) for n, rate in enumerate(rates)]
    found = dynamics(clips, 50, 0, 2)
    assert [len(x) for x in found] == [120, 100, 120, 60]
    for n, x in enumerate(found):
        np.testing.assert_allclose(x[:-2, 0], np.sin(n + 9 * np.arange(len(x) - 2) / 50), atol=1e-3)


def test_dct_coefficients_come_in_zigzag_order():
    rows, columns = (np.indices((6, 8)) + 0.5) * np.pi
    orders = [(0, 0), (0, 1), (1, 0), (2, 0), (1, 1), (0, 2)]
    waves = np.array([np.cos(i * rows / 6) * np.cos(j * columns / 8) for i, j in orders])
    norms = np.linalg.norm(waves, axis=(1, 2))
    np.testing.assert_allclose(low_frequencies(waves, 6), np.diag(norms), atol=1e-5)


def test_a_constant_feature_scores_zero_whatever_comes_later():
    zscore = ZScore.fit([np.array([[1.0, 0.1], [3, 0.1]], np.float32)])
    assert zscore(np.array([[4, 50]])).tolist() == [[2, 0]]


@pytest.mark.parametrize(
    ("mode", "means", "deviations"),
    [
        ("global", [[0, 1, 2, 3]], [[0, 1, 2, 3]]),
        ("speaker", [[0, 1], [2, 3]], [[0, 1], [2, 3]]),
        ("utterance", [[0], [1], [2], [3]], [[0], [1], [2], [3]]),
        ("centred", [[0], [1], [2], [3]], [[0, 1, 2, 3]]),
    ],
)
def test_zscores_and_a_saved_front_end(tmp_path, mode, means, deviations):
    rng, cache, speakers = np.random.default_rng(0), Cache(tmp_path), ["a", "a", "b", "b"]
    values = [rng.normal(5 * n, n + 1, (30, 2)).astype(np.float32) for n in range(4)]
    recordings = Opener(cache)([lambda x=x: Features(x, 100.0) for x in values])
    front_end, frames = FrontEnd.fit(FeatureSettings(zscore=mode, deltas=0), recordings, speakers, cache)
    for n in range(4):
        mean = np.concatenate([values[m] for m in next(group for group in means if n in group)]).mean(0)
        peers = [
            values[m] - (values[m].mean(0) if mode == "centred" else 0)
            for group in deviations
            if n in group
            for m in group
        ]
        np.testing.assert_allclose(frames[n], (values[n] - mean) / np.concatenate(peers).std(0), atol=1e-5)
    front_end.save(tmp_path / "saved")
    assert np.array_equal(FrontEnd.load(tmp_path / "saved")(recordings[3:], ["b"], cache)[0], frames[3])
