"""Transcripts as words, and each reference paired with its hypothesis."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import product
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.formats.paths import folded
from lipnet_visemes.formats.transcript_forms import AUTO, KEYED, PLAIN, Reading, readings

_PUNCTUATION = '.,;:!?¡¿"“”„«»()…'
_QUOTED = re.compile("^['\N{LEFT SINGLE QUOTATION MARK}](.+)'$")  # one apostrophe alone is part of a word: 'em
_SENTENCE_MARKS = {"!enter", "!exit", "!sent_start", "!sent_end", "<s>", "</s>"}


def spelling(text: str) -> str:
    """The form in which transcripts, lexicons and language models are matched."""
    return unicodedata.normalize("NFC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def to_words(text: str) -> tuple[str, ...]:
    """Split typed text into lower-case words, without sentence marks or the punctuation around them."""
    words = (token.strip(_PUNCTUATION) for token in spelling(text).split() if token not in _SENTENCE_MARKS)
    unquoted = (_QUOTED.sub(r"\1", word).strip(_PUNCTUATION) for word in words)
    return tuple(word for word in unquoted if word.strip("-\N{EN DASH}\N{EM DASH}"))


def _tokens(text: str, exact: bool) -> tuple[str, ...]:
    return tuple(text.split()) if exact else to_words(text)


def read_transcripts(path: Path, exact: bool = False, ids: Collection[str] = ()) -> dict[str, tuple[str, ...]]:
    """Each id's words: through `to_words`, or if `exact`, just as they are written.

    The `ids` that are expected show where an id that holds a space ends.
    """
    for reading in readings(path, ids=ids):
        if reading.form != PLAIN:
            return {name: _tokens(text, exact) for name, text in reading.texts.items()}
    raise InputError(f"{path}: has no ids; a line is an id, a space and the words")


def matching_ids(typed: Iterable[str], ids: Collection[str]) -> dict[str, str]:
    """For each typed name that means one of the ids, that id: itself, or the only one that differs just in case."""
    loose = Counter(map(folded, ids))
    only = {folded(name): name for name in ids if loose[folded(name)] == 1}
    return {name: match for name in typed if (match := name if name in ids else only.get(folded(name))) is not None}


class Pairs(NamedTuple):
    references: list[tuple[str, ...]]
    hypotheses: list[tuple[str, ...]]
    notes: list[str]


def _by_path(names: Sequence[str], hypothesis: Reading, reference: Reading) -> dict[str, str]:
    """Match names that are paths: by their stem, and of several with that stem, by the folders that they share."""

    def parts(reading: Reading, name: str) -> tuple[str, set[str]]:
        path = reading.paths.get(name) or PureWindowsPath(name)
        stem = path.stem if re.fullmatch(r"\.[^\W\d]\w{1,3}", path.suffix) else path.name
        return folded(stem), set(map(folded, path.parent.parts))

    by_stem: dict[str, dict[str, set[str]]] = {}
    for name in reference.texts:
        stem, folders = parts(reference, name)
        by_stem.setdefault(stem, {})[name] = folders
    known = {folder for named in by_stem.values() for folders in named.values() for folder in folders}
    matched = {}
    for name in names:
        stem, folders = parts(hypothesis, name)
        fitting = [other for other, other_folders in by_stem.get(stem, {}).items() if folders & known <= other_folders]
        if not (hypothesis.paths or reference.paths):  # only HTK keeps references and hypotheses in different folders
            fitting = [
                other
                for other in fitting
                if not (other_folders := by_stem[stem][other]) or not folders or folders & other_folders
            ]
        if len(fitting) == 1:
            matched[name] = fitting[0]
    return matched


def _by_id(reference: Reading, hypothesis: Reading) -> dict[str, str]:
    """The hypothesis of each reference that has one."""
    ids = matching_ids(hypothesis.texts, reference.texts)
    if unmatched := [name for name in hypothesis.texts if name not in ids]:
        ids |= _by_path(unmatched, hypothesis, reference)
    if unknown := [name for name in hypothesis.texts if name not in ids]:
        raise InputError(f"{hypothesis.path}: has ids that {reference.path} lacks: {listing(unknown, 5)}")
    if twice := [name for name, count in Counter(ids.values()).items() if count > 1]:
        raise InputError(f"{hypothesis.path}: has the id {twice[0]!r} twice, written in different ways")
    return {ids[name]: text for name, text in hypothesis.texts.items()}


def _by_line(reference: Reading, hypothesis: Reading) -> dict[str, str]:
    """A blank line is an empty sentence, unless the files line up only without the blank lines."""
    lines = list(hypothesis.texts.values())
    sizes = [
        max((n for n, text in enumerate(reading.texts.values(), 1) if text), default=0)
        for reading in (reference, hypothesis)
    ]
    if max(sizes) <= min(len(reference.texts), len(lines)):
        return dict(zip(reference.texts, lines + [""] * len(reference.texts), strict=False))
    names, lines = [name for name, text in reference.texts.items() if text], list(filter(None, lines))
    if len(names) != len(lines):
        raise InputError(
            f"{hypothesis.path}: has {len(lines)} sentences and {reference.path} has {len(names)}. "
            "Without ids they are paired in order, so an empty hypothesis needs a blank line"
        )
    return dict.fromkeys(reference.texts, "") | dict(zip(names, lines, strict=True))


def _paired(reference: Reading, hypothesis: Reading, exact: bool, forced: bool) -> Pairs:
    plain = [reading.path for reading in (reference, hypothesis) if reading.form == PLAIN]
    if len(plain) == 1 and not forced:
        forms = ",".join(reading.form for reading in (reference, hypothesis))
        raise InputError(
            f"{plain[0]}: has no ids, and the other file has. To pair them in order, give --format {forms}"
        )
    hypotheses = _by_line(reference, hypothesis) if plain else _by_id(reference, hypothesis)
    references = [_tokens(text, exact) for text in reference.texts.values()]
    if not any(references):
        raise InputError(f"{reference.path}: has no words; if its lines have no ids, give --format {PLAIN}")
    notes = [note for reading in (reference, hypothesis) for note in reading.notes]
    if missing := [name for name in reference.texts if name not in hypotheses]:
        notes.append(f"No hypothesis, so counted as deletions: {listing(missing, 5)}")
    return Pairs(references, [_tokens(hypotheses.get(name, ""), exact) for name in reference.texts], notes)


def read_pairs(reference: Path, hypothesis: Path, exact: bool = False, forms: Sequence[str] = (AUTO, AUTO)) -> Pairs:
    """The words of each reference and of its hypothesis. Files that could be read in two ways are refused."""
    try:
        references = readings(reference, forms[0], is_reference=True, alone=reference == hypothesis)
    except InputError:  # the other file may show where its ids end
        if not (ids := [name for name in readings(hypothesis, forms[1])[0].texts if " " in name]):
            raise
        references = readings(reference, forms[0], ids, is_reference=True)
    hypotheses = readings(hypothesis, forms[1], references[0].texts)
    if any(" " in name for name in hypotheses[0].texts):
        references = readings(reference, forms[0], hypotheses[0].texts, True, reference == hypothesis)

    pairings, errors = [], []
    for pair in sorted(product(references, hypotheses), key=lambda pair: pair[0].form != pair[1].form):
        try:
            pairings.append((pair, _paired(*pair, exact, forced=AUTO not in forms)))
        except InputError as error:
            errors.append(error)
    if not pairings:
        raise errors[0]
    (first, pairs), *others = pairings
    shuffled = list(first[0].texts) != list(first[1].texts)  # so they are not paired by line
    if others and not (first[0].form == first[1].form == KEYED and shuffled):
        forms = [" or ".join(dict.fromkeys(f"--format {pair[side].form}" for pair, _ in pairings)) for side in (0, 1)]
        doubtful = first[0] if " or " in forms[0] else first[1]
        raise InputError(
            f"{doubtful.path}: can be read in two ways: {next(iter(doubtful.texts))!r} could be an id or a word. "
            f"Give {max(forms, key=len)}"
        )
    return pairs
