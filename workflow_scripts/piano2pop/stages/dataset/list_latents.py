"""Says where each song's latents are, so that `Dataset` and an export can find them."""

from pathlib import Path

import pyarrow as pa

from piano2pop.engine.job import Job
from piano2pop.stages.manifests.catalog import CATALOG
from piano2pop.stages.train.encode_latents import LATENTS
from piano2pop.store.cache import Entry
from piano2pop.store.files import read_table, write_table


def write(
    job: Job,
    models: dict[str, str],
    catalog: Entry[None],
    latents: list[Entry[None]],
    marked: dict[str, Entry[None]],
    folder: Path,
) -> None:
    """`models` maps each set of overrides to its encoder. `latents` has each song's entries, sorted by those.

    The fingerprints and landmarks are listed too, since a run that is trained from an export must record them.
    """
    rows, entries_by_song = [], dict[str, list[Entry[None]]]()
    for entry in latents:
        entries_by_song.setdefault(entry.song_id, []).append(entry)
    columns = ["song_id", "status", "audio", "vocals_removed", "fingerprint"]
    for song in read_table(catalog.file(CATALOG), columns).to_pylist():
        if song.pop("status") == "ok":
            song["landmarks"] = marked[song["song_id"]].stored.get("landmarks")
            for overrides, entry in zip(sorted(models), entries_by_song[song["song_id"]], strict=True):
                path = (entry.folder / LATENTS).relative_to(job.results).as_posix() if entry.ok else ""
                own = {"overrides": overrides, "model": models[overrides], "path": path, "reason": entry.reason}
                rows.append(song | own)
    write_table(pa.Table.from_pylist(rows), folder / "manifests" / "latents.parquet")
