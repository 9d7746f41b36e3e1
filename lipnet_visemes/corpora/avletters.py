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
    """Ids are like `A1_Anya`. The third repetition is the test set. The sound is the clean MFCCs."""
    root = folder(root, "avletters")
    utterances = []
    files = list(files_under(root))
    sounds = {
        path.stem.lower(): path
        for path in sorted(files, key=lambda p: p.parent.name.lower() == "clean")
        if path.suffix.lower() == ".mfcc"
    }
    for path in files:
        if match := _NAME.fullmatch(path.name):
            name, letter, repetition, speaker = match.groups()
            side = TEST if repetition == _TEST_REPETITION else TRAIN
            sound = partial(read_clip, sounds[name.lower()]) if name.lower() in sounds else None
            utterances.append(Utterance(name, speaker, (letter.lower(),), partial(read_clip, path), side, sound))
    if not utterances:
        raise InputError(f"corpus.root: {root} holds no AVLetters clips, such as Lips/A1_Anya-lips.mat")
    return Corpus("avletters", utterances, BRITISH_LETTERS)
