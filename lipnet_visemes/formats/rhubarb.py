"""Mouth cues in the TSV and JSON forms of Rhubarb Lip Sync, whose times are whole hundredths of a second."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

IDLE = "X"


class Cue(NamedTuple):
    start: float
    end: float
    value: str


def cues_of(shapes: Iterable[tuple[str, float, float]], duration: float) -> list[Cue]:
    """From timed shapes in order, to cues that cover the recording with no gap and no shape twice running."""
    last = math.floor(100 * duration + 1e-6)
    changes = {0: IDLE}
    for shape, start, end in shapes:
        changes |= {min(round(100 * start), last): shape} | {min(round(100 * end), last): IDLE}
    starts = [(time, shape) for time, shape in sorted(changes.items()) if time < last]
    starts = [now for before, now in pairwise([(0, ""), *starts]) if now[1] != before[1]]
    return [Cue(start / 100, end / 100, shape) for (start, shape), (end, _) in pairwise([*starts, (last, IDLE)])]


def format_tsv(cues: list[Cue]) -> str:
    """The last line closes the mouth at the end of the recording."""
    changes = [*((cue.start, cue.value) for cue in cues), (cues[-1].end if cues else 0, IDLE)]
    return "".join(f"{time:.2f}\t{shape}\n" for time, shape in changes)


def as_json(cues: list[Cue], sound_file: str) -> dict[str, Any]:
    metadata = {"soundFile": sound_file, "duration": cues[-1].end if cues else 0}
    return {"metadata": metadata, "mouthCues": [cue._asdict() for cue in cues]}
