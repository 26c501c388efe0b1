"""Drum channels, transposition and the sostenuto pedal, in MIDI files that are built byte by byte."""

import numpy as np
import pytest

from helpers.midi import control, header, off, on, pedal, track
from piano2pop.notes.midi import read_midi


def make_sysex(hex_payload):
    payload = bytes.fromhex(hex_payload)
    return [[0xF0, len(payload) + 1, *payload, 0xF7]]


def select_bank(bank, channel):
    return [control(0, bank, channel), control(32, 0, channel), [0xC0 | channel, 0]]


def set_rpn(number, value):
    return [control(101, 0), control(100, number), control(6, value)]


GM2_ON, XG_ON = make_sysex("7E 7F 09 03"), make_sysex("43 10 4C 00 00 7E 00")
GS_RESET = make_sysex("41 10 42 12 40 00 7F 00 41")


@pytest.fixture
def read_tracks(tmp_path):
    def read_tracks(*tracks, file_type=1):
        """Each track is a list of (tick, message). 200 ticks are a second."""
        data = b"".join(track(*sorted(events, key=lambda event: event[0])) for events in tracks)
        (tmp_path / "a.mid").write_bytes(header(len(tracks), file_type) + data)
        return read_midi(tmp_path / "a.mid")

    return read_tracks


def make_note(start, end, pitch, channel=0):
    return [(start, on(pitch, channel=channel)), (end, off(pitch, channel))]


def at_tick(tick, messages):
    return [(tick, message) for message in messages]


@pytest.mark.parametrize(
    ("setup", "expected_drum_channels"),
    [
        (XG_ON + select_bank(127, 8), {8, 9}),
        (XG_ON + select_bank(126, 8) + select_bank(0, 9), {8, 9}),
        (XG_ON + select_bank(127, 8) + select_bank(0, 8), {9}),
        ([*XG_ON, control(0, 127, 8)], {9}),
        (XG_ON + make_sysex("43 10 4C 08 0A 07 02") + make_sysex("43 10 4C 08 09 07 00"), {10}),
        (GS_RESET + make_sysex("41 10 42 12 40 1A 15 02 0F"), {9, 10}),
        (GS_RESET + make_sysex("41 10 42 12 40 11 15 01 19") + make_sysex("41 10 42 12 40 10 15 00 1B"), {0}),
        (GS_RESET + select_bank(127, 8), {9}),
        (GM2_ON + select_bank(121, 9) + select_bank(120, 10), {10}),
        (make_sysex("41 10 42 12 40") + make_sysex("43") + make_sysex("43 10 4C 08 7F 07 01"), {9}),
    ],
)
def test_drum_channels_follow_the_standards(read_tracks, setup, expected_drum_channels):
    notes = [event for channel in range(16) for event in make_note(0, 100, 60 + channel, channel)]
    assert set(range(16)) - set(read_tracks(notes, at_tick(0, setup)).pitch - 60) == expected_drum_channels


def test_drum_mode_changes_over_time_and_survives_a_reset_on_the_same_tick(read_tracks):
    notes = make_note(0, 100, 36, 8) + make_note(200, 300, 60, 8)
    assert read_tracks(at_tick(0, select_bank(127, 8)) + notes, at_tick(0, XG_ON) + at_tick(150, XG_ON)).pitch == [60]


@pytest.mark.parametrize(
    ("setup", "expected_pitches"),
    [
        (set_rpn(2, 67), [63, 80]),
        (set_rpn(0, 12), [60, 80]),
        ([*set_rpn(2, 67), control(99, 1), control(98, 8), control(6, 70)], [63, 80]),
        (make_sysex("7F 7F 04 04 00 3E"), [58, 78]),
        (make_sysex("7F 7F 04 04 00 3E") + set_rpn(2, 67), [61, 78]),
        (make_sysex("41 10 42 12 40 00 05 42 79"), [62, 82]),
        (make_sysex("41 10 42 12 40 12 16 34 64"), [60, 68]),
        (make_sysex("43 10 4C 00 00 06 41") + make_sysex("43 10 4C 08 01 08 42"), [61, 83]),
        (make_sysex("7F 7F 04 04 00 7F"), [123]),
    ],
)
def test_coarse_tuning_and_key_shifts_transpose_notes(read_tracks, setup, expected_pitches):
    notes = make_note(0, 100, 60) + make_note(100, 200, 80, channel=1)
    assert read_tracks(at_tick(0, setup) + notes).pitch.tolist() == expected_pitches


def test_transposition_ends_with_its_piece_in_a_type_2_file(read_tracks):
    note = make_note(0, 100, 60)
    assert read_tracks(at_tick(0, set_rpn(2, 67)) + note, note, file_type=2).pitch.tolist() == [63, 60]


def test_sostenuto_holds_only_keys_that_were_down(read_tracks):
    sostenuto = [(50, control(66, 127)), (250, control(66, 100)), (400, control(66, 0))]
    notes = read_tracks(make_note(0, 100, 36) + make_note(0, 25, 48) + make_note(200, 300, 72) + sostenuto)
    assert dict(zip(notes.pitch, notes.end, strict=True)) == {36: 2, 48: 0.125, 72: 1.5}


@pytest.mark.parametrize("seed", range(10))
def test_pedals_match_a_damper_simulation(read_tracks, seed):
    events, expected_ends, state = [], [], {"key": False, "sustain": False, "sostenuto": False}
    is_captured = is_sounding = False
    for tick, name in enumerate(["key", *np.random.default_rng(seed).choice(list(state), 80)]):
        is_down = state[name] = not state[name]
        messages = {"key": on(60, 80 * is_down), "sustain": pedal(127 * is_down)}
        events.append((tick, messages.get(name, control(66, 127 * is_down))))
        if name == "sostenuto":
            is_captured = is_down and state["key"]
        is_struck = name == "key" and is_down
        if is_sounding and (is_struck or not (state["key"] or state["sustain"] or is_captured)):
            expected_ends.append(tick)
            is_sounding = False
        is_sounding |= is_struck
    notes = read_tracks([*events, (100, control(7, 100))])
    assert (notes.end * 200).tolist() == pytest.approx(expected_ends + [100] * is_sounding)
