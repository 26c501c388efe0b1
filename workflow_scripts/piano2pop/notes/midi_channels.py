"""Tracks which MIDI channels play drums, and by how many semitones each is transposed, under GM, GM2, GS and XG."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto

import numpy as np

from piano2pop.notes.midi_file import CONTROL, PROGRAM, SYSTEM, Event
from piano2pop.notes.midi_keys import RESET_CONTROLLERS

CHANNELS, DRUM_CHANNEL = 16, 9
BANK_SELECT, DATA_ENTRY, NRPN_LOW, NRPN_HIGH, RPN_LOW, RPN_HIGH = 0, 6, 98, 99, 100, 101
COARSE_TUNING_RPN = (0, 2)
NO_TRANSPOSITION = 64  # The data byte that means 0 semitones.
GM2_DRUM_BANK, GM2_MELODIC_BANK, XG_DRUM_BANKS = 120, 121, (126, 127)
GS_PART_CHANNELS = (DRUM_CHANNEL, *range(DRUM_CHANNEL), *range(DRUM_CHANNEL + 1, CHANNELS))
GM_SYSTEM_ON = b"\x7e\x7f\x09\x01\xf7"


class Standard(Enum):
    GM = auto()  # GM2 is included.
    GS = auto()
    XG = auto()


def iter_rpn_values(controls: Iterable[tuple[int, int, int]], rpn: tuple[int, int]) -> Iterator[tuple[int, int]]:
    """Yield (tick, value) for each write to the registered parameter `rpn` in a channel's (tick, controller, value)."""
    selected: dict[int, int] = {}
    for tick, controller, value in controls:
        if controller in (RPN_HIGH, RPN_LOW):
            selected[controller] = value
        elif controller in (NRPN_HIGH, NRPN_LOW, RESET_CONTROLLERS):
            selected.clear()
        elif controller == DATA_ENTRY and (selected.get(RPN_HIGH), selected.get(RPN_LOW)) == rpn:
            yield tick, value


def get_reset_standard(event: Event) -> Standard | None:
    """Return the standard that `event` switches to, if it is a system reset."""
    match list(event.data) if event.status == SYSTEM else None:
        case [0x7E, _, 0x09, 1 | 3, *_]:
            return Standard.GM
        case [0x41, _, 0x42, 0x12, 0x40 | 0x00, 0x00, 0x7F, *_]:
            return Standard.GS
        case [0x43, _, 0x4C, 0x00, 0x00, 0x7E | 0x7F, *_]:
            return Standard.XG
    return None


class ChannelStates:
    """Each channel's drum mode and transposition over time."""

    def __init__(self, events: list[Event], controls: dict[int, list[tuple[int, int, int]]]) -> None:
        """`events` has the SysEx, bank select and program change events, and `controls` each channel's controllers."""
        # A coarse tuning is represented by its data entry event, the only other controller that is applied here.
        events = events + [
            Event(tick, CONTROL | channel, bytes([DATA_ENTRY, value]))
            for channel, changes in controls.items()
            for tick, value in iter_rpn_values(changes, COARSE_TUNING_RPN)
        ]
        self._reset(Standard.GM)
        states = {0: self._get_state()}
        # A reset in one track must not undo what another track sets on the same tick.
        for event in sorted(events, key=lambda event: (event.tick, get_reset_standard(event) is None)):
            self._apply_event(event)
            states[event.tick] = self._get_state()
        self._ticks, self._states = np.array(list(states)), np.array(list(states.values()))

    def get_states(self, channel: int, ticks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return whether `channel` plays drums at each of `ticks`, and its transposition in semitones."""
        is_drums, semitones = self._states[self._ticks.searchsorted(ticks, side="right") - 1, :, channel].T
        return is_drums > 0, semitones

    def _get_state(self) -> np.ndarray:
        return np.array([self._is_drums, self._master_shift + self._key_shifts + self._coarse_tunings], np.int16)

    def _reset(self, standard: Standard) -> None:
        self._standard, self._master_shift = standard, 0
        self._is_drums = np.arange(CHANNELS) == DRUM_CHANNEL
        self._key_shifts, self._coarse_tunings = np.zeros((2, CHANNELS), int)
        self._pending_banks: dict[int, int] = {}  # A bank select takes effect at the next program change.

    def _apply_event(self, event: Event) -> None:
        channel = event.status & 0x0F
        if standard := get_reset_standard(event):
            self._reset(standard)
        elif event.status == SYSTEM:
            self._apply_sysex(event.data.removesuffix(b"\xf7"))
        elif event.status & 0xF0 == PROGRAM:
            self._apply_bank(channel, self._pending_banks.pop(channel, None))
        elif event.data[0] == BANK_SELECT:
            self._pending_banks[channel] = event.data[1]
        else:
            self._coarse_tunings[channel] = event.data[1] - NO_TRANSPOSITION

    def _apply_bank(self, channel: int, bank: int | None) -> None:
        """XG's drum banks are melodic under GS. Many XG files select bank 0 on channel 10 and still mean drums."""
        if bank in (GM2_DRUM_BANK, GM2_MELODIC_BANK):
            self._is_drums[channel] = bank == GM2_DRUM_BANK
        elif bank is not None and self._standard == Standard.XG:
            self._is_drums[channel] = bank in XG_DRUM_BANKS or (channel == DRUM_CHANNEL and self._is_drums[channel])

    def _apply_sysex(self, payload: bytes) -> None:
        """A GS or XG message writes its values to consecutive addresses. A GS message ends with a checksum."""
        match list(payload):
            case [0x7F, _, 0x04, 0x04, _, value]:
                self._master_shift = value - NO_TRANSPOSITION
            case [0x41, _, 0x42, 0x12, high, middle, low, *values, _]:
                for address, value in enumerate(values, low):
                    self._write_parameter((Standard.GS, high, middle, address), value)
            case [0x43, device, 0x4C, high, middle, low, *values] if device & 0xF0 == 0x10:
                self._standard = Standard.XG
                for address, value in enumerate(values, low):
                    self._write_parameter((Standard.XG, high, middle, address), value)

    def _write_parameter(self, address: tuple[Standard, int, int, int], value: int) -> None:
        match address:
            case (Standard.GS, 0x40, 0x00, 0x05) | (Standard.XG, 0x00, 0x00, 0x06):
                self._master_shift = value - NO_TRANSPOSITION
            case (Standard.GS, 0x40, part, 0x15) if part >> 4 == 1:
                self._is_drums[GS_PART_CHANNELS[part & 0x0F]] = value > 0
            case (Standard.GS, 0x40, part, 0x16) if part >> 4 == 1:
                self._key_shifts[GS_PART_CHANNELS[part & 0x0F]] = value - NO_TRANSPOSITION
            case (Standard.XG, 0x08, part, 0x07) if part < CHANNELS:
                self._is_drums[part] = value > 0
            case (Standard.XG, 0x08, part, 0x08) if part < CHANNELS:
                self._key_shifts[part] = value - NO_TRANSPOSITION
