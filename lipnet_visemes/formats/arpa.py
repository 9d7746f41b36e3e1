"""ARPA language models."""

import math
import re
from pathlib import Path
from typing import NamedTuple

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.text import read_lines

_NEVER = -99.0  # the format's usual stand-in for the logarithm of zero


class NGram(NamedTuple):
    words: tuple[str, ...]
    score: float  # natural logarithms, as everywhere outside the file
    backoff: float


def read_arpa(path: Path) -> list[NGram]:
    promised, order = 0, 0
    grams = []
    for number, line in read_lines(path):
        if count := re.fullmatch(r"ngram\s+\d+\s*=\s*(\d+)", line):
            promised += int(count[1])
        elif section := re.fullmatch(r"\\(\d+)-grams:", line):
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
            logs = (max(value, _NEVER) * math.log(10) for value in (score, backoff))
            grams.append(NGram(tuple(fields[1 : order + 1]), *logs))
    if not grams:
        raise InputError(f"{path}: is not an ARPA file: it has no \\1-grams: section")
    if len(grams) != promised:
        raise InputError(f"{path}: its header promises {promised} n-grams but it has {len(grams)}; is it cut short?")
    return grams
