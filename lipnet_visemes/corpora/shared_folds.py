"""Cross-validation folds that mean the same for every speaker."""

import hashlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from lipnet_visemes.corpora.corpus import Utterance
from lipnet_visemes.corpora.splits import by_speaker
from lipnet_visemes.formats.clips import natural

_REPEATED = 1.5  # times on average that a speaker says a phrase


def shared_folds(utterances: Sequence[Utterance], folds: int, seed: int) -> tuple[dict[str, int], int]:
    """Each id's fold, and the number of folds.

    A sentence is in one fold for all who read it, so no model is tested on a text that it or its bigram has seen.
    Of isolated words, or of phrases that speakers repeat, fold n holds the nth repetitions, in as many folds.
    """
    repetitions = Counter((u.speaker, u.words) for u in utterances)
    if all(len(u.words) == 1 for u in utterances) or _REPEATED * len(repetitions) <= len(utterances):
        return _by_repetition(utterances, folds, repetitions)
    speakers = {speaker: n for n, speaker in enumerate(by_speaker(utterances))}
    readers: dict[tuple[str, ...], list[int]] = {}
    for utterance in utterances:
        readers.setdefault(utterance.words, []).append(speakers[utterance.speaker])

    def turn(words: tuple[str, ...]) -> tuple[int, bytes]:
        return -len(readers[words]), hashlib.sha256(f"{seed} study {' '.join(words)}".encode()).digest()

    sizes, fold_of = np.zeros((len(speakers), folds), int), {}
    for words in sorted(readers, key=turn):
        fold_of[words] = int(sizes[readers[words]].sum(0).argmin())
        np.add.at(sizes[:, fold_of[words]], readers[words], 1)
    return {u.id: fold_of[u.words] for u in utterances}, folds


def _by_repetition(
    utterances: Sequence[Utterance], folds: int, repetitions: Counter[tuple[str, tuple[str, ...]]]
) -> tuple[dict[str, int], int]:
    most = {
        speaker: max(repetitions[speaker, u.words] for u in group) for speaker, group in by_speaker(utterances).items()
    }
    folds, fold_of = min(folds, *most.values()), {}
    seen: Counter[tuple[str, tuple[str, ...]]] = Counter()
    for utterance in sorted(utterances, key=lambda u: natural(u.id)):
        fold_of[utterance.id] = seen[utterance.speaker, utterance.words] % folds
        seen[utterance.speaker, utterance.words] += 1
    return fold_of, folds
