"""What the manifests say of one system, and of the songs' latents."""

import json
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from piano2pop.config.schema import BASELINE, EditRates
from piano2pop.config.sweeps import NO_OVERRIDES, format_latent_overrides
from piano2pop.dataset.folder import Folder
from piano2pop.draws.demo import SongDraws, draws_by_song
from piano2pop.draws.fallback import Choice, per_source
from piano2pop.errors import InputError
from piano2pop.notes.table import Notes

KEPT_FILES = 8192  # Each process keeps this many files of notes in memory: about 320 MB for four-minute songs.


class SystemTables(NamedTuple):
    """The rows of the manifests that belong to one system."""

    settings: dict[str, Any]
    segments: pa.Table
    transcriptions: pa.Table
    draws: pa.Table
    latent_overrides: str  # Selects its rows of latents.parquet.

    @property
    def rates(self) -> EditRates:
        return EditRates(**self.settings["edit_rates"])

    def note_files(self) -> dict[str, dict[str, str]]:
        """The name of each file of notes, by song and then by source."""
        files: dict[str, dict[str, str]] = {}
        for row in self.transcriptions.select(["song_id", "source", "path"]).to_pylist():
            files.setdefault(row["song_id"], {})[row["source"]] = row["path"]
        return files


def system_names(folder: Folder) -> list[str]:
    return folder.table("systems", "system")["system"].to_pylist()


def read_system(folder: Folder, system: str) -> SystemTables:
    """Systems that have one `setup` share their segments and transcriptions."""
    systems = {row["system"]: row for row in folder.table("systems").to_pylist()}
    if system not in systems:
        raise InputError(f"{folder.root} has no system {system!r}. Its systems are {', '.join(systems)}.")
    is_own = pc.field("setup") == systems[system]["setup"]
    segments, transcriptions = (folder.table(name).filter(is_own) for name in ("segments", "transcriptions"))
    draws = folder.table("draws").filter(pc.field("system") == system)
    settings = json.loads(systems[system]["settings"])
    return SystemTables(settings, segments, transcriptions, draws, get_latent_overrides(systems[system]))


def get_latent_overrides(system_row: dict[str, Any]) -> str:
    """Return the `overrides` value of latents.parquet for a row of systems.parquet."""
    return format_latent_overrides(json.loads(system_row["overrides"]))


@dataclass(frozen=True)
class StoredSong:
    """A song as one system draws it."""

    folder: Folder
    row: dict[str, Any]  # Its row of songs.parquet.
    draws: SongDraws
    notes: dict[str, str]  # The name of each source's file.

    def read(self, source: str) -> Notes:
        return _read_notes(self.folder, self.notes[source])


@lru_cache(KEPT_FILES)
def _read_notes(folder: Folder, name: str) -> Notes:
    """Parsing a window's files takes twice as long as all the rest of its work."""
    return Notes.read(pa.BufferReader(folder.read(name)))


def usable_songs(folder: Folder) -> list[dict[str, Any]]:
    """Their rows of songs.parquet, in the order of their content, so that renaming a song changes no draw."""
    return folder.table("songs").filter(pc.field("status") == "ok").sort_by("audio").to_pylist()


def stored_songs(folder: Folder, tables: SystemTables) -> list[StoredSong]:
    places = tables.segments.select(["song_id", "start_s", "end_s", "source"]).filter(pc.field("source") == BASELINE)
    first_segment = tables.draws.slice(0, len(tables.draws) // len(places)).to_pylist()
    options = [Choice(row["source"], row["edit"]) for row in first_segment]
    held_until_s = per_source(tables.segments, "held_until_s", list({option.source for option in options}))
    places = places.append_column("held_until_s", pa.array(held_until_s.max(axis=1)))
    draws, files = draws_by_song(options, places, tables.draws["realized"].to_numpy()), tables.note_files()
    songs = [row for row in usable_songs(folder) if row["song_id"] in draws]
    return [StoredSong(folder, row, draws[row["song_id"]], files[row["song_id"]]) for row in songs]


def unusable_for(system: str | None, name: str) -> InputError:
    """The error for a song that the shared settings keep, and a system's own settings cannot use."""
    return InputError(f"The settings of {system} cannot use {name}. transcriptions.parquet says why.")


def find_latents(
    folder: Folder, songs: list[dict[str, Any]], overrides: str = NO_OVERRIDES
) -> dict[str, dict[str, Any]]:
    """By song, its row of latents.parquet under `overrides`, if it has one.

    That table may be older than the others. So rows are matched by what was encoded, and never by the song's name.
    """

    def encoded(row: dict[str, Any]) -> tuple[str, bool]:
        return row["audio"], bool(row["vocals_removed"])

    listed = folder.table("latents").to_pylist() if folder.has_table("latents") else []
    rows = {encoded(row): row for row in listed if row.get("overrides", NO_OVERRIDES) == overrides}
    return {song["song_id"]: rows[encoded(song)] for song in songs if encoded(song) in rows}
