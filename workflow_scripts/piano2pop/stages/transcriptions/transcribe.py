"""Transcribes each song of a shard: the baseline, and each mixture of its stems."""

import operator
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path

import numpy as np

from piano2pop.analysis.stems import Separated, read_mono_stems
from piano2pop.analysis.velocities import with_velocities
from piano2pop.analysis.vocals import remove_vocals
from piano2pop.audio.decode import fit_length, mono
from piano2pop.config.schema import BASELINE, Separation, Transcription, Vocals
from piano2pop.corpus.song import Ingested, Song
from piano2pop.engine.job import Job, Task
from piano2pop.models.backends import on_first_use
from piano2pop.stages.separating import StemMaker
from piano2pop.stages.songs import Songs, song_key
from piano2pop.stages.transcribing import gate_rms, read_mix
from piano2pop.store.cache import Entry


@dataclass(frozen=True)
class Transcribed:
    transcribed: list[str]  # The sources that the user did not supply.
    vocal_share: float | None = None  # This and the next are unknown unless the separator has a vocal stem.
    vocals_removed: bool | None = None


def tasks(
    job: Job,
    settings: Transcription,
    vocals: Vocals,
    separation: Separation,
    songs: Songs,
    stems: dict[str, Entry[Separated]],
) -> Iterator[Task[Transcribed]]:
    corpus, stem_maker = job.runtime.songs, StemMaker(job, separation)
    transcriber = on_first_use("transcription", settings, job.models)

    def transcribe(
        song: Song, separated: Entry[Separated], without_vocals: Path | None, sources: list[str], folder: Path
    ) -> None:
        rate = transcriber().rate
        mix = read_mix(song, corpus, without_vocals, rate)
        if song.has_stems:
            parts = {name: mono(stem) for name, stem in song.read_stems(corpus, rate).items()}
        else:
            mixed = {name for source in sources for name in settings.mixtures.get(source, ())}
            parts = read_mono_stems(separated, mixed, rate)
        gate = gate_rms(mix, settings)
        for source in sources:
            chosen = (fit_length(parts[name], len(mix)) for name in settings.mixtures.get(source, ()) if name in parts)
            audio = mix if source == BASELINE else reduce(operator.iadd, chosen, np.zeros_like(mix))
            with_velocities(transcriber()(audio, gate), audio, rate).write(folder / f"{source}.parquet")

    def make(song: Entry[Ingested], folder: Path) -> Transcribed:
        for name in song.sizes:  # The notes that the user supplied.
            shutil.copyfile(song.file(name), folder / name)
        wanted = [source for source in (BASELINE, *settings.mixtures) if f"{source}.parquet" not in song.sizes]
        with stem_maker.at_hand(song.facts, stems[song.song_id]) as separated:
            without_vocals = remove_vocals(song.facts, corpus, separated, vocals, folder)
            if wanted:
                transcribe(song.facts, separated, without_vocals, wanted, folder)
        if separated.facts.vocal_share is None:
            return Transcribed(wanted)
        return Transcribed(wanted, separated.facts.vocal_share, bool(without_vocals))

    for song_id, song in songs.items():
        yield Task(song_id, song_key(job, song, own=song.digests), partial(make, song))
