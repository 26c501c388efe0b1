"""What the stages that work song by song have in common."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from piano2pop.corpus.song import Ingested
from piano2pop.engine.job import Job, Task
from piano2pop.store.cache import Entry

Songs = dict[str, Entry[Ingested]]


def song_key(job: Job, song: Entry[Ingested], own: Any = None, read: Sequence[str | None] | None = None) -> str:
    """A song's key starts at its decoded audio, so a name or a folder never enters it.

    It takes in the song's key in every other stage that the job reads, unless `read` names less. `own` is anything
    else of this song's that shapes the result, such as a file that the user supplied.
    """
    return job.key_for(song.facts.audio, own, job.read_keys.get(song.song_id, []) if read is None else read)


def each_song[Facts](job: Job, songs: Songs, make: Callable[[Entry[Ingested], Path], Facts]) -> Iterator[Task[Facts]]:
    """`make` is given a song and the folder to fill."""
    for song_id, song in songs.items():
        yield Task(song_id, song_key(job, song), partial(make, song))
