"""A synthetic corpus of talking mouths, made from a seed. The phonemes of a planted viseme look exactly alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lipnet_visemes.corpora.corpus import TEST, TRAIN, Corpus, Utterance
from lipnet_visemes.corpora.mouths import Face, render
from lipnet_visemes.errors import InputError, check_number
from lipnet_visemes.formats.clips import Mouth

# Opening, spread, pout, teeth and tongue.
_CONSONANTS = {
    ("b", "m", "p"): (0.0, 0.5, 0.0, 0.0, 0.0),
    ("f", "v"): (0.2, 0.7, 0.1, 1.0, 0.0),
    ("d", "n", "t"): (0.4, 0.6, 0.4, 0.1, 1.0),
    ("ch", "sh"): (0.35, 0.3, 1.0, 1.0, 0.0),
}
_VOWELS = {
    ("aa", "ah"): (1.0, 0.5, 0.3, 0.1, 0.2),
    ("ih", "iy"): (0.5, 1.0, 0.2, 0.5, 0.1),
    ("ow", "uw"): (0.45, 0.0, 0.9, 0.0, 0.0),
}
_REST = (0.12, 0.45, 0.55, 0.0, 0.0)
_POSES = {phone: pose for group, pose in (_CONSONANTS | _VOWELS).items() for phone in group}
_SPELLING = {"aa": "a", "ah": "u", "ih": "i", "iy": "ee", "ow": "o", "uw": "oo"}
_FOLLOWERS = 30
_MOST_WORDS = 300, 5000  # of two syllables, and of up to three
_COARTICULATION = 0.7  # frames

PLANTED = [list(group) for group in _CONSONANTS | _VOWELS]
"""The visemes that clustering should find."""


def _words(rng: np.random.Generator, count: int) -> dict[str, list[tuple[str, ...]]]:
    """Nonsense words, which use all the syllables equally. They have two, or in a larger vocabulary three or four."""
    syllables = [(c, v) for consonants in _CONSONANTS for c in consonants for vowels in _VOWELS for v in vowels]
    words: dict[str, list[tuple[str, ...]]] = {}
    while len(words) < count:
        length = 2 + sum(len(words) >= most for most in _MOST_WORDS)
        for numbers in rng.permutation(len(syllables)).reshape(-1, length)[: count - len(words)]:
            phones = tuple(phone for n in numbers for phone in syllables[n])
            words["".join(_SPELLING.get(phone, phone) for phone in phones)] = [phones]
    return words


@dataclass
class _Performance:
    """Called, it gives the clip. That is drawn once, when it is first wanted."""

    pronunciations: Sequence[Sequence[str]]
    face: Face
    seed: Sequence[int]
    mouth: Mouth | None = None

    def _draw(self) -> Mouth:
        rng = np.random.default_rng(self.seed)
        poses = [np.array(_REST)] * int(rng.integers(4, 9))
        for phones in self.pronunciations:
            for phone in phones:
                poses += [_POSES[phone] + rng.normal(0, 0.04, 5)] * int(rng.integers(3, 6))
            pause = poses[:1] * int(rng.integers(3, 6))
            poses += pause if rng.random() < 0.15 else []
        poses += poses[:1] * int(rng.integers(4, 9))
        return render(gaussian_filter1d(np.array(poses), _COARTICULATION, axis=0), self.face, rng)

    def __call__(self) -> Mouth:
        self.mouth = self.mouth or self._draw()
        return self.mouth


def read(talkers: int = 4, sentences: int = 100, seed: int = 0, vocabulary: int = 120) -> Corpus:
    """So many `sentences` of three to five words from each talker. Every fifth is in the test set."""
    if not all(isinstance(n, int) for n in (talkers, sentences, seed)) or min(talkers, sentences) < 1 or seed < 0:
        raise InputError("corpus.talkers and corpus.sentences must be positive whole numbers, and corpus.seed whole")
    check_number("corpus.vocabulary", vocabulary, 2, 100_000, whole=True)
    rng = np.random.default_rng(seed)
    lexicon = _words(rng, vocabulary)
    names = list(lexicon)
    followers = [rng.choice(len(names), min(_FOLLOWERS, len(names)), replace=False) for _ in names]
    utterances = []
    for talker in range(1, talkers + 1):
        face, speaker = Face.draw(rng), f"synthetic{talker}"
        for n in range(1, sentences + 1):
            chain = [rng.integers(len(names))]
            for _ in range(rng.integers(2, 5)):
                chain.append(rng.choice(followers[chain[-1]]))
            words = tuple(names[word] for word in chain)
            load = _Performance([lexicon[word][0] for word in words], face, (seed, talker, n))
            utterances.append(Utterance(f"{speaker}_{n:03}", speaker, words, load, TRAIN if n % 5 else TEST))
    planted = ", ".join("{" + " ".join(group) + "}" for group in PLANTED)
    note = f"The data is synthetic: drawn mouths saying nonsense words. Its planted visemes are {planted}."
    return Corpus("demo", utterances, lexicon, synthetic=True, notes=[note])
