import csv
import itertools

import numpy as np
import pytest

from lipnet_visemes.errors import InputError
from lipnet_visemes.language.phones import VOWELS
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.visemes.clustering import cluster
from lipnet_visemes.visemes.maps import load_map, published_maps, published_sources


def visemes(labels, matrix, **options):
    return cluster(Confusion(labels.split(), np.pad(matrix, (0, 1))), **options).map.visemes


def test_the_papers_table_2_gives_its_table_3():
    table = [
        [1, 0, 0, 0, 0, 0, 4],
        [0, 0, 0, 2, 0, 0, 0],
        [1, 0, 0, 0, 0, 0, 1],
        [0, 2, 1, 0, 2, 0, 0],
        [3, 0, 1, 1, 1, 0, 0],
        [0, 0, 0, 0, 0, 4, 0],
        [1, 0, 3, 0, 0, 0, 1],
    ]
    expected = {"v01": ["p6"], "v02": ["p1", "p3", "p7"], "v03": ["p2", "p4"], "v04": ["p5"]}
    assert visemes("p1 p2 p3 p4 p5 p6 p7", table) == expected


def test_vowels_silence_and_garbage_stay_apart():
    table = [[5, 1, 1, 0], [1, 5, 1, 0], [1, 1, 5, 0], [2, 0, 0, 0]]
    rest = {"gar": ["p"], "sil": ["sil"]}
    assert visemes("b AA1 sil p", table) == {"v01": ["AA1"], "v02": ["b"], **rest}
    assert visemes("b AA1 sil p", table, mix=True) == {"v01": ["AA1", "b"], **rest}


def test_a_minimum_rate_drops_stray_links():
    confusion = Confusion(["b", "p", "t"], np.pad([[60, 39, 1], [40, 59, 1], [0, 0, 100]], (0, 1)))
    strict = cluster(confusion, min_rate=0.05)
    assert (cluster(confusion).map.visemes, cluster(confusion).linked) == ({"v01": ["b", "p", "t"]}, 1)
    assert (strict.map.visemes, strict.linked) == ({"v01": ["b", "p"], "v02": ["t"]}, 1 / 3)


@pytest.mark.parametrize("seed", range(20))
def test_clustering_equals_a_search_of_all_subsets_in_any_label_order(seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(["aa", "b", "d", "f", "iy", "m", "p", "t", "uw"]).tolist()
    matrix = rng.integers(1, 3, (9, 9)) * (rng.random((9, 9)) < 0.35) + np.eye(9, dtype=int)
    both = {(a, b): matrix[i, j] + matrix[j, i] for (i, a), (j, b) in itertools.permutations(enumerate(labels), 2)}

    def pairs(group):
        return list(itertools.combinations(group, 2))

    left, expected = sorted(labels), []
    while left:
        subsets = (group for n in range(1, len(left) + 1) for group in itertools.combinations(left, n))
        cliques = [g for g in subsets if all(both[a, b] and (a in VOWELS) == (b in VOWELS) for a, b in pairs(g))]
        expected.append(list(min(cliques, key=lambda g: (-len(g), -sum(both[pair] for pair in pairs(g)), g))))
        left = [label for label in left if label not in expected[-1]]
    assert sorted(visemes(" ".join(labels), matrix).values()) == sorted(expected)


def test_published_maps_equal_the_reference(shared):
    files = (shared / f"reference/{name}.csv" for name in ("viseme-maps", "more-viseme-maps"))
    rows = [row[:3] for path in files for row in list(csv.reader(path.read_text().splitlines()))[1:]]
    ours = [
        [name, v, " ".join(phones)]
        for name, viseme_map in published_maps().items()
        for v, phones in viseme_map.visemes.items()
    ]
    assert ours == rows and list(published_sources()) == list(published_maps())


def test_left_out_phonemes_and_homophenes():
    fisher = load_map("Fisher")
    assert fisher.over(["b", "p", "xx"]).visemes == {"p": ["b", "p"], "gar": ["xx"]}
    lexicon = {"bat": [("b", "ae", "t")], "fat": [("f", "ae", "t")], "mad": [("m", "ae", "d")]}
    assert fisher.homophenes(lexicon) == [["bat", "mad"]]
    assert fisher.translate(["fat", "what"], lexicon) == ("f", "eh", "t", "<what>")


def test_map_files(write):
    found = load_map(str(write("bear.csv", 'Mine\nViseme;Phonemes\nlips;"/B/, /P/"\nlips;M\nopen;AA1 sil\n')))
    assert found.name == "bear-file"
    assert found.over(["aa", "b", "m", "p"]).visemes == {"lips": ["b", "m", "p"], "open": ["aa"]}
    with pytest.raises(InputError, match="line 3: 'b' is in both 'x' and 'y'"):
        load_map(str(write("twice.csv", "viseme,phonemes\nx,b\ny,b p\n")))
    with pytest.raises(InputError, match=r"neither a map file nor a published map \(fisher"):
        load_map("fischer")
