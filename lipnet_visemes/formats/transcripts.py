"""Transcripts: lines of `id word word ...`, an MLF, or a CSV with `id` and `text`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.htk import MLF_HEADER, read_mlf
from lipnet_visemes.formats.paths import folded
from lipnet_visemes.formats.tables import has_header, read_table
from lipnet_visemes.formats.text import read_keyed, read_lines

_PUNCTUATION = '.,;:!?"“”„«»()…'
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


def _read_texts(path: Path) -> dict[str, str]:
    lines = read_lines(path)
    if lines and lines[0][1] == MLF_HEADER:
        return {key: " ".join(label.name for label in labels) for key, labels in read_mlf(path).items()}
    if path.suffix.lower() != ".csv" and not has_header(path, ["id", "text"]):
        return read_keyed(path)
    table = {}
    for number, record in read_table(path, ["id", "text"]):
        if not record["id"] or record["id"] in table:
            cause = f"the id {record['id']!r} occurs twice" if record["id"] else "has no id"
            raise InputError(f"{path}, line {number}: {cause}")
        table[record["id"]] = record["text"]
    return table


def read_transcripts(path: Path, exact: bool = False) -> dict[str, tuple[str, ...]]:
    """Each id's words: through `to_words`, or if `exact`, just as they are written."""
    return {key: tuple(text.split()) if exact else to_words(text) for key, text in _read_texts(path).items()}


def matching_ids(typed: Iterable[str], ids: Collection[str]) -> dict[str, str]:
    """For each typed name that means one of the ids, that id: itself, or the only one that differs just in case."""
    loose = Counter(map(folded, ids))
    only = {folded(name): name for name in ids if loose[folded(name)] == 1}
    return {name: own for name in typed if (own := name if name in ids else only.get(folded(name))) is not None}
