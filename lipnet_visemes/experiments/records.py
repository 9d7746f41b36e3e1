"""Write what an experiment found into the run folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from lipnet_visemes import progress
from lipnet_visemes.errors import listing
from lipnet_visemes.formats.clips import natural
from lipnet_visemes.scoring.alignment import Alignment, Counts
from lipnet_visemes.store.places import shareable
from lipnet_visemes.store.run import RunWriter
from lipnet_visemes.visemes.maps import VisemeMap

RESULT_COLUMNS = (
    "system,features,protocol,map,map_speaker,train_speaker,test_speaker,fold,seed,unit,N,H,D,S,I,correctness,accuracy"
).split(",")
_PROBLEMS_SHOWN = 5


@dataclass
class Records:
    """The tables of a run, gathered row by row."""

    writer: RunWriter
    tables: dict[str, list[Sequence[object]]] = field(
        default_factory=lambda: {
            "results.csv": [RESULT_COLUMNS],
            "validation.csv": [RESULT_COLUMNS],
            "hypotheses.csv": [("system", "map", "id", "speaker", "reference", "text", "times")],
            "training.csv": [("system", "map", "pass", "mixtures", "log_likelihood")],
            "weights.csv": [("system", "map", "scale", "penalty", "accuracy")],
            "problems.csv": [("id", "side", "action", "cause")],
        }
    )

    def note(self, text: str) -> None:
        if text not in self.writer.about["notes"]:
            self.writer.about["notes"].append(text)
            progress.say(text)

    def left_out(self, own: VisemeMap, phones: Sequence[str]) -> None:
        if not own.spelling and (missing := own.left_out(phones)):
            self.note(f"The map {own.name} leaves out {listing(missing, 50)}, which go to gar.")

    def problems(self, action: str, items: Sequence[tuple[str, str | None, object]]) -> None:
        """List (id, side, cause), less those already listed, and show the first few."""
        listed = {tuple(row[:3]) for row in self.tables["problems.csv"]}
        rows = [(name, side, action, str(cause)) for name, side, cause in items if (name, side, action) not in listed]
        self.tables["problems.csv"] += [(*row[:3], shareable(row[3])) for row in rows]
        for name, _, _, cause in rows[:_PROBLEMS_SHOWN]:
            progress.say(f"{name}: {action}: {cause}")
        if rest := [row[0] for row in rows[_PROBLEMS_SHOWN:]]:
            progress.say(f"Also {action}, and listed in problems.csv: {listing(rest, 3)}")

    def scores(
        self,
        table: str,
        labels: dict[str, object],
        speakers: Sequence[str],
        alignments: dict[str, Alignment],
        seen: set[str],
    ) -> None:
        """Add a row for each speaker and unit. `seen` is the speakers that the model was trained on."""
        whose = np.array(speakers)
        counts = {unit: alignment.by_utterance() for unit, alignment in alignments.items()}
        for speaker in sorted(set(speakers), key=natural):
            for unit, own in counts.items():
                row = {"test_speaker": speaker, "protocol": "seen" if speaker in seen else "unseen", "unit": unit}
                self.score(table, labels | row, Counts(*own[whose == speaker].sum(0).tolist()))

    def score(self, table: str, labels: Mapping[str, object], counts: Counts) -> None:
        cells = {**labels, **{key: round(value, 4) for key, value in counts.summary().items()}}
        self.tables[table].append([cells[column] for column in RESULT_COLUMNS])

    def write(self) -> None:
        for name, rows in self.tables.items():
            self.writer.write_table(name, rows)
