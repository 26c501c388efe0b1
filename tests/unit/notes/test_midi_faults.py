"""MIDI files as the web and hardware sequencers leave them. In each, 200 ticks are a second."""

import pytest

from helpers.midi import control, header, off, on, pedal, tempo, track
from piano2pop.errors import BadSong, InputError
from piano2pop.notes.midi import read_midi, read_score


@pytest.fixture
def read(tmp_path):
    def read(*chunks):
        """The start, the end and the pitch of each note."""
        (tmp_path / "a.mid").write_bytes(b"".join(chunks))
        notes = read_midi(tmp_path / "a.mid")
        return list(zip(notes.start.round(6), notes.end.round(6), notes.pitch, strict=True))

    return read


def with_length(chunk, length):
    return chunk[:4] + length.to_bytes(4) + chunk[8:]


LOW, HIGH = track((0, on(60)), (100, off(60))), track((100, on(62)), (200, off(62)))
PLAIN = header(2) + LOW + HIGH
SYSEX, LYRIC = [0xF0, 5, 0x7E, 0x7F, 6, 1, 0xF7], [0xFF, 1, 2, *b"la"]
WRAPPED = b"RMIDdata" + len(PLAIN).to_bytes(4, "little") + PLAIN + b"LIST\4\0\0\0INFO"
FILES = {
    "rmid": b"RIFF" + len(WRAPPED).to_bytes(4, "little") + WRAPPED,
    "macbinary": b"\0\5a.mid".ljust(128, b"\0") + PLAIN + bytes(50),
    "unknown chunks": header(2) + b"Xtra\0\0\0\4abcd" + LOW + b"XFIH\0\0\0\4\0\xff\x2f\0" + HIGH,
    "track count too high": header(5) + LOW + HIGH,
    "track count too low": header(1) + LOW + HIGH,
    "first length too high": header(2) + with_length(LOW, len(LOW)) + HIGH,
    "first length covers both": header(2) + with_length(LOW, len(LOW + HIGH) - 8) + HIGH,
    "last length too high": header(2) + LOW + with_length(HIGH, 5000),
    "placeholder lengths": header(2) + with_length(LOW, 0) + with_length(HIGH, 2**32 - 1),
    "padding between tracks": header(2) + LOW + bytes(3) + HIGH + b"\x1a" * 40,
    "no end of track": header(2) + with_length(LOW[:-4], len(LOW) - 12) + HIGH[:-1],
    "half a leftover track": PLAIN + LOW[:-6],
    "a second file": PLAIN + PLAIN,
    "running status": header()
    + track((0, on(60)), (100, SYSEX), (100, [60, 0]), (100, LYRIC), (100, [62, 80]), (150, [0xF8]), (200, [62, 0])),
    "a name like a chunk's": header(3) + track((0, [0xFF, 3, 5, *b"MTrk1"])) + LOW + HIGH,
    "tempo of 0": header(3) + track((0, tempo(0))) + LOW + HIGH,
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_players_accept_gives_its_notes(read, name):
    assert read(FILES[name]) == [(0, 0.5, 60), (0.5, 1, 62)]


def test_a_file_that_stops_within_a_track_is_cut_short(read):
    for size in range(len(PLAIN) - len(HIGH) + 1, len(PLAIN) - 1):
        with pytest.raises(InputError, match="cut short"):
            read(PLAIN[:size])


@pytest.mark.parametrize(
    ("events", "end_s"),
    [
        *(([(200, control(number))], 1) for number in (120, 123, 124, 125, 126, 127)),
        ([(0, pedal(127)), (100, off(60)), (200, control(121))], 1),
        ([(0, pedal(127)), (100, off(60)), (200, control(120))], 1),
        ([(0, pedal(127)), (200, control(123)), (400, pedal(0))], 2),
        ([(200, control(121)), (400, off(60))], 2),
        ([(200, control(123, channel=1)), (400, off(60))], 2),
        ([(0, control(120)), (0, control(123)), (400, off(60))], 2),
    ],
)
def test_a_channel_message_ends_the_notes_that_the_standard_says_it_does(read, events, end_s):
    played = track((0, on(60)), *events, (4000, on(72)), (4100, off(72)))
    assert read(header(), played) == [(0, end_s, 60), (20, 20.5, 72)]


def test_a_reset_that_opens_one_track_leaves_the_pedal_of_another(read):
    played = track((0, pedal(127)), (0, on(60)), (100, off(60)), (400, pedal(0)))
    assert read(header(2), played, track((0, control(121)))) == [(0, 2, 60)]


LINES = {  # The ticks of each note of one key, and the seconds for which it sounds.
    "legato": ([(100, 202), (200, 302), (300, 402), (400, 502)], [(0.5, 1), (1, 1.5), (1.5, 2), (2, 2.51)]),
    "detached": ([(100, 150), (200, 250), (3000, 3050)], [(0.5, 0.75), (1, 1.25), (15, 15.25)]),
    "very short": ([(100, 101), (200, 201), (300, 301)], [(0.5, 0.505), (1, 1.005), (1.5, 1.505)]),
    "no length": ([(100, 100), (2100, 2200)], [(0.5, 0.51), (10.5, 11)]),
}


@pytest.mark.parametrize("name", LINES)
def test_a_spare_release_changes_no_note(read, name):
    notes, expected = LINES[name]
    events = [event for start, end in notes for event in ((start, on(60)), (end, off(60)))]
    for spare in (0, 1500, 5000, *(end for _, end in notes)):
        played = track(*sorted([*events, (spare, off(60))], key=lambda event: event[0]))
        assert [note[:2] for note in read(header(), played)] == expected, f"spare at {spare}"


def test_a_missing_release_changes_no_later_note(read):
    played = track((0, on(60)), (200, on(60)), (300, on(60)), (302, off(60)), (400, off(60)), (900, pedal(0)))
    assert read(header(), played) == [(0, 1, 60), (1, 1.5, 60), (1.5, 2, 60)]


def test_the_tracks_of_type_2_play_in_sequence(read):
    hanging = track((0, pedal(127)), (0, on(60)), (200, LYRIC))
    slow = track((0, tempo(1_000_000)), (0, on(62)), (100, off(62)), (200, LYRIC))
    assert read(header(3, kind=2), hanging, slow, LOW) == [(0, 1, 60), (1, 2, 62), (3, 4, 60)]


def zone(manager, size):
    return [(0, control(number, value, manager)) for number, value in ((101, 0), (100, 6), (6, size))]


@pytest.mark.parametrize(
    ("manager", "size", "is_kept"), [(0, 15, True), (0, 9, True), (0, 8, False), (15, 6, True), (15, 5, False)]
)
def test_channel_10_is_pitched_inside_an_mpe_zone(read, manager, size, is_kept):
    played = track(*zone(manager, size), (0, on(70, channel=9)), (100, off(70, channel=9)))
    assert [note[2] for note in read(header(2), played, LOW)] == ([60, 70] if is_kept else [60])


def test_the_pedal_of_an_mpe_zone_holds_all_its_channels(read):
    played = track(*zone(0, 15), (0, pedal(127)), (0, on(60, channel=3)), (100, off(60, channel=3)), (400, pedal(0)))
    assert read(header(), played) == [(0, 2, 60)]


def test_a_file_of_absurd_length_keeps_its_notes_but_has_no_beats(read, tmp_path):
    assert read(header(division=1), track((0, on(60)), (1, off(60)), (2**28 - 1, LYRIC))) == [(0, 0.5, 60)]
    with pytest.raises(BadSong, match="too long"):
        read_score(tmp_path / "a.mid").beats()
