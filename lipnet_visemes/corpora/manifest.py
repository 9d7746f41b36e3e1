"""A CSV with the columns `id`, `speaker`, `text`, `path` and optionally `split`."""

from functools import partial
from pathlib import Path

from lipnet_visemes.corpora.corpus import TEST, TRAIN, VALIDATION, Corpus, Utterance
from lipnet_visemes.errors import InputError, as_path, check_number
from lipnet_visemes.formats.clips import FRAME_RATES
from lipnet_visemes.formats.files import read_clip
from lipnet_visemes.formats.tables import read_table
from lipnet_visemes.formats.transcripts import to_words

_SIDES = (
    dict.fromkeys(["train", "training"], TRAIN)
    | dict.fromkeys(["validation", "valid", "val", "dev"], VALIDATION)
    | dict.fromkeys(["test", "testing", "eval"], TEST)
)


def read(root: str | Path | None, frame_rate: float | None = None) -> Corpus:
    """`root` is the CSV, or a folder that holds `manifest.csv`. Paths are relative to the CSV."""
    if frame_rate is not None:
        check_number("corpus.frame_rate", frame_rate, *FRAME_RATES)
    if root is None:
        raise InputError("corpus=manifest needs corpus.root=, the CSV file")
    path = as_path(root)
    path = path / "manifest.csv" if path.is_dir() else path
    records = read_table(path, ["id", "speaker", "text", "path"])
    has_split = any(record.get("split") for _, record in records)
    utterances = []
    lines: dict[str, int] = {}
    for line, record in records:
        if blank := [column for column in ("id", "speaker", "path") if not record[column]]:
            raise InputError(f"{path}, line {line}: has no {blank[0]}")
        if lines.setdefault(record["id"], line) != line:
            raise InputError(f"{path}, line {line}: the id {record['id']!r} is on line {lines[record['id']]} too")
        side = _SIDES.get(record.get("split", "").lower())
        if has_split and side is None:
            raise InputError(f"{path}, line {line}: the split is {record['split']!r}, not train, validation or test")
        file = path.parent / Path(record["path"].replace("\\", "/")).expanduser()
        load = partial(read_clip, file, frame_rate)
        utterances.append(Utterance(record["id"], record["speaker"], to_words(record["text"]), load, side))
    if not utterances:
        raise InputError(f"{path}: has no rows under its header")
    return Corpus("manifest", utterances)
