"""The forms that transcripts come in, and how to tell which one a file has."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import dropwhile
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.formats.htk import MLF_HEADER, named_entries
from lipnet_visemes.formats.paths import folded
from lipnet_visemes.formats.tables import first_rows, parse_rows
from lipnet_visemes.formats.text import is_workbook, parse_json, read_text
from lipnet_visemes.formats.workbooks import Row

AUTO, KEYED, PLAIN, TRN, TABLE = FORMS = "auto", "keyed", "plain", "trn", "table"

Line = tuple[int, str]

# The names of columns, the likeliest first.
_IDS = (
    "id uttid utteranceid clipid utt key clip name filename file path filepath videoid video audiofilepath audio wav "
    "segmentid segment recording sample item utterance"
).split()
_TEXTS = "text transcript transcription sentence words utterance phrase".split()
_REFERENCES = "reference ref references groundtruth truth gold target label labels".split()
_HYPOTHESES = "hypothesis hyp hypo hypotheses prediction pred predtext predicted recognised recognized output".split()

_WITHOUT_IDS = {".wrd", ".ltr", ".phn"}  # as fairseq keeps them
_TRN_LINE = re.compile(r"(?:(.*)\s)?\(([^()]+?)(?:\s+-\d+)?\)")  # Sphinx puts a score after the id
_TIMED_WORD = re.compile(r"\d+\s+\d{3,}\s+[^\W\d]\S*")
_QUOTED_ID = re.compile(r'"([^"]+)"(?:\s+(.*))?')
_WORD = re.compile(r"\W*[^\W\d_]+(?:['\u2019-][^\W\d_]+)*\W*")


class Reading(NamedTuple):
    """One way to read a file."""

    path: Path
    form: str
    texts: dict[str, str]  # by id, or if the form is PLAIN, by line
    paths: Mapping[str, PureWindowsPath] = {}  # that an MLF's ids stand for
    notes: Sequence[str] = ()


def format_line(name: str, words: Sequence[str]) -> str:
    """A keyed line. An id that holds a space ends at a tab."""
    return f"{name}\t{' '.join(words)}" if " " in name else " ".join([name, *words])


def _like_an_id(text: str) -> bool:
    """Whether it has what words do not, such as a digit or an underscore."""
    return bool(re.search(r"[\d_]|\w[/\\]\w|\w\.\w{3}", text)) and not re.fullmatch(r"\d+(st|nd|rd|th)", text)


def _by_id(path: Path, entries: Iterable[tuple[int, str, str]], advice: str = "") -> dict[str, str]:
    texts: dict[str, str] = {}
    for number, name, text in entries:
        if not name or name in texts:
            cause = f"the id {name!r} occurs twice" if name else "has no id"
            raise InputError(f"{path}, line {number}: {cause}{advice}")
        texts[name] = text
    return texts


def _plain(path: Path, lines: Sequence[Line]) -> Reading:
    texts = {f"line {number}": line.strip() for number, line in lines}
    return Reading(path, PLAIN, texts, notes=[f"{path}: read as a sentence a line, with no ids."])


def _columns(cells: Sequence[str], preferred: Sequence[str]) -> tuple[int | None, int | None]:
    """Where a header has its ids and its texts."""
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    texts = [names.index(name) for name in (*preferred, *_REFERENCES, *_HYPOTHESES) if name in names]
    ids = [names.index(name) for name in _IDS if name in names and names.index(name) not in texts[:1]]
    return next(iter(ids), None), next(iter(texts), None)


def _is_header(path: Path, rows: Sequence[Row], preferred: Sequence[str]) -> bool:
    """Whether the first of some rows of an id and a text only names them."""
    (number, (name, text, *_)), *others = rows
    if _like_an_id(name) and name.lower().replace("_", "") not in _IDS:
        return False
    if not name or _columns([name, text], preferred) != (None, None):
        return True
    if not others or not 0 < len(text.split()) <= 2:
        return False
    if all(_like_an_id(cells[0]) for _, cells in others):
        return True
    raise InputError(
        f"{path}, line {number}: could be a header or a sentence; give --format {TABLE} or --format {KEYED}"
    )


def _table(path: Path, form: str, preferred: Sequence[str], rows: list[Row]) -> Reading:
    if not rows:
        return Reading(path, TABLE, {})
    width = max(max(n for n, cell in enumerate(cells, 1) if cell) for _, cells in rows)
    at = next((n for n, (_, cells) in enumerate(rows[:100]) if None not in _columns(cells, preferred)), None)
    notes = []
    if at is not None and form != KEYED:
        header, rows = rows[at][1], rows[at + 1 :]
        id_column, text_column = _columns(header, preferred)
    elif width == 1:
        has_header = form == TABLE or _columns(rows[0][1], preferred)[1] is not None
        first = rows[0][0] + has_header
        cells = {number: row[0] for number, row in rows}
        return _plain(path, [(number, cells.get(number, "")) for number in range(first, rows[-1][0] + 1)])
    else:
        while not (any(rows[0][1][1:]) or _like_an_id(rows[0][1][0])):  # a title
            rows = rows[1:]
        if width > 2 or any(len(cells) == 1 and not _like_an_id(cells[0]) for _, cells in rows):
            raise InputError(
                f"{path}: needs a header row with the columns id, text, or just those two cells in each row"
            )
        rows = [(number, [*cells, ""]) for number, cells in rows]
        header, id_column, text_column = ["", ""], 0, 1
        if form == TABLE or (form == AUTO and _is_header(path, rows, preferred)):
            header, rows = rows[0][1][:2], rows[1:]
            notes.append(f"{path}: read under the header {listing(header)}.")
            if _columns(header, preferred)[1] == 0 or _columns(header, preferred)[0] == 1:
                id_column, text_column = 1, 0
    assert id_column is not None and text_column is not None
    entries = []
    for number, row in rows:
        if any(row[len(header) :]):
            raise InputError(f"{path}, line {number}: has more cells than the header; quote any cell with a comma")
        if row != header:
            row = row + [""] * len(header)
            entries.append((number, row[id_column], row[text_column]))
    return Reading(path, TABLE, _by_id(path, entries), notes=notes)


def _is_table(path: Path, lines: Sequence[Line], preferred: Sequence[str]) -> bool:
    if any(None not in _columns(cells, preferred) for cells in first_rows(path)):
        return True
    if path.suffix.lower() == ".csv":
        return any(len(cells) > 1 for cells in first_rows(path)) or not _like_an_id(lines[0][1].split()[0])
    if path.suffix.lower() == ".tsv":  # it may have titles, and ids with no text
        below_titles = dropwhile(lambda line: "\t" not in line[1] and not _like_an_id(line[1]), lines)
        lines = [line for line in below_titles if len(line[1].split()) > 1] or lines
    if all(line.count("\t") == 1 for _, line in lines):
        return not any('"' in line for _, line in lines)
    heads = [re.match(r"([^\s,;|]+)[,;|]", line) for _, line in lines]
    return all(heads) and all(_like_an_id(head[1]) for head in heads[1:] or heads if head)


def _id_and_text(line: str, spaced_ids: Collection[str]) -> tuple[str, str]:
    for space in reversed(list(re.finditer(r"\s|$", line)) if spaced_ids else []):
        if folded(line[: space.start()]) in spaced_ids:
            return line[: space.start()], line[space.end() :]
    if (quoted := _QUOTED_ID.fullmatch(line.strip())) and _like_an_id(quoted[1]):
        return quoted[1], quoted[2] or ""
    name, *rest = line.lstrip().split("\t", 1) if "\t" in line.strip() else line.split(maxsplit=1)
    if line.endswith("\t") and "\t" not in line.strip() and _like_an_id(line.split()[-1]):
        name, rest = line, []  # an id with a space, and no words
    return name.strip().removesuffix(":"), "".join(rest).strip()


def _keyed_or_plain(path: Path, form: str, every_line: Sequence[Line], ids: Collection[str]) -> list[Reading]:
    spaced_ids = {folded(name) for name in ids if " " in name}
    entries = [(number, *_id_and_text(line, spaced_ids)) for number, line in every_line if line.strip()]
    if form != KEYED and entries and None not in _columns(entries[0][1:], _TEXTS):
        form, entries = KEYED, entries[1:]  # under a header
    advice = f". If ids hold spaces, end them with a tab; if there are none, give --format {PLAIN}"
    if form != AUTO or not entries:
        return [Reading(path, KEYED, _by_id(path, entries, advice))]

    names, sentences = [name for _, name, _ in entries], [text.split() for *_, text in entries]
    if 2 * sum(map(_like_an_id, names)) > len(names) and not all(name.isdecimal() for name in names):
        _check_ids_end(path, entries)
        return [Reading(path, KEYED, _by_id(path, entries, advice))]
    if path.suffix.lower() in _WITHOUT_IDS or len(set(names)) < len(names):
        return [_plain(path, every_line)]
    keyed = Reading(path, KEYED, _by_id(path, entries))
    words = {word for text in sentences for word in text}
    numbered = all(name.isdecimal() for name in names) and 2 * sum(map(str.isdecimal, words)) < len(words)
    lettered = all(len(name) == 1 for name in names) and not words & set(names) and set(names) - set("aAiI0123456789")
    if numbered or lettered or path.name == "text" or any(folded(name) in spaced_ids for name in names):
        return [keyed]
    return [keyed, _plain(path, every_line)]


def _check_ids_end(path: Path, entries: Sequence[tuple[int, str, str]]) -> None:
    """Refuse lines whose second field is no word: another column, or the rest of an id."""
    sentences = [text.split() for *_, text in entries if text]
    later = [word for words in sentences for word in words[1:]]
    columns = any("\t" in text and " " in text for *_, text in entries) and all("\t" in text for *_, text in entries)
    wordy = 2 * sum(map(bool, map(_WORD.fullmatch, later[:1000]))) > len(later[:1000])
    if columns or (wordy and all(_like_an_id(words[0]) for words in sentences)):
        number, _, text = next(entry for entry in entries if entry[2])
        raise InputError(
            f"{path}, line {number}: {text.split()[0]!r} could be a word, a column or part of the id. End each id "
            f"with a tab, or name the columns in a header; if it is a word, give --format {KEYED}"
        )


def _trn(path: Path, lines: Sequence[Line]) -> Reading:
    entries = []
    for number, line in lines:
        if not (match := _TRN_LINE.fullmatch(line)):
            raise InputError(f"{path}, line {number}: does not end with an id in brackets, as in `words (id)`")
        if re.search(r"\{ [^{}]* / [^{}]* \}", line):
            raise InputError(f"{path}, line {number}: has alternatives in braces, which are not scored; keep one")
        entries.append((number, match[2], match[1] or ""))
    return Reading(path, TRN, _by_id(path, entries))


def _timed(path: Path, lines: Sequence[Line]) -> Reading:
    """NIST's CTM, `id channel start duration word`, or its STM, `id channel speaker start end words`."""
    is_ctm, pieces = path.suffix.lower() == ".ctm", dict[str, list[tuple[float, str]]]()
    for number, line in lines:
        fields = line.split()
        try:
            start = float(fields[2 if is_ctm else 3])
            text = fields[4] if is_ctm else re.sub(r"^<[^ ]*>", "", " ".join(fields[5:]))
        except (IndexError, ValueError) as error:
            raise InputError(f"{path}, line {number}: is not a line of a {path.suffix} file") from error
        pieces.setdefault(fields[0], []).append((start, text))
    texts = {
        name: " ".join(text for _, text in sorted(timed, key=lambda piece: piece[0])) for name, timed in pieces.items()
    }
    return Reading(path, KEYED, texts)


