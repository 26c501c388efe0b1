"""Measures one system's windows: each production alone, and together with its piano."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from piano2pop.audio.decode import mono, resample
from piano2pop.audio.flac import read_flac, read_flac_mono
from piano2pop.audio.loudness import at_loudness
from piano2pop.config.schema import APA_SETS, Embedding, Separation
from piano2pop.engine.job import Job, Task
from piano2pop.evaluation import excerpts
from piano2pop.evaluation.excerpts import DEMO, PIANO, PRODUCTION, Excerpt
from piano2pop.evaluation.features import (
    MEASURE_LUFS,
    chroma_match,
    pair_embeddings,
    production_embeddings,
    separated_shares,
    spectral_shape_db,
)
from piano2pop.evaluation.pairings import pairings
from piano2pop.models.backends import on_first_use
from piano2pop.notes.table import Notes
from piano2pop.store.cache import Entry
from piano2pop.store.files import write_table

MEASURES = "measures.parquet"


@dataclass(frozen=True)
class Measured:
    table: str  # The run that was measured, or "references".
    system: str
    condition: str


def tasks(
    job: Job,
    separation: Separation,
    embedding: Embedding,
    references: list[Entry[Excerpt]],
    made: list[Entry[Excerpt]],
    separated_s: float | None = None,
) -> Iterator[Task[None]]:
    separator = on_first_use("separation", separation, job.models)
    embedder = on_first_use("embedding", embedding, job.models)

    def alone(production: Entry[Excerpt], folder: Path) -> None:
        rows, centres = [], []
        for audio, rate in map(read_flac, excerpts.files(production, PRODUCTION)):
            levelled = at_loudness(audio, rate, MEASURE_LUFS)
            centre = levelled if audio.ndim == 1 else at_loudness(mono(audio), rate, MEASURE_LUFS)
            centres.append(resample(centre, rate, embedder().rate))
            rows.append(
                {
                    "shape": spectral_shape_db(centre, rate),
                    "silent": levelled is audio,  # `at_loudness` returns audio without a loudness unchanged.
                    **separated_shares(separator(), levelled, rate, separated_s),
                }
            )
        _write("production", production_embeddings(embedder(), centres), rows, folder)

    def together(production: Entry[Excerpt], piano: Entry[Excerpt], folder: Path) -> None:
        rows, pairs, rate = [], [], embedder().rate
        demos, recordings = excerpts.files(piano, DEMO), excerpts.files(piano, PIANO)
        for number, path in enumerate(excerpts.files(production, PRODUCTION)):
            window = number % len(demos)  # Another song's piano may have fewer.
            audio, demo = read_flac_mono(path, rate), Notes.read(demos[window])
            heard = (
                read_flac_mono(recordings[window], rate)
                if recordings
                else excerpts.render_piano(demo, len(audio) / rate, rate)
            )
            pairs.append((heard, audio))
            rows.append(chroma_match(audio, rate, demo))
        _write("mix", pair_embeddings(embedder(), pairs), rows, folder)

    for system, condition, production, piano in pairings(made, excerpts.pianos(references)):
        heard, labels = excerpts.digests(production, PRODUCTION), Measured(job.variant, system, condition)
        if system not in APA_SETS:
            yield Task(production.song_id, job.key_for(heard), partial(alone, production), labels)
        if piano:
            key = job.key_for(heard, excerpts.digests(piano, PIANO, DEMO))
            yield Task(production.song_id, key, partial(together, production, piano), labels)


def _write(column: str, embeddings: list[np.ndarray], rows: list[dict[str, Any]], folder: Path) -> None:
    """Each window's row, with its embedding as the first column."""
    rows = [{column: embedding} | row for embedding, row in zip(embeddings, rows, strict=True)]
    if not all(np.isfinite(value).all() for row in rows for value in row.values()):
        raise FloatingPointError("a measure is not finite")
    write_table(pa.Table.from_pylist(rows), folder / MEASURES)
