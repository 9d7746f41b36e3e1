"""Bear's clustering of confused phonemes into visemes."""

from itertools import combinations
from typing import NamedTuple

import networkx as nx
import numpy as np

from lipnet_visemes.language.phones import SIL, SILENCES, canonical, phone_classes
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.visemes.maps import BEAR, GARBAGE, VisemeMap


class Clustering(NamedTuple):
    map: VisemeMap
    linked: float  # the share of the pairs allowed to link that did; near 1, only vowels and consonants stay apart


class Rule(NamedTuple):
    """The arguments of `cluster`."""

    mix: bool = False
    min_rate: float = 0.0
    relaxed: bool = False
    vowels: tuple[str, ...] | None = None


def cluster(
    confusion: Confusion,
    mix: bool = False,
    min_rate: float = 0.0,
    relaxed: bool = False,
    vowels: tuple[str, ...] | None = None,
) -> Clustering:
    """Group phonemes that were all confused with each other (Bear and Harvey 2018, section 4).

    Phonemes with only true positives come first, as visemes of their own, and those never output go to `gar`. Two
    others are linked if either was taken for the other, unless one is a vowel and one a consonant (`mix` allows
    that). The largest clique is removed until none is left; ties go to more confusions, and then to the names.

    With `min_rate`, a link also needs the pair's confusions to be that share of the pair's occurrences. If
    `relaxed`, a phoneme left on its own then joins its most confused viseme, given a link to any member.
    """
    labels = confusion.labels
    between = confusion.matrix + confusion.matrix.T
    np.fill_diagonal(between, 0)
    occurrences, output = confusion.table[:-1].sum(1), confusion.table[:, :-1].sum(0)
    by_name = sorted(range(len(labels)), key=labels.__getitem__)
    silent = [i for i in by_name if canonical(labels[i]) in SILENCES]
    garbage = [i for i in by_name if i not in silent and not output[i]]
    spoken = [i for i in by_name if i not in silent and output[i]]
    alone = [i for i in spoken if confusion.matrix[i, i] and not between[i].any()]

    links = nx.Graph()
    links.add_nodes_from(i for i in spoken if i not in alone)
    classes = list(phone_classes(labels, vowels).values())
    allowed = [(i, j) for i, j in combinations(spoken, 2) if mix or classes[i] == classes[j]]
    links.add_edges_from(
        (i, j) for i, j in allowed if between[i, j] and between[i, j] >= min_rate * (occurrences[i] + occurrences[j])
    )
    linked = links.number_of_edges() / max(len(allowed), 1)

    def rank(clique: list[int]) -> tuple[int, float, list[str]]:
        return -len(clique), -between[np.ix_(clique, clique)].sum(), sorted(labels[i] for i in clique)

    groups = [[i] for i in alone]
    left = links.copy()
    while left:
        group = min(map(sorted, nx.find_cliques(left)), key=rank)
        left.remove_nodes_from(group)
        hosts = [host for host in groups if any(links.has_edge(group[0], i) for i in host)]
        if relaxed and len(group) == 1 and hosts:
            max(hosts, key=lambda host: between[group[0], host].sum()).extend(group)
        else:
            groups.append(group)
    named = {f"v{n:02}": group for n, group in enumerate(groups, 1)} | {GARBAGE: garbage, SIL: silent}
    visemes = {name: sorted(labels[i] for i in group) for name, group in named.items() if group}
    return Clustering(VisemeMap(BEAR, visemes), linked)
