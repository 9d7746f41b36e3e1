"""Users' map files: by viseme or by phoneme, as a table, as JSON or as spaced text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any

from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.formats.paths import folded
from lipnet_visemes.formats.tables import first_rows, parse_rows
from lipnet_visemes.formats.text import is_workbook, parse_json, read_text
from lipnet_visemes.formats.workbooks import Row
from lipnet_visemes.language.phones import SILENCES, UNKNOWN, bare, canonical, is_arpabet, phone_class

Visemes = dict[str, list[str]]
_Entries = list[tuple[int, str, list[str]]]
"""A line's number, a viseme, and some of its phonemes."""

# What the columns are called, the likeliest first.
_PHONEME_NAMES = r"(ph|f)on[eè]m\w*$|phones?$", "arpa|cmu|timit", r"\bipa\b", r"phon|members", "sampa"
_VISEME_NAMES = r"vis[eè]m\w?$", r"vis[eè]m", r"class|group|cluster|shape|mouth|name|^id$"
_MOST_NOTES = 4
_SIGNS = {"->", "=>", "→", "=", ":", "-", "\N{EN DASH}", "|"}


def _phones(text: str) -> list[str]:
    """The phonemes of a list, with any brackets, quotation marks or slashes taken off."""
    text = text.strip()
    text = text[1:-1] if text[:1] + text[-1:] in ("[]", "{}", "()") else text
    tokens = (re.sub(r"""^\[|\]$|^(['"])(.+)\1$""", r"\2", token) for token in re.findall(r"[^\s,;/]+", text))
    return [token for token in tokens if token and token not in _SIGNS]


def _is_phone(name: str) -> bool:
    return is_arpabet(name) or (len(bare(name)) <= 2 and phone_class(name) != UNKNOWN)


def _grouped(path: Path, entries: _Entries) -> Visemes:
    visemes: Visemes = {}
    owner: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for line, written, phones in entries:
        viseme = unicodedata.normalize("NFC", written).strip()
        alike = unicodedata.normalize("NFKC", viseme).casefold().rstrip(".")
        if len(alike) > 2 and spellings.setdefault(alike, viseme) != viseme:  # Polly's s and S are two visemes
            raise InputError(
                f"{path}, line {line}: {viseme!r} and {spellings[alike]!r} look like one; spell them alike"
            )
        if phones and not viseme:
            raise InputError(f"{path}, line {line}: needs both a viseme and its phonemes")
        for phone in phones:
            if owner.setdefault(phone, viseme) != viseme:
                raise InputError(f"{path}, line {line}: {phone!r} is in both {owner[phone]!r} and {viseme!r}")
            if canonical(phone) not in SILENCES and phone not in visemes.get(viseme, ()):
                visemes.setdefault(viseme, []).append(phone)
    if not visemes:
        raise InputError(f"{path}: has no visemes")
    return visemes


def _column(header: Sequence[str], patterns: Sequence[str], taken: int | None = None) -> int | None:
    names = [folded(cell).replace("_", " ") for cell in header]
    columns = (n for pattern in patterns for n, name in enumerate(names) if n != taken and re.search(pattern, name))
    return next(columns, None)


def _under_header(path: Path, rows: list[Row]) -> _Entries | None:
    for at, (_, header) in enumerate(rows[:100]):
        phonemes = _column(header, _PHONEME_NAMES)
        viseme = _column(header, _VISEME_NAMES, phonemes)
        if phonemes is None or viseme is None or any(len(header[n].split()) > 3 for n in (phonemes, viseme)):
            continue
        width, entries = max(n for n, name in enumerate(header, 1) if name), []
        for line, cells in rows[at + 1 :]:
            cells = cells + [""] * width
            if any(cells[width:]) and phonemes != width - 1:
                raise InputError(f"{path}, line {line}: has more cells than the header; quote any cell with a comma")
            text = " ".join(cells[phonemes:]) if phonemes == width - 1 else cells[phonemes]
            if cells[: len(header)] != header:
                entries.append((line, cells[viseme], _phones(text)))
        return entries
    return None


def _layouts(rows: list[Row]) -> Iterator[_Entries]:
    """The ways in which rows with no header may be meant."""
    filled = [(line, list(filter(None, cells))) for line, cells in rows]
    yield [(line, cells[0], _phones(" ".join(cells[1:]))) for line, cells in filled]
    yield [(line, cells[-1], _phones(" ".join(cells[:-1]))) for line, cells in filled]
    for viseme, phonemes in permutations(range(min(*(len(cells) for _, cells in rows), 8)), 2):
        yield [(line, cells[viseme], _phones(cells[phonemes])) for line, cells in rows]


def _group_alike(maps: Iterable[Visemes]) -> bool:
    return len({str(sorted(map(sorted, visemes.values()))) for visemes in maps}) <= 1


def _size(visemes: Visemes) -> int:
    return sum(map(len, visemes.values()))


