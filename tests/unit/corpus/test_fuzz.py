"""Damaged files, made from fixed seeds. Each must give a sound result or an InputError, in bounded time and memory.

To search further, set FUZZ_ROUNDS to a larger number than the default.
"""

import io
import os
import random
import time
import tracemalloc

import numpy as np
import pytest

from helpers.audio import encode, tones
from helpers.midi import control, header, off, on, pedal, tempo, track
from piano2pop.corpus.probe import decode_whole
from piano2pop.corpus.sheet import read_sheet
from piano2pop.cover.sheet_file import lead_sheet_text, read_lead_sheet
from piano2pop.errors import BadSong, InputError
from piano2pop.notes.midi import read_score

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "300"))
MOST_CPU_S, MOST_BYTES = 2, 100 * 2**20  # These are for one file.
BINARY = [
    b"\0",
    b"\x7f",
    b"\x80",
    b"\xff",
    b"\xff\xff\xff\x7f",
    bytes(4),
    b"\xff" * 8,
    b"\xff\x2f\0",
    b"MTrk",
    b"OggS\0",
]
TEXT = [
    word.encode() for word in [*'",;\t|\n\r\0: -.09N/é٣', "\ufeff", "1e308", "1e-9", "nan", "14399", "song", "melody"]
]

PIANO = header(2) + track((0, tempo(400_000)), (0, [0xFF, 0x58, 4, 3, 2, 24, 8]), (9, [0xFF, 6, 1, 65]))
PIANO += track(
    *[(0, control(101)), (0, control(100, 6)), (0, control(6, 15)), (0, [0xF0, 2, 1, 0xF7]), (0, [0xC0, 1])],
    *[(0, on(60)), (50, pedal(127)), (100, on(60)), (102, [60, 0]), (200, off(60)), (200, on(64, channel=9))],
    *[(300, control(123)), (400, control(121))],
)
SHEET_SAGE = header(3) + track(
    *((100 * beat, on(31 if beat % 3 else 37, channel=9)) for beat in range(7)), (700, control(123, channel=9))
)
SHEET_SAGE += track((0, on(48, channel=1)), (0, on(52, channel=1)), (300, control(123, channel=1)))
SHEET_SAGE += track((0, tempo(600_000)), (0, on(72, channel=2)), (250, off(72, channel=2)))
LEAD_SHEET = b"""Piano2Pop lead sheet format 1
bar,start_s,beats,tempo_bpm,chords,melody
1,0.5,4,120,1:C 3:Am7,1:E5:1.5 2.5:F#5:0.5
2,2.5,3,,G/B,1:Bb4:3
3,4.5,,90,N,
"""
TABLE = b'My split\nsong;artist;split\n"one; two.mp3";Ada;train\n\nthree.flac;;validation\n'


def damaged(data, pieces, seed):
    """Some bytes after a few edits: overwritten, inserted, repeated, removed or cut off."""
    rng, data = random.Random(seed), bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        # Half of the edits fall in the first bytes, where a long file has its header.
        place = rng.randint(0, min(len(data), rng.choice([120, len(data)])))
        piece = rng.choice([rng.choice(pieces), rng.choice(pieces), rng.randbytes(1)])
        match rng.randrange(8):
            case 0:
                data[place:place] = piece
            case 1:
                data[place:place] = data[place : place + rng.randint(1, 40)] * rng.choice([1, 30])
            case 2:
                del data[place : place + rng.randint(1, 9)]
            case 3:
                del data[rng.randint(0, len(data)) :]
            case _:
                data[place : place + len(piece)] = piece
    return bytes(data)


def is_read(check, path, data):
    """Whether `check` accepts the data. If not, the error must name the file, or be a reason to skip a song."""
    path.write_bytes(data)
    began = time.process_time()
    try:
        check(path)
        return True
    except InputError as error:
        assert isinstance(error, BadSong) or path.name in str(error)
        return False
    finally:
        assert time.process_time() - began < MOST_CPU_S


def check_midi(path):
    score = read_score(path)
    notes = score.notes
    assert len(notes) and np.isfinite(notes.end).all() and (notes.start >= 0).all() and (notes.end >= notes.start).all()
    assert set(notes.pitch) <= set(range(128)) and set(notes.velocity) <= set(range(1, 128))
    assert (np.diff(score.beats()[0]) > 0).all()


