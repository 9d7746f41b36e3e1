"""From recognised words to the rows of `results.csv`."""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from lipnet_visemes.formats.clips import natural
from lipnet_visemes.scoring.alignment import Alignment, Counts
from lipnet_visemes.store.tables import COUNTS, with_rates

_LABELS = "system features protocol map map_speaker train_speaker test_speaker fold seed".split()


def score_table(labels: pd.DataFrame, alignments: Mapping[str, Alignment]) -> pd.DataFrame:
    """The counts of each unit, summed over the utterances whose rows of `labels` agree, in the order of those rows.

    The index of `labels` is each utterance's position in the alignments.
    """
    group = labels.groupby(_LABELS, sort=False).ngroup()
    groups, by_unit = labels[~group.duplicated()].reset_index(drop=True), []
    for unit, alignment in alignments.items():
        counts = pd.DataFrame(alignment.by_utterance(), columns=list(Counts._fields)).groupby(group).sum()
        by_unit.append(groups.join(counts).assign(unit=unit, N=counts["H"] + counts["D"] + counts["S"]))
    table = pd.concat(by_unit).sort_index(kind="stable")[[*_LABELS, "unit", *COUNTS]]
    return with_rates(table).round(4).reset_index(drop=True)


def speaker_scores(
    speakers: Sequence[str],
    trained_on: Collection[str],
    alignments: Mapping[str, Alignment],
    labels: Mapping[str, object],
) -> pd.DataFrame:
    """A row for each of the utterances' `speakers` and each unit."""
    protocols = ["seen" if speaker in trained_on else "unseen" for speaker in speakers]
    rows = pd.DataFrame({"test_speaker": speakers, "protocol": protocols, **labels})
    return score_table(rows.loc[sorted(rows.index, key=lambda n: natural(speakers[n]))], alignments)


def joined(parts: Sequence[Mapping[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """Put tables of the same name one under another."""
    names = dict.fromkeys(name for tables in parts for name in tables)
    return {name: pd.concat([tables[name] for tables in parts if name in tables], ignore_index=True) for name in names}
