"""Lead sheets and piano parts made from a seed."""

import numpy as np

from piano2pop.cover import chords
from piano2pop.cover.bars import Bars
from piano2pop.cover.lead_sheet import LeadSheet, as_melody
from piano2pop.cover.performances import Performance, beneath_the_melody
from piano2pop.cover.performer.tokens import TEMPOS
from piano2pop.notes.table import Notes


def random_notes(rng, steps, count, lowest, highest):
    start = rng.integers(0, steps, count)
    end = np.minimum(start + rng.integers(1, 33, count), steps)
    return Notes.of(start, end, rng.integers(lowest, highest + 1, count), 4 * rng.integers(0, 32, count) + 2)


def random_performance(seed, bars=None):
    """Bars of any length, tempos that tokens can hold, and at times no melody or no chord."""
    rng = np.random.default_rng(seed)
    beats = rng.integers(1, 9, bars or rng.integers(1, 6))
    grid = Bars.even(np.append(0, np.cumsum(60 * beats / rng.choice(TEMPOS, len(beats)))), beats)
    harmony = (rng.integers(0, chords.COUNT, grid.steps) * (rng.random(grid.steps) < 0.8)).repeat(6)[: grid.steps]
    sheet = LeadSheet(grid, harmony, as_melody(random_notes(rng, grid.steps, rng.integers(grid.steps // 2), 36, 108)))
    return Performance(sheet, beneath_the_melody(random_notes(rng, grid.steps, rng.integers(60), 21, 108), sheet))


def same_notes(a, b):
    return a.to_table().equals(b.to_table())


def assert_same_sheet(a, b, within_s=1e-9):
    assert (a.bars.beats.tolist(), a.chords.tolist()) == (b.bars.beats.tolist(), b.chords.tolist())
    assert same_notes(a.melody, b.melody)
    np.testing.assert_allclose(a.bars.beats_s, b.bars.beats_s, atol=within_s)
