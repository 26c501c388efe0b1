"""POP909's arrangements played by bands, with random instruments, grooves and levels."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from piano2pop.audio.decode import mono
from piano2pop.audio.render import render
from piano2pop.cover import chords
from piano2pop.cover.bars import Bars
from piano2pop.cover.performances import chords_at_steps, pop909_labels
from piano2pop.notes.export import Part, midi_bytes
from piano2pop.notes.midi import read_score
from piano2pop.notes.table import Notes

LEADS = (0, 4, 11, 16, 18, 21, 22, 24, 25, 26, 27, 29, 30, 40, 41, 48, 52, 53, 54, 56, 57, 60)
LEADS += (*range(64, 76), 79, 80, 81, 84, 85)
KEYS = (0, 0, 0, 1, 2, 4, 5, 7, 24, 25, 27, 46)
COMPING = (16, 17, 19, 24, 25, 27, 28, 29, 30, 48, 49, 50, 52, 61, 62, 81, 88, 89, 90)
KICKS = (
    (0, 4, 8, 12),
    (0, 8),
    (0, 8, 10),
    (0, 6, 8),
    (0, 10),
    (0, 6, 10),
    (0, 7, 8),
    (0, 3, 6, 10),
    (0, 8, 14),
    (0, 6),
)
STEP = np.arange(16)


@dataclass(frozen=True)
class Song:
    """Times are seconds."""

    tracks: dict[str, Notes]
    bars: Bars
    labels: list[tuple[float, int]]

    @classmethod
    def read(cls, folder: Path) -> Song:
        score = read_score(folder / f"{folder.name}.mid")
        tracks = {track.name: track.notes if track.name == "PIANO" else track.pressed for track in score.pitched}
        return cls(tracks, *pop909_labels(folder / "beat_midi.txt", folder / "chord_midi.txt", score.notes))

    def moved(self, clock, semitones: int) -> Song:
        """`clock` maps the old times to the new."""
        tracks = {
            name: Notes(clock(notes.start), clock(notes.end), notes.pitch + semitones, notes.velocity)
            for name, notes in self.tracks.items()
        }
        labels = [(float(clock(at_s)), int(chords.transposed(np.array(c), semitones))) for at_s, c in self.labels]
        return Song(tracks, Bars(clock(self.bars.beats_s), self.bars.beats), labels)


def arrange(song: Song, rng: np.random.Generator) -> dict[str, Part]:
    def part(notes: Notes, programs, velocities: tuple[int, int], channel: int) -> Part:
        velocity = rng.uniform(*velocities) * (notes.velocity / max(notes.velocity.sum(), 1) * len(notes)) ** 0.7
        return Part(replace(notes, velocity=velocity.clip(1, 127).astype(int)), int(rng.choice(programs)), channel)

    bars, harmony = song.bars, chords_at_steps(song.labels, song.bars)
    in_bar = np.arange(bars.steps) - bars.lines[:-1].repeat(4 * bars.beats)
    section = (np.arange(len(bars)) // 8).repeat(4 * bars.beats)

    def struck(pattern: np.ndarray, present: float, on_changes: bool = True) -> np.ndarray:
        """The steps of a one-bar pattern, in those eight-bar sections where its player is present."""
        hits = pattern[in_bar % 16] | (on_changes & (np.diff(harmony, prepend=0) != 0))
        return np.flatnonzero(hits & (harmony > 0) & (rng.random(section[-1] + 1) < present)[section])

    def held(steps: np.ndarray, pitches) -> Notes:
        ends = steps + np.minimum(np.diff(steps, append=bars.steps), 16) * rng.uniform(0.6, 1)
        rows = [(a, b, p) for a, b in zip(steps, ends, strict=True) for p in pitches(harmony[a])]
        return bars.timed(Notes.of(*np.reshape(rows, (-1, 3)).T, rng.integers(80, 100, len(rows))))

    kick = rng.random(16) < np.where(STEP % 8 == 0, 0.85, np.where(STEP % 2 == 0, 0.2, 0.07))
    kick = np.isin(STEP, KICKS[rng.integers(len(KICKS))]) if rng.random() < 0.7 else kick | (STEP == 0)
    kit = {
        int(rng.choice([35, 36])): (kick, 110),
        int(rng.choice([38, 38, 40, 39, 37])): (rng.random(16) < np.where(STEP % 8 == 4, 0.95, 0.03), 105),
        int(rng.choice([42, 42, 46, 51, 70])): (STEP % rng.choice([1, 2, 2, 4]) == 0, 70),
        int(rng.choice([54, 45, 47, 63, 75])): (rng.random(16) < 0.08, 65),
    }
    drummed, hits = rng.random(section[-1] + 1) < 0.85, []
    for key, (pattern, velocity) in kit.items():
        steps = struck(pattern, 1, on_changes=False)
        steps = steps[drummed[section[steps]] & (rng.random(len(steps)) < 0.97)]
        hits.append(Notes.of(steps, steps + 1, np.full(len(steps), key), velocity + rng.integers(-10, 10, len(steps))))
    if rng.random() < 0.7:  # The drummer marks phrases, with a fill and then a crash.
        phrases = bars.lines[:-1][:: rng.choice([4, 8])]
        phrases = phrases[(phrases > 4) & drummed[section[phrases]]]
        fills = (phrases[rng.random(len(phrases)) < 0.6, None] + np.arange(-4, 0)).ravel()
        hits.append(Notes.of(phrases, phrases + 4, np.full(len(phrases), rng.choice([49, 57])), 95))
        hits.append(Notes.of(fills, fills + 1, np.resize(rng.choice([38, 50, 47, 45, 43], 4), len(fills)), 95))
    low, voicing = rng.integers(28, 36), rng.integers(48, 58)
    bass = held(
        struck(kick | (STEP % rng.choice([2, 4, 8, 16]) == 0), 0.9),
        lambda chord: [low + ((chord - 1) // len(chords.QUALITIES) - low) % 12],
    )
    comping = held(
        struck(STEP % rng.choice([2, 3, 4, 6, 8, 16, 16]) == 0, 0.8),
        lambda chord: voicing + (np.flatnonzero(chords.TONES[chord]) - voicing) % 12,
    )
    parts = {
        "lead": part(song.tracks["MELODY"], LEADS, (85, 120), 0),
        "counter": part(song.tracks.get("BRIDGE", Notes.join([])), LEADS + KEYS, (55, 95), 1),
        "keys": part(song.tracks["PIANO"], KEYS, (55, 95), 2),
        "bass": part(bass, range(32, 40), (70, 115), 3),
        "comping": part(comping, COMPING, (40, 75), 4),
        "drums": part(bars.timed(Notes.merge(hits)), (0, 8, 16, 24, 25, 32), (60, 105), 9),
    }
    present = {"bass": 0.9, "comping": 0.6, "drums": 0.85}
    return {name: part for name, part in parts.items() if rng.random() < present.get(name, 1)}


def play(parts: dict[str, Part], duration_s: float, rate: int, soundfont: bytes) -> np.ndarray:
    cut = [part._replace(notes=part.notes.starting_in(0, duration_s).window(0, duration_s)) for part in parts.values()]
    return mono(render(midi_bytes(cut), duration_s, rate, soundfont))


def sing(melody: Notes, samples: int, rate: int, rng: np.random.Generator) -> np.ndarray:
    """A voice-like tone with glides, vibrato and formants, which no SoundFont has."""
    control_s = np.arange(0, samples / rate, 0.005)
    note = np.maximum(melody.start.searchsorted(control_s, side="right") - 1, 0)
    age_s, glide = control_s - melody.start[note], np.hanning(rng.integers(7, 25))
    pitch = melody.pitch[note] + rng.normal(0, 0.12, len(melody))[note]
    pitch = np.convolve(np.pad(pitch, len(glide), "edge"), glide / glide.sum(), "same")[len(glide) : -len(glide)]
    pitch += (
        rng.uniform(0.1, 0.6) * np.clip(3 * age_s - 0.5, 0, 1) * np.sin(2 * np.pi * rng.uniform(4.5, 6.5) * control_s)
    )
    level = np.clip(np.minimum(age_s, melody.end[note] + 0.04 - control_s) / 0.04, 0, 1)
    hertz, times_s = 440 * 2 ** ((pitch - 69) / 12), np.arange(samples) / rate
    phase = (2 * np.pi * (np.interp(times_s, control_s, hertz).cumsum() / rate % 1)).astype(np.float32)
    formants = rng.uniform((300, 900, 2300), (850, 2200, 3200), (len(melody), 3))[note]
    audio = np.zeros(samples, np.float32)
    for partial in range(1, 9):
        gain = level * (0.3 + np.exp(-(((partial * hertz[:, None] - formants) / 250) ** 2)).sum(axis=1)) / partial
        audio += np.interp(times_s, control_s, gain) * np.sin(partial * phase)
    return audio
