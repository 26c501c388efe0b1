"""Reads a table as spreadsheets save it."""

import csv
import difflib
import io
from collections.abc import Collection
from pathlib import Path

from piano2pop.errors import InputError


def read_sheet(path: Path, columns: Collection[str], enough: str = "") -> dict[int, dict[str, str]]:
    return read_sheet_and_delimiter(path, columns, enough)[0]


def read_sheet_and_delimiter(
    path: Path, columns: Collection[str], enough: str = ""
) -> tuple[dict[int, dict[str, str]], str]:
    """The filled cells of `columns`, by line number, and the delimiter.

    The header is the first row that names two of them, or the one column that is `enough` by itself.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    for delimiter in ",;\t|":
        # The added blank line comes back as an empty row, unless a quotation mark that is left open takes it in.
        reader = csv.reader(io.StringIO(text + "\n\n"), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}.") from None
        for position, (line, cells) in enumerate(rows):
            header = [cell.lower() for cell in cells]
            known = [name for name in header if name in columns]
            if len(set(known)) >= 2 or enough in known:
                if len(set(known)) < len(known):
                    raise InputError(f"{path}, line {line}: a column is named twice.")
                for name in sorted(set(header) - set(known)):
                    for meant in difflib.get_close_matches(name, set(columns) - set(known), 1, 0.8):
                        raise InputError(f"{path}, line {line}: there is no column {name!r}; did you mean {meant}?")
                if rows[-1][1]:
                    opened = rows[-2][0] + 1 if len(rows) > 1 else 1
                    raise InputError(f"{path}, line {opened}: a quotation mark is never closed.")
                _check_widths(path, header, rows[position + 1 :], delimiter)
                if records := _records(header, rows[position + 1 :], columns):
                    return records, delimiter
                raise InputError(f"{path} has no rows under its header.")
    wanted = f"the column {enough}" if enough else f"two of the columns {', '.join(columns)}"
    raise InputError(f"{path} has no header row with {wanted}.")


def _check_widths(path: Path, header: list[str], rows: list[tuple[int, list[str]]], delimiter: str) -> None:
    """A cell beyond the last named column is usually the rest of one that held the delimiter and was not quoted."""
    width = max(number for number, name in enumerate(header, 1) if name)
    for line, cells in rows:
        if extra := next(filter(None, cells[width:]), None):
            raise InputError(
                f"{path}, line {line}: the row has more cells than the header, and {extra!r} is in no column. "
                f"Put quotation marks round a cell that holds {delimiter!r}, or give the column a name."
            )


def _records(
    header: list[str], rows: list[tuple[int, list[str]]], columns: Collection[str]
) -> dict[int, dict[str, str]]:
    records = {
        line: {name: cell for name, cell in zip(header, cells, strict=False) if name in columns and cell}
        for line, cells in rows
        if [cell.lower() for cell in cells] != header
    }
    return {line: record for line, record in records.items() if record}
