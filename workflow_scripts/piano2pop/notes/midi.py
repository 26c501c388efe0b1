"""Reading MIDI files as they come from sequencers and the web."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from piano2pop.errors import BadSong, InputError
from piano2pop.notes.midi_channels import BANK_SELECT, CHANNELS, GM_SYSTEM_ON, ChannelStates, iter_rpn_values
from piano2pop.notes.midi_file import CONTROL, META, NOTE_OFF, NOTE_ON, PROGRAM, SYSTEM, Event, MidiFile, read_midi_file
from piano2pop.notes.midi_keys import ALL_SOUND_OFF, RESET_CONTROLLERS, Controls, release_ticks
from piano2pop.notes.table import Notes

TRACK_NAME, MARKER, SET_TEMPO, TIME_SIGNATURE = 0x03, 0x06, 0x51, 0x58
MPE_RPN = (0, 6)  # Its value is the number of channels in an MPE zone.
SHORTEST_S = 0.01
MOST_QUARTERS = 200_000  # This is over a day at 120 a minute.
METER_RESOLUTION = 8  # A time signature's position is rounded to this many per quarter note.
MAX_EIGHTH_BEATS = 8  # The most beats that a lead sheet's bar can have.


class Track(NamedTuple):
    name: str
    channel: int
    notes: Notes  # as they sound
    pressed: Notes  # without the pedal
    is_drums: bool


@dataclass(frozen=True)
class Score:
    """Places are in quarter notes, which `seconds` turns into time."""

    tracks: list[Track]
    markers: list[tuple[float, str]]
    meters: list[tuple[float, float]]  # each time signature's place, and the quarter notes in its bar
    seconds: Callable[[np.ndarray], np.ndarray]
    length: float

    @property
    def pitched(self) -> list[Track]:
        return [track for track in self.tracks if not track.is_drums]

    @property
    def notes(self) -> Notes:
        return Notes.merge([track.notes for track in self.pitched])

    def get_quarter_positions(self) -> np.ndarray:
        """Return 0, 1, 2 and so on, up to the end of the file."""
        if self.length > MOST_QUARTERS:
            raise BadSong(f"too long: the MIDI file lasts more than {MOST_QUARTERS} quarter notes")
        return np.arange(np.ceil(self.length) + 1)

    def beats(self, min_beat_s: float = 0) -> tuple[np.ndarray, np.ndarray]:
        """The time of each beat, and whether it starts a bar. A repeated time signature changes nothing.

        Beats are quarter notes, except as `_get_beat_offsets` says. The beats of a pickup bar that is not a whole
        number of quarter notes are counted back from the first downbeat, so the first has a negative time.
        """
        last_position = self.get_quarter_positions()[-1]
        bar_lengths, previous_length = {0.0: 4.0}, 4.0
        meters = sorted(self.meters, key=lambda meter: meter[0])  # Of several at one position, the last counts.
        if len(meters) > 1 and meters[-1][0] == meters[-2][0] and meters[-1][1] <= 1:
            meters.pop()  # Some files, as in POP909, add a 1/4 that they never cancel.
        for position, bar_length in meters:
            if bar_length != previous_length:
                bar_lengths[round(position * METER_RESOLUTION) / METER_RESOLUTION] = previous_length = bar_length
        positions, downbeats = [], []
        for (start, bar_length), end in zip(bar_lengths.items(), [*bar_lengths, np.inf][1:], strict=True):
            if start == 0 and end <= bar_length and end % 1 and end < bar_lengths[end]:
                positions.append(np.arange(end - np.ceil(end), end))
                continue
            bar_starts = np.arange(start, min(end, last_position + 1), bar_length)
            quarter_s = (self.seconds(bar_starts + 1) - self.seconds(bar_starts)).min(initial=np.inf)
            beats = np.add.outer(bar_starts, _get_beat_offsets(bar_length, min_beat_s / quarter_s)).ravel()
            positions.append(beats[(beats < end) & (beats <= last_position)])
            downbeats.append(bar_starts)
        beats = np.concatenate(positions)
        return self.seconds(beats), np.isin(beats, np.concatenate(downbeats))


def _get_beat_offsets(bar_length: float, min_beat_length: float) -> np.ndarray:
    """Return the beats' offsets within a bar. All values are in quarter notes.

    3/8, 5/8 and 7/8 are counted in eighths. Any other remainder, as in 9/8, is a short last beat. Where such beats
    would be shorter than `min_beat_length`, the remainder lengthens the last quarter note instead.
    """
    remainder = bar_length % 1
    if 0 < remainder <= min_beat_length:
        return np.arange(max(bar_length // 1, 1))
    return np.arange(0, bar_length, 0.5 if remainder == 0.5 and 2 * bar_length <= MAX_EIGHTH_BEATS else 1)


def read_midi(path: Path) -> Notes:
    """Every pitched note, at the pitch that coarse tuning and key shifts give it.

    A note held by the sustain or sostenuto pedal lasts until that lifts. Striking its key again ends it in any case.
    All Notes Off releases a channel's keys, Reset All Controllers lifts its pedal, and All Sound Off ends its notes.
    A note that nothing ends lasts until the end of the file.
    """
    return read_score(path).notes


def read_score(path: Path) -> Score:
    file = read_midi_file(path)
    events = _sort_events(file)
    seconds = _clock(file.division, events.tempos)
    quarter = file.division if file.division > 0 else 0.5 / float(seconds(np.array(1)))
    managers = _mpe_managers(events.controls)
    controls = {}
    for channel in {channel for _, channel, _ in events.keys}:
        shared = events.controls[managers[channel]] if channel in managers else []
        controls[channel] = Controls(events.controls[channel] + shared, events.last_tick)

    columns, channel_states = defaultdict(list), ChannelStates(events.setup, events.controls)
    for (number, channel, key), played in events.keys.items():
        ticks, velocity = np.array(played, np.int64).T
        is_strike = velocity > 0
        if is_strike.any():
            start = ticks[is_strike]
            release = release_ticks(ticks, is_strike, events.last_tick, quarter)
            held, pressed = controls[channel].ends(start, release)
            columns[number, channel].append((start, held, pressed, np.full(len(start), key), velocity[is_strike]))
    tracks = []
    for (number, channel), keys in columns.items():
        notes = np.concatenate(keys, axis=1)
        drum_mask, semitones = channel_states.get_states(channel, notes[0])
        drum_mask &= channel not in managers
        notes[3] += np.where(drum_mask, 0, semitones)
        for is_drums in (False, True):
            start, *ends, pitch, velocity = notes[:, (drum_mask == is_drums) & (notes[3] >= 0) & (notes[3] < 128)]
            if len(start):
                ends_s = (np.where(end > start, seconds(end), seconds(start) + SHORTEST_S) for end in ends)
                sounding, unpedalled = (Notes.of(seconds(start), end_s, pitch, velocity) for end_s in ends_s)
                tracks.append(Track(events.names.get(number, ""), channel, sounding, unpedalled, is_drums))
    if all(track.is_drums for track in tracks):
        raise InputError(f"{path} holds no pitched notes.")
    return Score(
        tracks,
        [(tick / quarter, text) for tick, text in events.markers],
        [(tick / quarter, bar) for tick, bar in events.meters],
        lambda places: seconds(places * quarter),
        events.last_tick / quarter,
    )


@dataclass
class _Events:
    """A file's events by kind. Each starts with its tick, counted from the start of the file."""

    # For each track, channel and key, the velocities of its strikes, and 0 for its releases.
    keys: dict[tuple[int, int, int], list[tuple[int, int]]] = field(default_factory=lambda: defaultdict(list))
    # For each channel, its controllers and their values.
    controls: dict[int, list[tuple[int, int, int]]] = field(default_factory=lambda: defaultdict(list))
    setup: list[Event] = field(default_factory=list)  # SysEx, bank selects and program changes.
    tempos: list[tuple[int, int]] = field(default_factory=list)  # Microseconds in a quarter note.
    meters: list[tuple[int, float]] = field(default_factory=list)  # Quarter notes in a bar.
    markers: list[tuple[int, str]] = field(default_factory=list)
    names: dict[int, str] = field(default_factory=dict)  # The name of each track, by its number.
    last_tick: int = 0

    def add(self, number: int, event: Event, tick: int) -> None:
        kind, channel = event.status & 0xF0, event.status & 0x0F
        if kind in (NOTE_ON, NOTE_OFF):
            key, velocity = event.data
            self.keys[number, channel, key].append((tick, velocity if kind == NOTE_ON else 0))
        elif kind == CONTROL:
            self.controls[channel].append((tick, event.data[0], event.data[1]))
        elif event.status == META:
            self._add_meta(number, event.data[0], event.data[1:], tick)
        if event.status == SYSTEM or kind == PROGRAM or (kind == CONTROL and event.data[0] == BANK_SELECT):
            self.setup.append(event._replace(tick=tick))
        self.last_tick = max(self.last_tick, tick)

    def _add_meta(self, number: int, kind: int, data: bytes, tick: int) -> None:
        """A damaged event is passed over."""
        if kind == SET_TEMPO and len(data) == 3 and any(data):
            self.tempos.append((tick, int.from_bytes(data)))
        elif kind == TIME_SIGNATURE and len(data) == 4 and data[0] and data[1] < 7:
            self.meters.append((tick, 4 * data[0] / 2 ** data[1]))
        elif kind == MARKER and data:
            self.markers.append((tick, data.decode("latin-1")))
        elif kind == TRACK_NAME:
            self.names.setdefault(number, data.decode("latin-1"))


