"""The floor that a cover must beat: the highest of basic-pitch's notes at every moment."""

from pathlib import Path

import numpy as np

from piano2pop.analysis.basic_pitch.piano import PianoTranscriber
from piano2pop.cover.lead_sheet import top_line
from piano2pop.notes.table import Notes


class Skyline(PianoTranscriber):
    def __call__(self, audio: np.ndarray) -> Notes:
        notes = super().__call__(audio)
        times_s = np.unique([notes.start, notes.end])
        top = top_line(notes, times_s)
        edges = np.flatnonzero(np.diff(top, prepend=0))
        line = Notes.of(times_s[edges[:-1]], times_s[edges[1:]], top[edges[:-1]], 80)
        return line[line.pitch > 0]


def load(settings: object, models: Path) -> Skyline:
    return Skyline(models)
