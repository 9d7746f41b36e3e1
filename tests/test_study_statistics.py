import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from lipnet_visemes.corpora.corpus import Utterance
from lipnet_visemes.corpora.shared_folds import shared_folds
from lipnet_visemes.language.phones import phone_class
from lipnet_visemes.report.study.paper import weighted_score
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.scoring.significance import holm, permutation_test, wilcoxon
from lipnet_visemes.visemes.clustering import cluster
from lipnet_visemes.visemes.controls import random_like
from lipnet_visemes.visemes.distances import distances, most_typical
from lipnet_visemes.visemes.linkage import merging
from lipnet_visemes.visemes.maps import published_maps

PHONES = "aa ae iy uw b p m f v t d s".split()


@pytest.mark.parametrize("seed", range(10))
def test_the_permutation_test_equals_trying_every_sign(seed):
    differences = np.random.default_rng(seed).integers(-3, 5, 11)
    sums = np.array(list(itertools.product([-1, 1], repeat=11))) @ differences
    assert permutation_test(differences) == pytest.approx(np.mean(abs(sums) >= abs(differences.sum())))


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_wilcoxon_equals_scipy(seed, tied):
    a, b = np.random.default_rng(seed).normal(0, 3, (2, 10)).round(0 if tied else 6) + np.array([[0], [2]])
    assert wilcoxon(a, b) == pytest.approx(stats.wilcoxon(a, b, method=stats.PermutationMethod()).pvalue)


def test_wilcoxon_gives_the_values_of_the_papers_table_15():
    folds = np.arange(7.0)
    assert [round(wilcoxon(folds, other), 3) for other in (folds, 2 * folds + 1, [-0.5, *(2 * folds[1:] + 1)])] == [
        1,
        0.016,
        0.031,
    ]


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.5, 0.005])).tolist() == pytest.approx([0.09, 0.04, 0.09, 0.5, 0.025])


def test_weighted_scores():
    baseline = np.array([40.0, 44, 40, 44, 42])  # its standard error is 0.894
    assert [weighted_score(baseline, baseline + gain) for gain in (1, 0.8, 0, -0.8, -1)] == [2, 1, 0, -1, -2]


def test_the_distance_is_the_variation_of_information():
    maps = list(published_maps().values())

    def entropy(*joint_maps):
        return stats.entropy(
            list(Counter(tuple(m.viseme(phone) for m in joint_maps) for phone in PHONES).values()), base=2
        )

    expected = [[2 * entropy(a, b) - entropy(a) - entropy(b) for b in maps] for a in maps]
    np.testing.assert_allclose(distances(maps, maps, PHONES), expected, atol=1e-12)
    assert most_typical([maps[5], maps[0], maps[0]], PHONES) is maps[0]


@pytest.mark.parametrize("mix", [False, True])
def test_random_maps_keep_the_sizes(mix):
    model, rng = published_maps()["fisher"].over(PHONES), np.random.default_rng(0)
    maps = [random_like(model, rng, mix) for _ in range(20)]
    for drawn in maps:
        assert list(map(len, drawn.visemes.values())) == list(map(len, model.visemes.values())) and not drawn.left_out(
            PHONES
        )
    assert len({drawn.grouping(PHONES) for drawn in maps}) > 15
    assert any(len(set(map(phone_class, group))) > 1 for drawn in maps for group in drawn.visemes.values()) == mix


def confusion(labels, pairs):
    table = np.diag([20] * len(labels) + [0])
    for (a, b), count in pairs.items():
        table[labels.index(a), labels.index(b)] = count
    return Confusion(labels, table)


def test_merging_joins_the_most_confused_first_and_vowels_with_consonants_last():
    matrix = confusion(["aa", "b", "iy", "m", "p"], {("b", "p"): 9, ("m", "p"): 5, ("aa", "b"): 15, ("iy", "aa"): 1})
    assert [sorted(map("".join, m.visemes.values())) for m in merging(matrix)] == [
        ["aa", "bp", "iy", "m"],
        ["aa", "bmp", "iy"],
        ["aaiy", "bmp"],
    ]
    assert ["aa", "b"] in next(merging(matrix, mix=True)).visemes.values()


def test_relaxed_clustering_lets_a_lone_phoneme_join_by_any_link():
    matrix = confusion(["b", "d", "f", "m", "p", "t"], {("b", "p"): 9, ("d", "t"): 8, ("m", "p"): 1, ("m", "t"): 2})
    strict, relaxed = (
        list(map("".join, cluster(matrix, relaxed=relaxed).map.visemes.values())) for relaxed in (False, True)
    )
    assert (strict, relaxed) == (["f", "bp", "dt", "m"], ["f", "bp", "dmt"])


@pytest.mark.parametrize("seed", range(5))
def test_a_sentence_has_one_fold_and_each_speakers_folds_are_even(seed):
    rng = np.random.default_rng(seed)
    said = [(f"s{p}", f"text{n}") for p in range(6) for n in rng.choice(150, 60, replace=False)]
    folds, _ = shared_folds([Utterance(f"{p} {text}", p, ("say", text), None) for p, text in said], 10, seed)
    assert len({(text, folds[f"{p} {text}"]) for p, text in said}) == len({text for _, text in said})
    sizes = Counter((p, folds[f"{p} {text}"]) for p, text in said)
    assert len(sizes) == 60 and set(sizes.values()) <= {5, 6, 7}


def test_repeated_words_are_folded_by_repetition():
    said = [Utterance(f"{word}{n}_{p}", p, (word,), None) for p in "xy" for word in "abc" for n in (10, 2, 1)]
    assert {(name[1:-2], fold) for name, fold in shared_folds(said, 10, 0)[0].items()} == {
        ("1", 0),
        ("2", 1),
        ("10", 2),
    }


def test_isolated_words_are_folded_by_repetition_however_few_are_repeated():
    said = [Utterance(name, "x", (name[0],), None) for name in "a1 a2 b1 c1 d1 e1".split()]
    assert shared_folds(said, 10, 0) == ({"a1": 0, "a2": 1, "b1": 0, "c1": 0, "d1": 0, "e1": 0}, 2)
