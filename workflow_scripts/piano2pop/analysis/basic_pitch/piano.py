"""Piano recordings to notes by basic-pitch at its own defaults, with velocities by rank."""

from pathlib import Path

import numpy as np

from piano2pop.analysis.basic_pitch import transcriber
from piano2pop.analysis.velocities import with_velocities
from piano2pop.config.schema import PianoRecordings, Transcription
from piano2pop.notes.table import Notes

STOCK = Transcription(
    model="basic_pitch",
    precision="float32",
    onset_threshold=0.5,
    frame_threshold=0.3,
    min_note_s=0.1277,
    gate_db=-40,
    mixtures={},
)


class PianoTranscriber:
    rate = transcriber.RATE

    def __init__(self, models: Path) -> None:
        self.transcriber = transcriber.load(STOCK, models)

    def __call__(self, audio: np.ndarray) -> Notes:
        notes = self.transcriber(audio, float(audio.std()) * 10 ** (STOCK.gate_db / 20))
        return with_velocities(notes, audio, self.rate)


def load(settings: PianoRecordings, models: Path) -> PianoTranscriber:
    return PianoTranscriber(models)
