"""The report's figures as text."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from piano2pop.evaluation.metrics import CLIPPED, CONTROL_WINS, REAL
from piano2pop.report.columns import Columns, best_systems, heading, written

BLANK, TIE = "–", "\N{NO-BREAK SPACE}"
CAVEAT_MEANINGS = {
    CONTROL_WINS: "the piano with nothing added scores at least as well as every system, so this metric ranks nothing",
    CLIPPED: "the figure was beyond the end of its scale, so it supports no conclusion",
}


class Cell(NamedTuple):
    text: str
    caveat: str = ""  # Why the figure supports no conclusion. It goes wherever the figure goes.
    best: bool = False

    def __str__(self) -> str:
        return f"{self.text} ({self.caveat})" if self.caveat else self.text


class Download(NamedTuple):
    label: str
    name: str
    address: str


class Table(NamedTuple):
    head: list[str]
    rows: list[list[Any]]  # Each cell is a `Cell`, or anything that prints.
    labels: int = 1  # leading columns that hold text
    downloads: tuple[Download, ...] = ()

    @property
    def legend(self) -> dict[str, str]:
        """The meaning of each caveat that occurs in a cell."""
        caveats = " ".join(cell.caveat for row in self.rows for cell in row if isinstance(cell, Cell))
        return {caveat: meaning for caveat, meaning in CAVEAT_MEANINGS.items() if caveat in caveats}


def _rows(frame: pd.DataFrame) -> list[Any]:
    return list(frame.itertuples())


def _signed(value: float, decimals: int, is_marked: bool = False) -> str:
    """A mark says that an interval excludes zero, so beside one, a small number is not rounded to zero."""
    if is_marked and round(value, decimals) == 0:
        return f"{value:+.1g}".replace("-", "−")
    return f"{value:+z.{decimals}f}".replace("-", "−")


def _interval(value: float, low: float, high: float, decimals: int, marks: str = "") -> str:
    text, least, most = (_signed(number, decimals, bool(marks)) for number in (value, low, high))
    if not pd.isna(low):
        text += f" [{least},{TIE}{most}]"
    return f"{text}{TIE}{marks}" if marks else text


def _grid(
    first: str, frame: pd.DataFrame, cell: Callable[[Any], str | Cell], headings: Mapping[Any, str], across: str
) -> Table:
    """A row for each value of the column `system`, and a column for each value of the column `across`."""
    cells = {(row.system, getattr(row, across)): cell(row) for row in _rows(frame)}
    names = sorted(dict.fromkeys(name for name, _ in cells), key=lambda name: name != REAL)
    return Table(
        [first, *headings.values()], [[name, *(cells.get((name, h), BLANK) for h in headings)] for name in names]
    )


def _by_metric(first: str, frame: pd.DataFrame, columns: Columns, cell: Callable[[Any, int], str | Cell]) -> Table:
    """`cell` is given a row of the frame, and the decimals of its metric."""
    headings = {name: heading(column.metric) for name, column in columns.items()}
    return _grid(first, frame, lambda row: cell(row, columns[row.metric].decimals), headings, "metric")


def metrics_table(metrics: pd.DataFrame, columns: Columns) -> Table:
    best = {name: best_systems(metrics, column) for name, column in columns.items()}

    def cell(row: Any, decimals: int) -> str | Cell:
        if row.system == REAL and row.estimate == row.se == 0:
            return "0"
        text = f"{written(row.estimate, decimals)} ± {written(row.se, decimals)}"
        return Cell(text, row.caveat, row.system in best[row.metric])

    return _by_metric("System", metrics, columns, cell)


def intervals_table(metrics: pd.DataFrame, columns: Columns) -> Table:
    def cell(row: Any, decimals: int) -> Cell:
        return Cell(f"[{written(row.ci_low, decimals)},{TIE}{written(row.ci_high, decimals)}]", row.caveat)

    return _by_metric("System", metrics.dropna(subset="ci_low"), columns, cell)


def bias_table(metrics: pd.DataFrame, columns: Columns) -> Table:
    def cell(row: Any, decimals: int) -> Cell:
        return Cell(_signed(row.bias, decimals), row.caveat)

    return _by_metric("System", metrics[metrics["system"] != REAL], columns, cell)


def seeds_table(replicates: pd.DataFrame, columns: Columns) -> Table:
    def cell(row: Any, decimals: int) -> Cell:
        return Cell(written(row.estimate, decimals), row.caveat)

    spread = replicates.groupby(["system", "metric", "caveat"], sort=False)["estimate"].std().dropna().reset_index()
    return _by_metric("System", spread, columns, cell)


def _by_pair(pairs: pd.DataFrame, columns: Columns, cell: Callable[[Any, int], Cell]) -> Table:
    return _by_metric("Pair", pairs.assign(system=pairs["system_a"] + " − " + pairs["system_b"]), columns, cell)


def pairs_table(pairs: pd.DataFrame, columns: Columns) -> Table:
    def cell(row: Any, decimals: int) -> Cell:
        marks = "†" if row.significant else ""
        if row.strict:
            marks += "‡"
        return Cell(_interval(row.difference, row.ci_low, row.ci_high, decimals, marks), row.caveat)

    return _by_pair(pairs, columns, cell)


def strict_table(pairs: pd.DataFrame, columns: Columns) -> Table:
    def cell(row: Any, decimals: int) -> Cell:
        return Cell(_interval(row.difference, row.strict_low, row.strict_high, decimals, "‡" if row.strict else ""))

    return _by_pair(pairs.dropna(subset="strict_low"), columns, cell)


def adherence_table(adherence: pd.DataFrame) -> Table:
    rows = []
    for row in _rows(adherence):
        gap = Cell(_interval(row.difference, row.ci_low, row.ci_high, 3), row.caveat)
        rows.append([row.system, f"{row.own:.3f}", f"{row.shifted:.3f}", gap])
    return Table(["System", "Own piano", "Shifted piano", "Adherence"], rows)


def stems_table(shares: pd.DataFrame) -> Table:
    def cell(row: Any) -> str:
        return f"{row.share:.1f}" if row.system == REAL else _interval(row.difference, row.ci_low, row.ci_high, 1)

    return _grid("System", shares, cell, {stem: stem.capitalize() for stem in shares["stem"].unique()}, "stem")


def pca_table(sizes: pd.DataFrame) -> Table:
    headings = {row.components: f"{row.components} ({row.variance_kept:.0%})" for row in _rows(sizes)}
    return _grid("System", sizes, lambda row: Cell(written(row.estimate, 3), row.caveat), headings, "components")


def opinions_table(scores: pd.DataFrame) -> Table:
    def cell(row: Any) -> str:
        interval = "" if pd.isna(row.ci_low) else f" [{row.ci_low:.2f}, {row.ci_high:.2f}]"
        return f"{row.mos:.2f}{interval}"

    return _grid("System", scores, cell, {scale: scale for scale in scores["scale"]}, "scale")
