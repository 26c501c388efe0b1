"""Piano performances, and the lead sheets derived from them: Pop1k7, POP909, or any MIDI that keeps to its own beat."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from piano2pop.cover import chords
from piano2pop.cover.bars import SHORTEST_BEAT_S, STEPS_PER_BEAT, Bars
from piano2pop.cover.lead_sheet import LeadSheet, as_melody, released
from piano2pop.errors import BadSong, InputError
from piano2pop.notes.midi import Score, read_score
from piano2pop.notes.roll import KEYS, LOWEST_PITCH
from piano2pop.notes.table import COLUMNS, Notes

SKYLINE_FLOOR = 60
MOST_OFF_GRID = 0.2  # mean distance from an onset to its sixteenth, in steps; free playing gives 0.25
FEWEST_NOTES, LONGEST_S = 16, 3600
MOST_AT_ONCE = 10  # fingers


@dataclass(frozen=True)
class Performance:
    sheet: LeadSheet
    piano: Notes  # in steps. It holds the melody, and starts nothing above it.

    def write(self, path: Path) -> None:
        sheet = self.sheet
        notes = {
            f"{name}_{column}": getattr(part, column)
            for name, part in (("melody", sheet.melody), ("piano", self.piano))
            for column in COLUMNS
        }
        np.savez(path, beats_s=sheet.bars.beats_s, beats=sheet.bars.beats, chords=sheet.chords, **notes)

    @classmethod
    def read(cls, path: Path) -> Self:
        with np.load(path) as saved:
            melody, piano = (Notes(*(saved[f"{name}_{column}"] for column in COLUMNS)) for name in ("melody", "piano"))
            return cls(LeadSheet(Bars(saved["beats_s"], saved["beats"]), saved["chords"], melody), piano)


def read_performance(files: Sequence[Path]) -> Performance:
    """`files` are those of `find_performances`. A track named MELODY is the melody; otherwise the skyline is."""
    try:
        score = read_score(files[0])
    except InputError as error:
        raise BadSong(f"bad MIDI: {str(error).replace(str(files[0]), 'it')}") from None
    notes = score.notes
    if len(notes) < FEWEST_NOTES or notes.end.max() > LONGEST_S:
        raise BadSong(f"wrong length: it must have {FEWEST_NOTES} notes, and end within {LONGEST_S} s")
    bars, labels = pop909_labels(files[1], files[2], notes) if files[1:] else _own_labels(score, notes)
    piano = bars.quantise(notes)
    pressed = Notes.merge([track.pressed for track in score.pitched if track.name.strip().upper() == "MELODY"])
    if len(pressed):
        melody = as_melody(bars.quantise(pressed))
    else:
        melody = skyline(bars.quantise(Notes.merge([track.pressed for track in score.pitched])))
    sheet = LeadSheet(bars, chords_at_steps(labels, bars) if labels else estimate_chords(piano, bars), melody)
    return Performance(sheet, beneath_the_melody(piano, sheet))


def pop909_labels(beats: Path, harmony: Path, notes: Notes) -> tuple[Bars, list[tuple[float, int]]]:
    try:
        times_s, _, downbeat = np.loadtxt(beats, ndmin=2).T
        rows = map(str.split, harmony.read_text(encoding="utf-8").strip().splitlines())
        labels = [(float(start_s), chords.parse(label)) for start_s, _, label in rows]
    except ValueError as error:
        raise BadSong(f"bad labels: {error}") from None
    return Bars.covering(times_s, downbeat > 0, notes.end.max()), labels


def _own_labels(score: Score, notes: Notes) -> tuple[Bars, list[tuple[float, int]]]:
    """The file's own bars, and Pop1k7's chord markers where it has them."""
    bars, labels = Bars.covering(*score.beats(SHORTEST_BEAT_S), notes.end.max()), []
    for place, text in score.markers:
        with suppress(ValueError):
            labels += [(float(score.seconds(np.array(place))), chords.parse(text))] * (text.count("_") == 2)
    if not labels and off_grid(notes, bars) > MOST_OFF_GRID:
        raise BadSong("no beat: its notes do not keep to the file's tempo")
    return bars, labels


def off_grid(notes: Notes, bars: Bars) -> float:
    steps = bars.step_at(notes.start)
    return float(np.abs(steps - np.rint(steps)).mean())


def chords_at_steps(labels: Sequence[tuple[float, int]], bars: Bars) -> np.ndarray:
    starts_s, named = zip(*sorted(labels, key=lambda label: label[0]), strict=True)
    middles_s = bars.seconds(np.arange(bars.steps) + 0.5)
    return np.array([chords.NONE, *named])[np.searchsorted(starts_s, middles_s)]


def estimate_chords(notes: Notes, bars: Bars) -> np.ndarray:
    """At each step, from the pitch classes that sound in each beat. Low notes count for more."""
    edges = np.zeros((bars.steps + 1, 12))
    for times, sign in ((notes.start, 1), (notes.end, -1)):
        np.add.at(edges, (times.astype(int), notes.pitch % 12), sign * np.interp(notes.pitch, (48, 72), (1, 0.3)))
    weights = np.sqrt(edges[:-1].cumsum(axis=0).round(6).reshape(-1, STEPS_PER_BEAT, 12).mean(axis=1))
    cost = np.where(np.isin(np.arange(0, bars.steps, STEPS_PER_BEAT), bars.lines), 0.05, 0.15)
    return chords.likeliest(chords.template_scores(weights), cost).repeat(STEPS_PER_BEAT)


def skyline(notes: Notes) -> Notes:
    """The highest note of each step, less those that fall well beneath one that is still held."""
    high = notes[notes.pitch >= SKYLINE_FLOOR]
    high = high[np.diff(high.start, append=np.inf) > 0]
    kept: list[int] = []
    for note, (start, pitch) in enumerate(zip(high.start, high.pitch, strict=True)):
        held = bool(kept) and start < min(high.end[kept[-1]], high.start[kept[-1]] + 2 * STEPS_PER_BEAT)
        if not held or pitch >= high.pitch[kept[-1]] - 4:
            kept.append(note)
    return as_melody(high[np.array(kept, int)])


def beneath_the_melody(piano: Notes, sheet: LeadSheet) -> Notes:
    """What the Performer may play: the melody, with anything that starts above it folded down by octaves."""
    tune = sheet.tune[piano.start.astype(int)]
    ceiling = np.where(tune, tune - ~np.isin(piano.start, sheet.melody.start), LOWEST_PITCH + KEYS - 1)
    folded = replace(piano, pitch=piano.pitch - 12 * np.maximum(0, (piano.pitch - ceiling + 11) // 12))
    unplayed = ~np.isin(128 * sheet.melody.start + sheet.melody.pitch, 128 * folded.start + folded.pitch)
    piano = released(Notes.merge([folded[folded.pitch >= LOWEST_PITCH], sheet.melody[unplayed]]))
    return piano[piano.start.searchsorted(piano.start, side="right") - np.arange(len(piano)) <= MOST_AT_ONCE]
