"""The lead sheet that the band and the pianist both play from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from piano2pop.notes.table import Notes

SCALES = {"major": (0, 2, 4, 5, 7, 9, 11), "minor": (0, 2, 3, 5, 7, 8, 10)}
DEGREES = {"major": (0, 1, 2, 3, 4, 5), "minor": (0, 2, 3, 4, 5, 6)}  # All but the diminished triad.
GROOVES = {"rock": (104, 140), "dance": (116, 130), "ballad": (84, 100), "funk": (92, 112), "shuffle": (96, 124)}
MELODY_RHYTHMS = (
    (0, 1, 2, 3), (0, 1.5, 2, 3), (0, 0.5, 1, 2, 3.5), (0, 2, 2.5, 3), (0.5, 1, 1.5, 2.5), (0, 1.5, 3), (0, 1, 1.5, 2),
)  # fmt: skip
LEAD_IN_S = 0.25
TAIL_S = 1.0


class Event(NamedTuple):
    beat: float
    beats: float
    pitch: int
    velocity: int


@dataclass(frozen=True)
class LeadSheet:
    tonic: int
    mode: str
    tempo_bpm: int
    groove: str
    chords: list[tuple[int, int, int]]  # for each bar, the pitch classes of root, third and fifth
    melody: list[Event]

    @property
    def duration_s(self) -> float:
        return float(self.seconds(np.array(4.0 * len(self.chords)))) + TAIL_S

    def seconds(self, beats: np.ndarray) -> np.ndarray:
        off_beat = 2 / 3 if self.groove == "shuffle" else 0.5
        return LEAD_IN_S + (beats // 1 + np.interp(beats % 1, (0, 0.5, 1), (0, off_beat, 1))) * 60 / self.tempo_bpm

    def perform(self, events: list[Event], rng: np.random.Generator, jitter_s: float) -> Notes:
        beat, beats, pitch, velocity = np.array(events).T
        late_s = rng.normal(0, jitter_s, len(beat))
        start_s = self.seconds(beat) + late_s
        end_s = np.maximum(self.seconds(beat + beats) + late_s - 0.03, start_s + 0.04)
        return Notes.of(start_s, end_s, pitch, np.clip(velocity + rng.normal(0, 5, len(beat)), 20, 127))


def above(pitch_class: int, lowest: int) -> int:
    """The first pitch of a class at or above `lowest`."""
    return lowest + (pitch_class - lowest) % 12


def write_lead_sheet(bars: int, rng: np.random.Generator) -> LeadSheet:
    tonic, mode, groove = int(rng.integers(12)), str(rng.choice(list(SCALES))), str(rng.choice(list(GROOVES)))
    scale = [(tonic + step) % 12 for step in SCALES[mode]]
    degrees: list[int] = []
    while len(degrees) < bars:
        degrees += [degree for degree in rng.permutation(DEGREES[mode]).tolist() if [degree] != degrees[-1:]][:4]
    chords = [(scale[d], scale[(d + 2) % 7], scale[(d + 4) % 7]) for d in degrees[:bars]]

    melody, pitch = [], above(tonic, 67)
    rhythms = [MELODY_RHYTHMS[i] for i in rng.choice(len(MELODY_RHYTHMS), 3, replace=False)]
    for bar, chord in enumerate(chords):
        rhythm = rhythms[rng.integers(3)]
        for beat, following in zip(rhythm, [*rhythm[1:], 4], strict=True):
            allowed = chord if beat % 2 == 0 or following - beat > 1 else scale
            pitches = np.array([p for p in range(65, 85) if p % 12 in allowed])
            pitch = int(pitches[np.abs(pitches - pitch - rng.normal(0, 3)).argmin()])
            melody.append(Event(4 * bar + beat, following - beat, pitch, 92))
    return LeadSheet(tonic, mode, int(rng.integers(*GROOVES[groove])), groove, chords, melody)
