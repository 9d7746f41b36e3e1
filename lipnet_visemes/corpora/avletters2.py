"""AVLetters2 (Cox, Harvey, Lan, Newman and Theobald 2008): five faces in HD, saying each letter seven times."""

import re
from functools import partial
from pathlib import Path

from lipnet_visemes.corpora.corpus import (
    BRITISH_LETTERS,
    TEST,
    TRAIN,
    VIDEO_SUFFIXES,
    Corpus,
    Utterance,
    files_under,
    folder,
)
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.files import read_clip

_NAME = re.compile(r"(sp\d+)_([a-z])(\d+)", re.IGNORECASE | re.ASCII)


def read(root: str | Path | None) -> Corpus:
    """Ids are like `sp5_Z7`. The last repetition is the test set."""
    root = folder(root, "avletters2")
    videos = (path for path in files_under(root) if path.suffix.lower() in VIDEO_SUFFIXES)
    matches = ((path, _NAME.fullmatch(path.stem)) for path in videos)
    clips = [(path, match[1].lower(), match[2], int(match[3])) for path, match in matches if match]
    if not clips:
        raise InputError(f"corpus.root: {root} holds no AVLetters2 clips, such as sp5_Z7.mov")
    last = max(repetition for *_, repetition in clips)
    utterances = []
    for path, speaker, letter, n in clips:
        name, side = f"{speaker}_{letter.upper()}{n}", TEST if n == last else TRAIN
        utterances.append(Utterance(name, speaker, (letter.lower(),), partial(read_clip, path), side))
    return Corpus("avletters2", utterances, BRITISH_LETTERS)
