import itertools
import math

import numpy as np
import pytest
import torch

from lipnet_visemes.formats.arpa import format_arpa
from lipnet_visemes.hmm.decoding import viterbi
from lipnet_visemes.language.classes import class_bigram, find_classes
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.ngrams import ENTER, EXIT, estimate_ngrams, lengthened, load_ngrams
from lipnet_visemes.language.topology import standard_topology

WORDS = list("abcd")
TRIGRAMS = """\\data\\
ngram 1=4
ngram 2=3
ngram 3=1

\\1-grams:
-99 <s> -0.7
-0.6 </s>
-0.4 a -0.2
-0.5 b -0.3

\\2-grams:
-0.2 <s> a -0.4
-0.3 a b -0.15
-0.25 b </s>

\\3-grams:
-0.05 <s> a b

\\end\\
"""


def sentences(seed):
    rng = np.random.default_rng(seed)
    return [rng.choice(WORDS[:3], rng.integers(1, 6)).tolist() for _ in range(25)]


def through_the_graph(model, words):
    """The best path's score when each frame can only be one word's one state, and all else is free."""
    topology = standard_topology(WORDS, 1)
    graph = Compiler(topology, {word: [(word,)] for word in WORDS}).grammar(model)
    states = [0, 2, *(topology.state_id[word, 1] for word in words), 0, 2]
    scores = torch.full((1, len(states), len(topology.states)), -1e4)
    scores[0, range(len(states)), states] = 0
    loops = torch.tensor([[-1e4 * (i == j) for _, i, j in topology.transitions]])
    return viterbi(scores, loops, np.arange(len(topology.states))[None], graph, np.array([0, len(states)]))[0][0][
        0
    ].score


def best_route(model, history, words):
    """By recursion over every back-off route. A route forgets what it backed off from."""
    if not words:
        return 0.0
    known, routes = model.followers.get(history, {}) if history else model.unigrams, [-math.inf]
    if words[0] in known:
        routes.append(known[words[0]] + best_route(model, model.longest(f"{history} {words[0]}".strip()), words[1:]))
    if history in model.backoffs:
        routes.append(model.backoffs[history] + best_route(model, model.longest(history.partition(" ")[2]), words))
    return max(routes)


@pytest.mark.parametrize(("seed", "order", "classes"), list(itertools.product(range(2), (2, 3, 4), (False, True))))
def test_rows_sum_to_one_and_the_graph_takes_the_best_route(seed, order, classes, write):
    text = sentences(seed)
    model = lengthened(class_bigram(text, WORDS), text, order) if classes else estimate_ngrams(text, WORDS, order)
    assert model.order == order
    for history in (context for context in model.followers if context in model.backoffs):
        assert sum(math.exp(model.score(history, word)) for word in [*WORDS, EXIT]) == pytest.approx(1)
    again = load_ngrams(write("lm.arpa", format_arpa(list(model.grams()))))
    for words in [*text[:4], *sentences(9)[:4], ["d", "a", "d"]]:
        expected = best_route(model, ENTER, [*words, EXIT])
        assert [through_the_graph(ngrams, words) for ngrams in (model, again)] == pytest.approx(
            [expected] * 2, abs=1e-3
        )


def test_an_arpa_trigram_scores_as_worked_by_hand(write):
    model = load_ngrams(write("lm.arpa", TRIGRAMS))
    assert through_the_graph(model, ["a", "b"]) == pytest.approx(math.log(10) * (-0.2 - 0.05 - 0.15 - 0.25), abs=1e-5)
    assert through_the_graph(model, ["a", "a"]) == pytest.approx(
        math.log(10) * (-0.2 - 0.4 - 0.2 - 0.4 - 0.2 - 0.6), abs=1e-5
    )


def test_classes_are_the_planted_slots_and_even_out_their_pairs():
    rng, slots = np.random.default_rng(0), ["abc", "defghijk", "lmnopq"]
    text = [[rng.choice(list(slot)) for slot in slots] for _ in range(150)]
    pairs = np.zeros((18, 18))
    for words in text:
        numbers = [0, *(ord(word) - 96 for word in words), 0]
        np.add.at(pairs, (numbers[:-1], numbers[1:]), 1)
    assert find_classes(pairs).tolist() == [0] + [1] * 3 + [2] * 8 + [3] * 6
    plain, smooth = estimate_ngrams(text, list("".join(slots))), class_bigram(text, list("".join(slots)))
    errors = [
        np.mean([abs(ngrams.score(h, w) + math.log(6)) for h in slots[1] for w in slots[2]])
        for ngrams in (plain, smooth)
    ]
    assert errors[1] < errors[0] / 2 and smooth.score("a", "l") < -7
