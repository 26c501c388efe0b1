"""Bar lines of performances with pickups and with meters that are not a whole number of quarter notes."""

import numpy as np
import pytest

from helpers.midi import header, off, on, tempo, track
from piano2pop.cover.performances import read_performance
from piano2pop.notes.midi import read_score

TICKS_PER_WHOLE_NOTE = 400


def read_bars(tmp_path, meters, tempo_bpm=120):
    """`meters` has each bar's (numerator, denominator). Return the performance, and the true bar lines and onsets."""
    lines = np.cumsum([0, *(TICKS_PER_WHOLE_NOTE * top // bottom for top, bottom in meters)]).tolist()
    signatures = [
        (tick, [0xFF, 0x58, 4, top, bottom.bit_length() - 1, 24, 8])
        for tick, (top, bottom) in zip(lines, meters, strict=False)
    ]
    onsets = range(lines[1] % 50, lines[-1] - 24, 50)
    notes = [event for tick in onsets for event in ((tick, on(72)), (min(tick + 50, lines[-1]), off(72)))]
    path = tmp_path / "a.mid"
    path.write_bytes(header(2) + track((0, tempo(60_000_000 // tempo_bpm)), *signatures) + track(*notes))
    tick_s = 0.6 / tempo_bpm
    return read_performance([path]), np.array(lines) * tick_s, np.array(onsets) * tick_s


@pytest.mark.parametrize("pickup", [(1, 16), (1, 8), (3, 8), (1, 4), (5, 8)])
def test_pickup_leaves_every_downbeat_in_position(tmp_path, pickup):
    performance, lines_s, onsets_s = read_bars(tmp_path, [pickup, *[(4, 4)] * 8])
    bars = performance.sheet.bars
    assert bars.bounds_s[1:] == pytest.approx(lines_s[1:])
    assert bars.timed(performance.piano).start == pytest.approx(onsets_s)


@pytest.mark.parametrize(
    "meters",
    [*([(top, 8)] * 8 for top in (3, 5, 6, 7, 9, 11, 12)), [(4, 4), (7, 8), (4, 4), (3, 8), (3, 4), (9, 8), (4, 4)]],
)
def test_eighth_note_meters_keep_every_downbeat_and_onset(tmp_path, meters):
    performance, lines_s, onsets_s = read_bars(tmp_path, meters)
    bars = performance.sheet.bars
    assert bars.bounds_s == pytest.approx(lines_s)
    assert bars.timed(performance.piano).start == pytest.approx(onsets_s)


@pytest.mark.parametrize(("override", "expected_bar_s"), [((7, 3), 1.75), ((1, 2), 2)])
def test_second_signature_on_one_tick_counts_unless_it_is_a_lasting_one_four(tmp_path, override, expected_bar_s):
    signatures = [(0, [0xFF, 0x58, 4, *meter, 24, 8]) for meter in ((4, 2), override)]
    (tmp_path / "a.mid").write_bytes(header() + track(*signatures, (0, on(60)), (2000, off(60))))
    beats_s, is_downbeat = read_score(tmp_path / "a.mid").beats()
    assert set(np.diff(beats_s[is_downbeat])) == {expected_bar_s}


def test_fast_eighth_note_meter_keeps_every_downbeat(tmp_path):
    performance, lines_s, _ = read_bars(tmp_path, [(7, 8)] * 8, tempo_bpm=240)
    assert performance.sheet.bars.bounds_s[:8] == pytest.approx(lines_s[:8])
