"""Each test utterance's word errors, which paired tests and intervals are made from."""

from typing import NamedTuple

import numpy as np

from lipnet_visemes.scoring.alignment import align
from lipnet_visemes.store.run import Run


class Errors(NamedTuple):
    errors: np.ndarray  # (utterances,), in the order of their ids
    words: np.ndarray

    @property
    def percent(self) -> float:
        return float(100 * self.errors.sum() / max(self.words.sum(), 1))


def utterance_errors(run: Run) -> dict[str, Errors]:
    """By map, for a run of one model."""
    found = {}
    for name, rows in run.frame("hypotheses.csv").sort_values("id").groupby("map", sort=False):
        counts = align(*([text.split() for text in rows[key]] for key in ("reference", "text"))).by_utterance()
        found[str(name)] = Errors(counts[:, 1:].sum(1), counts[:, :3].sum(1))
    return found
