"""The tables of the comparison of covers."""

import pandas as pd

from piano2pop.report.tables import BLANK, Table

HEADINGS = {
    "mca": "MCA ↑",
    "chords": "Chord agreement ↑",
    "notes_per_s": "Notes a second",
    "polyphony": "Polyphony",
    "pitch_spread": "Pitch spread",
}
SHARES = ("mca", "chords")
PUBLISHED = Table(
    ["System", "MCA"], [["Pop2Piano", "0.25"], ["PiCoGen", "0.17"], ["w/o chord", "0.14"], ["midi-like", "0.12"]]
)


def genre_tables(summary: pd.DataFrame) -> list[tuple[str, int, Table]]:
    """Each genre, its number of songs, and its table."""

    def cell(row: pd.Series) -> str:
        places = 3 if row["metric"] in SHARES else 1
        estimate, low, high = (f"{row[name]:.{places}f}" for name in ("estimate", "ci_low", "ci_high"))
        return BLANK if not row["n_songs"] else estimate if pd.isna(row["ci_low"]) else f"{estimate} [{low}, {high}]"

    tables = []
    for genre, rows in summary.assign(cell=summary.apply(cell, axis=1)).groupby("genre", sort=False):
        body = [[system, *own["cell"]] for system, own in rows.groupby("system", sort=False)]
        tables.append((str(genre), int(rows["n_songs"].max()), Table(["System", *HEADINGS.values()], body)))
    return tables
