"""A lead sheet, and a piano part that goes with one. Their notes are timed in steps."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from piano2pop.cover.bars import Bars
from piano2pop.notes.table import Notes

LOWEST_MELODY, HIGHEST_MELODY = 36, 108
MELODY_VELOCITY = 80
RIGHT_HAND = (64, 82)  # where the median of a melody lies


@dataclass(frozen=True)
class LeadSheet:
    bars: Bars
    chords: np.ndarray  # at each step
    melody: Notes  # one note at a time

    @cached_property
    def tune(self) -> np.ndarray:
        """The melody's pitch at each step, or 0."""
        return top_line(self.melody, np.arange(self.bars.steps))

    def chord_spans(self) -> tuple[np.ndarray, np.ndarray]:
        """The step at which each chord starts, with the end of the last; and the chords."""
        starts = np.flatnonzero(np.diff(self.chords, prepend=-1))
        return np.append(starts, len(self.chords)), self.chords[starts]


def top_line(notes: Notes, times: np.ndarray) -> np.ndarray:
    """The highest pitch that sounds at each of some ascending times, or 0."""
    top, order = np.zeros(len(times), np.int64), notes.pitch.argsort()
    for first, last, pitch in zip(
        times.searchsorted(notes.start[order]), times.searchsorted(notes.end[order]), notes.pitch[order], strict=True
    ):
        top[first:last] = pitch
    return top


def as_melody(notes: Notes) -> Notes:
    """The highest note of each start, ended by the next, and moved by octaves onto the keyboard."""
    top = notes[np.diff(notes.start, append=np.inf) > 0]
    pitch = top.pitch + 12 * np.maximum(0, (LOWEST_MELODY + 11 - top.pitch) // 12)
    pitch -= 12 * np.maximum(0, (pitch - HIGHEST_MELODY + 11) // 12)
    return Notes.of(top.start, np.minimum(top.end, np.append(top.start[1:], np.inf)), pitch, MELODY_VELOCITY)


def in_right_hand(melody: Notes) -> Notes:
    """Moved by whole octaves to where a pianist would play it. A man's voice would leave no room beneath."""
    middle = np.median(melody.pitch) if len(melody) else RIGHT_HAND[0]
    octaves = np.ceil(max(0, RIGHT_HAND[0] - middle) / 12) - np.ceil(max(0, middle - RIGHT_HAND[1]) / 12)
    return as_melody(replace(melody, pitch=melody.pitch + 12 * int(octaves)))


def released(notes: Notes) -> Notes:
    """One note to a key and a start, the longest; and each ended by the next strike of its key."""
    notes = notes[np.lexsort((notes.end, notes.start, notes.pitch))]
    notes = notes[(np.diff(notes.pitch, append=-1) != 0) | (np.diff(notes.start, append=-1) != 0)]
    following = np.where(np.diff(notes.pitch, append=-1) == 0, np.append(notes.start[1:], np.inf), np.inf)
    return Notes.of(notes.start, np.minimum(notes.end, following), notes.pitch, notes.velocity)


def with_melody_on_top(piano: Notes, melody: Notes) -> Notes:
    """Holds each melody note for its length, and lifts any key that would still sound above a later one."""
    end = piano.end.copy()
    for pitch in np.unique(piano.pitch):
        key = np.flatnonzero(piano.pitch == pitch)
        own = melody[melody.pitch == pitch]
        struck = key[np.isin(piano.start[key], own.start)]
        end[struck] = np.maximum(end[struck], own.end[own.start.searchsorted(piano.start[struck])])
        lower = np.append(melody.start[melody.pitch < pitch], np.inf)
        end[key] = np.minimum(end[key], lower[lower.searchsorted(piano.start[key], side="right")])
    return released(replace(piano, end=end))
