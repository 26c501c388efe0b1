"""Notes as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from piano2pop.store.files import read_table, write_table

COLUMNS = ("start", "end", "pitch", "velocity")


@dataclass(frozen=True, slots=True)
class Notes:
    """In order of start. Times are seconds."""

    start: np.ndarray
    end: np.ndarray
    pitch: np.ndarray
    velocity: np.ndarray

    @classmethod
    def of(cls, start: ArrayLike, end: ArrayLike, pitch: ArrayLike, velocity: ArrayLike) -> Self:
        """From columns in any order."""
        notes = cls(
            np.asarray(start, np.float64),
            np.asarray(end, np.float64),
            np.asarray(pitch, np.int16),
            np.broadcast_to(np.asarray(velocity, np.int16), np.shape(start)),
        )
        return notes[np.lexsort((notes.end, notes.pitch, notes.start))]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Parts that follow one another in time."""
        parts = parts or [cls.of([], [], [], [])]
        return cls(*(np.concatenate([getattr(part, column) for part in parts]) for column in COLUMNS))

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """Parts that sound together."""
        joined = cls.join(parts)
        return cls.of(*(getattr(joined, column) for column in COLUMNS))

    @classmethod
    def read(cls, path: Path) -> Self:
        table = read_table(path)
        return cls(*(table[column].to_numpy() for column in COLUMNS))

    def write(self, path: Path) -> None:
        write_table(self.to_table(), path)

    def to_table(self) -> pa.Table:
        return pa.table({column: getattr(self, column) for column in COLUMNS})

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, index: slice | np.ndarray) -> Self:
        return type(self)(self.start[index], self.end[index], self.pitch[index], self.velocity[index])

    def starting_in(self, start_s: float, end_s: float) -> Self:
        first, last = self.start.searchsorted((start_s, end_s))
        return self[first:last]

    def window(self, start_s: float, length_s: float) -> Self:
        """The notes that sound in a window, timed from its start. One held from before has a negative start."""
        inside = self[(self.end > start_s) & (self.start < start_s + length_s)]
        return replace(inside, start=inside.start - start_s, end=np.minimum(inside.end - start_s, length_s))

    def from_zero(self) -> Self:
        """Without what sounds before time 0."""
        later = self[self.end > 0]
        return replace(later, start=np.maximum(later.start, 0))

    def max_polyphony(self) -> int:
        """A note that ends as another starts does not overlap it."""
        ended = np.sort(self.end).searchsorted(self.start, side="right")
        return int((np.arange(1, len(self) + 1) - ended).max(initial=0))
