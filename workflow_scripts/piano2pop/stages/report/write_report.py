"""Writes the report's page, and its tables as CSV and LaTeX."""

from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from piano2pop.config.schema import SHARED
from piano2pop.corpus.pairs import YOUTUBE
from piano2pop.engine.job import Job
from piano2pop.evaluation.metrics import all_metrics
from piano2pop.evaluation.windows import REAL_PIANO, EvaluationSet
from piano2pop.report import corpus_tables, plots, published, systems
from piano2pop.report.columns import columns_of
from piano2pop.report.exports import with_exports, write_csv
from piano2pop.report.page import write_page
from piano2pop.report.section import section
from piano2pop.report.tables import Table
from piano2pop.stages.manifests.catalog import CATALOG
from piano2pop.stages.manifests.cut_segments import SEGMENTS
from piano2pop.stages.manifests.write_manifests import RATIOS, SYSTEMS
from piano2pop.stages.pairs.choose_windows import DECISIONS
from piano2pop.stages.report.bootstrap import Resampled
from piano2pop.stages.report.compare_textures import TEXTURES
from piano2pop.store import runs
from piano2pop.store.cache import Entry
from piano2pop.store.files import read_json, read_table


def write(
    job: Job,
    settings: dict[str, Any],
    overrides: dict[str, dict[str, Any]],
    own_metrics: dict[str, str],
    order: list[str],
    backends: list[list[str]],
    gone: list[str],
    synthetic: bool,
    through_codec: bool,
    catalog: Entry[None],
    manifests: Entry[None],
    trained: list[Entry[runs.Trained]],
    chosen: Entry[EvaluationSet],
    resampled: Entry[Resampled],
    textures: Entry[None],
    folder: Path,
) -> None:
    """`order` has the names of the runs that this workflow trained, and `backends` the rows of the table of models.

    `gone` has the ids of the track list's videos that have no file. `overrides` has the dotted settings that each
    system changes. `own_metrics` says of each of the user's metrics which way is better.
    """
    run_of = {entry.facts.system: entry.facts.run for entry in trained} | settings["pin"]
    folders = {name: runs.run_folder(job.results, name, run_of[name]) for name in order}
    records = [read_json(run / runs.RUN) for run in folders.values()]
    tables = [
        *map(resampled.file, resampled.sizes),
        textures.file(TEXTURES),
        manifests.file(RATIOS),
        chosen.file(DECISIONS),
    ]
    frames = {path.stem: _frame(path) for path in tables}
    songs = _frame(catalog.file(CATALOG), "song_id", "name", "split", "reason", "duration_s")
    segments = _frame(manifests.file(f"manifests/{SEGMENTS}"), "source", "reason", "setup")
    setups = {row["system"]: row["setup"] for row in read_table(manifests.file(SYSTEMS)).to_pylist()}
    sources = {name: system["sources"] for name, system in settings["systems"].items()}
    frames["skipped"] = songs.loc[songs["reason"] != "", ["name", "reason"]]
    frames["eligibility"] = corpus_tables.eligibility(segments[segments["setup"] == SHARED])
    frames["fallback"] = corpus_tables.compute_fallback_rates(segments, setups, sources)
    frames["evaluated"] = _evaluated(chosen.facts, songs, frames["evaluation"])
    if gone:
        frames["videos_gone"] = pd.DataFrame({"address": [YOUTUBE + video for video in gone]})
    reports = folder / "reports"
    (reports / "tables").mkdir(parents=True)
    for name, frame in frames.items():
        write_csv(frame, reports / "tables" / f"{name}.csv")

    described, columns = systems.describe(settings, overrides), columns_of(all_metrics(own_metrics), frames["metrics"])
    system_of = dict(zip(frames["replicates"]["run"], frames["replicates"]["system"], strict=True))
    start_runs = {
        system_of[name]: start_run
        for name, record in zip(folders, records, strict=True)
        if (start_run := corpus_tables.get_start_run(record))
    }
    for system, start_run in start_runs.items():
        described[system] += f", starting from the weights of {start_run}"
    names = sorted(frames["metrics"]["condition"].unique(), key=lambda name: name != REAL_PIANO)
    conditions = [section(name, frames, columns, described, reports) for name in names]
    rejected = frames["evaluation"].query("status == 'rejected'")
    shown = {
        "systems": systems.settings_table(settings, overrides),
        "ratios": corpus_tables.ratios_table(frames["ratios"]),
        "eligibility": corpus_tables.format_shares_table(frames["eligibility"], label_count=1),
        "fallback": corpus_tables.format_shares_table(frames["fallback"], label_count=2),
        "textures": corpus_tables.textures_table(frames["textures"]),
        "runs": corpus_tables.runs_table(records, settings["pin"]),
        "spikes": corpus_tables.spikes_table(records),
        "corpus": corpus_tables.corpus_table(songs),
        "evaluated": corpus_tables.evaluated_table(frames["evaluated"]),
        "skipped": Table(["Song", "Reason"], frames["skipped"].to_numpy().tolist(), labels=2),
        "decisions": corpus_tables.decisions_table(frames["evaluation"]),
        "rejected": Table(["Song", "Piano", "Reason"], rejected[["song", "piano", "reason"]].to_numpy().tolist(), 3),
        "models": Table(["Stage", "Model", "What it is", "The paper's"], backends, labels=4),
        "beside_published": Table([], []),
    }
    if names[0] == REAL_PIANO and settings["pairs"].get("sing2piano"):
        shown["beside_published"] = published.beside(conditions[0]["tables"]["metrics"], settings["baselines"])
    for name, table in shown.items():
        shown[name] = with_exports(table, reports, f"tables/{name}", f"tables/{name}.csv" if name in frames else "")

    losses = [(system_of[name], _frame(run / runs.LOSSES)) for name, run in folders.items()]
    write_page(
        "index.html",
        reports / "index.html",
        settings=settings,
        settings_text=yaml.safe_dump(settings, sort_keys=False, default_flow_style=None, allow_unicode=True),
        synthetic=synthetic,
        departs=any(papers not in ("", "the same") for *_, papers in backends),
        through_codec=through_codec,
        described=described,
        start_runs=start_runs,
        conditions=conditions,
        remarks=[*chosen.facts.remarks, *resampled.facts.remarks],
        loss_plots=plots.loss_plots(losses, plots.styles_of(list(described))) if losses else [],
        published=published,
        gone=len(gone),
        files=sorted(path.name for path in reports.glob("tables/*.csv")),
        **shown,
    )
    job.summary.append("The report is RESULTS/reports/index.html")


def _frame(path: Path, *columns: str) -> pd.DataFrame:
    return read_table(path, columns or None).to_pandas()


def _evaluated(chosen: EvaluationSet, songs: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """A row for each song that was evaluated, under the names that the user knows."""
    names = songs.set_index("song_id")["name"]
    pianos = pairs.query("status == 'ok'").set_index("song_id")["piano"]
    rows = [
        {"song_id": song.song_id, "name": names[song.song_id], "piano": pianos.get(song.song_id, "")}
        | {"starts_s": " ".join(f"{start_s:g}" for start_s in song.starts_s)}
        for song in chosen.songs
    ]
    return pd.DataFrame(rows).sort_values("name")
