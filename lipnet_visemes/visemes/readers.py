"""Score human lip-readers, with a recogniser as one more (Lan, Harvey and Theobald 2012, section 5)."""

from collections.abc import Mapping
from typing import NamedTuple

from lipnet_visemes.formats.readers import Sheets
from lipnet_visemes.scoring.alignment import Counts, Tokens
from lipnet_visemes.visemes.scorer import Scorer

COMPUTER = "computer"


class Reading(NamedTuple):
    reader: str
    stage: str
    word: Counts
    viseme: Counts
    carried: bool = False  # the reader sat this stage out, and keeps the score of the one before
    missing: tuple[str, ...] = ()  # clips that others read in this stage, which count as deletions
    is_human: bool = True


def score_readers(
    sheets: Sheets,
    stages: list[str],
    references: Mapping[str, Tokens],
    scorer: Scorer,
    computer: Mapping[str, Tokens] | None = None,
) -> list[Reading]:
    """Everyone is scored on all the clips that anyone read in a stage. The `computer` sits the last stage."""

    def reading(reader: str, stage: str, sheet: Mapping[str, Tokens]) -> Reading:
        clips = sorted({clip for (_, sheet_stage), read in sheets.items() if sheet_stage == stage for clip in read})
        alignments = scorer([references[clip] for clip in clips], [sheet.get(clip, ()) for clip in clips])
        missing = tuple(clip for clip in clips if clip not in sheet)
        return Reading(reader, stage, alignments["word"].counts(), alignments["viseme"].counts(), missing=missing)

    readings: list[Reading] = []
    for reader in dict.fromkeys(reader for reader, _ in sheets):
        for stage in stages:
            if (reader, stage) in sheets:
                readings.append(reading(reader, stage, sheets[reader, stage]))
            elif readings and readings[-1].reader == reader:
                readings.append(readings[-1]._replace(stage=stage, carried=True, missing=()))
    return readings + ([] if computer is None else [reading(COMPUTER, stages[-1], computer)._replace(is_human=False)])
