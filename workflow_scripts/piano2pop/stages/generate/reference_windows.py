"""The windows that need no trained model: the real ones, and the pianos, which are also the control."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from piano2pop.analysis.vocals import INSTRUMENTAL, read_instrumental
from piano2pop.audio.decode import decode, mixed_down, resample
from piano2pop.audio.stretch import stretch
from piano2pop.config.schema import BASELINE, Latents, PianoRecordings
from piano2pop.corpus.scan import is_midi
from piano2pop.engine.job import Job, Task
from piano2pop.evaluation.excerpts import PIANO, Excerpt, as_compared, render_piano, write_audio, write_demos
from piano2pop.evaluation.windows import AS_IT_IS, REAL_PIANO, WARP, EvaluationSet, HeldOut, on_song_time
from piano2pop.models.backends import on_first_use
from piano2pop.notes.midi import read_midi
from piano2pop.notes.table import Notes
from piano2pop.stages.songs import Songs
from piano2pop.store.cache import Entry
from piano2pop.store.files import digest

BASELINE_NOTES = f"{BASELINE}.parquet"


def tasks(
    job: Job,
    latents: Latents,
    recordings: PianoRecordings,
    chosen: Entry[EvaluationSet],
    pairs: list[Entry[None]],
    songs: Songs,
    notes: dict[str, Entry[None]],
) -> Iterator[Task[None]]:
    codec = on_first_use("latents", latents, job.models)
    compared = partial(as_compared, codec, latents.model)
    transcriber = on_first_use("piano_recordings", recordings, job.models)
    alignments = {entry.key: entry for entry in pairs}
    reader_versions = {entry.stored["piano_digest"]: entry.stored.get("reader_version") for entry in pairs if entry.ok}

    def real(song: HeldOut, warp: str, folder: Path) -> None:
        """With a `warp`, each window is stretched to keep time with the piano's."""
        rate, without_vocals = codec().rate, notes[song.song_id].file_if_any(INSTRUMENTAL)
        audio = read_instrumental(songs[song.song_id].facts, job.runtime.songs, without_vocals, rate)
        cut = song.cut_audio(audio, rate)
        if warp:
            piano_s, song_s = np.load(alignments[warp].file(WARP))
            clocks = (partial(_in_song_s, piano_s - start_s, song_s) for start_s in song.starts_s)
            cut = [stretch(audio, rate, clock, song.length_s) for clock in clocks]
        write_audio(folder, map(compared, cut), rate)

    def piano(song: HeldOut, condition: str, folder: Path) -> None:
        rate, recording = codec().rate, None
        if condition != REAL_PIANO:
            played = Notes.read(notes[song.song_id].file(BASELINE_NOTES))
        elif is_midi(song.piano):
            played = read_midi(song.piano_path())
        else:
            audio, own_rate = decode(song.piano_path())
            audio = on_song_time(audio, own_rate, song.trims_s)
            played = transcriber()(mixed_down(audio, own_rate, transcriber().rate))
            recording = resample(audio, own_rate, rate)
        demos = song.cut(played)
        heard: list[np.ndarray] = (
            [render_piano(demo, song.length_s, rate) for demo in demos]
            if recording is None
            else song.cut_audio(recording, rate)
        )
        write_demos(folder, demos)
        write_audio(folder, heard, rate, PIANO)
        write_audio(folder, map(compared, heard), rate)

    for song in chosen.facts.songs:
        digests = notes[song.song_id].digests
        key = job.key_for(song.identity, songs[song.song_id].facts.audio, digests.get(INSTRUMENTAL))
        yield Task(song.song_id, key, partial(real, song, ""), Excerpt("real"))
        if song.warp == AS_IT_IS:
            yield Task(song.song_id, key, partial(real, song, ""), Excerpt("aligned"))
        elif song.warp:
            key = digest([key, alignments[song.warp].digests[WARP]])
            yield Task(song.song_id, key, partial(real, song, song.warp), Excerpt("aligned"))
        for condition in song.conditions:
            played = song.piano_identity if condition == REAL_PIANO else digests[BASELINE_NOTES]
            key = job.key_for(song.identity, played)
            if condition == REAL_PIANO and (reader_version := reader_versions.get(song.piano_digest)):
                key = digest([key, reader_version])
            yield Task(song.song_id, key, partial(piano, song, condition), Excerpt("passthrough", condition))


def _in_song_s(piano_s: np.ndarray, song_s: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    """Past either end of the alignment, the two keep the same speed."""
    return times_s + np.interp(times_s, piano_s, song_s - piano_s)