def _sort_events(file: MidiFile) -> _Events:
    events = _Events()
    for number, track in enumerate(file.tracks):
        first_tick = events.last_tick if file.is_sequential else 0
        if first_tick:
            events.setup.append(Event(first_tick, SYSTEM, GM_SYSTEM_ON))
        for event in track:
            events.add(number, event, first_tick + event.tick)
        if file.is_sequential:  # Nothing of one piece may ring on into the next.
            for channel in {event.status & 0x0F for event in track if event.status & 0xF0 in (NOTE_ON, CONTROL)}:
                for control in (ALL_SOUND_OFF, RESET_CONTROLLERS):
                    events.controls[channel].append((events.last_tick, control, 0))
    return events


def _mpe_managers(controls: dict[int, list[tuple[int, int, int]]]) -> dict[int, int]:
    """Maps each channel that is ever in an MPE zone to the zone's manager channel, whose controls it obeys too.

    The first channel manages the channels above it, and the last channel those below it. None of them plays drums.
    """
    managers: dict[int, int] = {}
    for manager, direction in ((0, 1), (CHANNELS - 1, -1)):
        for _, value in iter_rpn_values(controls[manager], MPE_RPN):
            if value < CHANNELS:
                managers |= {manager + direction * step: manager for step in range(1, value + 1)}
    return managers


def _clock(division: int, tempos: list[tuple[int, int]]) -> Callable[[np.ndarray], np.ndarray]:
    """Ticks to seconds."""
    if division < 0:  # SMPTE: minus the frames per second, then the ticks per frame.
        frames = -(division >> 8)
        return lambda ticks: ticks / ((30000 / 1001 if frames == 29 else frames) * (division & 0xFF))
    changes, microseconds = np.array(sorted([(0, 500_000), *tempos], key=lambda tempo: tempo[0]), np.int64).T
    tick_s = microseconds / 1e6 / division
    change_s = np.append(0, np.cumsum(np.diff(changes) * tick_s[:-1]))

    def seconds(ticks: np.ndarray) -> np.ndarray:
        last = changes.searchsorted(np.maximum(ticks, 0), side="right") - 1
        return change_s[last] + (ticks - changes[last]) * tick_s[last]

    return seconds
