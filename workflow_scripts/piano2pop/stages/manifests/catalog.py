"""Joins the shards: one row for each song, with duplicates skipped and the split made."""

from pathlib import Path

import pyarrow as pa

from piano2pop.config.schema import Split
from piano2pop.corpus.catalog import assign_splits, find_leaked_evaluation_songs
from piano2pop.corpus.copies import find_copies, link_songs
from piano2pop.corpus.flags import FLAG_COLUMNS, song_flags
from piano2pop.corpus.listing import Listed
from piano2pop.corpus.scan import printable
from piano2pop.corpus.song import Ingested, combine_file_digests
from piano2pop.engine.job import Job
from piano2pop.engine.tasks import check_some_are_left, count_reasons
from piano2pop.errors import InputError
from piano2pop.stages.beats.track_beats import BEATS
from piano2pop.stages.ingest.match_songs import Matches
from piano2pop.stages.manifests.cut_segments import SEGMENTS
from piano2pop.store.cache import Entry
from piano2pop.store.files import read_table, write_table

CATALOG = "catalog.parquet"
SONG_COLUMNS = pa.schema(
    dict.fromkeys(["song_id", "name"], pa.string())
    | {"duration_s": pa.float64()}
    | dict.fromkeys(["split", "status", "reason", "bars_from"], pa.string())
    | {"tempo_bpm": pa.float64(), "beats_per_bar": pa.int64()}
    | {"vocal_share": pa.float64(), "vocals_removed": pa.bool_()}
    | FLAG_COLUMNS
    | dict.fromkeys(["audio", "files_digest", "duplicate_of", "outside", "fingerprint"], pa.string())
    | {"duplicate_offset_s": pa.float64()}
)


def write(
    job: Job,
    settings: Split,
    artists: dict[str, str],
    sides: dict[str, str],
    excluded: set[str],
    gone: int,
    songs: list[Entry[Ingested]],
    notes: dict[str, Entry[None]],
    beats: dict[str, Entry[None]],
    cuts: dict[str, Entry[None]],
    matched: Entry[Matches],
    folder: Path,
) -> None:
    """`gone` counts the videos of the track list that have no file."""
    listed = {entry.song_id: entry.facts_as(Listed) for entry in songs}
    songs = sorted(songs, key=lambda entry: listed[entry.song_id].name)
    reasons = {entry.song_id: cuts[entry.song_id].reason for entry in songs}
    check_some_are_left(list(reasons.values()), job.runtime.max_skipped_share, "corpus")

    usable = {entry.song_id: entry.facts for entry in songs if not reasons[entry.song_id]}
    copies = find_copies(usable, matched.facts.matches, sides)
    ingested = {entry.song_id: entry.facts for entry in songs if entry.ok}
    links = link_songs(ingested, matched.facts.matches)
    kept_ids = [song_id for song_id in usable if song_id not in copies]
    side_of = assign_splits(ingested, kept_ids, links, artists, sides, settings)
    copies |= find_leaked_evaluation_songs(side_of, links)
    for song_id, copy in copies.items():
        side_of.pop(song_id, None)
        relation = "an album that holds" if copy.is_album else "the same recording as"
        reasons[song_id] = f"duplicate: {relation} {printable(usable[copy.kept].name)}"
    kept = {song_id: song for song_id, song in usable.items() if song_id not in copies}
    # Excluded songs take part in the split and only then leave it, so that no other song moves.
    for song_id in [song_id for song_id, song in kept.items() if song.name in excluded]:
        reasons[song_id] = "excluded"
        del kept[song_id], side_of[song_id]
    if not kept:
        raise InputError("exclude: every usable song is excluded.")

    rows = []
    for entry in songs:
        song_id, row = entry.song_id, dict(entry.stored)
        if song_id in usable:  # The facts of its transcription and its beats are columns of the same names.
            row |= notes[song_id].stored | beats[song_id].stored
            row["files_digest"] = combine_file_digests(usable[song_id].digests.values())
            row |= song_flags(read_table(beats[song_id].file(BEATS)), read_table(cuts[song_id].file(SEGMENTS)))
        row |= {"song_id": song_id, "name": printable(listed[song_id].name), "split": side_of.get(song_id)}
        row |= {"status": "skipped" if reasons[song_id] else "ok", "reason": reasons[song_id]}
        if song_id in copies:
            row |= {"duplicate_of": copies[song_id].kept, "duplicate_offset_s": round(copies[song_id].offset_s, 2)}
        rows.append({"duplicate_of": ""} | row | {"outside": printable(listed[song_id].outside)})
    write_table(pa.Table.from_pylist(rows, SONG_COLUMNS), folder / CATALOG)

    hours = sum(song.duration_s for song in kept.values()) / 3600
    job.summary.append(f"The corpus has {len(kept)} usable songs, {hours:.2f} h of music.")
    if moved := [song.name for song_id, song in kept.items() if sides.get(song.name) not in (None, side_of[song_id])]:
        names = ", ".join(map(printable, moved))
        job.summary.append(f"Moved from validation to train, because they are linked to a training song: {names}.")
    if gone:
        job.summary.append(f"{gone:,} videos of the track list have no file.")
    if len(kept) < len(songs):
        job.summary.append(f"Skipped {len(songs) - len(kept)}: {count_reasons(reasons.values())}.")
