"""MIDI files are built byte by byte, so that the reader is not checked against itself."""

import io

import mido
import numpy as np
import pretty_midi
import pytest
from hypothesis import given

import piano2pop
from helpers import strategies
from helpers.midi import header, off, on, pedal, tempo, track
from piano2pop.errors import InputError
from piano2pop.evaluation.excerpts import render_piano
from piano2pop.notes import midi
from piano2pop.notes.export import Part, midi_bytes
from piano2pop.notes.table import Notes


@pytest.fixture
def read(tmp_path):
    def read(*tracks, division=100):
        """At the default tempo, 200 ticks are a second."""
        (tmp_path / "a.mid").write_bytes(header(len(tracks), int(len(tracks) > 1), division) + b"".join(tracks))
        return [tuple(row) for row in piano2pop.read_midi(tmp_path / "a.mid").round(6).to_numpy().tolist()]

    return read


@pytest.mark.parametrize("division", [24, 480, 32767])
def test_tempo_changes_in_any_track(read, division):
    notes = track((0, on(60)), (2 * division, off(60)), (2 * division, on(62)), (3 * division, off(62)))
    tempos = track((division, tempo(1_000_000)), (2 * division, tempo(250_000)))
    assert read(notes, tempos, division=division) == [(0, 1.5, 60, 80), (1.5, 1.75, 62, 80)]


@pytest.mark.parametrize(("frames", "seconds"), [(25, 3), (29, 2.5025)])
def test_smpte_time_ignores_tempo(read, frames, seconds):
    notes = track((0, tempo(100_000)), (0, on(60)), (3000, off(60)))
    assert read(notes, division=(256 - frames) << 8 | 40) == [(0, seconds, 60, 80)]


def test_the_pedal_holds_a_note_until_it_lifts_or_the_key_is_struck_again(read):
    notes = track((0, on(60)), (0, on(64)), (100, off(60)), (100, off(64)), (200, on(60)), (220, off(60)))
    assert read(notes, track((50, pedal(127)), (400, pedal(0)))) == [(0, 1, 60, 80), (0, 2, 64, 80), (1, 2, 60, 80)]


def test_a_pedal_pressed_after_the_release_catches_nothing(read):
    assert read(track((0, on(60)), (100, off(60)), (101, pedal(127)), (400, pedal(0)))) == [(0, 0.5, 60, 80)]


def test_the_pedal_is_in_rendered_audio_too(read, tmp_path):
    def level_after_release(*pedalling):
        read(track((0, on(60)), (20, off(60))), track(*pedalling, (400, pedal(0))))
        return render_piano(midi.read_midi(tmp_path / "a.mid"), 2, 8000)[8000:].std()

    assert level_after_release((0, pedal(127))) > 3 * level_after_release()


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([(0, on(60)), (100, on(60, 0))], [(0, 0.5)]),
        ([(0, on(60)), (100, on(60)), (120, off(60)), (200, off(60))], [(0, 0.5), (0.5, 1)]),
        ([(0, on(60)), (100, on(60)), (200, off(60))], [(0, 0.5), (0.5, 1)]),
        ([(0, on(60)), (100, on(60)), (100, off(60)), (200, off(60))], [(0, 0.5), (0.5, 1)]),
        ([(0, off(60)), (100, on(60)), (400, pedal(0))], [(0.5, 2)]),
        ([(100, on(60)), (100, off(60)), (400, pedal(0))], [(0.5, 0.51)]),
    ],
    ids=["velocity 0", "struck again", "one release for two", "release after restrike", "never released", "no length"],
)
def test_no_note_is_lost(read, events, expected):
    assert [row[:2] for row in read(track(*events))] == expected


@pytest.mark.parametrize(
    "odd",
    [[0xFF, 0x59, 2, 16, 7], [0xFF, 0x05, 3, 0x82, 0xA0, 0xFF], [0xFF, 0x60, 1, 0], [0xFF, 0x58, 0], [0xB0, 7, 200]],
    ids=["bad key", "shift-jis lyric", "unknown meta", "empty time signature", "data byte over 127"],
)
def test_odd_events_keep_the_notes_and_their_times(read, odd):
    assert read(track((100, odd), (200, on(60)), (400, off(60)))) == [(1, 2, 60, 80)]


def test_all_pitched_channels_are_read_and_no_drums(read):
    left = track((0, [0xC1, 40]), (0, on(40, channel=1)), (200, off(40, channel=1)))
    right = track((0, on(72)), (0, on(36, channel=9)), (200, off(72)), (200, off(36, channel=9)))
    assert [row[2] for row in read(left, right)] == [40, 72]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not a MIDI file"),
        (b"MThd\0\0\0\6\0\0\0\1\0\x60" + track((0, on(60)), (9, off(60)))[:-6], "cut short"),
        (b"MThd\0\0\0\6\0\0\0\1\0\x60" + track((0, on(36, channel=9))), "no pitched notes"),
    ],
)
def test_a_useless_file_is_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "demo.mid").write_bytes(content)
    with pytest.raises(InputError, match=f"demo.mid.*{cause}"):
        piano2pop.read_midi(str(tmp_path / "demo.mid"))


@pytest.mark.parametrize("ticks", [0, 127, 128, 16_383, 16_384, 2_097_151, 2_097_152, 2**28 - 1])
def test_a_delay_is_written_whole_at_each_number_of_bytes(ticks):
    note = Notes.of([ticks / 1000], [ticks / 1000 + 1], [60], 90)
    _, pressed, released, _ = mido.MidiFile(file=io.BytesIO(midi_bytes([Part(note, channel=3)]))).tracks[0]
    assert pressed == mido.Message("note_on", channel=3, note=60, velocity=90, time=ticks)
    assert released == mido.Message("note_on", channel=3, note=60, velocity=0, time=1000)


@given(strategies.notes)
def test_we_write_the_bytes_that_mido_would(notes):
    parts = [Part(notes), Part(notes[:0], 5, 1), Part(notes[1:], 33, 9)]
    for grid in (None, (np.arange(9) * 0.4, np.arange(9) % 4 == 0)):
        ours, theirs = midi_bytes(parts, grid), io.BytesIO()
        mido.MidiFile(file=io.BytesIO(ours)).save(file=theirs)
        assert ours == theirs.getvalue()


@given(strategies.notes)
def test_a_peer_library_reads_what_we_write(tmp_path_factory, notes):
    notes = notes[np.sort(np.unique(notes.pitch, return_index=True)[1])]
    path = tmp_path_factory.getbasetemp() / "written.mid"
    path.write_bytes(midi_bytes([Part(notes)]))
    theirs = sorted(
        (n.pitch, n.start, n.end, n.velocity) for n in pretty_midi.PrettyMIDI(str(path)).instruments[0].notes
    )
    for read in (notes, midi.read_midi(path)):
        np.testing.assert_allclose(sorted(zip(read.pitch, read.start, read.end, read.velocity, strict=True)), theirs)
