"""Bars, and the sixteenths that count time in them. A step is a sixteenth, counted from the first bar."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from piano2pop.notes.table import Notes
from piano2pop.notes.texture import group_starts
from piano2pop.store.files import read_table

STEPS_PER_BEAT = 4
MOST_BEATS = 8
LONGEST = STEPS_PER_BEAT * MOST_BEATS  # of a bar, and of a note
SHORTEST_BEAT_S, DEFAULT_BEAT_S, LONGEST_BEAT_S = 0.15, 0.5, 3.0


@dataclass(frozen=True)
class Bars:
    beats_s: np.ndarray  # every beat, and the end of the last
    beats: np.ndarray  # how many each bar has
    tracked_s: tuple[float, float] | None = None  # the first downbeat and the last beat that a tracker found

    @classmethod
    def even(cls, bounds_s: np.ndarray, beats: np.ndarray) -> Self:
        """With each bar's beats evenly spaced."""
        return cls(np.interp(np.arange(beats.sum() + 1), np.append(0, beats.cumsum()), bounds_s), beats)

    @classmethod
    def covering(cls, beats_s: np.ndarray, is_downbeat: np.ndarray, duration_s: float) -> Self:
        """Tracked beats, continued through gaps and to both ends of the song. With none, 120 a minute in four."""
        # A beat hard on the heels of another is the same beat.
        firsts = group_starts(beats_s, SHORTEST_BEAT_S)
        beats_s, is_downbeat = beats_s[firsts], np.logical_or.reduceat(is_downbeat, firsts)
        tracked_s = (float(beats_s[is_downbeat][0]), float(beats_s[-1])) if is_downbeat.sum() > 1 else None
        if not tracked_s:
            beats_s, is_downbeat = DEFAULT_BEAT_S * np.arange(5), np.arange(5) % 4 == 0
        gaps = np.diff(beats_s)
        counts = np.where(gaps > 2.5 * np.median(gaps), np.rint(gaps / np.median(gaps)), 1).astype(int)
        counts = np.maximum(counts, np.ceil(gaps / LONGEST_BEAT_S).astype(int))
        first, last = (np.median(edge) for edge in ((gaps / counts)[:4], (gaps / counts)[-4:]))
        before = max(0, int(np.ceil((beats_s[0] - 0.1) / first)))
        after = max(1, int(np.ceil((duration_s - beats_s[-1]) / last)))
        places = before + np.append(0, counts.cumsum())
        times_s = np.interp(
            np.arange(places[-1] + after + 1),
            [-1, *places, places[-1] + after],
            [beats_s[0] - (before + 1) * first, *beats_s, beats_s[-1] + after * last],
        )
        times_s = times_s[: max(2, times_s.searchsorted(duration_s) + 1)]
        downbeats = places[is_downbeat]
        meter = int(np.clip(np.median(np.diff(downbeats)), 2, MOST_BEATS))
        starts = [0, *range(downbeats[0] % meter, downbeats[0], meter), *downbeats]
        edges = np.unique(np.minimum([*starts, len(times_s) - 1], len(times_s) - 1))
        lines = [
            line
            for start, end in itertools.pairwise(edges)
            for line in range(start, end, meter if end - start > MOST_BEATS or end == edges[-1] else MOST_BEATS)
        ]
        return cls(times_s, np.diff([*lines, edges[-1]]), tracked_s)

    @classmethod
    def tracked(cls, beats: Path, duration_s: float) -> Self:
        """From the table that the beats stage writes."""
        table = read_table(beats)
        return cls.covering(table["time_s"].to_numpy(), table["downbeat"].to_numpy(), duration_s)

    @property
    def grid(self) -> tuple[np.ndarray, np.ndarray]:
        """Every beat, and whether it starts a bar."""
        return self.beats_s, np.isin(STEPS_PER_BEAT * np.arange(len(self.beats_s)), self.lines)

    def __len__(self) -> int:
        return len(self.beats)

    @cached_property
    def lines(self) -> np.ndarray:
        """The step of each bar line, the closing one too."""
        return STEPS_PER_BEAT * np.append(0, self.beats.cumsum())

    @property
    def steps(self) -> int:
        return int(self.lines[-1])

    @property
    def bounds_s(self) -> np.ndarray:
        return self.seconds(self.lines)

    @property
    def tempo_bpm(self) -> np.ndarray:
        return 60 * self.beats / np.diff(self.bounds_s)

    def seconds(self, steps: np.ndarray) -> np.ndarray:
        return np.interp(steps, STEPS_PER_BEAT * np.arange(len(self.beats_s)), self.beats_s)

    def step_at(self, times_s: np.ndarray) -> np.ndarray:
        return np.interp(times_s, self.beats_s, STEPS_PER_BEAT * np.arange(len(self.beats_s)))

    def quantise(self, notes: Notes) -> Notes:
        """From seconds to whole steps."""
        start = np.minimum(np.rint(self.step_at(notes.start)), self.steps - 1)
        end = np.clip(np.rint(self.step_at(notes.end)), start + 1, start + LONGEST)
        return Notes.of(start, end, notes.pitch, notes.velocity)

    def timed(self, notes: Notes) -> Notes:
        """From steps to seconds."""
        return replace(notes, start=self.seconds(notes.start), end=self.seconds(notes.end))
