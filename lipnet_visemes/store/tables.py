"""A run's tables as DataFrames."""

from pathlib import Path

import pandas as pd

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.tables import format_rows, read_rows
from lipnet_visemes.store.files import write_atomically

COUNTS = ["N", "H", "D", "S", "I"]
_NUMBERS = {
    *COUNTS,
    *"correctness accuracy fold seed errors pass mixtures log_likelihood scale penalty".split(),
    *"start end confidence right frames meshed bridged worst_frame doubt".split(),
    *"visemes homophenes predicted_word_error looks resampled seeds speakers sureness".split(),
}


def write_frame(path: Path, table: pd.DataFrame) -> None:
    rows = table.astype(object).where(table.notna(), "").to_numpy().tolist()
    write_atomically(path, format_rows([table.columns, *rows]).encode())


def read_frame(path: Path) -> pd.DataFrame:
    """Ids, names and words stay text, even if they look like numbers or like `NA`."""
    try:
        header, *rows = (cells for _, cells in read_rows(path))
        table = pd.DataFrame(rows, columns=header)
        return table.assign(**{name: pd.to_numeric(table[name]) for name in _NUMBERS.intersection(header)})
    except ValueError as error:
        raise error if isinstance(error, InputError) else InputError(f"{path}: is damaged: {error}") from None


def with_rates(counts: pd.DataFrame) -> pd.DataFrame:
    """Add correctness and accuracy, in percent, to rows of counts."""
    tokens = counts["N"].clip(lower=1)
    return counts.assign(correctness=100 * counts["H"] / tokens, accuracy=100 * (counts["H"] - counts["I"]) / tokens)


def word_errors(results: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """`words` and `word_error` in percent, pooled over the rows of `results.csv` that agree in these columns."""
    words = results[results["unit"] == "word"].groupby(list(columns), sort=False)[COUNTS].sum()
    return pd.DataFrame({"words": words["N"], "word_error": 100 - with_rates(words)["accuracy"]})
