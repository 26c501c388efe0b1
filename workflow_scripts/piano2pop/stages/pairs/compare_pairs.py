"""Compares each piano cover with its song: their lengths, their keys, and where each moment of one is in the other."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from piano2pop.analysis.vocals import INSTRUMENTAL, read_instrumental
from piano2pop.audio.decode import channel_agreement, mixed_down, mono
from piano2pop.config.schema import Ingest
from piano2pop.corpus.pairs import Pair
from piano2pop.corpus.probe import SILENT_RMS, decode_whole
from piano2pop.corpus.scan import is_midi, printable, song_id
from piano2pop.corpus.song import PIANO_READER_VERSION
from piano2pop.engine.digests import readable_digest
from piano2pop.engine.job import Job, Task
from piano2pop.errors import BadSong, InputError
from piano2pop.evaluation.alignment import RATE, align
from piano2pop.evaluation.choice import Match, Paired
from piano2pop.evaluation.excerpts import render_piano
from piano2pop.evaluation.windows import WARP, on_song_time, played_identity
from piano2pop.notes.midi import read_midi
from piano2pop.stages.manifests.catalog import CATALOG
from piano2pop.stages.songs import Songs
from piano2pop.store.cache import Entry
from piano2pop.store.files import read_table

IN_TIME_S = 0.1  # Two encodings of one file start this close together, so a pair's times hold for both.


def tasks(
    job: Job, limits: Ingest, pairs: list[Pair], catalog: Entry[None], songs: Songs, notes: dict[str, Entry[None]]
) -> Iterator[Task[Match] | Entry[Paired]]:
    known = {row["song_id"]: row for row in read_table(catalog.file(CATALOG)).to_pylist()}

    def compare(pair: Pair, song: str, folder: Path) -> Match:
        path = job.checked(pair.piano) if pair.piano in job.files else Path(pair.piano)
        try:
            piano, piano_s, reader_version = _read_piano(path, limits.max_duration_s, pair)
        except InputError as error:  # A bad piano is a decision about its pair, however many there are.
            return Match(unusable=f"bad piano: {str(error).replace(pair.piano, 'it')}")
        if pair.aligned:
            return Match(piano_s=piano_s, reader_version=reader_version)
        audio = read_instrumental(songs[song].facts, job.runtime.songs, notes[song].file_if_any(INSTRUMENTAL), RATE)
        found = align(piano, mono(audio))
        np.save(folder / WARP, np.array([found.piano_s, found.song_s]))
        return Match(
            piano_s=piano_s, semitones=found.semitones, confidence=found.confidence, reader_version=reader_version
        )

    def task(pair: Pair) -> Task[Match] | Entry[Paired]:
        def rejected(song: str, reason: str) -> Entry[Paired]:
            return Entry(song, reason=reason, stored=asdict(Paired(pair=pair)))

        if pair.gone:
            return rejected("", f"video gone: there is no file of {pair.gone}")
        if not (pair.song and pair.piano):
            return rejected("", f"no {'piano' if pair.song else 'song'}: no file is named alike")
        row = known[song_id(pair.song)]
        offset_s = row["duplicate_offset_s"] or 0
        row = known.get(row["duplicate_of"], row)
        song = row["song_id"]
        if row["split"] == "train":
            return rejected(song, f"in training: the corpus has it as {row['name']}")
        if row["reason"]:
            return rejected(song, f"song skipped: {row['reason']}")
        if abs(offset_s) > IN_TIME_S and (pair.aligned or pair.starts_s):
            return rejected(song, f"duplicate: its times do not fit {row['name']}, the copy of its song that is kept")
        if not (played := readable_digest(pair.piano)):
            return rejected(song, f"bad piano: {printable(pair.piano)} is unreadable")
        heard = row["audio"], notes[song].digests.get(INSTRUMENTAL), played_identity(played, pair.trims_s)
        key = job.key_for(*heard, pair.aligned)
        return Task(song, key, partial(compare, pair, song), Paired(pair=pair, piano_digest=played))

    return map(task, pairs)


def _read_piano(path: Path, limit_s: float, pair: Pair) -> tuple[np.ndarray, float, int | None]:
    """Its audio and length on the song's time, and `Match.reader_version`. MIDI is rendered only for aligning."""
    if is_midi(path.name):
        notes = read_midi(path)
        if (end_s := float(notes.end.max())) > limit_s:
            raise BadSong(f"too long: over the limit of {limit_s:g} s")
        return np.empty(0) if pair.aligned else render_piano(notes, end_s + 1, RATE), end_s, PIANO_READER_VERSION
    audio, rate = decode_whole(path, 0, limit_s)
    reader_version = PIANO_READER_VERSION if len(audio) == 2 and channel_agreement(audio) < 0 else None
    audio = on_song_time(audio, rate, pair.trims_s)
    if not audio.size or audio.std() < SILENT_RMS:
        raise BadSong("silent")
    return mixed_down(audio, rate, RATE), audio.shape[1] / rate, reader_version
