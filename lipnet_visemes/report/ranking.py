"""Rank the systems of several runs on validation data, with runs that differ only in their seed taken together."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lipnet_visemes.formats.clips import natural
from lipnet_visemes.report.figures import plain_axes
from lipnet_visemes.scoring.alignment import align
from lipnet_visemes.scoring.significance import LEVEL, holm, permutation_test
from lipnet_visemes.store.run import Run

SYSTEM = ["System", "Map", "Protocol"]
_MOST_CURVES = 8


def is_seed(key: str) -> bool:
    return key.rpartition(".")[2] == "seed"


def swept(settings: pd.DataFrame) -> list[str]:
    """The columns less the seeds, and less any that follows from those before it, as a model's defaults do."""
    keys: list[str] = []
    for key in (key for key in settings if not is_seed(key)):
        if len(settings[[*keys, key]].drop_duplicates()) > (len(settings[keys].drop_duplicates()) if keys else 1):
            keys.append(key)
    return keys


def utterance_errors(run: Run) -> pd.DataFrame:
    """The word errors of each system on each test utterance."""
    table = run.frame("hypotheses.csv")
    if "errors" not in table:
        counts = align(*([text.split() for text in table[key]] for key in ("reference", "text"))).by_utterance()
        protocols = run.frame("results.csv").set_index("test_speaker")["protocol"].to_dict()
        table = table.assign(errors=counts[:, 1:].sum(1), protocol=table["speaker"].map(protocols))
    table = table.rename(columns={name.lower(): name for name in SYSTEM})
    return table.groupby([*SYSTEM, "id", "reference"], as_index=False)["errors"].sum()


def _paired(errors: pd.DataFrame, other: pd.DataFrame) -> tuple[float, float]:
    """The difference in word error, and its p-value, on the utterances that both tested with the same seed.

    An utterance's differences are summed over the seeds, so that it counts once however often it was tested.
    """
    pairs = errors.merge(other, on=["seed", "id", "reference"], suffixes=("", " of other"))
    if pairs.empty:
        return np.nan, np.nan
    differences = (pairs["errors"] - pairs["errors of other"]).groupby([pairs["id"], pairs["reference"]]).sum()
    words = pairs["reference"].str.split().str.len().sum()
    return 100 * differences.sum() / words, permutation_test(differences.to_numpy())


def rank(summary: pd.DataFrame, errors: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """`summary` has a row for each run's system, and `errors` one for each of its utterances.

    Each row is tested against the best that has its map and protocol, and that one against the best of its protocol.
    """
    by = [*keys, *SYSTEM]
    aggregates = {"Seeds": ("Run", "size")}
    for side in "Validation", "Test":
        aggregates |= {f"{side} error": (f"{side} error", "mean"), f"{side} s.d.": (f"{side} error", "std")}
    table = summary.groupby(by, sort=False).agg(**aggregates).sort_values("Validation error", kind="stable")
    groups = dict(list(errors.merge(summary[["Run", *by]]).groupby(by, sort=False)))
    identities, table = list(table.index), table.reset_index()
    table.insert(0, "Rank", table.index + 1)
    best_of_map = table.groupby(["Map", "Protocol"])["Rank"].transform("min")
    baseline = best_of_map.where(best_of_map < table["Rank"], table.groupby("Protocol")["Rank"].transform("min"))
    tests = [
        _paired(groups[identity], groups[identities[other - 1]]) if other != n else (np.nan, np.nan)
        for n, (identity, other) in enumerate(zip(identities, baseline, strict=True), 1)
    ]
    table[["Test difference", "p"]] = np.array(tests, float)
    is_tested = table["p"].notna()
    table.insert(len(table.columns) - 2, "Against rank", baseline.astype(str).where(is_tested, ""))
    table["p, Holm"] = pd.Series(holm(table["p"][is_tested].to_numpy()), table.index[is_tested], float)
    return table.assign(Significant=np.where(is_tested, np.where(table["p, Holm"] < LEVEL, "yes", "no"), ""))


def against(summary: pd.DataFrame, key: str) -> Figure:
    """Error against one setting. A line is a map's mean over the seeds and the other settings, and a dot is a run."""
    values = sorted(set(summary[key]), key=natural)
    if not np.isnan(numbers := pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float)).any():
        values = [values[n] for n in np.argsort(numbers)]
    figure, axes = plain_axes((9, 3.6), 2)
    curves = list(summary.groupby(["Map", "Protocol"], sort=False))[:_MOST_CURVES]
    for ax, column in zip(axes, ("Validation error", "Test error"), strict=True):
        lines = []
        for _, rows in curves:
            places = rows[key].map(values.index)
            means = rows[column].groupby(places).mean()
            lines += ax.plot(means.index, means, "o-", markersize=4)
            ax.scatter(places, rows[column], 10, color=lines[-1].get_color(), alpha=0.35, linewidths=0)
        slant = 30 if sum(map(len, values)) > 45 else 0
        ax.set_xticks(
            range(len(values)), [value[-28:] for value in values], rotation=slant, ha="right" if slant else "center"
        )
        ax.set(xlabel=key, ylabel=f"{column}, %", xlim=(-0.4, len(values) - 0.6))
    axes[-1].legend(lines, [f"{units} ({protocol})" for (units, protocol), _ in curves], frameon=False, fontsize=8)
    return figure
