"""A study's run folder, as arrays."""

from functools import cached_property

import numpy as np

from lipnet_visemes.report.tables import Number
from lipnet_visemes.store.run import Run
from lipnet_visemes.store.study import DSD, DSD_AND_DATA, EVERYONE, FOLD_MAPS, REFERENCE, SSD
from lipnet_visemes.visemes.distances import distances, most_typical
from lipnet_visemes.visemes.linkage import MERGED
from lipnet_visemes.visemes.maps import VisemeMap


def condition(row: dict[str, str]) -> str:
    """A protocol, or for a reference row its map, marked if it has a protocol's name."""
    if row["protocol"] != REFERENCE:
        return row["protocol"]
    return f"{row['map']} (map)" if row["map"].isupper() else row["map"]


def with_error(values: np.ndarray, form: str = ".1f") -> Number:
    """The mean of the values that are there, and its standard error."""
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return Number(values[0] if len(values) else np.nan, form)
    return Number(values.mean(), form, values.std(ddof=1) / np.sqrt(len(values)))


class Findings:
    """
    Attributes:
        speakers: those whose own recognisers were tested.
        conditions: the protocols, and then the reference maps.
        counts: for each condition and test speaker, and for each map's speaker, (folds, 3) words, hits and errors.
    """

    def __init__(self, run: Run) -> None:
        self.run, self.about = run, run.about["study"]
        self.folds, self.studied = self.about["folds"], self.about["map"]
        self.lexicon = {w: [tuple(p.split())] for w, p in self.about["lexicon"].items()}
        self.counts: dict[tuple[str, str], dict[str, np.ndarray]] = {}
        for row in run.table("results.csv", "protocol", "unit"):
            if row["unit"] == "word":
                by_source = self.counts.setdefault((condition(row), row["test_speaker"]), {})
                errors = sum(int(row[key]) for key in "dsi")
                by_source.setdefault(row["map_speaker"], np.zeros((self.folds, 3)))[int(row["fold"])] = (
                    int(row["n"]),
                    int(row["h"]),
                    errors,
                )
        self.speakers = [name for name in run.about["train_speakers"] if (SSD, name) in self.counts]
        names = dict.fromkeys(name for name, speaker in self.counts if speaker in self.speakers)
        self.sizes = {
            name: int(size) for name in names if (size := name.removeprefix(f"{MERGED}-")) != name and size.isdigit()
        }
        self.conditions = sorted(
            (name for name in names if name not in self.sizes), key=lambda name: not name.isupper()
        )
        self.crossed = [name for name in (DSD, DSD_AND_DATA) if name in names]
        self.maps: dict[tuple[str, str], list[VisemeMap]] = {}
        for row in run.table(FOLD_MAPS, "map", "viseme"):
            key = row["map"], row["map_speaker"]
            if key not in self.maps:
                self.maps[key] = [VisemeMap(row["map"], {}) for _ in range(self.folds)]
            self.maps[key][int(row["fold"])].visemes[row["viseme"]] = row["phonemes"].split()
        self.phones = sorted(
            phone for members in self.maps[self.studied, self.speakers[0]][0].visemes.values() for phone in members
        )
        self.typical = {
            speaker: most_typical(fold_maps, self.phones)
            for (name, speaker), fold_maps in self.maps.items()
            if name == self.studied
        }

    def _rates(self, name: str, speaker: str, source: str | None, column: int) -> np.ndarray:
        if source == speaker and name in self.crossed:
            name = SSD
        by_source = self.counts.get((name, speaker), {})
        cells = [counts for map_speaker, counts in by_source.items() if source in (None, map_speaker)]
        if not cells:
            return np.full(self.folds, np.nan)
        return np.mean([100 * counts[:, column] / counts[:, 0] for counts in cells], 0)

    def correctness(self, name: str, speaker: str, source: str | None = None) -> np.ndarray:
        """Each fold's, in percent, under one speaker's map, or the mean under all. A speaker's own is SSD."""
        return self._rates(name, speaker, source, 1)

    def error(self, name: str, speaker: str) -> np.ndarray:
        return self._rates(name, speaker, None, 2)

    def by_speaker(self, name: str, errors: bool = False) -> np.ndarray:
        return np.array(
            [(self.error if errors else self.correctness)(name, speaker).mean() for speaker in self.speakers]
        )

    def visemes(self, name: str) -> float:
        """A condition's mean number of them."""
        name = name.removesuffix(" (map)") if name.endswith(" (map)") else name
        sources = {source for speaker in self.speakers for source in self.counts.get((name, speaker), {})} or {EVERYONE}
        fold_maps = [
            m
            for source in sources
            for m in self.maps.get((name, source))
            or (self.maps.get((self.studied, source), []) if name.isupper() else [])
        ]
        return float(np.mean([len(m.visemes) for m in fold_maps])) if fold_maps else len(self.phones)

    @cached_property
    def distances(self) -> np.ndarray:
        """Between the speakers' own maps, as the mean over the folds."""
        by_fold = zip(*(self.maps[self.studied, speaker] for speaker in self.speakers), strict=True)
        return np.mean([distances(maps, maps, self.phones) for maps in by_fold], 0)

    @cached_property
    def errors(self) -> dict[tuple[str, str], dict[str, np.ndarray]]:
        """As `counts`, but each utterance's word errors."""
        by_condition: dict[tuple[str, str], dict[str, list[int]]] = {}
        for row in self.run.table("hypotheses.csv", "protocol", "errors"):
            by_condition.setdefault((condition(row), row["speaker"]), {}).setdefault(row["map_speaker"], []).append(
                int(row["errors"])
            )
        return {
            key: {source: np.array(errors) for source, errors in by_source.items()}
            for key, by_source in by_condition.items()
        }
