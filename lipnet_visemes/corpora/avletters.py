"""AVLetters (Matthews, Cootes, Bangham, Cox and Harvey 2002): grey mouths saying each letter three times."""

import re
from functools import partial
from pathlib import Path

from lipnet_visemes.corpora.corpus import BRITISH_LETTERS, TEST, TRAIN, Corpus, Utterance, files_under, folder
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.files import read_clip

_NAME = re.compile(r"(([a-z])(\d)_(.+))-lips\.mat", re.IGNORECASE)
_TEST_REPETITION = "3"


def read(root: str | Path | None) -> Corpus:
    """Ids are like `A1_Anya`. The third repetition is the test set."""
    root = folder(root, "avletters")
    utterances = []
    for path in files_under(root):
        if found := _NAME.fullmatch(path.name):
            name, letter, repetition, speaker = found.groups()
            side = TEST if repetition == _TEST_REPETITION else TRAIN
            utterances.append(Utterance(name, speaker, (letter.lower(),), partial(read_clip, path), side))
    if not utterances:
        raise InputError(f"corpus.root: {root} holds no AVLetters clips, such as Lips/A1_Anya-lips.mat")
    return Corpus("avletters", utterances, BRITISH_LETTERS)
