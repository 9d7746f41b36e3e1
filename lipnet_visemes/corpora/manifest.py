"""A CSV of `id`, `speaker`, `text` and `path`, and optionally `split`, `start`, `end`, `sound` and `landmarks`."""

import re
from functools import partial
from pathlib import Path

from lipnet_visemes.corpora.corpus import TEST, TRAIN, VALIDATION, VIDEO_SUFFIXES, Corpus, Utterance
from lipnet_visemes.errors import InputError, as_path, check_choice, check_number, complain
from lipnet_visemes.formats.clips import FRAME_RATES
from lipnet_visemes.formats.files import PICTURES, read_clip
from lipnet_visemes.formats.paths import locate, locate_all
from lipnet_visemes.formats.tables import delimiter, read_table
from lipnet_visemes.formats.transcripts import to_words

_SIDES = (
    dict.fromkeys(["train", "training"], TRAIN)
    | dict.fromkeys(["validation", "valid", "val", "dev"], VALIDATION)
    | dict.fromkeys(["test", "testing", "eval"], TEST)
)
_FILES = "path", "landmarks", "sound"
_TIME = re.compile(r"(?:(?:(\d{1,3}):)?(\d{1,4}):)?(\d{1,7}(?:[.,]\d*)?|[.,]\d+)\s*s?", re.ASCII)


def _seconds(record: dict[str, str], column: str, decimal_commas: bool) -> float | None:
    if not (text := record.get(column, "")):
        return None
    if not (match := _TIME.fullmatch(text)):
        raise InputError(f"the {column} is {text!r}, and not a time such as 62.5 or 1:02.5")
    if not decimal_commas and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(
            f"the {column} is {text!r}, whose comma could mark thousands or decimals; write a point or nothing"
        )
    return 3600 * int(match[1] or 0) + 60 * int(match[2] or 0) + float(match[3].replace(",", "."))


def _utterance(
    record: dict[str, str],
    places: dict[str, Path],
    has_split: bool,
    decimal_commas: bool,
    rate: float | None,
    pictures: str,
) -> Utterance:
    if blank := [column for column in ("id", "speaker", "path") if not record[column]]:
        raise InputError(f"has no {blank[0]}")
    side = _SIDES.get(record.get("split", "").lower())
    if has_split and side is None:
        raise InputError(f"the split is {record['split']!r}, not train, validation or test")
    start, end = _seconds(record, "start", decimal_commas) or 0.0, _seconds(record, "end", decimal_commas)
    if end is not None and end <= start:
        raise InputError(f"it ends at {end:g} s, which is not after its start at {start:g} s")
    file, landmarks, sound_file = (places[cell] if (cell := record.get(key)) else None for key in _FILES)
    assert file
    load = partial(read_clip, file, rate, start, end, landmarks, pictures)
    sound = partial(read_clip, sound_file, 100, start, end) if sound_file else None
    if pictures == "mouths" and not sound and file.suffix.lower() in VIDEO_SUFFIXES:
        sound = partial(read_clip, file, rate, start, end)
    return Utterance(record["id"], record["speaker"], to_words(record["text"]), load, side, sound, (file, start))


def read(root: str | Path | None, frame_rate: float | None = None, pictures: str = "auto") -> Corpus:
    """`root` is the CSV, or a folder that holds `manifest.csv`. Paths are relative to the CSV."""
    check_choice("corpus.pictures", pictures, PICTURES)
    if frame_rate is not None:
        check_number("corpus.frame_rate", frame_rate, *FRAME_RATES)
    if root is None:
        raise InputError("corpus=manifest needs corpus.root=, the CSV file")
    if (path := as_path(root)).is_dir():
        inside = [locate(path, f"manifest{suffix}") for suffix in (".csv", ".tsv", ".xlsx")]
        path = next((file for file in inside if file.is_file()), inside[0])
    records = read_table(path, ["id", "speaker", "text", "path"])
    options = any(record.get("split") for _, record in records), delimiter(path) == ";", frame_rate, pictures
    places = locate_all(path.parent, (cell for _, record in records for key in _FILES if (cell := record.get(key))))
    utterances = []
    lines: dict[str, int] = {}
    for line, record in records:
        try:
            if record["id"] and lines.setdefault(record["id"], line) != line:
                raise InputError(f"the id {record['id']!r} is on line {lines[record['id']]} too")
            utterances.append(_utterance(record, places, *options))
        except InputError as error:
            complain(f"{path}, line {line}: {error}")
    if not utterances:
        raise InputError(f"{path}: has no rows under its header")
    return Corpus("manifest", utterances)
