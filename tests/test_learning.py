"""The method behind `learned`, against planted answers and plain formulas."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.cluster.hierarchy import cut_tree, linkage

from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.visemes.annealing import WORK, LooksAndWords, cost
from lipnet_visemes.visemes.clusterers import Evidence
from lipnet_visemes.visemes.costs import costs_of, hidden_looks, predicted_error
from lipnet_visemes.visemes.linkage import of_size
from lipnet_visemes.visemes.looks import Tokens, looks_of, pooled
from lipnet_visemes.visemes.maps import VisemeMap
from lipnet_visemes.visemes.stability import places
from lipnet_visemes.visemes.survey import survey
from lipnet_visemes.visemes.units import load_units
from lipnet_visemes.visemes.word_pairs import word_pairs

PHONEMES = "aa b d f iy p t uw".split()
VOWELS = ["aa", "iy", "uw"]


def evidence(poses, words, sentences=None, word_error=10.0):
    lexicon = {word: [tuple(word.split("-"))] for word in words}
    distances, count = np.linalg.norm(poses[:, None] - poses, axis=2), len(poses)
    errors = np.eye(count), np.zeros(count), np.zeros(count)
    text = sentences or [(word,) for word in words] * 20
    return Evidence(
        PHONEMES, *errors, VOWELS, lexicon, distances, np.zeros(count), np.full(count, 999), text, word_error
    )


def random_evidence(seed):
    rng = np.random.default_rng(seed)
    words = {"-".join(rng.choice(PHONEMES, rng.integers(1, 4))) for _ in range(14)}
    return evidence(rng.normal(size=(8, 3)), sorted(words))


def groups(visemes):
    return sorted(map(sorted, visemes.values()))


def test_a_phoneme_with_one_context_keeps_its_own_look():
    """0 and 1 are alike, but 1 is only ever said between 3s, which pull it towards 2."""
    rng, poses = np.random.default_rng(0), np.array([[0.0, 0], [0, 0], [4, 0], [10, 0], [0, 6], [0, -6]])
    triphones = np.column_stack([rng.integers(2, 6, 4000), rng.integers(0, 5, 4000), rng.integers(2, 6, 4000)])
    triphones[np.ix_(triphones[:, 1] == 1, [0, 2])] = 3
    features = np.array([0.2, 0.6, 0.2]) @ poses[triphones] + rng.normal(0, 0.5, (4000, 2))
    means = np.array([features[triphones[:, 1] == n].mean(0) for n in range(3)])
    assert np.linalg.norm(means[1] - means[2]) < np.linalg.norm(means[1] - means[0])
    tokens = Tokens(np.arange(4000), np.zeros(4000, int), triphones, np.full(4000, 3), features)
    looks = looks_of(tokens, 5)
    assert looks.distances[1, 0] < 0.3 * looks.distances[1, 2]
    speakers = np.arange(4000) % 2
    elsewhere = tokens._replace(speakers=speakers, features=7 * features + 100 * speakers[:, None])
    np.testing.assert_allclose(looks_of(elsewhere, 5).distances, looks.distances, rtol=0.02, atol=0.05)
    np.testing.assert_allclose(pooled([looks, looks]).distances, looks.distances)


def test_hidden_looks_are_the_variance_within_visemes():
    rng = np.random.default_rng(0)
    poses, weights, grouping = rng.normal(size=(9, 4)), rng.random(9), rng.integers(0, 4, 9)

    def scatter(chosen):
        return weights[chosen] @ np.square(poses[chosen] - np.average(poses[chosen], 0, weights[chosen])).sum(1)

    expected = sum(scatter(grouping == viseme) for viseme in set(grouping)) / scatter(grouping >= 0)
    assert hidden_looks(grouping, np.square(poses[:, None] - poses).sum(2), weights) == pytest.approx(expected)


def test_homophenes_cost_words_only_where_they_can_stand_in_one_place():
    poses, words = 50 * np.eye(8), ["b-aa", "p-aa", "d-iy", "t-uw"]
    joined = np.array([0, 1, 2, 3, 4, 1, 5, 6])  # b and p
    alone = evidence(poses, words, word_error=0)
    assert predicted_error(joined, costs_of(alone, WORK)) == pytest.approx(25, abs=1)  # half of half of the words
    in_slots = evidence(poses, words, [("d-iy", "b-aa"), ("p-aa", "t-uw")] * 50, word_error=0)
    assert predicted_error(joined, costs_of(in_slots, WORK)) < 1


def test_a_large_vocabulary_is_cut_to_the_work_allowed():
    rng = np.random.default_rng(0)
    words = sorted({"-".join(rng.choice(PHONEMES, 5)) for _ in range(2500)})
    large = evidence(rng.normal(size=(8, 3)), words, [tuple(rng.choice(words, 5).tolist()) for _ in range(1000)])
    assert len(word_pairs(large.sentences, large.lexicon, PHONEMES).odds) > WORK
    assert 25 * len(costs_of(large, WORK).pairs.odds) == WORK


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("mix", [False, True])
def test_annealing_finds_the_cheapest_of_all_maps(seed, mix):
    given, method = random_evidence(seed), LooksAndWords(mix=mix)
    costs, is_vowel = costs_of(given, WORK), np.isin(PHONEMES, VOWELS)
    every = (np.array([0, *rest]) for rest in itertools.product(range(3), repeat=7))
    allowed = [x for x in every if len(set(x)) == 3 and (mix or not set(x[is_vowel]) & set(x[~is_vowel]))]
    best = min(allowed, key=lambda grouping: cost(grouping, costs, method.looks))
    assert groups(method(given, 3)) == groups(VisemeMap.of_grouping("", PHONEMES, best).visemes)


def test_of_two_merges_that_look_as_good_it_takes_the_one_that_spares_words():
    poses = 9 * np.eye(8)
    poses[[5, 6]] = poses[[1, 2]] + 1  # p is as near to b as t is to d
    for words, merged in (["b-aa", "p-aa", "d-iy", "t-uw"], ["d", "t"]), (["b-aa", "p-uw", "d-iy", "t-iy"], ["b", "p"]):
        assert merged in groups(LooksAndWords()(evidence(poses, words), 7))


def test_every_size_is_met_and_the_tree_passes_through_the_map():
    surveyed = survey(given := random_evidence(0), LooksAndWords())
    assert {size: len(units.visemes) for size, units in surveyed.by_size.items()} == {n: n for n in range(2, 9)}
    assert groups(surveyed.by_size[2].visemes) == [VOWELS, ["b", "d", "f", "p", "t"]]
    assert surveyed.word_error(surveyed.by_size[8]) == pytest.approx(given.word_error)
    merges, present = surveyed.merges(surveyed.by_size[4]), [[phoneme] for phoneme in PHONEMES]
    for first, second in merges[:4]:
        present = [group for group in present if group not in (first, second)] + [sorted(first + second)]
    assert sorted(present) == groups(surveyed.by_size[4].visemes) and len(merges) == 7


def test_evidence_with_nothing_in_it_still_gives_a_map():
    blank = replace(random_evidence(0), distances=np.zeros((8, 8)), counts=np.zeros(8, int), sentences=[])
    assert len(LooksAndWords()(blank, 4)) == 4 and len(LooksAndWords()(blank, 99)) == 8


def test_a_place_is_as_sure_as_other_maps_agree():
    def named(*members):
        return VisemeMap("", {f"v{n}": list(group) for n, group in enumerate(members)})

    others = [named("xyz", "abc")] * 3 + [named("ab", "cxyz")]
    found = {place.phoneme: place[1:] for place in places(named("abc", "xyz"), others, list("abcxyz"))}
    assert found["c"] == ("v0", 0.75, "v1") and found["a"] == ("v0", 1, "") and found["z"] == ("v1", 1, "")


@pytest.mark.parametrize("seed", range(3))
def test_a_matrix_alone_is_clustered_as_scipy_clusters_its_rows(seed):
    table = np.random.default_rng(seed).gamma(0.5, 9, (9, 9))
    profiles = np.sqrt(table[:-1, :-1] / table[:-1, :-1].sum(1, keepdims=True))
    for size in range(2, 8):
        expected = VisemeMap.of_grouping("", PHONEMES, cut_tree(linkage(profiles, "ward"), size)[:, 0])
        assert of_size(Confusion(PHONEMES, table), size, mix=True).visemes == expected.visemes
        kept_apart = of_size(Confusion(PHONEMES, table), size).visemes.values()
        assert len(kept_apart) == size and all(len({p in VOWELS for p in group}) == 1 for group in kept_apart)


def test_random_maps_follow_their_name_and_the_seed():
    def drawn(name, seed=0):
        return groups(load_units(name, seed, False, None).over(PHONEMES).visemes)

    assert drawn("random-4") == drawn("random-4-1") and len(drawn("random-4")) == 4
    assert drawn("random-4") != drawn("random-4-2") and drawn("random-4") != drawn("random-4", seed=1)
    assert all(len({p in VOWELS for p in group}) == 1 for n in range(20) for group in drawn(f"random-3-{n}"))
