"""Back-off n-gram language models."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.arpa import NGram, read_arpa
from lipnet_visemes.formats.transcripts import spelling

ENTER, EXIT = "!ENTER", "!EXIT"
_MARKS = {"<s>": ENTER, "!enter": ENTER, "!sent_start": ENTER, "</s>": EXIT, "!exit": EXIT, "!sent_end": EXIT}
_DISCOUNT = 0.5


def shorter(history: str) -> str:
    return history.partition(" ")[2]


@dataclass(frozen=True)
class NGrams:
    """Natural-log probabilities. A history is words joined by spaces. One not in `backoffs` never backs off."""

    unigrams: dict[str, float]  # has EXIT but not ENTER
    backoffs: dict[str, float]
    followers: dict[str, dict[str, float]]  # history, then word

    @property
    def words(self) -> list[str]:
        return sorted(self.unigrams.keys() - {EXIT})

    @property
    def order(self) -> int:
        return 2 + max((history.count(" ") for history in self.followers), default=0)

    def is_history(self, words: str) -> bool:
        return " " not in words or words in self.followers or words in self.backoffs

    def longest(self, words: str) -> str:
        """The longest ending of some words that the model tells apart."""
        while not self.is_history(words):
            words = shorter(words)
        return words

    def fallbacks(self, history: str) -> Iterator[tuple[str, float]]:
        """A history and those that it backs off to, each with the weight of getting there. The last may be empty."""
        weight = 0.0
        yield history, weight
        while history in self.backoffs:
            history, weight = self.longest(shorter(history)), weight + self.backoffs[history]
            yield history, weight

    def score(self, history: str, word: str) -> float:
        for context, weight in self.fallbacks(self.longest(history)):
            if word in (known := self.followers.get(context, {}) if context else self.unigrams):
                return weight + known[word]
        return -math.inf

    def grams(self) -> Iterator[NGram]:
        """The entries of an ARPA file."""
        marks = {ENTER: "<s>", EXIT: "</s>"}
        for history, known in {"": {ENTER: -math.inf} | self.unigrams, **self.followers}.items():
            for word, score in known.items():
                words = [*history.split(), word]
                never = -math.inf if word != EXIT and self.is_history(" ".join(words)) else 0.0
                yield NGram(tuple(marks.get(w, w) for w in words), score, self.backoffs.get(" ".join(words), never))


def count_followers(sentences: Iterable[Sequence[str]], order: int) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = {}
    for words in ([ENTER, *sentence, EXIT] for sentence in sentences):
        for end in range(order - 1, len(words)):
            counts.setdefault(" ".join(words[end - order + 1 : end]), Counter())[words[end]] += 1
    return counts


def _discounted(seen: Counter[str]) -> tuple[dict[str, float], float]:
    """The scores of the words that were seen, and the probability that is left."""
    total = seen.total()
    scores = {word: math.log((n - _DISCOUNT) / total) for word, n in seen.items()}
    return scores, _DISCOUNT * len(seen) / total if seen else 1.0


def estimate_ngrams(sentences: Sequence[Sequence[str]], vocabulary: Collection[str], order: int = 2) -> NGrams:
    """Estimate as HLStats does: absolute discounting, backing off to unigrams floored at a count of one.

    p(w | h) = (n(h, w) - 0.5) / n(h) where w was seen after h. Otherwise it is b(h) times the probability of w after
    a shorter history, where b(h) makes the row sum to one.
    """
    counts, pairs = count_followers(sentences, 1).get("", Counter()), count_followers(sentences, 2)
    floored = {word: max(counts[word], 1) for word in [*vocabulary, EXIT]}
    total = sum(floored.values())
    model = NGrams({word: math.log(n / total) for word, n in floored.items()}, {}, {})
    for history in [ENTER, *vocabulary]:
        model.followers[history], spare = _discounted(seen := pairs.get(history, Counter()))
        if unseen := total - sum(floored[word] for word in seen):
            model.backoffs[history] = math.log(spare * total / unseen)
    return lengthened(model, sentences, order)


def lengthened(bigram: NGrams, sentences: Sequence[Sequence[str]], order: int) -> NGrams:
    """Add longer histories, discounted in the same way."""
    model = NGrams(bigram.unigrams, dict(bigram.backoffs), dict(bigram.followers))
    for length in range(3, order + 1):
        for history, seen in count_followers(sentences, length).items():
            unseen = 1 - sum(math.exp(model.score(shorter(history), word)) for word in seen)
            model.followers[history], spare = _discounted(seen)
            if unseen > 1e-9:
                model.backoffs[history] = math.log(spare / unseen)
    return model


def one_word(vocabulary: Collection[str]) -> NGrams:
    """The grammar of isolated words: exactly one, all equally likely."""
    uniform = dict.fromkeys(vocabulary, -math.log(len(vocabulary)))
    return NGrams({**uniform, EXIT: 0.0}, {}, {ENTER: uniform, **{word: {EXIT: 0.0} for word in vocabulary}})


def load_ngrams(path: Path) -> NGrams:
    """Read an ARPA file of any order. Words come in lower case."""
    model, grams = NGrams({}, {}, {}), read_arpa(path)
    order = max(len(gram.words) for gram in grams)
    for gram in grams:
        *history, word = words = [_MARKS.get(word, word) for word in map(spelling, gram.words)]
        known = model.followers.setdefault(" ".join(history), {}) if history else model.unigrams
        if word in known:
            raise InputError(f"{path}: {' '.join(words)!r} occurs twice; letter case is ignored")
        known[word] = gram.score
        if word != EXIT and len(words) < max(order, 2):
            model.backoffs[" ".join(words)] = gram.backoff
    if not {ENTER, EXIT} <= model.unigrams.keys():
        raise InputError(f"{path}: needs the sentence marks <s> and </s>, or {ENTER} and {EXIT}")
    del model.unigrams[ENTER]
    return model
