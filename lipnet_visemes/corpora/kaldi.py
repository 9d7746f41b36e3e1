"""A Kaldi data folder: `feats.ark` or `feats.scp`, `text`, `utt2spk` and `frame_shift`."""

from collections import Counter
from functools import partial
from pathlib import Path

from lipnet_visemes.corpora.corpus import Corpus, Utterance, folder, own_test_list
from lipnet_visemes.errors import InputError, check_number, complain, listing
from lipnet_visemes.formats.clips import FRAME_RATES, Features
from lipnet_visemes.formats.files import as_features
from lipnet_visemes.formats.kaldi import ScpEntry, read_ark, read_scp
from lipnet_visemes.formats.text import read_keyed, read_text
from lipnet_visemes.formats.transcripts import to_words

_KALDI_RATE = 100.0


def _frame_rate(path: Path) -> float:
    text = read_text(path).strip()
    try:
        return round(1 / float(text), 3)
    except (ValueError, ZeroDivisionError) as error:
        raise InputError(f"{path}: must hold the seconds between frames, such as 0.04, not {text[:20]!r}") from error


def _matrices(source: Path) -> dict[str, ScpEntry]:
    if source.suffix == ".scp":
        return read_scp(source)
    readers: dict[str, ScpEntry] = {}
    for name, matrix in read_ark(source):
        if name in readers:
            complain(f"{source}: the id {name!r} occurs twice")
        readers[name] = ScpEntry(matrix.view, Path(f"{source}:{len(readers)}"), 0)
    return readers


def _load(entry: ScpEntry | None, source: Path, frame_rate: float) -> Features:
    if entry is None:
        raise InputError(f"it has no features in {source}")
    return as_features(entry.read(), frame_rate)


def read(root: str | Path | None, frame_rate: float | None = None) -> Corpus:
    root = folder(root, "kaldi")
    texts, speakers = read_keyed(root / "text"), read_keyed(root / "utt2spk")
    if nameless := [name for name in texts if not speakers.get(name)]:
        complain(f"{root / 'utt2spk'}: has no speaker for {listing(nameless)}")
    source = root / ("feats.scp" if (root / "feats.scp").is_file() else "feats.ark")
    matrices = _matrices(source)
    parts = Counter(entry.matrix for entry in matrices.values())
    notes = []
    if untranscribed := [name for name in matrices if name not in texts]:
        notes.append(f"Left out, since they have features but no line in `text`: {listing(untranscribed)}.")
    if frame_rate is None and not (root / "frame_shift").is_file():
        frame_rate = _KALDI_RATE
        notes.append("There is no `frame_shift`, so Kaldi's 100 frames a second are assumed; see corpus.frame_rate.")
    rate = _frame_rate(root / "frame_shift") if frame_rate is None else frame_rate
    check_number("corpus.frame_rate, or one over frame_shift,", rate, *FRAME_RATES)
    utterances = []
    for name, text in texts.items():
        if speakers.get(name):
            entry = matrices.get(name)
            span = (entry.matrix, entry.first_row / rate) if entry and parts[entry.matrix] > 1 else None
            load = partial(_load, entry, source, float(rate))
            utterances.append(Utterance(name, speakers[name], to_words(text), load, span=span))
    left_out = dict.fromkeys(untranscribed, "it has features but no line in `text`")
    return Corpus("kaldi", utterances, test_list=own_test_list(root), notes=notes, left_out=left_out)