def _json_rows(path: Path, lines: Sequence[Line]) -> list[Row]:
    """`{id: text}`, a list for each column, or a record for each utterance, as `transcribe --json` prints."""
    is_lines = path.suffix.lower() == ".jsonl"
    content: Any = [parse_json(path, line) for _, line in lines] if is_lines else parse_json(path, read_text(path))
    rows: list[Sequence[object]] = []
    if isinstance(content, list) and all(isinstance(record, dict) for record in content):
        names = list(dict.fromkeys(name for record in content for name in record))
        rows = [names, *([record.get(name) for name in names] for record in content)]
    elif isinstance(content, dict) and None not in _columns(list(content), _TEXTS):
        with suppress(TypeError, ValueError):
            rows = [list(content), *zip(*content.values(), strict=True)]
    elif isinstance(content, dict) and not any(isinstance(text, dict) for text in content.values()):
        rows = [("id", "text"), *content.items()]
    if not rows or not rows[0]:
        raise InputError(f"{path}: should hold {{id: text}}, or a list of records with an id and a text")

    def cell(value: object) -> str:
        return " ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)

    texts = [list(map(cell, row)) for row in rows]
    return [(number, cells) for number, cells in enumerate(texts) if any(cells)]


def readings(
    path: Path, form: str = AUTO, ids: Collection[str] = (), is_reference: bool = False, alone: bool = False
) -> list[Reading]:
    """The ways in which a file can be read: one, unless nothing in it says whether its lines start with ids.

    `ids` are those that are expected. A table that is `alone` holds both the references and the hypotheses.
    """
    preferred = [*_REFERENCES, *_TEXTS] if alone else [*_TEXTS, *(_REFERENCES if is_reference else _HYPOTHESES)]
    table = partial(_table, path, form, preferred)
    if is_workbook(path):
        return [parse_rows(path, table)]
    every_line = list(enumerate(re.split(r"\r\n|\r|\n", read_text(path).removesuffix("\n").removesuffix("\r")), 1))
    lines = [(number, line.strip()) for number, line in every_line if line.strip() and not line.startswith(";;")]
    suffix = path.suffix.lower()
    if form == PLAIN:
        return [_plain(path, every_line)]
    if not lines:
        return [_plain(path, every_line)] if suffix in _WITHOUT_IDS else [Reading(path, KEYED, {})]
    if lines[0][1] == MLF_HEADER:
        entries = named_entries(path)
        texts = {name: " ".join(label.name for label in entry.labels) for name, entry in entries.items()}
        return [Reading(path, KEYED, texts, {name: entry.pattern for name, entry in entries.items()})]
    if suffix in (".json", ".jsonl") or lines[0][1] in ("[", "{"):
        return [table(_json_rows(path, lines))]
    if suffix in (".ctm", ".stm"):
        return [_timed(path, lines)]
    bracketed = [match[2] for _, line in lines if (match := _TRN_LINE.fullmatch(line))]
    if form == TRN or (form == AUTO and suffix == ".trn" and bracketed):
        return [_trn(path, lines)]
    if form == TABLE or _is_table(path, lines, preferred):
        return [parse_rows(path, table)]
    if form == AUTO and all(_TIMED_WORD.fullmatch(line) for _, line in lines):
        raise InputError(f"{path}: holds the times of one utterance's words, and not a sentence a line; use an MLF")
    if form == AUTO and len(set(bracketed)) == len(lines):
        if all(map(_like_an_id, bracketed)):
            return [_trn(path, lines)]
        return [_trn(path, lines), *_keyed_or_plain(path, form, every_line, ids)]
    return _keyed_or_plain(path, form, every_line, ids)
