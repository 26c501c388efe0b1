"""Activations to notes, by basic-pitch's rules.

The stock decoder searches the whole song for each leftover note, which is quadratic. Activations only ever fall to
zero, so sorting the candidates once visits them in the same order.
"""

import numpy as np
from numba import njit

PATIENCE = 11  # frames below the threshold that end a note


def decode_notes(
    frames: np.ndarray,
    onsets: np.ndarray,
    onset_threshold: float,
    frame_threshold: float,
    min_frames: int,
    body: int,
) -> np.ndarray:
    """Rows of (first frame, end frame, key), from activations of shape [frames, 88].

    One scale, taken from the first `body` frames, applies to the whole song's inferred onsets.
    """
    remaining, is_peak = frames.copy(), np.zeros(frames.shape, bool)
    onset_maximum = float(onsets[:body].max())
    _mark_onset_peaks(remaining, np.ascontiguousarray(onsets), onset_threshold, body, onset_maximum, is_peak)
    struck = np.flatnonzero(is_peak)[::-1].copy()
    notes = _trace_notes(remaining, struck, True, frame_threshold, min_frames, np.empty((len(struck), 3), np.int64))
    cells = np.flatnonzero(remaining > np.float64(frame_threshold))
    cells = cells[np.argsort(-remaining.flat[cells], kind="stable")]
    others = _trace_notes(remaining, cells, False, frame_threshold, min_frames, np.empty((len(cells), 3), np.int64))
    return np.concatenate([notes, others])


# The kernels use only scalar loops, since numba takes seconds to compile allocations, reductions and slice assignments.
@njit(cache=True, nogil=True)
def _mark_onset_peaks(
    frames: np.ndarray, onsets: np.ndarray, threshold: float, body: int, onset_maximum: float, is_peak: np.ndarray
) -> None:
    """Marks where the onset activation, or the rise in the note activation scaled to match it, peaks in time."""
    count, keys = frames.shape
    max_rise = 1e-30
    for t in range(min(body, count)):
        for key in range(keys):
            max_rise = max(max_rise, _compute_rise(frames, t, key))
    scale = onset_maximum / max_rise
    for t in range(1, count - 1):
        for key in range(keys):
            strength = max(_compute_rise(frames, t, key) * scale, onsets[t, key])
            if strength >= threshold:
                before = max(_compute_rise(frames, t - 1, key) * scale, onsets[t - 1, key])
                after = max(_compute_rise(frames, t + 1, key) * scale, onsets[t + 1, key])
                is_peak[t, key] = strength > before and strength > after


@njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _compute_rise(frames: np.ndarray, t: int, key: int) -> float:
    return 0.0 if t < 2 else max(0.0, np.float64(frames[t, key]) - max(frames[t - 1, key], frames[t - 2, key]))


@njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _follow(remaining: np.ndarray, t: int, key: int, step: int, threshold: float) -> tuple[int, int]:
    """From frame t along a key: the last frame that sounds, and the last that was looked at."""
    sounding = t
    while 0 < t + step < len(remaining) - 1 and abs(t - sounding) < PATIENCE:
        t += step
        if remaining[t, key] >= threshold:
            sounding = t
    return sounding, t


@njit(cache=True, nogil=True)
def _trace_notes(
    remaining: np.ndarray, cells: np.ndarray, are_onsets: bool, threshold: float, min_frames: int, notes: np.ndarray
) -> np.ndarray:
    """Traces a note from each flat index in `cells`, and erases it from `remaining`. Returns the used rows of `notes`.

    A note runs forward from an onset, and in both directions from any other cell.
    """
    found, keys = 0, remaining.shape[1]
    for cell in cells:
        peak, key = cell // keys, cell % keys
        if not are_onsets and remaining[peak, key] == 0:
            continue
        end, last = _follow(remaining, peak, key, np.int64(1), threshold)
        if are_onsets:
            start, first, last, end = peak, peak, end, end + 1
            if end - start <= min_frames:
                continue
        else:
            start, first = _follow(remaining, peak, key, np.int64(-1), threshold)
        for t in range(first, last + 1):
            for neighbor in range(max(key - 1, 0), min(key + 2, keys)):
                if are_onsets or t != peak or neighbor == key:
                    remaining[t, neighbor] = 0
        if end - start > min_frames:
            notes[found, 0], notes[found, 1], notes[found, 2] = start, end, key
            found += 1
    return notes[:found]
