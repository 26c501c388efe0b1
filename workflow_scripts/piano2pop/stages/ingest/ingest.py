"""Checks each song of a shard, and names its audio by content."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from piano2pop.config.schema import Ingest
from piano2pop.corpus.listing import Listed
from piano2pop.corpus.migration import find_released_identity, has_polarity_changed
from piano2pop.corpus.probe import probe
from piano2pop.corpus.song import Part
from piano2pop.engine.digests import readable_digest
from piano2pop.engine.job import Job, Task
from piano2pop.errors import BadSong, InputError
from piano2pop.notes.midi import read_midi
from piano2pop.store.cache import Entry
from piano2pop.store.files import digest


@dataclass(frozen=True)
class Probed:
    """What decoding a song tells. With Hashed it makes up `Ingested`, which is how later stages read it."""

    audio: str
    duration_s: float
    fingerprint: str


@dataclass(frozen=True)
class Hashed(Listed):
    digests: dict[str, str]  # The digest of each audio file.
    supplied_digests: dict[str, str]
    content: str  # One digest of the audio and MIDI files, which their names do not enter.


def tasks(job: Job, limits: Ingest, listing: dict[str, Listed]) -> Iterator[Task[Probed] | Entry[Listed]]:
    runtime = job.runtime

    def make(song: Listed, content: str, folder: Path) -> Probed:
        try:
            parts = [Part(*part) for part in song.parts]
            probed = Probed(**probe(runtime.songs, parts, limits))
            released = find_released_identity(job.cache, job.recipe, content)
            if released and released["audio"] != probed.audio and not has_polarity_changed(runtime.songs, parts):
                probed = Probed(**released)
            for source, path in song.midi_paths(runtime).items():
                try:
                    notes = read_midi(Path(path))
                except InputError as error:
                    raise BadSong(f"bad MIDI: {str(error).replace(str(Path(path)), f'its {source}')}") from None
                notes.window(0, probed.duration_s).write(folder / f"{source}.parquet")
            return probed
        finally:
            for path in song.users_files(runtime):  # A file that changed meanwhile must not be filed under this key.
                job.checked(path)

    def hashed(paths: dict[str, str]) -> dict[str, str]:
        """The demo's files did not exist when the run was planned."""
        return {name: job.files[path] if path in job.files else readable_digest(path) for name, path in paths.items()}

    for song_id, song in listing.items():
        audio, midi = hashed(song.audio_paths(runtime)), hashed(song.midi_paths(runtime))
        supplied = hashed(song.supplied_paths(runtime))
        if not all([*audio.values(), *midi.values(), *supplied.values()]):
            yield Entry(song_id, reason="unreadable: a broken link, or no permission to read it", stored=vars(song))
            continue
        content = digest([[(audio[file], stream, stem) for file, stream, stem in song.parts], midi])
        labels = Hashed(**vars(song), digests=audio, supplied_digests=supplied, content=content)
        yield Task(song_id, job.key_for(content), partial(make, song, content), labels)
