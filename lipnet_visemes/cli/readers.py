"""`score` on a spreadsheet of human lip-readers."""

import json
import sys
from argparse import Namespace
from pathlib import Path

from lipnet_visemes.cli.flags import refuse
from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.formats.clips import natural
from lipnet_visemes.formats.readers import read_sheets, typed_words
from lipnet_visemes.formats.tables import has_header
from lipnet_visemes.formats.transcripts import read_transcripts
from lipnet_visemes.language.lexicon import UNSPOKEN, Lexicon, load_lexicon
from lipnet_visemes.report import readers
from lipnet_visemes.report.tables import print_table
from lipnet_visemes.store.files import read_json
from lipnet_visemes.store.run import Run, model_of
from lipnet_visemes.visemes.maps import load_map
from lipnet_visemes.visemes.readers import score_readers
from lipnet_visemes.visemes.run_maps import map_of_run
from lipnet_visemes.visemes.scorer import Scorer

_Texts = dict[str, tuple[str, ...]]


def _of_run(folder: Path, name: str | None) -> tuple[_Texts, _Texts, Lexicon]:
    """The references of a run's test set, one system's words, and its lexicon."""
    if "study" in (whole := Run(folder)).about:
        raise InputError(f"{folder}: is a study, which has no one recogniser")
    with whole.checked():
        run = whole.holding(system := whole.best_system(name))
        rows = [row for row in run.table("hypotheses.csv", "id", "map") if row["map"] == system["map"]]
        spellings = read_json(run.verified(model_of(system)).with_suffix(".json"))["lexicon"]
        references, hypotheses = ({row["id"]: typed_words(row[key]) for row in rows} for key in ("reference", "text"))
        spoken = {word: variants for word, variants in spellings.items() if variants != [UNSPOKEN]}
        return references, hypotheses, {word: [tuple(text.split()) for text in texts] for word, texts in spoken.items()}


def score_sheet(arguments: Namespace) -> int:
    out, folder = arguments.out, arguments.run or (arguments.reference if arguments.reference.is_dir() else None)
    refuse(arguments, ["exact", "format"], "lip-readers' sheets are read as people type them")
    if not folder:
        refuse(arguments, ["system"], "there is no run; give --run")
    there = [path for name in readers.FILES if out and (path := out / name).exists()]
    if there and (
        len(there) < len(readers.FILES)
        or not has_header(out / "readers.csv", ["reader"])
        or has_header(out / "readers.csv", ["text"])
    ):
        raise InputError(f"{out}: holds files that the readers' report would replace; choose another --out")
    references, computer, lexicon = _of_run(folder, arguments.system) if folder else ({}, None, {})
    if not arguments.reference.is_dir():
        references = {
            name: typed_words(" ".join(words)) for name, words in read_transcripts(arguments.reference).items()
        }
    if not any(references.values()):
        raise InputError(f"{arguments.reference}: has no words; a line is an id, a space and the words")
    sheets = read_sheets(arguments.hypothesis, references)
    clips, stages = (
        {clip for sheet in sheets.values() for clip in sheet},
        sorted({stage for _, stage in sheets}, key=natural),
    )
    if computer is not None and (untested := sorted(clips - computer.keys())):
        raise InputError(f"{folder}: was not tested on {listing(untested, 5)}, so cannot be compared on them")
    texts = [
        *(references[clip] for clip in clips),
        *(text for sheet in [*sheets.values(), computer or {}] for text in sheet.values()),
    ]
    words = {word for text in texts for word in text}
    lexicon = load_lexicon(words, special=lexicon) | (
        load_lexicon(words, arguments.lexicon) if arguments.lexicon else {}
    )
    visemes = (
        map_of_run(Run(folder), arguments.map) if folder and arguments.map else load_map(arguments.map or "fisher")
    )
    readings = score_readers(sheets, stages, references, Scorer(lexicon, visemes), computer)

    notes = [
        f"{r.reader} left out {listing(r.missing, 5)} in stage {r.stage}, which count as deletions."
        for r in readings
        if r.missing
    ]
    if unknown := sorted(words - lexicon.keys()):
        notes.append(f"In no lexicon, so each is one wrong viseme: {listing(unknown, 30)}.")
    for note in notes:
        print(note, file=sys.stderr)
    if out:
        readers.write(out, readings, stages, notes)
    if arguments.json:
        rows = (r._asdict() | {"word": r.word.summary(), "viseme": r.viseme.summary()} for r in readings)
        print(json.dumps(list(rows), ensure_ascii=False))
    else:
        print_table("Accuracy, in percent", readers.table(readings, stages), out)
    return 0
