"""A random window of a random song, with its pseudo demo. The trainer and `piano2pop.Dataset` both draw theirs here."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from piano2pop.config.schema import EditRates
from piano2pop.draws.demo import Draw, SongDraws
from piano2pop.notes.roll import FRAME_RATE
from piano2pop.notes.table import Notes


class Drawable(Protocol):
    @property
    def draws(self) -> SongDraws: ...

    def read(self, source: str) -> Notes: ...


class Window[Song: Drawable](NamedTuple):
    song: Song
    first: int  # Its first frame in the song.
    draws: list[Draw]
    notes: Notes  # They are timed from the window's start.


def draw_window[Song: Drawable](
    songs: Sequence[Song], frames: int, rates: EditRates | None, rng: np.random.Generator, min_onsets: int, redraws: int
) -> Window[Song]:
    """Every song is as likely as any other. A window with too few onsets is drawn again, at most `redraws` times."""
    for _ in range(1 + redraws):
        song = songs[int(rng.integers(len(songs)))]
        first = int(rng.integers(max(int(song.draws.end_s[-1] * FRAME_RATE) - frames, 0) + 1))
        start_s, length_s = first / FRAME_RATE, frames / FRAME_RATE
        drawn = song.draws.draw(start_s, length_s, rng)
        notes = song.draws.notes(drawn, song.read, rates, rng).window(start_s, length_s)
        if np.count_nonzero(notes.start >= 0) >= min_onsets:
            break
    return Window(song, first, drawn, notes)
