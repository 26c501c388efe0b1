"""The piano roll that conditions the arranger: 88 sustain planes, then 88 onset planes holding velocity / 127."""

import numpy as np

from piano2pop.notes.table import Notes

FRAME_RATE = 25
LOWEST_PITCH = 21
KEYS = 88
ROUNDING = 1e-6  # 0.28 * 25 is 7.000000000000001, which must not round up to 8.


def piano_roll(notes: Notes, frames: int) -> np.ndarray:
    """[176, frames]. Starts round down and ends up. A note held from before time 0 sustains, with no onset."""
    first = np.floor(notes.start * FRAME_RATE + ROUNDING).astype(np.int64)
    last = np.maximum(np.ceil(notes.end * FRAME_RATE - ROUNDING).astype(np.int64), first + 1)
    key = notes.pitch.astype(np.int64) - LOWEST_PITCH
    shown = (key >= 0) & (key < KEYS) & (first < frames) & (last > 0)
    first, last, key, velocity = first[shown], last[shown], key[shown], notes.velocity[shown]

    roll = np.zeros((2 * KEYS, frames), np.float32)
    cells = roll.reshape(-1)
    begin = np.maximum(first, 0)
    lengths = np.minimum(last, frames) - begin
    cells[np.repeat(key * frames + begin - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())] = 1
    struck = first >= 0
    np.maximum.at(cells, ((KEYS + key) * frames + first)[struck], (velocity[struck] / 127).astype(np.float32))
    return roll
