"""A bigram that is smoothed towards classes of words, which are found in the training text.

In a small task, words such as the colours or the digits can take each other's place. A plain bigram learns which of
their pairs happened to be read, and a large grammar scale turns that noise into errors.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np

from lipnet_visemes.language.ngrams import ENTER, EXIT, NGrams, count_followers, estimate_ngrams

MOST_WORDS = 150  # the search takes the fourth power of this, and the graph its square
_STRENGTHS = 10 ** np.arange(0, 6.1, 0.5)


def _merged(table: np.ndarray, cost: float) -> np.ndarray:
    """(classes, classes): what each merge gains in log-likelihood, when each pair that occurs has a `cost`."""

    def worth(n: np.ndarray, cost: float = cost) -> np.ndarray:
        return n * np.log(np.maximum(n, 1)) - cost * (n > 0)

    def joined(a: np.ndarray, b: np.ndarray, cost: float = cost) -> np.ndarray:
        return worth(a + b, cost) - worth(a, cost) - worth(b, cost)

    diagonal, gain = table.diagonal(), np.zeros(table.shape)
    for side in table, table.T:
        cells, sums = joined(side[:, None], side[None]), side.sum(1)
        gain += (
            cells.sum(2) - np.einsum("iji->ij", cells) - np.einsum("ijj->ij", cells) - joined(sums[:, None], sums, 0)
        )
    block = diagonal[:, None], diagonal, table, table.T
    return gain + worth(np.asarray(sum(block))) - sum(map(worth, block))


def find_classes(pairs: np.ndarray) -> np.ndarray:
    """Merge words for as long as that improves the BIC of a class bigram. Word 0, the sentence mark, stays apart."""
    members, cost = np.eye(len(pairs)), math.log(max(pairs.sum(), 2)) / 2
    while len(members) > 2:
        gains = np.where(np.tri(len(members), dtype=bool), -np.inf, _merged(members @ pairs @ members.T, cost))
        i, j = np.unravel_index(gains[1:].argmax() + len(gains), gains.shape)
        if gains[i, j] <= 0:
            break
        members[i] += members[j]
        members = np.delete(members, j, axis=0)
    return members.argmax(0)


def class_bigram(sentences: Sequence[Sequence[str]], vocabulary: Collection[str]) -> NGrams:
    """p(w | h) = (n(h, w) + a p(class of w | class of h) p(w | its class)) / (n(h) + a).

    Leaving one out chooses a. A pair of classes that never occurred backs off to the unigrams.
    """
    model, seen = estimate_ngrams(sentences, vocabulary), count_followers(sentences, 2)
    words = sorted(seen.keys() - {ENTER})
    if not 0 < len(words) <= MOST_WORDS:
        return model
    histories, words = [ENTER, *words], [EXIT, *words]
    pairs = np.array([[seen[history][word] for word in words] for history in histories], float)
    classes = find_classes(pairs)
    same = (classes[:, None] == classes).astype(float)
    between = same @ pairs @ same
    within = pairs.sum(0) / (same @ pairs.sum(0))
    totals = pairs.sum(1, keepdims=True)

    def left_one_out(strength: float) -> float:
        prior = np.maximum(between - 1.5, 1e-3) / np.maximum(same @ totals - 1, 1) * within
        return float((pairs * np.log((np.maximum(pairs - 1, 0) + strength * prior) / (totals - 1 + strength))).sum())

    strength = max(_STRENGTHS, key=left_one_out)
    rows = (pairs + strength * np.maximum(between - 0.5, 0) / (same @ totals) * within) / (totals + strength)
    for history, row in zip(histories, rows, strict=True):
        known = model.followers[history] = {w: math.log(p) for w, p in zip(words, row, strict=True) if p}
        if (unseen := 1 - sum(math.exp(model.unigrams[word]) for word in known)) > 1e-9:
            model.backoffs[history] = math.log((1 - row.sum()) / unseen)
    return model
