"""Pronouncing dictionaries in the forms of HTK, BEEP, CMUdict and Kaldi."""

import re
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.htk import quote, unquote
from lipnet_visemes.formats.text import read_lines
from lipnet_visemes.formats.transcripts import spelling

_OUTPUT = re.compile(r"\[[^\]]*\]\s*")  # HTK's output symbol
_PROBABILITY = re.compile(r"(\d*\.\d+|\d\.|\d(?=e))(e[-+]?\d+)?", re.IGNORECASE)
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")


class Dictionary(NamedTuple):
    entries: dict[str, list[tuple[str, ...]]]
    phones: set[str]  # of the whole file, whichever words were wanted


def read_dictionary(path: Path, wanted: Container[str] | None = None, is_plain: bool = False) -> Dictionary:
    """Read lines of `word phone phone ...`, keeping only the `wanted` words if given. Words come in lower case.

    If the file `is_plain`, with its words in that form already, the other lines are passed over unread.
    """
    lines = read_lines(path)
    if is_plain and wanted is not None:
        lines = [own for own in lines if own[1].partition(" ")[0].partition("(")[0] in wanted]
    entries: dict[str, list[tuple[str, ...]]] = {}
    symbols: set[str] = set()
    rows = [
        (n, line.split(" #")[0].split(None, 1))
        for n, line in lines
        if not line.startswith((";;;", "# ")) and line != "#"
    ]
    weighted = all(
        re.match(r"[01](\s|\.|e)|\.\d|\d[.e]", "".join(own[1:])) for _, own in rows
    )  # where a bare 1 is no phone
    for number, (word, *rest) in rows:
        fields = (_OUTPUT.sub("", rest[0], 1) if rest and rest[0][0] == "[" else "".join(rest)).split()
        while (
            fields
            and fields[0][0] in ".0123456789"
            and (_PROBABILITY.fullmatch(fields[0]) or (weighted and fields[0] in "01"))
        ):
            del fields[0]
        symbols.update(fields)
        word = spelling(unquote(_VARIANT.sub("", word) if word.endswith(")") else word))
        if wanted is not None and word not in wanted:
            continue
        if not fields:
            raise InputError(f"{path}, line {number}: {word!r} has no phones; a line is a word, a space and its phones")
        entries.setdefault(word, []).append(tuple(fields))
    return Dictionary(entries, symbols)


def format_dictionary(entries: Mapping[str, Sequence[Sequence[str]]]) -> str:
    """HTK's form, with `sp` after each word, and the sentence marks of an ARPA file as silences."""
    lines = [f"{quote(word)} {' '.join(phones)} sp\n" for word, variants in entries.items() for phones in variants]
    return "".join(sorted([*lines, "<s> [] sil\n", "</s> [] sil\n"], key=lambda line: line.split()[0]))