def _without_header(path: Path, rows: list[Row]) -> Visemes:
    """The layout in which no phoneme has two visemes, and the most of the phonemes are known ones."""
    while rows and sum(map(bool, rows[0][1])) == 1 and not all(map(_is_phone, _phones("".join(rows[0][1])))):
        rows = rows[1:]  # a title
    if not rows:
        raise InputError(f"{path}: has no visemes")
    groups = [(line, _phones(" ".join(cells))) for line, cells in rows]
    all_names = [name for _, names in groups for name in names]
    if all(map(_is_phone, all_names)) and len(set(all_names)) == len(all_names):
        return _grouped(path, [(line, names[0], names) for line, names in groups if names])  # groups with no names

    candidates: list[tuple[float, Visemes]] = []
    errors: list[tuple[float, InputError]] = []
    for entries in _layouts(rows):
        phones = [phone for *_, members in entries for phone in members]
        known = sum(map(_is_phone, phones)) / max(len(phones), 1)
        try:
            candidates.append((known, _grouped(path, entries)))
        except InputError as error:
            errors.append((known, error))
    best = max((known for known, _ in candidates), default=0)
    if best < 0.5:
        if errors and (likeliest := max(errors, key=lambda failure: failure[0]))[0] >= 0.5:
            raise likeliest[1]
        raise InputError(f"{path}: needs a header row with the columns viseme, phonemes")
    first, *others = (visemes for known, visemes in candidates if known >= best - 0.1)
    grouping = [visemes for visemes in (first, *others) if any(len(members) > 1 for members in visemes.values())]
    size = max(map(_size, grouping), default=0)
    grouping = [visemes for visemes in grouping if _size(visemes) == size]
    if not _group_alike(grouping):
        raise InputError(f"{path}: several columns could be the visemes; name viseme and phonemes in a header row")
    return grouping[0] if grouping else first


def _from_rows(path: Path, rows: list[Row]) -> Visemes:
    rows = [(line, cells) for line, cells in rows if not re.match(r"#(\s|$|\w\w)|//", cells[0]) or not any(cells[:1])]
    entries = _under_header(path, rows)
    return _without_header(path, rows) if entries is None else _grouped(path, entries)


def _spaced_rows(text: str) -> list[Row]:
    """Lines such as `lips p b m`, `closed lips: p, b, m` or `p -> lips`."""
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        line = re.sub(r"\s#\s.*", "", line).strip()
        cells = re.split(r"(?<=\S\S):\s+|\s+:\s+|\s*(?:->|=>|→|=)\s*", line, maxsplit=1)
        if len(cells) == 1:
            cells = [cell for cell in re.split(r"[\s,;]+", line) if cell not in _SIGNS]
            if (cells and cells[0].endswith(":") and not _is_phone(cells[0])) or re.fullmatch(
                r"[A-Z]:", "".join(cells[:1])
            ):
                cells[0] = cells[0][:-1]
        if any(cells):
            rows.append((number, cells))
    return rows


def _json_rows(content: Any) -> list[Row]:
    def cell(value: Any) -> str:
        return " ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)

    if isinstance(content, dict) and all(isinstance(value, dict) for value in content.values()):
        listed = any(_column(list(record), _PHONEME_NAMES) is not None for record in content.values())
        content = [{"viseme" if listed else "phoneme": key} | record for key, record in content.items()]
    table: list[list[Any]] = []
    if isinstance(content, dict) and not any(isinstance(value, dict) for value in content.values()):
        table = [[key, value] for key, value in content.items()]
    elif isinstance(content, list) and all(isinstance(record, dict) for record in content):
        names = list(dict.fromkeys(name for record in content for name in record))
        table = [names, *([record.get(name) for name in names] for record in content)]
    elif isinstance(content, list) and all(isinstance(group, list) for group in content):
        table = content
    rows = [(number, list(map(cell, values))) for number, values in enumerate(table, 1)]
    return [(number, cells) for number, cells in rows if any(cells)]


def _is_table(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(x, dict | list) for x in value))


def _is_record(value: Any) -> bool:
    """Whether it describes one viseme, as `{"phonemes": ["p", "b"], "note": "shut"}` does."""
    column = _column(list(value), _PHONEME_NAMES) if isinstance(value, dict) else None
    return column is not None and not _is_table(list(value.values())[column])


def _from_json(path: Path, content: Any, depth: int = 3) -> Visemes:
    """The table may be further down, beside notes on the map and beside itself the other way round."""
    inner: dict[str, Visemes] = {}
    if isinstance(content, dict) and depth and not all(map(_is_record, content.values())):
        for key, value in content.items():
            with suppress(InputError):
                if _is_table(value) and _size(visemes := _from_json(path, value, depth - 1)) > 1:
                    inner[key] = visemes
    if not inner:
        return _from_rows(path, _json_rows(content))
    # Notes such as {"language": "en", "by": "me"} can pass for a very small map.
    inner = {key: visemes for key, visemes in inner.items() if _size(visemes) > _MOST_NOTES} or inner
    if not _group_alike(inner.values()):
        raise InputError(f"{path}: has several maps, {listing(inner)}; keep one")
    return next(iter(inner.values()))


def read_visemes(path: Path) -> Visemes:
    """Each viseme's phonemes, less any silences. A viseme may have several rows."""
    if is_workbook(path):
        return parse_rows(path, partial(_from_rows, path))
    text = read_text(path)
    if path.suffix.lower() == ".json" or re.match(r'\s*(\{\s*"|\[\s*[\[{])', text):
        return _from_json(path, parse_json(path, text))
    opening = [cells for cells in first_rows(path) if cells and not cells[0].startswith("#")]
    is_table = 2 * sum(len(cells) > 1 for cells in opening) > len(opening)
    has_header = _under_header(path, [(0, cells) for cells in opening if len(cells) > 1][:1]) is not None
    spaced = any(re.search(r"\S\S:\s|->|=|→", cells[0]) for cells in opening) or (
        path.suffix.lower() not in (".csv", ".tsv") and "\t" not in text and any(" " in cells[0] for cells in opening)
    )
    if has_header or (is_table and not spaced):
        return parse_rows(path, partial(_from_rows, path))
    return _from_rows(path, _spaced_rows(text))
