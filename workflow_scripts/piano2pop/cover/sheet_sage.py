"""Sheet Sage's output.midi: a click with accented downbeats, then a track of chords, then the melody."""

from pathlib import Path

import numpy as np

from piano2pop.cover import chords
from piano2pop.cover.bars import Bars
from piano2pop.cover.lead_sheet import LeadSheet, as_melody, in_right_hand
from piano2pop.errors import InputError
from piano2pop.notes.midi import read_score
from piano2pop.notes.midi_channels import DRUM_CHANNEL
from piano2pop.notes.table import Notes

DOWNBEAT_CLICK = 37
HARMONY_CHANNEL, MELODY_CHANNEL = 1, 2
LONGEST_S = 4 * 3600  # This limit holds for every lead sheet, and bounds the memory that its bars take.


def read_sheet_sage(path: Path) -> LeadSheet:
    tracks = {track.channel: track.pressed for track in read_score(path).tracks}
    click, harmony, melody = (tracks.pop(c, Notes.join([])) for c in (DRUM_CHANNEL, HARMONY_CHANNEL, MELODY_CHANNEL))
    if tracks or np.count_nonzero(click.pitch == DOWNBEAT_CLICK) < 2 or not np.diff(click.start).all():
        raise InputError(f"{path} is not Sheet Sage's MIDI, which has a click, then chords, then a melody.")
    end_s = click.end[-1]
    if end_s > LONGEST_S:
        raise InputError(f"{path}: the song passes the limit of {LONGEST_S} s.")
    tracked = Bars.covering(np.append(click.start, end_s), np.append(click.pitch == DOWNBEAT_CLICK, False), end_s)
    named = np.zeros(tracked.steps, int)
    starts_s, firsts, counts = np.unique(harmony.start, return_index=True, return_counts=True)
    for start_s, lowest, count in zip(starts_s, firsts, counts, strict=True):
        struck = harmony[lowest : lowest + count]
        scores = chords.template_scores(np.isin(np.arange(12), struck.pitch % 12)[None] * 1.0, plain=1)[0, 1:]
        root = struck.pitch.min() % 12  # Its chords are in root position.
        first, end = np.rint(tracked.step_at(np.array([start_s, struck.end.max()]))).astype(int)
        named[first:end] = 1 + root * len(chords.QUALITIES) + scores.reshape(12, -1)[root].argmax()
    bars = Bars.even(tracked.bounds_s, tracked.beats)
    return LeadSheet(bars, named, in_right_hand(as_melody(tracked.quantise(melody))))
