"""The band's arrangement of a lead sheet, as General MIDI parts named after the stems."""

import numpy as np

from piano2pop.demo.song import Event, LeadSheet, above
from piano2pop.notes.export import Part

KICK, SNARE, CLAP, HAT, OPEN_HAT, CRASH, RIDE = 36, 38, 39, 42, 46, 49, 51
TOMS = (50, 47, 45, 43)
QUARTERS, EIGHTHS, SIXTEENTHS = (tuple(np.arange(0, 4, step).tolist()) for step in (1, 0.5, 0.25))
OFF_BEATS = (0.5, 1.5, 2.5, 3.5)
DRUMS: dict[str, dict[int, tuple[float, ...]]] = {
    "rock": {KICK: (0, 2, 2.5), SNARE: (1, 3), HAT: EIGHTHS},
    "dance": {KICK: QUARTERS, CLAP: (1, 3), OPEN_HAT: OFF_BEATS},
    "ballad": {KICK: (0, 1.5, 2), SNARE: (1, 3), RIDE: EIGHTHS},
    "funk": {KICK: (0, 0.75, 2.5), SNARE: (1, 3), HAT: SIXTEENTHS},
    "shuffle": {KICK: (0, 2), SNARE: (1, 3), HAT: EIGHTHS},
}
# Each bass note is a beat and a voice: 0 the root, 1 the third, 2 the fifth, 3 the octave.
BASS_LINES: dict[str, list[tuple[float, int]]] = {
    "rock": [(beat, 0) for beat in EIGHTHS],
    "dance": [(beat, 3 * (i % 2)) for i, beat in enumerate(EIGHTHS)],
    "ballad": [(0, 0), (1.5, 0), (2, 2), (3.5, 0)],
    "funk": [(0, 0), (0.75, 0), (1.5, 3), (2.5, 0), (3, 2)],
    "shuffle": [(0, 0), (1, 1), (2, 2), (3, 1)],
}
COMPING = ((0, 2), (0, 1.5, 3), QUARTERS, (0, 1, 1.5, 2.5, 3), (0, 1.5, 2.5))
PROGRAMS = {
    "bass": (32, 33, 34, 35, 38),
    "guitar": (24, 25, 26, 27, 29),
    "piano": (0, 1, 4, 5),
    "pad": (16, 48, 50, 89),
    "lead": (11, 56, 65, 71, 73, 80, 81),
}


def arrange_band(sheet: LeadSheet, rng: np.random.Generator) -> dict[str, list[Part]]:
    def part(role: str, channel: int, events: list[Event]) -> Part:
        return Part(sheet.perform(events, rng, 0.003), int(rng.choice(PROGRAMS[role])), channel)

    def chords(rhythm: tuple[float, ...], lowest: int, velocity: int) -> list[Event]:
        return [
            Event(4 * bar + beat, following - beat, above(tone, lowest), velocity)
            for bar, chord in enumerate(sheet.chords)
            for beat, following in zip(rhythm, [*rhythm[1:], 4], strict=True)
            for tone in chord
        ]

    stems = {
        "drums": [Part(sheet.perform(_drums(sheet, rng), rng, 0.002), int(rng.choice((0, 8, 16, 24))), 9)],
        "bass": [part("bass", 0, _bass(sheet))],
        "other": [part("lead", 1, sheet.melody)],
    }
    if rng.random() < 0.6:
        stems["other"].append(part("pad", 2, chords((0,), 55, 52)))
    for role, channel in [[("guitar", 3)], [("piano", 4)], [("guitar", 3), ("piano", 4)]][rng.integers(3)]:
        rhythm = COMPING[rng.integers(len(COMPING))]
        stems[role] = [part(role, channel, chords(rhythm, int(rng.integers(50, 58)), 68))]
    return stems


def _drums(sheet: LeadSheet, rng: np.random.Generator) -> list[Event]:
    events = []
    for bar in range(len(sheet.chords)):
        fill = bar % 4 == 3 and rng.random() < 0.6
        for drum, beats in DRUMS[sheet.groove].items():
            velocity = 116 if drum in (KICK, SNARE, CLAP) else 72
            events += [Event(4 * bar + beat, 0.25, drum, velocity) for beat in beats if not (fill and beat >= 3)]
        if fill:
            events += [Event(4 * bar + 3 + i / 4, 0.25, tom, 100) for i, tom in enumerate(TOMS)]
        if bar % 4 == 0:
            events.append(Event(4 * bar, 1, CRASH, 84))
    return events


def _bass(sheet: LeadSheet) -> list[Event]:
    line, events = BASS_LINES[sheet.groove], []
    for bar, chord in enumerate(sheet.chords):
        root = above(chord[0], 31)
        pitches = (root, above(chord[1], root), above(chord[2], root), root + 12)
        for (beat, voice), (following, _) in zip(line, [*line[1:], (4, 0)], strict=True):
            events.append(Event(4 * bar + beat, following - beat, pitches[voice], 108))
    return events
