"""Writes an export: the manifests, with the files that they name packed into one archive of each kind."""

import io
import os
import shutil
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import soundfile

from piano2pop.audio.flac import safe_gain
from piano2pop.config.schema import BUILT_IN_EDITS
from piano2pop.config.sweeps import NO_OVERRIDES
from piano2pop.dataset.card import data_card
from piano2pop.dataset.folder import Folder, archive_path, beats_name, manifest_path
from piano2pop.dataset.manifests import find_latents, get_latent_overrides, usable_songs
from piano2pop.dataset.recordings import Recording, check_rate, find_recordings
from piano2pop.errors import InputError
from piano2pop.models.plugin_file import EDIT
from piano2pop.models.plugins import plugins_of
from piano2pop.store.files import write_table
from piano2pop.store.progress import Progress
from piano2pop.store.staging import stage_directory, validate_empty_directory

THREADS = min(8, os.cpu_count() or 1)  # Each holds one song's audio.
Songs = list[dict[str, Any]]  # Rows of songs.parquet.


def write_export(source: Folder, target: Path, latents: bool, audio_rate: int | None) -> None:
    """The export appears whole or not at all. What can be wrong with its inputs is looked for before the long work."""
    validate_empty_directory(target)
    songs = usable_songs(source)
    all_overrides = dict.fromkeys([NO_OVERRIDES, *map(get_latent_overrides, source.table("systems").to_pylist())])
    encoded = [find_latents(source, songs, overrides) for overrides in all_overrides]
    if latents and (missing_count := len(songs) - min(map(len, encoded))):
        raise InputError(f"{missing_count} songs have no latents. Run the target `latents` first.")
    if audio_rate is not None:
        check_rate(audio_rate)
        recordings = find_recordings(source, songs)
    tables = {name: source.table(name) for name in ("songs", "systems", "segments", "draws", "ratios")}
    tables["songs"] = _with_paths(tables["songs"], tables["songs"]["name"])  # Where the corpus was is nobody's concern.

    with stage_directory(target, last_name="manifests") as building:
        _copy_edits(tables["ratios"]["edit"].to_pylist(), building / "plugins")
        tables["transcriptions"] = _pack_notes(source, songs, building)
        beats = [beats_name(song["song_id"]) for song in songs]
        _copy(source, building, "beats", {name: name for name in beats})
        if latents:
            tables["latents"] = _pack_latents(source, encoded, building)
        if audio_rate is not None:
            tables["audio"] = _pack_audio(recordings, songs, audio_rate, building)
        for name, table in tables.items():
            write_table(table, manifest_path(building, name))
        (building / "README.md").write_text(data_card(Folder(building)), encoding="utf-8")


def _with_paths(table: pa.Table, paths: Any) -> pa.Table:
    return table.set_column(table.column_names.index("path"), "path", paths)


def _pack(folder: Path, kind: str, members: Iterable[tuple[str, bytes]]) -> None:
    with zipfile.ZipFile(archive_path(folder, kind), "w") as archive:
        for name, data in members:
            member = zipfile.ZipInfo(name)  # It has a fixed date, so that the same data give the same archive.
            member.external_attr = 0o644 << 16  # The permissions that it gets when it is unpacked.
            archive.writestr(member, data)


def _copy(source: Folder, folder: Path, kind: str, names: dict[str, str]) -> None:
    """`names` maps each file's name in the source to its name in the export."""
    _pack(folder, kind, ((new, source.read(old)) for old, new in names.items()))


def _copy_edits(edits: Iterable[str], folder: Path) -> None:
    """Copies the files of the plug-in edits that are drawn. The modules that those import are not followed."""
    for edit in set(edits).difference(BUILT_IN_EDITS):
        if not (plugin := plugins_of(EDIT).get(edit)):
            raise InputError(f"The manifests draw the edit {edit}. Name its file under `plugins`.")
        folder.mkdir(exist_ok=True)
        shutil.copyfile(plugin.path, folder / plugin.path.name)


def _pack_notes(source: Folder, songs: Songs, folder: Path) -> pa.Table:
    table = source.table("transcriptions").filter(pc.field("song_id").isin([song["song_id"] for song in songs]))
    names: dict[str, str] = {}
    uses: Counter[str] = Counter()
    for row in table.select(["song_id", "source", "path"]).to_pylist():
        if row["path"] not in names:
            stem = f"notes/{row['song_id']}/{row['source']}"
            uses[stem] += 1  # Systems that transcribe in different ways have several files for one source.
            names[row["path"]] = f"{stem}.parquet" if uses[stem] == 1 else f"{stem}.{uses[stem]}.parquet"
    _copy(source, folder, "notes", names)
    return _with_paths(table, pa.array([names[path] for path in table["path"].to_pylist()]))


def _pack_latents(source: Folder, encoded: list[dict[str, dict[str, Any]]], folder: Path) -> pa.Table:
    """`encoded` has the rows by song for each set of overrides, shared first. A file is packed once."""
    rows, names = [], dict[str, str]()
    for number, rows_by_song in enumerate(encoded, 1):
        for song_id, row in rows_by_song.items():
            if not row["reason"]:
                names.setdefault(row["path"], f"latents/{song_id}{f'.{number}' if number > 1 else ''}.npy")
            rows.append(row | {"song_id": song_id, "path": names.get(row["path"], "")})
    _copy(source, folder, "latents", names)
    return pa.Table.from_pylist(rows)


def _pack_audio(recordings: dict[str, Recording], songs: Songs, rate: int, folder: Path) -> pa.Table:
    rows: list[dict[str, Any]] = []
    progress = Progress(0, len(songs), "songs")

    def members() -> Iterator[tuple[str, bytes]]:
        with ThreadPoolExecutor(THREADS) as pool:
            for first in range(0, len(songs), 2 * THREADS):  # In batches, so that a slow disk cannot fill the memory.
                for row, data in pool.map(partial(_encode, recordings, rate), songs[first : first + 2 * THREADS]):
                    rows.append(row)
                    progress.reach(len(rows))
                    yield row["path"], data

    _pack(folder, "audio", members())
    return pa.Table.from_pylist(rows)


def _encode(recordings: dict[str, Recording], rate: int, song: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
    """A song's row of audio.parquet, and its FLAC file. A lossy file may decode beyond full scale, hence the gain."""
    audio = recordings[song["song_id"]].window(0, song["duration_s"], rate)
    gain, encoded = safe_gain(audio), io.BytesIO()
    soundfile.write(encoded, gain * audio.T, rate, "PCM_16", format="FLAC")
    row = {"song_id": song["song_id"], "path": f"audio/{song['song_id']}.flac", "rate": rate, "gain": gain}
    return row, encoded.getvalue()
