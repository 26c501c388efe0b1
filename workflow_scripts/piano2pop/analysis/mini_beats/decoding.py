"""Log odds to beats and bars, each by dynamic programming.

Each is decoded twice. The first pass is free, and gives the song's own tempo or meter. The second pays for leaving it.
"""

import numpy as np
from numba import njit
from scipy.ndimage import maximum_filter1d

PERIODS = np.arange(14, 61)  # frames: 214 down to 50 beats a minute
DOUBT = 1.0  # added to a beat's log odds, or a quiet passage would be crossed in the fewest beats
_CHANGE = np.abs(np.log(PERIODS[:, None] / PERIODS))
TEMPO_COST = np.minimum(60 * _CHANGE + 600 * _CHANGE**2, 100)  # The cap allows for a sudden new tempo.
STRAY_RATIO, STRAY_COST = 1.4, 6.0  # Each beat costs this where the tempo is so far from the song's own.
SAME_HALVES = 0.75  # A bar is taken for two if its halves are this alike, as a share of how alike whole bars are.
METER_COST = {4: 0.0, 3: 0.5, 2: 3.0, 6: 1.5, 5: 2.0, 7: 3.0}
ODD_BAR_COST = 4.0  # more, for each bar that is not in the song's own meter
METER_CHANGE_COST, LIKENESS_GAIN = 6.0, 8.0
DRUM_BANDS = (0, 2, 4, 32)  # where the kick, the bass, the middle and the cymbals start


def _best_path(gain: np.ndarray, spans: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """The places with the most gain, where each is one of `spans` after the last.

    `gain` is [place, span], and `cost` is [span, span before].
    """
    total, before = np.empty((len(gain), len(spans))), np.zeros((len(gain), len(spans)), np.int8)
    last, last_span = _fill_scores(np.ascontiguousarray(gain, float), spans, cost, total, before)
    path = []
    while last >= 0:
        path.append(last)
        last, last_span = last - spans[last_span], int(before[last, last_span])
    return np.array(path[::-1])


@njit(cache=True)
def _fill_scores(
    gain: np.ndarray, spans: np.ndarray, cost: np.ndarray, total: np.ndarray, before: np.ndarray
) -> tuple[int, int]:
    """Fills `total` and the back pointers `before`. Returns the index and span index at which the best path ends."""
    for place in range(len(gain)):
        for i, span in enumerate(spans):
            best = -cost[i, i] if place < span else -np.inf
            for j in range(len(spans) if place >= span else 0):
                if total[place - span, j] - cost[i, j] > best:
                    best, before[place, i] = total[place - span, j] - cost[i, j], j
            total[place, i] = best + gain[place, i]
    best, last, last_span = -np.inf, 0, 0
    for i, span in enumerate(spans):
        for place in range(max(0, len(gain) - span), len(gain)):
            if total[place, i] > best:
                best, last, last_span = total[place, i], place, i
    return last, last_span


def beat_frames(log_odds: np.ndarray, period: float | None = None) -> np.ndarray:
    """The frames of the beats. `period` is the song's usual number of frames to a beat, if that is known."""
    # Where nothing like a beat is near, one costs nothing, or a long silence would halve the whole song's tempo.
    gain = (np.maximum(log_odds, -6.0) + DOUBT) * (maximum_filter1d(log_odds, PERIODS[-1]) > -DOUBT)
    is_stray = np.abs(np.log(PERIODS / (period or PERIODS))) > np.log(STRAY_RATIO)
    return _best_path(gain[:, None] - STRAY_COST * is_stray, PERIODS, TEMPO_COST)


def song_period(log_odds: np.ndarray, downbeat: np.ndarray) -> float | None:
    """The usual number of frames to a beat, or None if no beat is heard.

    `downbeat` is each frame's probability of starting a bar. Where bars come every two beats, those are half notes,
    and the beat is twice as fast.
    """
    beats = beat_frames(log_odds)
    is_heard = log_odds[beats[1:]] > -DOUBT
    if not is_heard.any():
        return None
    period = float(np.median(np.diff(beats)[is_heard]))
    halves = np.interp(np.arange(0, len(beats) - 1, 0.5), np.arange(len(beats)), beats).round().astype(int)
    strength = maximum_filter1d(downbeat, 5)[halves]
    strength -= strength.mean()
    two_beats_on, four_beats_on = (strength[lag:] @ strength[:-lag] for lag in (4, 8))
    is_in_two = two_beats_on > SAME_HALVES * max(four_beats_on, strength @ strength / 2)
    return period / 2 if is_in_two and period / 2 >= PERIODS[0] else period


def rhythms(levels: np.ndarray, beats: np.ndarray) -> np.ndarray:
    """For each beat, as a unit vector, the onsets in the sixteenths of it and of the next. `beats` are frames."""
    rises = np.add.reduceat(np.maximum(np.diff(levels, axis=1, prepend=0), 0), DRUM_BANDS)
    edges = np.interp(np.arange(4 * len(beats)) / 4 - 1 / 8, np.arange(len(beats)), beats).astype(int)
    struck = np.diff(rises.cumsum(axis=1)[:, np.append(edges, edges[-1])]).reshape(len(DRUM_BANDS), -1, 4)
    struck -= struck.mean(axis=1, keepdims=True)
    struck = np.hstack(list(struck / (struck.std(axis=(1, 2), keepdims=True) + 1e-9)))
    pairs = np.hstack([struck, np.roll(struck, -1, axis=0)])
    return pairs / (np.linalg.norm(pairs, axis=1, keepdims=True) + 1e-9)


def song_meter(log_odds: np.ndarray, rhythm: np.ndarray) -> int:
    """The number of beats in most of the song's bars."""
    lengths = np.diff(bar_starts(log_odds, rhythm))
    return int(np.bincount(lengths, lengths, minlength=1).argmax())


def bar_starts(log_odds: np.ndarray, rhythm: np.ndarray, meter: int | None = None) -> np.ndarray:
    """From each beat's log odds of being a downbeat, the beats that are. A bar tends to start as the last one did."""
    meters, cost = np.array(list(METER_COST)), np.array(list(METER_COST.values()))
    if meter:
        cost = np.where(meters == meter, 0, cost + ODD_BAR_COST)
    likeness = np.column_stack([(rhythm * np.roll(rhythm, beats, axis=0)).sum(axis=1) for beats in meters])
    gain = log_odds[:, None] + 1.0 + LIKENESS_GAIN * (likeness - likeness.mean(axis=0)[:2].max())
    return _best_path(gain, meters, cost[:, None] + METER_CHANGE_COST * (meters[:, None] != meters))
