"""A table that goes into a page, a CSV file and a LaTeX file alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import rich.box
import rich.table
from rich.console import Console

from lipnet_visemes.formats.latex import tabular
from lipnet_visemes.formats.tables import format_rows
from lipnet_visemes.language.phones import in_ipa
from lipnet_visemes.store.files import write_atomically


class Number(NamedTuple):
    value: float
    form: str = ".1f"
    error: float | None = None  # its standard error, which a CSV gives a column of its own
    shade: float = 0.0  # from -1 to 1, for the page

    def __str__(self) -> str:
        if math.isnan(self.value):
            return ""
        text = format(self.value, self.form) if self.value or "+" not in self.form else "0"
        return text if self.error is None else f"{text} ± {self.error:{self.form.lstrip('+')}}"


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]  # of text, whole numbers and `Number`s
    phonemes: Sequence[int] = ()  # the columns that name phonemes

    @classmethod
    def of(cls, table: Any, forms: Mapping[str, str] = {}, phonemes: Sequence[int] = ()) -> "Table":
        """From a DataFrame. Its floats have one decimal, unless `forms` has another format for their column."""
        rows = [
            [
                Number(x, forms.get(name, ".1f")) if isinstance(x, float) else x
                for name, x in zip(table, row, strict=True)
            ]
            for row in table.to_numpy(object).tolist()
        ]
        return cls(list(table), rows, phonemes)

    @property
    def numeric(self) -> list[bool]:
        return [any(not isinstance(row[n], str) for row in self.rows) for n in range(len(self.header))]

    def _plain(self) -> list[list[object]]:
        paired = [any(getattr(row[n], "error", None) is not None for row in self.rows) for n in range(len(self.header))]

        def cells(cell: Any, with_error: bool) -> list[object]:
            values = [cell.value, cell.error] if isinstance(cell, Number) else [cell, None]
            return [
                "" if x is None or x != x else float(f"{x:.6g}") if isinstance(x, float) else x
                for x in values[: 1 + with_error]
            ]

        header = [
            text for name, pair in zip(self.header, paired, strict=True) for text in [name, f"{name} s.e."][: 1 + pair]
        ]
        return [[*header], *([x for values in map(cells, row, paired) for x in values] for row in self.rows)]

    @property
    def phoneme_text(self) -> str:
        return " ".join(row[n] for row in self.rows for n in self.phonemes)

    def _write(self, stem: Path, ipa: Sequence[int]) -> None:
        write_atomically(stem.with_name(f"{stem.name}.csv"), format_rows(self._plain()).encode())
        text = [self.header, *([str(cell) for cell in row] for row in self.rows)]
        write_atomically(stem.with_name(f"{stem.name}.tex"), tabular(text, self.numeric, ipa).encode())

    def save(self, stem: Path, is_arpabet: bool = False) -> None:
        """As CSV and LaTeX, and if it names phonemes, as both again in the IPA."""
        self._write(stem, ())
        if self.phonemes:
            converted = self.phonemes if is_arpabet else ()
            rows = [[in_ipa(cell) if n in converted else cell for n, cell in enumerate(row)] for row in self.rows]
            replace(self, rows=rows)._write(stem.with_name(f"{stem.name}-ipa"), self.phonemes)


def print_table(title: str, table: Table, folder: Path | None = None) -> None:
    shown = rich.table.Table(title=title, box=rich.box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading, numeric in zip(table.header, table.numeric, strict=True):
        shown.add_column(heading, justify="right" if numeric else "left", overflow="fold")
    for row in table.rows:
        shown.add_row(*map(str, row))
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(shown)
    if folder:
        console.print(f"Report: {folder / 'report.html'}", soft_wrap=True)
