"""Decides when each note of one key ends, from the key's events and its channel's controls. Times are ticks."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

SUSTAIN_PEDAL, SOSTENUTO_PEDAL, ALL_SOUND_OFF, RESET_CONTROLLERS, ALL_NOTES_OFF = 64, 66, 120, 121, 123
SLIVER_QUARTERS = 1 / 16  # A note this short is hardly ever meant.
BAR_QUARTERS = 4  # A release that comes later than this after a sliver is not taken for its true end.


class Controls:
    """The controls that hold and end the notes of one channel, up to the end of the file at `last_tick`."""

    def __init__(self, changes: Sequence[tuple[int, int, int]], last_tick: int) -> None:
        """Each change is a tick, a controller and a value."""
        pedal = _get_pedal_changes(changes, SUSTAIN_PEDAL)
        self.last_tick = last_tick
        self.pedal_ticks = np.array([tick for tick, _ in pedal], np.int64)
        self.was_down = np.array([False, *(is_down for _, is_down in pedal)])  # Before each of those, and at the end.
        self.lifts = self._until_end([tick for tick, is_down in pedal if not is_down])
        sostenuto = _get_pedal_changes(changes, SOSTENUTO_PEDAL)
        # Presses and lifts alternate here: a repeated value, as a continuous pedal sends, captures no further keys.
        toggles = [next(run)[0] for _, run in groupby([(0, False), *sostenuto], key=lambda change: change[1])][1:]
        self.sostenuto_presses, self.sostenuto_lifts = np.array(toggles[::2], np.int64), self._until_end(toggles[1::2])
        # The controllers above All Notes Off change the channel's mode, and by the standard they release its keys too.
        self.notes_off = self._until_end([tick for tick, control, _ in changes if control >= ALL_NOTES_OFF])
        self.sound_off = self._until_end([tick for tick, control, _ in changes if control == ALL_SOUND_OFF])

    def _until_end(self, ticks: list[int]) -> np.ndarray:
        return np.array([*sorted(ticks), self.last_tick], np.int64)

    def ends(self, start: np.ndarray, release: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """When each note of a key stops sounding, and when it would without the pedal."""
        release = np.minimum(release, _next_after(start, self.notes_off))
        damped = self._apply_sostenuto(start, release)
        # A pedal pressed on the very tick of a release does not catch it, as in legato pedalling.
        is_held = self.was_down[self.pedal_ticks.searchsorted(damped)]
        held = np.where(is_held, self.lifts[self.lifts.searchsorted(damped)], damped)
        next_strike = _next_after(start, np.append(start, self.last_tick))
        limit = np.minimum(next_strike, _next_after(start, self.sound_off))
        return np.minimum(held, limit), np.minimum(release, limit)

    def _apply_sostenuto(self, start: np.ndarray, release: np.ndarray) -> np.ndarray:
        """Delay a key's releases until the pedal lifts, if the key was down when the pedal was pressed."""
        if not len(self.sostenuto_presses):
            return release
        press_index = self.sostenuto_presses.searchsorted(release) - 1  # The last press before each release.
        is_captured = (press_index >= 0) & (start <= self.sostenuto_presses[press_index])
        is_held = np.isin(press_index, press_index[is_captured])  # As on a piano, a captured key may be struck again.
        return np.where(is_held, np.maximum(release, self.sostenuto_lifts[press_index]), release)


def _get_pedal_changes(changes: Sequence[tuple[int, int, int]], controller: int) -> list[tuple[int, bool]]:
    """Return (tick, is_down) in order of time."""
    # A track often opens with a reset, which must not undo the pedal that another track presses on that tick.
    pedal = [(tick, False) for tick, control, _ in changes if control == RESET_CONTROLLERS]
    pedal += [(tick, value >= 64) for tick, control, value in changes if control == controller]
    return sorted(pedal, key=lambda change: change[0])


def _next_after(start: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    """The first of some ascending ticks that is later than each start, or else the last of them."""
    return ticks[ticks[:-1].searchsorted(start, side="right")]


def release_ticks(ticks: np.ndarray, is_strike: np.ndarray, last_tick: int, quarter: float) -> np.ndarray:
    """When each strike of a key is released. The events are in the file's order, and a quarter note is `quarter` ticks.

    Strikes and releases pair off in order, once the spare releases and the strikes that have none are set aside.
    Such a strike ends at the next release, or at `last_tick`.
    """
    start, releases = ticks[is_strike], ticks[~is_strike]
    if len(releases) == len(start) and (releases >= start).all():
        return releases
    is_paired, is_spare = _match(ticks.tolist(), is_strike.tolist(), quarter)
    end = _next_after(start, np.append(releases, last_tick))
    # Programs that sort releases before strikes write a note of no length as a release and then a strike.
    end = np.where(np.isin(start, ticks[is_spare]), start, end)
    end[is_paired[is_strike]] = ticks[is_paired & ~is_strike]
    return end


def _match(ticks: list[int], is_strike: list[bool], quarter: float) -> tuple[np.ndarray, np.ndarray]:
    """For each event, whether it has a partner, and whether it is a release that came while the key was up."""
    is_paired, is_spare = np.zeros(len(ticks), bool), np.zeros(len(ticks), bool)
    down: list[int] = []  # The strikes that wait for a release.
    # A release that is written twice in a legato line makes a sliver of its note, and of each that follows. That only
    # shows at the end of the line, where a release is left over. Until then, the second of the two is a suspect.
    suspect: int | None = None
    struck = 0
    for event, tick in enumerate(ticks):
        if is_strike[event]:
            down.append(event)
            struck = tick
        elif down:
            # A release on the tick of a new strike belongs to the note before, if that one still sounds.
            strike = down.pop(-2 if len(down) > 1 and ticks[down[-1]] == tick else -1)
            is_paired[[strike, event]] = True
            if tick - struck > SLIVER_QUARTERS * quarter:
                suspect = None
            elif not is_strike[event - 1]:
                suspect = event
        else:
            if suspect is None and event > 0 and is_paired[event - 1] and ticks[event - 1] == struck:
                suspect = event - 1  # It left its note no length at all.
            if suspect is not None and tick - struck <= BAR_QUARTERS * quarter:
                is_paired[suspect], is_paired[event] = False, True
            else:
                is_spare[event] = True
            suspect = None
    return is_paired, is_spare
