"""Splits a Standard MIDI File into tracks of events, and forgives the faults that players forgive.

A file may be wrapped (as RMID and MacBinary files are), hold chunks of unknown kinds, miscount its tracks or their
bytes, and go on with running status after a SysEx event. mido refuses such files, and so is only used for writing.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from piano2pop.errors import InputError

LARGEST_MIB = 16  # Hours of piano take about 1 MiB.
NOTE_OFF, NOTE_ON, CONTROL, PROGRAM, PRESSURE, SYSTEM, META = 0x80, 0x90, 0xB0, 0xC0, 0xD0, 0xF0, 0xFF
SYSTEM_EXCLUSIVE = (0xF0, 0xF7)
SYSTEM_DATA_BYTES = {0xF1: 1, 0xF2: 2, 0xF3: 1}  # Other system events have none.
END_OF_TRACK = b"\xff\x2f\0"
TRACK_START = b"MTrk\0"  # The first byte of a true length is 0, which tells it from the same letters in a text.
HEADER_START = b"MThd\0\0\0"


class Event(NamedTuple):
    tick: int  # It counts from the start of the track.
    status: int  # For a channel's event, this is its kind plus its channel.
    data: bytes  # A meta event's starts with its type.


class MidiFile(NamedTuple):
    is_sequential: bool  # In a file of type 2, the tracks play one after another.
    division: int  # The ticks in a quarter note or, if it is negative, a SMPTE format.
    tracks: list[list[Event]]


def read_midi_file(path: Path) -> MidiFile:
    with path.open("rb") as file:
        data = file.read(LARGEST_MIB * 2**20 + 1)
    if len(data) > LARGEST_MIB * 2**20:
        raise InputError(f"{path} is too large for a MIDI file: the limit is {LARGEST_MIB} MiB.")
    try:
        return _parse(data)
    except EOFError:
        raise InputError(f"{path} is not a whole MIDI file: it is empty or cut short.") from None
    except ValueError as error:
        raise InputError(f"{path} is not a MIDI file: {error}.") from None


def _parse(data: bytes) -> MidiFile:
    start = data.find(HEADER_START)
    if start < 0 and not HEADER_START.startswith(data):
        raise ValueError("it has no MThd header")
    if start < 0 or len(data) < start + 14:
        raise EOFError
    kind, count, division = struct.unpack_from(">HHh", data, start + 8)
    if division == 0 or (division < 0 and division & 0xFF == 0):
        raise ValueError("its header gives 0 ticks per beat")
    if data.endswith(END_OF_TRACK[:2]):  # Some programs leave out the last byte.
        data += b"\0"
    tracks: list[list[Event]] = []
    try:
        for body in _track_bodies(data, start + 14):
            try:
                tracks.append(list(_events(body)))
            except IndexError:
                raise ValueError(f"track {len(tracks) + 1} ends in the middle of an event") from None
    except EOFError, ValueError:
        if len(tracks) < max(count, 1):  # Otherwise the fault is in leftovers behind the tracks that the header counts.
            raise
    return MidiFile(kind == 2, division, tracks)


def _track_bodies(data: bytes, offset: int) -> Iterator[bytes]:
    """The bytes of each track's events, from the chunk at `offset` up to the end or to a second header."""
    while offset < len(data) and not data.startswith(HEADER_START, offset):
        name, body = data[offset : offset + 4], offset + 8
        end = body + int.from_bytes(data[offset + 4 : body])
        if name == b"MTrk" or (body > len(data) and b"MTrk".startswith(name)):
            offset = _track_end(data, body, end)
            yield data[body:offset]
        elif name.isalnum() and end <= len(data):
            offset = end
        else:  # This is padding, or a chunk whose length is wrong.
            offset = _next_track(data, offset + 1)


def _next_track(data: bytes, offset: int) -> int:
    found = data.find(b"MTrk", offset)
    return found if found >= 0 else len(data)


def _track_end(data: bytes, body: int, stated_end: int) -> int:
    """Where a track's length and its End of Track event disagree, the event is believed."""
    is_closed = stated_end <= len(data) and data.endswith(END_OF_TRACK, body, stated_end)
    if is_closed and data.find(TRACK_START, body, stated_end) < 0:
        return stated_end
    following = _next_track(data, body)
    if (found := data.find(END_OF_TRACK, body, following)) >= 0:
        return found + len(END_OF_TRACK)
    if stated_end > following == len(data):
        raise EOFError
    return min(stated_end, following)


def _events(body: bytes) -> Iterator[Event]:
    """Raises IndexError if the bytes end within an event."""
    offset = tick = running = 0
    while offset < len(body):
        delta, offset = _quantity(body, offset)
        tick += delta
        status, meta_type = body[offset], b""
        if status >= NOTE_OFF:
            offset += 1
        elif running:
            status = running
        else:
            raise ValueError("a track starts with an event that has no status byte")
        if status == META:
            meta_type = body[offset : offset + 1]
            length, offset = _quantity(body, offset + 1)
        elif status in SYSTEM_EXCLUSIVE:
            length, offset = _quantity(body, offset)
        elif status >= SYSTEM:
            length = SYSTEM_DATA_BYTES.get(status, 0)
        else:
            running, length = status, 1 if status & 0xF0 in (PROGRAM, PRESSURE) else 2
        data = body[offset : offset + length]
        if len(data) < length:
            raise IndexError
        if status < SYSTEM and not data.isascii():
            data = bytes(min(byte, 127) for byte in data)
        offset += length
        yield Event(tick, status, meta_type + data)


def _quantity(body: bytes, offset: int) -> tuple[int, int]:
    """A variable-length number, and the offset behind it. The standard allows four bytes; some programs write five."""
    value = 0
    for place in range(offset, offset + 5):
        value = value << 7 | body[place] & 0x7F
        if body[place] < 0x80:
            return value, place + 1
    raise ValueError("a time or a length in it runs on for more than five bytes")
