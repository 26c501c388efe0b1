import math
from fractions import Fraction

import numpy as np
from hypothesis import given

from helpers import strategies
from piano2pop.notes.roll import piano_roll
from piano2pop.notes.table import Notes


def test_a_roll_worked_out_on_paper():
    roll = piano_roll(Notes.of([0.05, 0.2, 0.2, 0], [0.13, 0.201, 0.28, 1], [21, 108, 60, 20], [127, 64, 1, 9]), 10)
    assert roll.shape == (176, 10)
    assert np.argwhere(roll[:88]).tolist() == [[0, 1], [0, 2], [0, 3], [39, 5], [39, 6], [87, 5]]
    assert np.argwhere(roll[88:]).tolist() == [[0, 1], [39, 5], [87, 5]]
    np.testing.assert_allclose(roll[88:].max(axis=1)[[0, 39, 87]], [1, 1 / 127, 64 / 127])


def test_a_note_held_into_a_window_has_no_onset_there():
    roll = piano_roll(Notes.of([0], [1.2], [60], [80]).window(1, 1), 25)
    assert (roll[39].tolist(), roll[88:].any()) == ([1] * 5 + [0] * 20, False)


@given(strategies.notes)
def test_the_roll_equals_one_drawn_note_by_note_in_exact_arithmetic(notes):
    expected = np.zeros((176, 30), np.float32)
    for start, end, pitch, velocity in zip(notes.start, notes.end, notes.pitch, notes.velocity, strict=True):
        first, last = (Fraction(round(time * 50), 2) for time in (start, end))
        expected[pitch - 21, math.floor(first) : math.ceil(last)] = 1
        cell = (88 + pitch - 21, math.floor(first))
        expected[cell] = max(expected[cell], velocity / 127)
    np.testing.assert_array_equal(piano_roll(notes, 30), expected)


@given(strategies.notes)
def test_polyphony_equals_a_count_at_every_onset(notes):
    assert notes.max_polyphony() == max(((notes.start <= t) & (notes.end > t)).sum() for t in notes.start)
