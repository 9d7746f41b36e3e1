"""ARPA language models."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.htk import quote, unquote
from lipnet_visemes.formats.text import read_lines

_NEVER = -99.0  # the format's usual stand-in for the logarithm of zero


class NGram(NamedTuple):
    words: tuple[str, ...]
    score: float  # natural logarithms, as everywhere outside the file
    backoff: float


def _word(field: str) -> str:
    """HTK's tools quote some words, and no other toolkit starts one with a backslash or puts one in quotes."""
    return unquote(field) if "\\" in field or field[0] == '"' else field


def read_arpa(path: Path) -> list[NGram]:
    promised, order = 0, 0
    grams = []
    for number, line in read_lines(path):
        if count := re.fullmatch(r"ngram\s+\d+\s*=\s*(\d{1,18})", line):
            promised += int(count[1])
        elif section := re.fullmatch(r"\\(\d{1,3})-grams:", line):
            order = int(section[1])
        elif line == "\\end\\":
            break
        elif order:
            fields = line.split()
            try:
                score, backoff = float(fields[0]), float(" ".join(fields[order + 1 :]) or 0)
            except ValueError:
                score = backoff = math.nan
            if len(fields) <= order or not score + backoff < math.inf:
                raise InputError(f"{path}, line {number}: expected a log probability, {order} words and a back-off")
            logs = (min(max(value, _NEVER), -_NEVER) * math.log(10) for value in (score, backoff))
            grams.append(NGram(tuple(map(_word, fields[1 : order + 1])), *logs))
    if not grams:
        raise InputError(f"{path}: is not an ARPA file: it has no \\1-grams: section")
    if len(grams) != promised:
        raise InputError(f"{path}: its header promises {promised} n-grams but it has {len(grams)}; is it cut short?")
    return grams


def format_arpa(grams: Sequence[NGram]) -> str:
    """Words are quoted where HTK needs them to be."""
    orders = range(1, max(len(gram.words) for gram in grams) + 1)
    sections = [sorted(gram for gram in grams if len(gram.words) == order) for order in orders]
    lines = ["\\data\\", *(f"ngram {order}={len(section)}" for order, section in zip(orders, sections, strict=True))]
    for order, section in zip(orders, sections, strict=True):
        lines += ["", f"\\{order}-grams:"]
        for words, *logs in section:
            score, backoff = (f"{max(value / math.log(10), _NEVER):.7f}" for value in logs)
            line = f"{score}\t{' '.join(map(quote, words))}"
            lines.append(f"{line}\t{backoff}" if order < orders[-1] else line)
    return "\n".join([*lines, "", "\\end\\", ""])
