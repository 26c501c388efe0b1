"""What went into a study, as text: its songs, their pseudo demos, and the training runs."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from piano2pop.config.schema import BASELINE
from piano2pop.report.tables import BLANK, Table

FALLBACK_REASONS = ["too_sparse", "too_polyphonic", "missing"]


def ratios_table(ratios: pd.DataFrame) -> Table:
    rows = [
        [
            row["system"],
            row["choice"],
            BLANK if pd.isna(row["paper"]) else f"{row['paper']:.2f}",
            f"{row['nominal']:.2f}",
            f"{row['realized']:.3f}",
            BLANK if pd.isna(row.get("realized_train")) else f"{row['realized_train']:.3f}",
            BLANK if row["edit"] == "none" or pd.isna(row["notes_changed"]) else f"{row['notes_changed']:.1%}",
        ]
        for row in ratios.to_dict("records")
    ]
    return Table(["System", "Choice", "Paper", "Nominal", "Realized", "In training", "Notes changed"], rows, labels=2)


def eligibility(segments: pd.DataFrame) -> pd.DataFrame:
    """The share of segments in which each source is eligible, or falls back for each reason."""
    shares = pd.crosstab(segments["source"], segments["reason"], normalize="index")
    shares = shares.reindex(columns=["", *FALLBACK_REASONS]).fillna(0).rename(columns={"": "eligible"})
    shares.insert(1, "falls_back", shares[FALLBACK_REASONS].sum(axis=1))
    return shares.rename_axis(index="source", columns=None).reset_index()


def compute_fallback_rates(
    segments: pd.DataFrame, setups: Mapping[str, str], sources: Mapping[str, Mapping[str, float]]
) -> pd.DataFrame:
    """For each system in `setups`, the eligibility of its `sources` in its setup's segments, weighted by their ratios.

    The baseline never falls back, so it is counted only for a system that draws nothing else.
    """
    shares = {setup: eligibility(rows).set_index("source") for setup, rows in segments.groupby("setup")}
    rows = []
    for system, setup in setups.items():
        weights = {source: ratio for source, ratio in sources[system].items() if ratio and source != BASELINE}
        weights = weights or {BASELINE: 1}
        rates = shares[setup].loc[list(weights)].mul(pd.Series(weights), axis=0).sum() / sum(weights.values())
        rows.append({"system": system, "sources": ", ".join(weights), **rates.to_dict()})
    return pd.DataFrame(rows)


def format_shares_table(shares: pd.DataFrame, label_count: int) -> Table:
    """Every column after the first `label_count` is shown as a percentage."""
    rows = [
        [*row[:label_count], *(f"{share:.1%}" for share in row[label_count:])] for row in shares.itertuples(index=False)
    ]
    return Table([column.replace("_", " ").capitalize() for column in shares.columns], rows, label_count)


def textures_table(textures: pd.DataFrame) -> Table:
    columns = {
        "pitch_spread": "Pitch spread",
        "attacks_per_s": "Attacks a second",
        "notes_per_s": "Notes a second",
        "polyphony": "Polyphony",
    }
    rows = [
        [row["demo"], *(BLANK if pd.isna(row[name]) else f"{row[name]:.2f}" for name in columns), row["n_songs"]]
        for row in textures.to_dict("records")
    ]
    return Table(["Notes", *columns.values(), "Songs"], rows)


def corpus_table(songs: pd.DataFrame) -> Table:
    groups = songs["split"].fillna("skipped, " + songs["reason"].str.partition(":")[0])
    rows = [[name, len(group), f"{group['duration_s'].sum() / 60:,.1f}"] for name, group in songs.groupby(groups)]
    return Table(["Set", "Songs", "Minutes"], sorted(rows, key=lambda row: str(row[0]).startswith("skipped")))


def evaluated_table(songs: pd.DataFrame) -> Table:
    rows = [[row["name"], row["piano"] or BLANK, row["starts_s"]] for row in songs.to_dict("records")]
    return Table(["Song", "Piano cover", "Windows start at, s"], rows, labels=3)


def decisions_table(pairs: pd.DataFrame) -> Table:
    used = {"as it is": "used, and in APA's reference as it is", "stretched": "used, and aligned for APA's reference"}
    decisions = pairs["reference"].map(used | {"no": "used, but not aligned with confidence"})
    kinds = pd.Series([f"rejected, {reason.partition(':')[0]}" for reason in pairs["reason"]], pairs.index, object)
    counts = decisions.astype(object).fillna(kinds).value_counts().sort_index(ascending=False)
    return Table(["Decision", "Pairs"], [[decision, count] for decision, count in counts.items()])


def spikes_table(runs: list[dict[str, Any]]) -> Table:
    rows = [
        [run["system"], "; ".join(spike["windows"]), f"{spike['step']:,}", f"{spike['loss']:.3g}"]
        for run in runs
        for spike in run.get("skipped_steps", ())
    ]
    return Table(["System", "Windows", "Step", "Loss"], rows, labels=2)


def get_start_run(run: dict[str, Any]) -> str:
    """SYSTEM/RUN of the weights that the run with this run.json started from (`training.start_from`), or ""."""
    return "{system}/{run}".format_map(run["started_from"]) if run.get("started_from") else ""


def runs_table(runs: list[dict[str, Any]], pinned: dict[str, str]) -> Table:
    has_start_runs = any(map(get_start_run, runs))
    rows = [
        [
            run["system"],
            run["run"] + (" (pinned)" if run["system"] in pinned else ""),
            *([get_start_run(run) or BLANK] if has_start_runs else []),
            run["device"],
            f"{run['songs']:,}",
            f"{run.get('step', run['settings']['training']['steps']):,}",  # The first release recorded no step.
            f"{run['parameters']:,}",
        ]
        for run in runs
    ]
    labels = ["System", "Run", *(["Started from"] if has_start_runs else []), "Trained on"]
    return Table([*labels, "Songs", "Steps", "Parameters"], rows, labels=len(labels))
