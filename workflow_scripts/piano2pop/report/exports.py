"""The report's tables for a spreadsheet, and for a paper."""

import base64
import re
from pathlib import Path
from typing import Any

import pandas as pd

from piano2pop.report.tables import CAVEAT_MEANINGS, TIE, Cell, Download, Table

LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": "$<$", ">": "$>$"}
    | {"[": "{[}", "±": r"$\pm$", "−": "$-$", "–": "--", "†": r"$\dagger$", "‡": r"$\ddagger$"}
    | {TIE: "~", "↑": r"$\uparrow$", "↓": r"$\downarrow$"}
)
CAVEAT_MARKS = dict(zip(CAVEAT_MEANINGS, "ab", strict=True))
NUMBER = r"[\d,]+(?:\.\d+)?"


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    escaped = frame.replace(rf"^(?!-{NUMBER}$)([=+\-@\t\r])", r"'\1", regex=True)
    escaped.to_csv(path, index=False, encoding="utf-8-sig")


def write_latex(table: Table, path: Path) -> None:
    """Write a tabular that shrinks to the line width if it is wider, and its legend. It needs booktabs and graphicx."""
    head, *rows = (" & ".join(map(_format_latex_cell, row)) + r" \\" for row in (table.head, *table.rows))
    columns = "l" * table.labels + "r" * (len(table.head) - table.labels)
    lines = [
        r"% \usepackage{booktabs,graphicx}",
        r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{\setlength{\tabcolsep}{4pt}%",
        rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
        r"\toprule",
        head,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}",
    ]
    for caveat, meaning in table.legend.items():
        lines.append(
            rf"\par{{\footnotesize\noindent\textsuperscript{{{CAVEAT_MARKS[caveat]}}}{caveat}: {meaning}.\par}}"
        )
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _format_latex_cell(cell: Any) -> str:
    if not isinstance(cell, Cell):
        return str(cell).translate(LATEX)
    text = cell.text.translate(LATEX).replace(r" $\pm$ ", r"{\scriptsize\,$\pm$}")
    if marks := ",".join(mark for caveat, mark in CAVEAT_MARKS.items() if caveat in cell.caveat):
        text += rf"\textsuperscript{{{marks}}}"
    return rf"\textbf{{{text}}}" if cell.best else text


def _format_csv_figure(cell: Any) -> str:
    """A lone number is written so that a spreadsheet parses it. A leading plus sign would start a formula."""
    text = str(cell).replace(TIE, " ").removeprefix("+")
    return text.replace("−", "-").replace(",", "") if re.fullmatch(f"−?{NUMBER}", text) else text


def with_exports(table: Table, page_folder: Path, name: str, data_csv: str = "") -> Table:
    """Write `table` as LaTeX and as CSV, with its rows and columns, and return it with links to both.

    `name` is their path from the page, without the suffix. `data_csv` is the path of an existing file with the
    unrounded data, which is linked too. If that is NAME.csv, the table's CSV is NAME_table.csv.
    """
    if not table.rows:
        return table
    latex = page_folder / f"{name}.tex"
    write_latex(table, latex)
    csv = f"{name}_table.csv" if data_csv == f"{name}.csv" else f"{name}.csv"
    rows = [[*map(str, row[: table.labels]), *map(_format_csv_figure, row[table.labels :])] for row in table.rows]
    write_csv(pd.DataFrame(rows, columns=table.head), page_folder / csv)
    # In a page that is opened from a file, a browser shows a linked .tex as text, even if told to download it.
    held = f"data:application/x-tex;base64,{base64.b64encode(latex.read_bytes()).decode()}"
    downloads = [Download("CSV", Path(csv).name, csv), Download("LaTeX", latex.name, held)]
    if data_csv:
        downloads.append(Download("Unrounded data", Path(data_csv).name, data_csv))
    return table._replace(downloads=tuple(downloads))
