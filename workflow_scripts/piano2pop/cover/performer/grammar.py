"""What may follow what. Any path through it is a valid sequence that plays the melody, and starts nothing above it."""

from collections import deque

import numpy as np

from piano2pop.config.schema import Notation
from piano2pop.cover.lead_sheet import LeadSheet
from piano2pop.cover.performances import MOST_AT_ONCE
from piano2pop.cover.performer.tokens import (
    BOS,
    DUE,
    END,
    EVENTS,
    METRIC,
    NOTE,
    NOTE_OFF,
    SET_LEVEL,
    SRC,
    STRUCK,
    TUNE,
    Row,
    lead_sheet_bars,
)  # fmt: skip
from piano2pop.notes.roll import KEYS


class Grammar:
    """One song's tokens so far. While `given` holds any, they come next; otherwise one of `allowed()` is chosen."""

    def __init__(self, sheet: LeadSheet, notation: Notation) -> None:
        self.is_flat = notation.tokens == "midi_like"
        self.bars = iter(lead_sheet_bars(sheet, notation))
        self.bar = next(self.bars)
        self.given = deque([self.bar.row(BOS, piano=False), *self.bar.opening])
        self.rows: list[Row] = []
        self.held = np.zeros(KEYS, bool)  # by MIDI-like tokens
        self.has_level, self.is_over = not self.is_flat, False
        self._move_to(-1)

    @property
    def is_finished(self) -> bool:
        return self.is_over and not self.given

    def _move_to(self, position: int) -> None:
        self.position, self.struck, self.is_empty = position, 0, position >= 0
        tune = self.bar.at(position, TUNE)
        self.melody = tune - 1 if position >= 0 and self.bar.at(position, STRUCK) else None  # still to be played
        self.ceiling = tune - 1 if tune else KEYS  # Keys are struck from the top down, and released so too.
        self.release_ceiling = KEYS

    def allowed(self) -> np.ndarray:
        """For each event."""
        allowed, bar = np.zeros(EVENTS, bool), self.bar
        if self.position >= 0:
            keys = allowed[NOTE:NOTE_OFF]
            if self.melody is not None:
                keys[self.melody] = True
            elif self.struck < MOST_AT_ONCE and not bar.is_empty:
                keys[: self.ceiling] = True
            keys &= ~self.held
            if self.rows[-1][0] >= SET_LEVEL:
                return allowed
            allowed[SET_LEVEL:] = self.is_flat and keys.any()
            keys &= self.has_level
            # A held melody key must be released before it is struck, so that release cannot be passed over.
            lowest = self.melody if self.melody is not None and self.held[self.melody] else 0
            allowed[NOTE_OFF + lowest : NOTE_OFF + self.release_ceiling] = self.held[lowest : self.release_ceiling]
        if self.melody is None and not self.is_empty:
            due = bar.at(self.position, DUE)
            if not bar.is_empty or self.held.any():
                allowed[METRIC + self.position + 1 : METRIC + min(due + 1, bar.length)] = True
            allowed[END if bar.is_last else SRC] = due == bar.length
        return allowed

    def choose(self, event: int, duration: int, level: int) -> None:
        """`duration` and `level` count only for a compound Note."""
        if event < METRIC:
            self.is_over = self.bar.is_last
            self.bar = next(self.bars, self.bar)
            self.given += [self.bar.row(END, piano=False)] if self.is_over else self.bar.opening
            self._move_to(-1)
            self.follow()
            return
        if event < NOTE:
            self._move_to(event - METRIC)
        elif event < NOTE_OFF:
            self.melody, self.ceiling, self.release_ceiling, self.is_empty = None, event - NOTE, 0, False
            self.held[event - NOTE] = self.is_flat
            self.struck += 1
        elif event < SET_LEVEL:
            self.held[event - NOTE_OFF], self.release_ceiling, self.is_empty = False, event - NOTE_OFF, False
        else:
            self.has_level = True
        is_note = NOTE <= event < NOTE_OFF and not self.is_flat
        self.rows.append(self.bar.row(event, self.position, duration * is_note, level * is_note))

    def follow(self) -> None:
        self.rows.append(self.given.popleft())
