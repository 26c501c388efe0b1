"""Makes from an export the entries that training reads, just as the stages that it stands for would have left them.

So one code trains from a corpus and from an export, and both give the same run under the same name.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa

from piano2pop.config.sweeps import NO_OVERRIDES
from piano2pop.dataset.folder import Folder, archive_path
from piano2pop.dataset.manifests import find_latents, usable_songs
from piano2pop.dataset.trainable import get_exported_latent_overrides, tables_for
from piano2pop.draws.sources import SUFFIX
from piano2pop.engine.job import Job, Task
from piano2pop.stages.ingest.mark_songs import Marked
from piano2pop.stages.manifests.catalog import CATALOG
from piano2pop.stages.manifests.cut_segments import SEGMENTS
from piano2pop.stages.train.encode_latents import LATENTS
from piano2pop.store.cache import Entry
from piano2pop.store.files import write_table


def tasks(job: Job) -> Iterator[Task[None] | Entry[None]]:
    """The variants are `catalog.SYSTEM`, `notes.SYSTEM` and `latents[.SYSTEM]`, whose entries hold the landmarks."""
    assert job.runtime.export
    export, (part, _, system) = Folder(job.runtime.export), job.variant.partition(".")
    if part == "catalog":
        yield Task("", job.key, partial(_write_catalog, export, system))
        return
    content = job.files[str(archive_path(job.runtime.export, part))]

    def task(song_id: str, members: dict[str, str], labels: Marked | None = None) -> Task[None]:
        return Task(song_id, job.key_for(content, members), partial(_extract, export, members), labels)

    if part == "notes":
        for song_id, files in tables_for(export, system).note_files().items():
            yield task(song_id, {source + SUFFIX: name for source, name in files.items()})
        return
    overrides = get_exported_latent_overrides(export, system) if system else NO_OVERRIDES
    encoded = find_latents(export, usable_songs(export), overrides)
    for song in export.table("songs", "song_id", "reason").to_pylist():
        row = encoded.get(song["song_id"], song)
        if row["reason"]:
            yield Entry(song["song_id"], reason=row["reason"])
        else:
            yield task(song["song_id"], {LATENTS: row["path"]}, Marked(row["audio"], row["landmarks"]))


def _write_catalog(export: Folder, system: str, folder: Path) -> None:
    songs, encoded = export.table("songs"), find_latents(export, usable_songs(export))
    fingerprints = [encoded.get(song_id, {}).get("fingerprint") for song_id in songs["song_id"].to_pylist()]
    write_table(songs.append_column("fingerprint", pa.array(fingerprints)), folder / CATALOG)
    write_table(tables_for(export, system).segments, folder / SEGMENTS)


def _extract(export: Folder, members: dict[str, str], folder: Path) -> None:
    for name, member in members.items():
        (folder / name).write_bytes(export.read(member))
