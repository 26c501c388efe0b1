"""All that the report shows of one condition."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from piano2pop.report import plots, tables
from piano2pop.report.answer import answer
from piano2pop.report.columns import Columns, systems_of
from piano2pop.report.exports import with_exports


def section(
    name: str, frames: Mapping[str, pd.DataFrame], columns: Columns, described: Mapping[str, str], reports: Path
) -> dict[str, Any]:
    """The values of condition.html. Its tables are written as LaTeX under `reports`."""
    own = {table: rows[rows["condition"] == name] for table, rows in frames.items() if "condition" in rows}
    metrics, pairs, styles = own["metrics"], own["pairs"], plots.styles_of(list(described))
    shown = {  # Each table, and the frame that has its numbers.
        "metrics": (tables.metrics_table(metrics, columns), "metrics"),
        "intervals": (tables.intervals_table(metrics, columns), "metrics"),
        "seeds": (tables.seeds_table(own["replicates"], columns), "replicates"),
        "pairs": (tables.pairs_table(pairs, columns), "pairs"),
        "strict": (tables.strict_table(pairs, columns), "pairs"),
        "bias": (tables.bias_table(metrics, columns), "metrics"),
        "stem_shares": (tables.stems_table(own["stem_shares"]), "stem_shares"),
        "adherence": (tables.adherence_table(own["adherence"]), "adherence"),
        "apa_sizes": (tables.pca_table(own["apa_sizes"]) if "apa_sizes" in own else tables.Table([], []), "apa_sizes"),
    }
    return {
        "name": name,
        "songs": metrics["n_songs"].max(),
        "windows": metrics["n_windows"].max(),
        "seeds": metrics["n_runs"].max(),
        "withheld": [reason for reason in pairs["reason"].unique() if reason],
        "answer": answer(metrics, pairs, columns, described),
        "metric_plots": [
            plots.metric_plot(metrics, own["replicates"], column, styles)
            for column in columns.values()
            if not systems_of(metrics, column.metric).empty
        ],
        "profile_plots": plots.profile_plots(own["profiles"], styles),
        "tables": {
            key: with_exports(table, reports, f"tables/{key}_{name}", f"tables/{frame}.csv")
            for key, (table, frame) in shown.items()
        },
    }
