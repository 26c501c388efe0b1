"""Figures that tell a pianist's playing from a transcription."""

import numpy as np

from piano2pop.notes.table import Notes

ATTACK_S = 0.03


def group_starts(start_s: np.ndarray, within_s: float) -> np.ndarray:
    """The position of each onset group's first note. A group is the notes within `within_s` of its first."""
    following = start_s.searchsorted(start_s + within_s + 1e-9, side="right").tolist()
    firsts, first = [], 0
    while first < len(following):
        firsts.append(first)
        first = following[first]
    return np.array(firsts, np.intp)


def texture(notes: Notes, duration_s: float) -> dict[str, float]:
    """`polyphony` is the mean number of notes that sound, while any does.

    `pitch_spread` is the mean of top minus bottom, in semitones, over the attacks that have two notes or more.
    """
    firsts = group_starts(notes.start, ATTACK_S)
    figures = {"notes_per_s": len(notes) / duration_s, "attacks_per_s": len(firsts) / duration_s}
    if not len(notes):
        return figures | {"polyphony": np.nan, "pitch_spread": np.nan}
    reached = np.maximum.accumulate(notes.end)
    sounding_s = np.sum(reached - np.maximum(notes.start, np.append(notes.start[0], reached[:-1])))
    spans = np.maximum.reduceat(notes.pitch, firsts) - np.minimum.reduceat(notes.pitch, firsts)
    spans = spans[np.diff(firsts, append=len(notes)) > 1]
    return figures | {
        "polyphony": float(np.sum(notes.end - notes.start) / sounding_s),
        "pitch_spread": float(spans.mean()) if len(spans) else np.nan,
    }
