"""Where each moment of a piano cover lies in its song, by dynamic time warping of chroma; and how sure that is."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from piano2pop.analysis.spectra import magnitudes, semitone_bank

RATE, HOP = 22050, 441
FRAME_RATE = RATE // HOP
LOWEST, SEMITONES = 36, 60
POOLED = 12  # frames in each of the first, coarse pass
REACH = 2 * FRAME_RATE  # of the fine pass, on either side of the coarse path
COARSE_REACH_S, COARSE_REACH = 30, 0.12  # off the diagonal: in seconds, and as a share of the length
BEND = 0.25  # the cost of a step off the diagonal
STRETCH_S = 8  # Confidence is judged on stretches of this length.


class Alignment(NamedTuple):
    piano_s: np.ndarray
    song_s: np.ndarray
    semitones: int  # by which the piano is above the song
    confidence: float


def align(piano: np.ndarray, song: np.ndarray) -> Alignment:
    """Both are mono, at RATE. The path may start and end anywhere, and go from half to twice the speed.

    `confidence` is how much better three quarters of the piano match along the path than the piano played backward,
    which has the same key and chords, does along its own best path.
    """
    (ours, our_onsets), (theirs, their_onsets) = _chromas(piano), _chromas(song)
    heard, target = _unit(_pool(ours)), _unit(_pool(theirs))
    rows = np.arange(len(heard)) * len(target) // len(heard)
    reach = int(COARSE_REACH_S * FRAME_RATE / POOLED + COARSE_REACH * len(target))
    tries = {shift: _warp(np.roll(heard, -shift, axis=1), target, rows, reach) for shift in range(-5, 7)}
    semitones = max(tries, key=lambda shift: tries[shift][2].sum())

    def refined(coarse: tuple[np.ndarray, ...], order: int) -> tuple[np.ndarray, ...]:
        frames = np.arange(len(ours))
        centres = frames + np.interp(frames, POOLED * coarse[0], POOLED * (coarse[1] - coarse[0])).astype(int)
        own = (np.roll(chroma[::order], -semitones, axis=1) for chroma in (ours, our_onsets))
        return _warp(_joined(*own), _joined(theirs, their_onsets), centres, REACH)

    frames, places, match = refined(tries[semitones], 1)
    chance = refined(_warp(np.roll(heard[::-1], -semitones, axis=1), target, rows, reach), -1)[2]
    everywhere = np.zeros(len(ours))
    everywhere[frames[0] : frames[-1] + 1] = np.interp(np.arange(frames[0], frames[-1] + 1), frames, match)
    confidence = np.quantile(uniform_filter1d(everywhere, STRETCH_S * FRAME_RATE), 0.25) - max(chance.mean(), 0)
    frames, places = (gaussian_filter1d(path.astype(float), 10, mode="nearest") for path in (frames, places))
    return Alignment((frames + 0.5) / FRAME_RATE, (places + 0.5) / FRAME_RATE, semitones, float(confidence))


def _chromas(audio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[frames, 12] of what sounds, and of what has just been struck."""
    levels = np.log1p(
        30 * magnitudes(audio / (audio.std() + 1e-9), 4096, HOP, semitone_bank(RATE, 4096, LOWEST, SEMITONES))
    )
    # Drums and the skirts of notes are broad; a note stands above its neighbours.
    peaks = np.maximum(levels - uniform_filter1d(levels, 5, axis=1), 0)
    rises = np.maximum(np.diff(peaks, axis=0, prepend=0), 0)
    held, struck = (x.reshape(len(x), -1, 12).sum(axis=1) for x in (peaks, rises))
    return held, gaussian_filter1d(struck, 1.5, axis=0)


def _pool(chroma: np.ndarray) -> np.ndarray:
    return np.add.reduceat(chroma, np.arange(0, len(chroma), POOLED))


def _unit(chroma: np.ndarray) -> np.ndarray:
    """Less half of the song's mean, so that sharing a key is not yet a match."""
    chroma = chroma - 0.5 * chroma.mean(axis=0)
    chroma = chroma - chroma.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(chroma, axis=1, keepdims=True)
    return (chroma / (lengths + 0.1 * lengths.mean() + 1e-9)).astype(np.float32)


def _joined(held: np.ndarray, struck: np.ndarray) -> np.ndarray:
    struck = struck - struck.mean(axis=1, keepdims=True)
    level = np.sqrt(uniform_filter1d(np.square(struck).sum(axis=1), 4 * FRAME_RATE).clip(0))
    return np.hstack([_unit(held), struck / (level + 0.05 * level.mean() + 1e-9)[:, None]]).astype(np.float32) / 2**0.5


@njit(cache=True, fastmath={"reassoc", "contract"})
def _warp(a: np.ndarray, b: np.ndarray, centres: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The path of most likeness within `reach` of `centres`: its frames in a and in b, and its likeness at each."""
    width, never = 2 * reach + 1, np.float32(-1e9)
    total, came = np.full((3, width), never), np.zeros((len(a), width), np.int8)
    best, last = never, (0, reach)
    for i in range(len(a)):
        total[i % 3] = never
        for k in range(max(0, reach - centres[i]), min(width, len(b) + reach - centres[i])):
            j, like = centres[i] - reach + k, np.float32(0)
            for feature in range(a.shape[1]):
                like += a[i, feature] * b[j, feature]
            score = like if i == 0 or j == 0 else never
            for move in range(1, 4):  # one frame of each; two of a; two of b
                before = i - (2 if move == 2 else 1)
                at = j - (2 if move == 3 else 1) - centres[before] + reach
                if before >= 0 and 0 <= at < width:
                    reached = total[before % 3, at] + (like if move == 1 else 1.5 * like - BEND)
                    if reached > score:
                        score, came[i, k] = np.float32(reached), move
            total[i % 3, k] = score
            if (i == len(a) - 1 or j == len(b) - 1) and score > best:
                best, last = score, (i, k)
    i, j = last[0], min(max(centres[last[0]] - reach + last[1], 0), len(b) - 1)
    path = [(i, j)]
    while best > never / 2 and came[i, j - centres[i] + reach]:
        move = came[i, j - centres[i] + reach]
        i, j = i - (2 if move == 2 else 1), j - (2 if move == 3 else 1)
        path.append((i, j))
    frames, places = np.array([i for i, _ in path][::-1]), np.array([j for _, j in path][::-1])
    return frames, places, (a[frames] * b[places]).sum(axis=1)
