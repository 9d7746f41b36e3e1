"""The pairs of words that a map could make hard to tell apart."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lipnet_visemes.language.lexicon import Lexicon

_MOST_SPOKEN, _MOST_RIVALS = 500, 2000  # the commonest words
_MOST_CONTEXTS = 4000
_LONGEST = 12  # phonemes; a longer word is not mistaken
_ODDS = 0.01, 3.0  # the least that count, and the most


class WordPairs(NamedTuple):
    """Words are numbered from the commonest. The pairs are in the order of the word that is spoken."""

    spellings: np.ndarray  # (words, _LONGEST) phoneme numbers
    lengths: np.ndarray  # (words,)
    shares: np.ndarray  # (words,) of the running text
    spoken: np.ndarray  # (pairs,)
    rivals: np.ndarray  # (pairs,)
    odds: np.ndarray  # (pairs,): how likely the rival is, against the spoken word, in that word's usual contexts

    def take(self, pairs: np.ndarray) -> "WordPairs":
        return self._replace(spoken=self.spoken[pairs], rivals=self.rivals[pairs], odds=self.odds[pairs])


def _odds(contexts: np.ndarray, repeats: np.ndarray, words: int) -> np.ndarray:
    """(spoken words, words), by a bigram. `contexts` has rows of the word before, the word and the word after.

    Each token is judged without its own counts, as one of new text would be.
    """
    size = words + 2  # with the rare words as one, and the sentence's edge
    bigrams = np.zeros((size, size))
    np.add.at(bigrams, (contexts[:, 0], contexts[:, 1]), repeats)
    is_last = contexts[:, 2] == size - 1
    np.add.at(bigrams, (contexts[is_last, 1], size - 1), repeats[is_last])
    counts = bigrams.sum(1)
    unigrams = (counts + 1) / (counts + 1).sum()

    scored = np.flatnonzero(contexts[:, 1] < min(words, _MOST_SPOKEN))
    scored = scored[:: len(scored) // _MOST_CONTEXTS + 1]
    (before, word, after), weights = contexts[scored].T, repeats[scored]
    others = (bigrams[before] + unigrams) * (bigrams.T[after] + unigrams[after, None]) / (counts + 1)
    itself = (bigrams[before, word] - 1 + unigrams[word]) * (bigrams[word, after] - 1 + unigrams[after]) / counts[word]
    by_word = (word == np.arange(min(words, _MOST_SPOKEN))[:, None]) * weights.astype(float)
    chances = by_word @ (others / (others + itself[:, None]))[:, :words] / np.maximum(by_word.sum(1), 1)[:, None]
    return chances / np.maximum(1 - chances, 1e-9)


def word_pairs(sentences: Sequence[Sequence[str]], lexicon: Lexicon, phonemes: Sequence[str]) -> WordPairs:
    phoneme_number = {phoneme: n for n, phoneme in enumerate(phonemes)}
    counts = Counter(word for sentence in sentences for word in sentence)
    spelled: dict[str, list[int]] = {}
    for word in sorted(counts, key=lambda word: (-counts[word], word)):
        spelling = [phoneme_number[phone] for phone in lexicon[word][0] if phone in phoneme_number]
        if 0 < len(spelling) <= _LONGEST and len(spelled) < _MOST_RIVALS:
            spelled[word] = spelling
    number, rare, edge = {word: n for n, word in enumerate(spelled)}, len(spelled), len(spelled) + 1
    text = np.array([edge, *(n for words in sentences for n in [*(number.get(word, rare) for word in words), edge])])
    places = np.flatnonzero(text != edge)
    shape = (edge + 1,) * 3
    kinds, repeats = np.unique(
        np.ravel_multi_index((text[places - 1], text[places], text[places + 1]), shape), return_counts=True
    )
    odds = _odds(np.column_stack(np.unravel_index(kinds, shape)), repeats, len(spelled))
    np.fill_diagonal(odds, 0)

    spellings = np.zeros((len(spelled), _LONGEST), np.int64)
    for row, spelling in zip(spellings, spelled.values(), strict=True):
        row[: len(spelling)] = spelling
    shares = np.array([counts[word] for word in spelled], float) * (np.arange(len(spelled)) < _MOST_SPOKEN)
    spoken, rivals = np.nonzero(odds > _ODDS[0])
    lengths = np.array(list(map(len, spelled.values())), np.int64)
    return WordPairs(
        spellings,
        lengths,
        shares / max(shares.sum(), 1),
        spoken.copy(),
        rivals.copy(),
        odds[spoken, rivals].clip(max=_ODDS[1]),
    )
