"""A cover that was made elsewhere, in its own tempo, stretched onto a song's bars."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from piano2pop.cover.bars import Bars
from piano2pop.errors import BadSong
from piano2pop.notes.midi import Score
from piano2pop.notes.table import Notes

SPARE_BEATS = 12  # by which the two may differ: a cover's last notes ring on, or stop early


def stretched(cover: Score, bars: Bars, tracked_s: Sequence[float] | None = None) -> Notes:
    """The cover starts on the first downbeat, and each bar takes as many of its beats as the song's bar has.

    PiCoGen2 writes no time signatures, but gives its bars the lengths of the song's. `tracked_s` is the part that
    had beats; the bars before and after it were filled in.
    """
    notes, beats_s = cover.notes, cover.seconds(cover.get_quarter_positions())
    start, end = (np.interp(times_s, beats_s, np.arange(len(beats_s))) for times_s in (notes.start, notes.end))
    lines = np.append(0, bars.beats.cumsum())
    first, last = np.rint(np.interp(tracked_s or bars.bounds_s[[0, -1]], bars.bounds_s, lines))
    if abs(start[-1] - (last - first)) > SPARE_BEATS:
        raise BadSong(f"wrong length: the cover has {start[-1]:.0f} beats, and the song {last - first:.0f}")
    start, end = start + first, end + first
    placed = replace(notes, start=np.interp(start, lines, bars.bounds_s), end=np.interp(end, lines, bars.bounds_s))
    return placed[placed.end > placed.start]
