"""Pronouncing dictionaries in the forms of HTK, BEEP, CMUdict and Kaldi."""

import re
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.htk import quote, unquote
from lipnet_visemes.formats.text import read_lines
from lipnet_visemes.formats.transcripts import spelling

_NOT_A_PHONE = re.compile(r"\[.*\]|\d*\.\d+")  # HTK's output symbol, and a pronunciation's probability
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")


class Dictionary(NamedTuple):
    entries: dict[str, list[tuple[str, ...]]]
    phones: set[str]  # of the whole file, whichever words were wanted


def read_dictionary(path: Path, wanted: Container[str] | None = None) -> Dictionary:
    """Read lines of `word phone phone ...`, keeping only the `wanted` words if given. Words come in lower case."""
    entries: dict[str, list[tuple[str, ...]]] = {}
    symbols: set[str] = set()
    for number, line in read_lines(path):
        if line.startswith((";;;", "# ")) or line == "#":
            continue
        word, *fields = line.split(" #")[0].split()
        word = spelling(unquote(_VARIANT.sub("", word) if word.endswith(")") else word))
        symbols.update(fields)
        if wanted is not None and word not in wanted:
            continue
        phones = tuple(field for field in fields if not _NOT_A_PHONE.fullmatch(field))
        if not phones:
            raise InputError(f"{path}, line {number}: {word!r} has no phones; a line is a word, a space and its phones")
        entries.setdefault(word, []).append(phones)
    return Dictionary(entries, {symbol for symbol in symbols if not _NOT_A_PHONE.fullmatch(symbol)})


def format_dictionary(entries: Mapping[str, Sequence[Sequence[str]]]) -> str:
    """HTK's form, with `sp` after each word, and the sentence marks of an ARPA file as silences."""
    lines = [f"{quote(word)} {' '.join(phones)} sp\n" for word, variants in entries.items() for phones in variants]
    return "".join(sorted([*lines, "<s> [] sil\n", "</s> [] sil\n"], key=lambda line: line.split()[0]))
