"""Back-off bigram language models."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.arpa import read_arpa
from lipnet_visemes.formats.transcripts import spelling

ENTER, EXIT = "!ENTER", "!EXIT"
_MARKS = {"<s>": ENTER, "!enter": ENTER, "!sent_start": ENTER, "</s>": EXIT, "!exit": EXIT, "!sent_end": EXIT}


@dataclass(frozen=True)
class Bigram:
    """Natural-log probabilities. A history with no entry in `backoffs` never backs off."""

    unigrams: dict[str, float]  # has EXIT but not ENTER
    backoffs: dict[str, float]
    bigrams: dict[str, dict[str, float]]  # history, then word

    @property
    def words(self) -> list[str]:
        return sorted(self.unigrams.keys() - {EXIT})


def estimate_bigram(sentences: Iterable[Sequence[str]], vocabulary: Collection[str], discount: float = 0.5) -> Bigram:
    """Estimate as HLStats does: absolute discounting, backing off to unigrams floored at a count of one.

    p(w | h) = (n(h, w) - discount) / n(h) for a pair that was seen, and b(h) p(w) otherwise, where b(h) makes the
    row sum to one.
    """
    followers: dict[str, Counter[str]] = {history: Counter() for history in [ENTER, *vocabulary]}
    counts: Counter[str] = Counter()
    for sentence in sentences:
        for history, word in pairwise([ENTER, *sentence, EXIT]):
            followers[history][word] += 1
            counts[word] += 1
    floored = {word: max(counts[word], 1) for word in [*vocabulary, EXIT]}
    total = sum(floored.values())
    backoffs, bigrams = {}, {}
    for history, seen in followers.items():
        occurrences = seen.total()
        bigrams[history] = {word: math.log((n - discount) / occurrences) for word, n in seen.items()}
        if unseen := total - sum(floored[word] for word in seen):
            spare = discount * len(seen) / occurrences if seen else 1.0
            backoffs[history] = math.log(spare * total / unseen)
    return Bigram({word: math.log(n / total) for word, n in floored.items()}, backoffs, bigrams)


def one_word(vocabulary: Collection[str]) -> Bigram:
    """The grammar of isolated words: exactly one, all equally likely."""
    uniform = dict.fromkeys(vocabulary, -math.log(len(vocabulary)))
    return Bigram({**uniform, EXIT: 0.0}, {}, {ENTER: uniform, **{word: {EXIT: 0.0} for word in vocabulary}})


def load_bigram(path: Path) -> Bigram:
    """Read an ARPA file of order one or two. Words come in lower case."""
    model = Bigram({}, {}, {})
    for gram in read_arpa(path):
        match [_MARKS.get(word, word) for word in map(spelling, gram.words)]:
            case [word] if word in model.backoffs:
                raise InputError(f"{path}: the word {word!r} occurs twice; letter case is ignored")
            case [word]:
                model.unigrams[word], model.backoffs[word] = gram.score, gram.backoff
            case [history, word]:
                model.bigrams.setdefault(history, {})[word] = gram.score
            case words:
                raise InputError(f"{path}: has {len(words)}-grams, but only a bigram can be decoded")
    if not {ENTER, EXIT} <= model.unigrams.keys():
        raise InputError(f"{path}: needs the sentence marks <s> and </s>, or {ENTER} and {EXIT}")
    del model.unigrams[ENTER], model.backoffs[EXIT]
    return model
