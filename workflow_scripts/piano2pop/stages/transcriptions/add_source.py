"""One row of `more_sources`, for each song of a shard: a second transcriber's notes, or those of a folder of MIDI."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from piano2pop.analysis.velocities import with_velocities
from piano2pop.analysis.vocals import INSTRUMENTAL
from piano2pop.config.schema import Transcription
from piano2pop.corpus.song import PIANO_READER_VERSION, Ingested
from piano2pop.engine.job import Job, Task
from piano2pop.models.backends import on_first_use
from piano2pop.notes.midi import read_midi
from piano2pop.notes.supplied import notes_or_reason
from piano2pop.stages.songs import Songs, song_key
from piano2pop.stages.transcribing import gate_rms, read_mix
from piano2pop.store.cache import Entry


@dataclass(frozen=True)
class Added:
    source: str
    supplied: bool
    unusable: str = ""  # Why the song has no such notes. The source is then missing, and the song stays.


def tasks(
    job: Job, settings: Transcription | None, midi: dict[str, str], songs: Songs, notes: dict[str, Entry[None]]
) -> Iterator[Task[Added]]:
    """`midi` has the path of each song's file. With `settings` there are none, and the instrumental is transcribed."""
    source, file = job.variant, f"{job.variant}.parquet"

    def take(song_id: str, song: Ingested, folder: Path) -> Added:
        path = job.checked(midi[song_id]) if song_id in midi else None
        played, reason = notes_or_reason(path, read_midi)
        if path:
            job.checked(path)  # A file that changed meanwhile must not be filed under this key.
        played.window(0, song.duration_s).write(folder / file)
        return Added(source, supplied=True, unusable=reason)

    if not settings:
        for song_id, song in songs.items():
            content = job.files[midi[song_id]] if song_id in midi else None
            key = song_key(job, song, [source, content, PIANO_READER_VERSION], read=[])
            yield Task(song_id, key, partial(take, song_id, song.facts))
        return

    transcriber = on_first_use("transcription", settings, job.models)

    def transcribe(song_id: str, song: Ingested, folder: Path) -> Added:
        rate = transcriber().rate
        mix = read_mix(song, job.runtime.songs, notes[song_id].file_if_any(INSTRUMENTAL), rate)
        with_velocities(transcriber()(mix, gate_rms(mix, settings)), mix, rate).write(folder / file)
        return Added(source, supplied=False)

    for song_id, song in songs.items():
        key = song_key(job, song, source, read=[notes[song_id].digests.get(INSTRUMENTAL)])
        yield Task(song_id, key, partial(transcribe, song_id, song.facts))