def check_lead_sheet(path):
    sheet = read_lead_sheet(path)
    assert len(sheet.chords) == sheet.bars.steps and (np.diff(sheet.bars.beats_s) > 0).all()
    assert (sheet.melody.start < sheet.melody.end).all() and (sheet.melody.end <= sheet.bars.steps).all()
    if len(sheet.bars) < 100:
        assert lead_sheet_text(sheet).count("\n") == len(sheet.bars) + 2


def check_table(path):
    rows = read_sheet(path, ("song", "artist", "split"))
    assert rows and all(
        row and all(row.values()) and row.keys() <= {"song", "artist", "split"} for row in rows.values()
    )


def check_audio(path):
    audio, rate = decode_whole(path, 0, 10)
    assert len(audio) in (1, 2) and 0 < audio.shape[1] <= 10 * rate and np.isfinite(audio).all()


def fuzz(check, path, sample, pieces, rounds):
    assert is_read(check, path, sample)
    outcomes = set()
    for seed in range(rounds):
        try:
            outcomes.add(is_read(check, path, damaged(sample, pieces, seed)))
        except Exception as error:
            error.add_note(f"The seed is {seed}, and the file is {path}.")
            raise
    assert outcomes == {True, False}, "The damage must be neither harmless nor always fatal."


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("check", "name", "sample", "pieces"),
    [
        (check_midi, "a.mid", PIANO, BINARY),
        (check_lead_sheet, "a.mid", SHEET_SAGE, BINARY),
        (check_lead_sheet, "a.csv", LEAD_SHEET, TEXT),
        (check_table, "a.csv", TABLE, TEXT),
    ],
    ids=["midi", "sheet sage", "lead sheet", "table"],
)
def test_a_damaged_file_gives_a_result_or_a_clear_error(tmp_path, check, name, sample, pieces):
    fuzz(check, tmp_path / name, sample, pieces, ROUNDS)


@pytest.mark.parametrize(
    ("container", "codec"),
    [
        ("wav", "pcm_s16le"),
        ("w64", "pcm_s16le"),
        ("aiff", "pcm_s16be"),
        ("caf", "pcm_s16be"),
        ("flac", "flac"),
        ("ogg", "flac"),
        ("ipod", "aac"),
        ("matroska", "flac"),
        ("mp3", "libmp3lame"),
        ("mpegts", "aac"),
        ("asf", "wmav2"),
    ],
)
def test_damaged_audio_gives_samples_or_a_reason(tmp_path, container, codec):
    file = encode(io.BytesIO(), tones([60], 8000)[None], 8000, codec, container, options={"fflags": "+bitexact"})
    links = 2 if container == "ogg" else 1
    fuzz(check_audio, tmp_path / "a.m4a", file.getvalue() * links, BINARY, ROUNDS // 6)


SLOWEST = (0, tempo(2**24 - 1))
EXTREMES = {
    "a gap of years": (check_midi, "a.mid", header(division=1) + track(SLOWEST, (0, on(60)), (2**28 - 1, off(60)))),
    "a click of years": (
        check_lead_sheet,
        "a.mid",
        header()
        + track(SLOWEST, *((tick, on(37, channel=9)) for tick in (0, 1, 2, 2**28)), (2**28, on(60, channel=2))),
    ),
    "an endless time": (check_midi, "a.mid", header() + b"MTrk\0\1\0\0" + b"\xff" * 2**16),
    "a huge event": (check_midi, "a.mid", header() + track((0, [0xF0, 0xFF, 0xFF, 0xFF, 0x7F]))),
    "many broken tracks": (check_midi, "a.mid", header() + b"MTrk\xff\xff\xff\xff" * 5000),
    "a huge file": (check_midi, "a.mid", PIANO + bytes(2**24)),
    "a long number": (check_lead_sheet, "a.csv", LEAD_SHEET.replace(b"120", b"1" * 100_000 + b"x")),
    "a long chord": (check_lead_sheet, "a.csv", LEAD_SHEET.replace(b"G/B", b"G/" + b"1" * 100_000 + b"x")),
    "endless bars": (check_lead_sheet, "a.csv", b"beats,tempo_bpm\n" + b"8,10\n" * 5000),
    "a huge cell": (check_table, "a.csv", TABLE + b"x" * 2**20),
}


@pytest.mark.parametrize("name", EXTREMES)
def test_an_extreme_file_is_refused_in_bounded_time_and_memory(tmp_path, name):
    check, file, data = EXTREMES[name]
    tracemalloc.start()
    try:
        assert not is_read(check, tmp_path / file, data)
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES
    finally:
        tracemalloc.stop()
