"""The mean opinion scores of a study, as a page and as tables."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from piano2pop.evaluation.opinions import FEWEST, Reference, opinion_score, read_ratings
from piano2pop.report.exports import with_exports, write_csv
from piano2pop.report.page import write_page
from piano2pop.report.tables import opinions_table
from piano2pop.store.files import write_table

MAX_LISTED_FILES = 10


def format_ignored_files(names: list[str]) -> list[str]:
    """Return a summary line on the files in the answers directory that were not read, or no line if there are none."""
    if not names:
        return []
    shown = ", ".join(names[:MAX_LISTED_FILES]) + (", ..." if names[MAX_LISTED_FILES:] else "")
    return [f"Files not read as answers, since they are not named *.json or *.json.txt ({len(names)}): {shown}"]


def write_opinions(answers: list[Path], keys: Path, reference: Reference, reports: Path, prefix: str = "") -> None:
    """The answers must be to a study of this `reference`. Each file's name starts with `prefix`."""
    each = read_ratings(answers, keys, reference)
    groups = each.sort_values("system", kind="stable").groupby(["system", "scale"], sort=False)
    means = pd.DataFrame({"system": system, "scale": scale} | opinion_score(rows) for (system, scale), rows in groups)
    for frame, name in ((each, "ratings"), (means, "opinion_scores")):
        write_table(pa.Table.from_pandas(frame, preserve_index=False), reports / f"{prefix}{name}.parquet")
    write_csv(means, reports / f"{prefix}opinion_scores.csv")
    write_page(
        "opinions.html",
        reports / f"{prefix}opinions.html",
        scores=with_exports(opinions_table(means), reports, f"{prefix}opinion_scores", f"{prefix}opinion_scores.csv"),
        questions=dict(zip(each["scale"], each["question"], strict=True)),
        reference=reference,
        fewest=FEWEST,
        listeners=each["listener"].nunique(),
        songs=each["song_id"].nunique(),
        ratings=len(each),
    )
