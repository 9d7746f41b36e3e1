"""From recognised words to the rows of `results.csv`."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from lipnet_visemes.formats.clips import natural
from lipnet_visemes.scoring.alignment import Alignment, Counts

_LABELS = "system features protocol map map_speaker train_speaker test_speaker fold seed".split()


def score_table(
    groups: Sequence[Mapping[str, object]], group: Sequence[int], alignments: Mapping[str, Alignment]
) -> pd.DataFrame:
    """A row for each of the `groups` of labels and each unit. `group` says which each aligned utterance is in."""
    sums = np.zeros((len(groups), len(alignments), 4), int)
    np.add.at(sums, np.asarray(group), np.stack([alignment.by_utterance() for alignment in alignments.values()], 1))
    rows = [
        {key: labels[key] for key in _LABELS} | {"unit": unit} | Counts(*counts).summary()
        for labels, by_unit in zip(groups, sums.tolist(), strict=True)
        for unit, counts in zip(alignments, by_unit, strict=True)
    ]
    return pd.DataFrame(rows).round(4)


def speaker_scores(
    speakers: Sequence[str],
    trained_on: Collection[str],
    alignments: Mapping[str, Alignment],
    labels: Mapping[str, object],
) -> pd.DataFrame:
    """A row for each of the utterances' `speakers` and each unit."""
    number = {name: n for n, name in enumerate(sorted(set(speakers), key=natural))}
    groups = [
        {**labels, "test_speaker": name, "protocol": "seen" if name in trained_on else "unseen"} for name in number
    ]
    return score_table(groups, [number[name] for name in speakers], alignments)


def joined(parts: Sequence[Mapping[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """Put tables of the same name one under another."""
    names = dict.fromkeys(name for tables in parts for name in tables)
    return {name: pd.concat([tables[name] for tables in parts if name in tables], ignore_index=True) for name in names}
