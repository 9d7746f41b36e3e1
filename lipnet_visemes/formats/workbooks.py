"""Excel workbooks, through openpyxl. A cell is read as the text that a CSV of its sheet would hold."""

import datetime
import io
import re
import warnings
import zipfile
from functools import lru_cache
from pathlib import Path
from typing import Any

from lipnet_visemes.errors import InputError

Row = tuple[int, list[str]]
"""A row's number, counted from 1, and its cells."""

ZIP_SIGNATURE = b"PK\3\4"
_MOST_BYTES, _MOST_CELLS = 1 << 28, 20_000_000


def _text(cell: Any) -> str:
    value, shown_as = cell.value, cell.number_format
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds():.6f}"
    if isinstance(value, datetime.time):
        return value.isoformat() if "s" in shown_as else f"{value.hour}:{value.minute:02}"  # typed as 1:02
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("0+", shown_as):
        return str(value).zfill(len(shown_as))
    return "" if value is None else str(value).strip()


def _rows(sheet: Any) -> list[Row]:
    if sheet.max_row * sheet.max_column > _MOST_CELLS:
        raise InputError(f"the sheet {sheet.title!r} spans more than {_MOST_CELLS:,} cells")
    grid = [list(map(_text, cells)) for cells in sheet.iter_rows()]
    for merged in sheet.merged_cells.ranges:  # a cell that spans several rows belongs to each
        for cells in grid[merged.min_row : merged.max_row]:
            cells[merged.min_col - 1] = grid[merged.min_row - 1][merged.min_col - 1]
    used = [n for n, column in enumerate(zip(*grid, strict=True)) if any(column)]
    return [(number, cells[used[0] : used[-1] + 1]) for number, cells in enumerate(grid, 1) if any(cells)]


@lru_cache(2)
def read_workbook(path: Path, content: bytes) -> dict[str, list[Row]]:
    """The rows that are not blank, for each visible sheet that has any. A formula gives its last saved value."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, warnings.catch_warnings(action="ignore"):
            if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                raise InputError(f"unpacks to more than the limit of {_MOST_BYTES:,} bytes")
            sheets = openpyxl.load_workbook(io.BytesIO(content), data_only=True).worksheets
        visible = {sheet.title: _rows(sheet) for sheet in sheets if sheet.sheet_state == "visible"}
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(f"{path}: is damaged, or is not an .xlsx workbook; save it as .xlsx or CSV UTF-8") from error
    return {name: rows for name, rows in visible.items() if rows}
