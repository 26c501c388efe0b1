import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from piano2pop.draws.screening import rejection
from piano2pop.draws.segments import segment_bounds, segment_table
from piano2pop.notes.table import Notes


def chord(size, start=0.0, end=1.0):
    return Notes.of([start] * size, [end] * size, np.arange(30, 30 + size), 64)


def reason(notes, config):
    rows = segment_table(
        {"baseline": notes or chord(0), "full": notes}, np.array([0.0, 8]), config.segments
    ).to_pylist()
    assert rows[0]["eligible"]
    assert rows[1]["eligible"] == (not rows[1]["reason"])
    return rows[1]["reason"]


def test_bounds_worked_out_on_paper():
    downbeats_s = 1 + 2.0 * np.arange(13)
    assert segment_bounds(downbeats_s, 26, 4).tolist() == [0, 9, 17, 26]
    assert segment_bounds(downbeats_s, 27, 4).tolist() == [0, 9, 17, 25, 27]
    assert segment_bounds(np.empty(0), 20, 4).tolist() == [0, 8, 16, 20]


@given(st.lists(st.integers(0, 600), unique=True, max_size=60), st.floats(1, 60))
def test_segments_cover_the_song_whatever_the_downbeats(tenths, duration_s):
    bounds = segment_bounds(np.sort(tenths) / 10, duration_s, 4)
    assert (bounds[0], bounds[-1]) == (0, duration_s)
    assert (np.diff(bounds) > 0).all()


@given(st.integers(0, 40), st.floats(0, 6))
def test_25_simultaneous_notes_pass_and_26_do_not(config, size, start):
    expected = "too_sparse" if size < 24 else "" if size <= 25 else "too_polyphonic"
    assert reason(chord(size, start, start + 1), config) == expected


def test_a_note_that_ends_as_another_starts_does_not_overlap_it(config):
    assert reason(Notes.join([chord(25, 0, 1), chord(25, 1, 2)]), config) == ""
    assert reason(Notes.join([chord(25, 0, 1.001), chord(1, 1, 2)]), config) == "too_polyphonic"
    assert reason(None, config) == "missing"


def test_a_note_belongs_to_the_segment_where_it_starts(config):
    table = segment_table(
        {"baseline": Notes.of([7.9, 8], [12, 9], [60, 62], 64)}, np.array([0.0, 8, 16]), config.segments
    )
    assert (table["n_notes"].to_pylist(), table["held_until_s"].to_pylist()) == ([1, 1], [12, 16])


@pytest.mark.parametrize(
    ("notes", "duration_s", "expected"),
    [
        (chord(0), 9, "no notes"),
        (chord(40), 1, ""),
        (chord(41), 1, "over 40 notes a second"),
        (chord(64), 9, ""),
        (chord(65), 9, "over 64 notes at once"),
        (chord(1, 0, 45), 99, ""),
        (chord(1, 0, 45.1), 99, "a note over 45 s"),
    ],
)
def test_screening(config, notes, duration_s, expected):
    assert rejection(notes, duration_s, config.screening) == expected
