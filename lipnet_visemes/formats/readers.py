"""A spreadsheet of what human lip-readers saw, typed as people type."""

import re
from collections.abc import Collection
from pathlib import Path, PureWindowsPath

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import natural
from lipnet_visemes.formats.tables import read_table
from lipnet_visemes.formats.transcripts import to_words

COLUMNS = "reader", "clip", "text"  # and `stage`, if there are several
_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_POWERS = (10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred")
_ORDINALS = dict(
    zip(
        "one two three five eight nine twelve".split(),
        "first second third fifth eighth ninth twelfth".split(),
        strict=True,
    )
)
_NUMBER = re.compile(r"([0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)((?:st|nd|rd|th)\b)?", re.IGNORECASE)
_ASIDE = re.compile(r"\[[^\[\]]*\]|\((?:unclear|unsure|inaudible|unintelligible)\)", re.IGNORECASE)
_APOSTROPHE = re.compile(r"(?<=\w)[`\N{ACUTE ACCENT}\N{LEFT SINGLE QUOTATION MARK}](?=\w)")
_BETWEEN_WORDS = re.compile("[-/_*,;:!?.…\N{EN DASH}\N{EM DASH}]")

Sheets = dict[tuple[str, str], dict[str, tuple[str, ...]]]
"""By reader and stage, each clip's words."""


def _named(number: int) -> list[str]:
    if number < 20:
        return [_UNITS[number]]
    size, name = next((power for power in _POWERS if number >= power[0]), (10, ""))
    leading = [*_named(number // size), name] if name else [_TENS[number // 10 - 2]]
    return leading + (_named(number % size) if number % size else [])


def _spelled(match: re.Match[str]) -> str:
    digits = match[1].replace(",", "")
    one_by_one = len(digits) > 12 or digits.startswith("0")
    *words, last = [_UNITS[int(digit)] for digit in digits] if one_by_one else _named(int(digits))
    last = _ORDINALS.get(last, re.sub("y$", "ie", last) + "th") if match[2] else last
    return f" {' '.join([*words, last])} "


def typed_words(text: str) -> tuple[str, ...]:
    """Digits become English words, so `F2` is `f two`. Hyphens part words, and asides such as `[unclear]` go."""
    return to_words(
        _BETWEEN_WORDS.sub(" ", _NUMBER.sub(_spelled, _ASIDE.sub(" ", _APOSTROPHE.sub("'", text)))).replace(
            "&", " and "
        )
    )


def _clip(typed: str, clips: Collection[str]) -> list[str]:
    """The ids that a cell may mean: itself, or one that ends in it, in any letter case and with or without a suffix."""
    if typed in clips:
        return [typed]
    path = PureWindowsPath(typed)
    names = {typed.casefold(), path.stem.casefold()}
    with_folder = f"{path.parent.name}_{path.stem}".casefold()
    if same := [c for c in clips if c.casefold() == with_folder] or [c for c in clips if c.casefold() in names]:
        return same
    return [] if path.parent.name else [clip for clip in clips if clip.casefold().partition("_")[2] in names]


def read_sheets(path: Path, clips: Collection[str]) -> Sheets:
    """Readers come in the order of the file, and their stages in order."""
    sheets: Sheets = {}
    names: dict[str, str] = {}
    for line, record in read_table(path, COLUMNS):
        stage = re.sub(r"^stage\s*|[.,]0+$", "", record.get("stage", "1").lower())
        if blank := [
            name for name, cell in (record | {"stage": stage}).items() if name in (*COLUMNS[:2], "stage") and not cell
        ]:
            raise InputError(f"{path}, line {line}: has no {blank[0]}")
        if len(meant := _clip(record["clip"], clips)) != 1:
            cause = (
                f"could be {meant[0]} or {meant[1]}"
                if meant
                else f"has no reference; their ids are like {next(iter(clips))!r}"
            )
            raise InputError(f"{path}, line {line}: the clip {record['clip']!r} {cause}")
        reader = names.setdefault(" ".join(record["reader"].casefold().split()), record["reader"])
        if meant[0] in (sheet := sheets.setdefault((reader, stage), {})):
            raise InputError(f"{path}, line {line}: {reader} has the clip {meant[0]} twice in stage {stage}")
        sheet[meant[0]] = typed_words(record["text"])
    if not sheets:
        raise InputError(f"{path}: has no rows under its header")
    return {
        key: sheets[key]
        for name in names.values()
        for key in sorted(sheets, key=lambda k: natural(k[1]))
        if key[0] == name
    }
