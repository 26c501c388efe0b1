"""A composed song, and a piano cover of it that starts elsewhere and drifts in tempo."""

from dataclasses import replace

import numpy as np


def drifted(notes, seed, most=0.08, offset_s=3):
    """The notes on the piano's clock, and a function from that clock back to the song's."""
    rng, song_s = np.random.default_rng(seed), np.arange(-10, notes.end.max() + 10, 0.1)
    steady = rng.uniform(-most, most)
    speed = steady + (most - abs(steady)) * np.sin(song_s / rng.uniform(2, 8) + rng.uniform(0, 7))
    piano_s = np.cumsum(0.1 * (1 + speed))
    piano_s += rng.uniform(-offset_s, offset_s) - np.interp(0, song_s, piano_s)
    moved = replace(notes, start=np.interp(notes.start, song_s, piano_s), end=np.interp(notes.end, song_s, piano_s))
    return moved[moved.start >= 0], lambda times_s: np.interp(times_s, piano_s, song_s)
