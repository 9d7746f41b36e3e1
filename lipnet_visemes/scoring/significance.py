"""Paired tests, their correction, and intervals."""

import numpy as np

LEVEL = 0.05


def permutation_test(differences: np.ndarray) -> float:
    """The exact two-sided p-value that whole-number paired differences sum to so much when their signs are random."""
    sizes = np.abs(differences[differences != 0]).astype(int)
    chances = np.zeros(sizes.sum() + 1)  # of each sum of the sizes that come up positive
    chances[0] = 1
    for size, reach in zip(sizes.tolist(), sizes.cumsum().tolist(), strict=True):
        chances[size : reach + 1] += chances[: reach + 1 - size].copy()
        chances[: reach + 1] /= 2
    smaller = int(min(differences[differences > 0].sum(), -differences[differences < 0].sum()))
    return min(2 * float(chances[: smaller + 1].sum()), 1.0)


def wilcoxon(a: np.ndarray, b: np.ndarray) -> float:
    """The exact two-sided p-value of the signed-rank test. Equal pairs are dropped, and ties share their ranks."""
    from scipy.stats import rankdata  # slow to import, and only the study needs it

    differences = np.round(a - b, 9)
    differences = differences[differences != 0]
    return permutation_test(np.rint(2 * rankdata(abs(differences)) * np.sign(differences)))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjust a family of p-values, so that the chance of any false finding is at most the level used."""
    order, adjusted = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def bootstrap(errors: np.ndarray, words: np.ndarray, samples: int = 4000) -> tuple[float, float]:
    """The 95% percentile interval of sum(errors) / sum(words), with utterances drawn again (Bisani and Ney 2004)."""
    kinds, counts = np.unique(np.column_stack([errors, words]), axis=0, return_counts=True)
    sums = np.random.default_rng(0).multinomial(len(words), counts / len(words), samples) @ kinds
    low, high = np.quantile(sums[:, 0] / np.maximum(sums[:, 1], 1), [0.025, 0.975]).tolist()
    return low, high
