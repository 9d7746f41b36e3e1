"""Pronouncing dictionaries in the forms of HTK, BEEP, CMUdict and Kaldi."""

import re
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.htk import quote, unquote
from lipnet_visemes.formats.text import read_lines
from lipnet_visemes.formats.transcripts import spelling, to_words

_OCTAL = re.compile(r"\\[0-3][0-7]{2}")  # any other backslash in a phone is X-SAMPA's
_OUTPUT = re.compile(r"\[[^\]]*\]\s*")  # HTK's output symbol
_PROBABILITY = re.compile(r"(\d*\.\d+|\d\.|\d(?=e))(e[-+]?\d+)?", re.IGNORECASE)
_NUMERIC = re.compile(r"[-+]?(\.?\d|inf|nan)", re.IGNORECASE)
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")


class Dictionary(NamedTuple):
    entries: dict[str, list[tuple[str, ...]]]
    phones: set[str]  # of the whole file, whichever words were wanted


def read_dictionary(path: Path, wanted: Container[str] | None = None, is_plain: bool = False) -> Dictionary:
    """Read lines of `word phone phone ...`, keeping only the `wanted` words if given. Words come in lower case.

    A wanted word that the file lacks takes the entries that become it as text does, by losing their punctuation:
    `mr.` for `mr`. If the file `is_plain`, in lower case already, the other lines are passed over unread.
    """
    lines = read_lines(path)
    if is_plain and wanted is not None:
        lines = [(n, line) for n, line in lines if line.partition(" ")[0].partition("(")[0].rstrip(".") in wanted]
    entries: dict[str, list[tuple[str, ...]]] = {}
    punctuated: dict[str, list[tuple[str, ...]]] = {}
    symbols: set[str] = set()
    rows = [
        (n, line.split(" #")[0].split(None, 1))
        for n, line in lines
        if not line.startswith((";;;", "# ")) and line != "#"
    ]
    # Where every line has a probability, a bare 1 is no phone.
    weighted = all(re.match(r"[01](\s|\.|e)|\.\d|\d[.e]", "".join(parts[1:])) for _, parts in rows)
    for number, (word, *rest) in rows:
        fields = (_OUTPUT.sub("", rest[0], 1) if rest and rest[0][0] == "[" else "".join(rest)).split()
        while (
            fields
            and fields[0][0] in ".0123456789"
            and (_PROBABILITY.fullmatch(fields[0]) or (weighted and fields[0] in "01"))
        ):
            del fields[0]
        if rest and ('"' in rest[0] or "\\" in rest[0]):
            fields = [
                unquote(field) if field[0] == field[-1] == '"' or _OCTAL.search(field) else field for field in fields
            ]
        symbols.update(fields)
        word = spelling(unquote(_VARIANT.sub("", word) if word.endswith(")") else word))
        if wanted is not None and word not in wanted:
            if fields and not word.isalpha() and (typed := " ".join(to_words(word))) in wanted:
                punctuated.setdefault(typed, []).append(tuple(fields))
            continue
        if not fields:
            raise InputError(f"{path}, line {number}: {word!r} has no phones; a line is a word, a space and its phones")
        entries.setdefault(word, []).append(tuple(fields))
    return Dictionary(punctuated | entries, symbols)


def format_dictionary(entries: Mapping[str, Sequence[Sequence[str]]]) -> str:
    """HTK's form, with `sp` after each word, and the sentence marks of an ARPA file as silences."""
    lines = [("<s>", "<s> [] sil\n"), ("</s>", "</s> [] sil\n")]
    for word, variants in entries.items():
        for phones in variants:
            probability = ["1.0"] if _NUMERIC.match(phones[0]) else []  # or HTK would take the first phone for it
            lines.append((word, " ".join([quote(word), *probability, *map(quote, phones), "sp\n"])))
    return "".join(line for _, line in sorted(lines, key=lambda entry: entry[0]))
