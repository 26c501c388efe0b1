"""A summary of the manifests, a picture of one song's pseudo demos, and its beats to correct."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from piano2pop.commands.named_song import usable_name
from piano2pop.commands.output import check_output, writing
from piano2pop.commands.settings import enter_folder
from piano2pop.config.schema import SHARED
from piano2pop.config.whole import Config
from piano2pop.corpus.beats_file import beats_text
from piano2pop.dataset.manifests import unusable_for
from piano2pop.errors import InputError
from piano2pop.notes.table import Notes
from piano2pop.report import corpus_tables
from piano2pop.report.tables import Table
from piano2pop.store.files import read_table

PICTURES = (".png", ".svg", ".pdf")
BEATS_SUFFIX = ".beats"
SONGS_SHOWN = 10


def main(arguments: argparse.Namespace) -> None:
    config, _ = enter_folder(arguments)
    if not arguments.song:
        print(summary(config, arguments.system))
    elif arguments.output and arguments.output.suffix.lower() == BEATS_SUFFIX:
        print(write_beats(config, arguments.song, arguments.output))
    else:
        print(draw_song(config, arguments.song, arguments.system, arguments.output))


def _manifest(config: Config, name: str, *columns: str, song_id: str = "", setup: str = "") -> pd.DataFrame:
    path = config.results / "manifests" / f"{name}.parquet"
    if not path.exists():
        raise InputError(f"There is no {path}. Run the target `manifests` first.")
    table = read_table(path, [*columns, "setup"] if columns and setup else columns or None)
    if song_id:
        table = table.filter(pc.field("song_id") == song_id)
    if setup:
        table = table.filter(pc.field("setup") == setup)
    return table.to_pandas()


def _setup(config: Config, system: str | None) -> tuple[str, list[str]]:
    """The setup of a system, or else the shared one, and all the systems that have it."""
    if not (config.results / "manifests" / "systems.parquet").exists():  # The first release had one, with no name.
        return "", _manifest(config, "ratios")["system"].unique().tolist()
    setups = _manifest(config, "systems").set_index("system")["setup"]
    if system and system not in setups:
        raise InputError(f"The manifests have no system {system}. They have {', '.join(setups.index)}.")
    setup = setups[system] if system else SHARED
    return setup, setups.index[setups == setup].tolist()


def _text(title: str, table: Table) -> str:
    rows = [[str(cell) for cell in row] for row in (table.head, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(f"{cell:{'<' if i < table.labels else '>'}{widths[i]}}" for i, cell in enumerate(row)) for row in rows
    ]
    return "\n".join([title, *lines])


def summary(config: Config, system: str | None) -> str:
    songs = _manifest(config, "songs")
    segments = _manifest(config, "segments", "source", "reason", setup=_setup(config, system)[0])
    count = len(segments) // segments["source"].nunique()
    shares = corpus_tables.eligibility(segments)
    tables = {
        "Songs": corpus_tables.corpus_table(songs),
        f"Sources, in {count:,} segments": corpus_tables.format_shares_table(shares, label_count=1),
        "Draws": corpus_tables.ratios_table(_manifest(config, "ratios")),
    }
    if (config.results / "manifests" / "evaluation.parquet").exists():
        tables["Piano covers"] = corpus_tables.decisions_table(_manifest(config, "evaluation"))
    if "flags" in songs:  # The manifests of the first release have none.
        flagged = songs[songs["flags"].fillna("") != ""]
        tables[f"Worth a look: {len(flagged):,} flagged, the worst first"] = _worst_songs(flagged)
    return "\n\n".join(_text(title, table) for title, table in tables.items() if table.rows)


def _worst_songs(flagged: pd.DataFrame) -> Table:
    worst = flagged.assign(fault=flagged["irregular_bars"] + flagged["sparse_notes"]).nlargest(SONGS_SHOWN, "fault")
    rows = [
        [song["name"], song["split"], song["bars_from"], f"{song['irregular_bars']:.0%}", f"{song['sparse_notes']:.0%}"]
        for song in worst.to_dict("records")
    ]
    return Table(["Song", "Set", "Bars from", "Irregular bars", "Sparse notes"], rows, labels=3)


def _usable_song(config: Config, typed: str) -> tuple[str, str]:
    """The name and the id of the song that the user means."""
    songs = _manifest(config, "songs").set_index("name")
    name = usable_name(typed, dict(zip(songs.index, songs["reason"], strict=True)), config.songs)
    return name, str(songs.at[name, "song_id"])


def _beats(config: Config, song_id: str) -> pa.Table | None:
    path = config.results / "beats" / song_id / "beats.parquet"
    return read_table(path) if path.exists() else None


def write_beats(config: Config, typed: str, output: Path) -> str:
    name, song_id = _usable_song(config, typed)
    check_output("inspect", output, [BEATS_SUFFIX])
    if (beats := _beats(config, song_id)) is None:
        raise InputError(f"{config.results} has no beats of {name}. Run the target `manifests` first.")
    with writing("inspect", output) as partial:
        partial.write_text(beats_text(beats["time_s"].to_numpy(), beats["downbeat"].to_numpy()), encoding="utf-8")
    return (
        f"Wrote {output}: {len(beats)} beats. To use your corrections, keep it in the folder `own_beats`, "
        f"named like the song or as {song_id}{BEATS_SUFFIX}."
    )


def draw_song(config: Config, typed: str, system: str | None, output: Path | None) -> str:
    from piano2pop.report.song_plot import song_plot  # Late, so that the summary does not wait for matplotlib.

    name, song_id = _usable_song(config, typed)
    output = output or Path(f"{song_id}.png")
    check_output("inspect", output, PICTURES)
    setup, systems = _setup(config, system)
    files, segments = (_manifest(config, t, song_id=song_id, setup=setup) for t in ("transcriptions", "segments"))
    if segments.empty:
        raise unusable_for(system, name)
    draws = _manifest(config, "draws", song_id=song_id)
    draws = draws[draws["system"].isin(systems)]
    notes = {
        source: Notes.read(config.results / path) for source, path in zip(files["source"], files["path"], strict=True)
    }
    if (beats := _beats(config, song_id)) is not None:
        downbeats_s, remark = beats["time_s"].filter(beats["downbeat"]).to_numpy(), ""
    else:
        downbeats_s, remark = np.empty(0), " It has no bar lines until the target `manifests` is run again."
    figure = song_plot(name, notes, downbeats_s, segments, draws)
    with writing("inspect", output) as partial:
        figure.savefig(partial, format=output.suffix[1:].lower(), dpi=110)
    return f"Wrote {output}.{remark}"
