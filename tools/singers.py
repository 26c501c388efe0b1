"""Speech made to sing. The WORLD vocoder keeps each syllable's timbre, and gives it a note's length and pitch."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyworld
import soundfile
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from piano2pop.audio.decode import fit_length, resample
from piano2pop.notes.table import Notes

RATE, FRAME_S = 22050, 0.01


@dataclass(frozen=True)
class Speaker:
    envelope: np.ndarray  # [frames, bins] of power
    breath: np.ndarray  # [frames, bins], the share that is noise
    is_voiced: np.ndarray
    intonation: np.ndarray  # in semitones from the local mean
    syllables: np.ndarray  # rows of four frames: its start, its vowel's start and end, and its end
    pitch: float  # the median, as a MIDI number

    @classmethod
    def read(cls, path: Path) -> Speaker:
        audio = resample(*soundfile.read(path), RATE)
        hertz, envelope, breath = pyworld.wav2world(audio, RATE, frame_period=1000 * FRAME_S)
        voiced = np.flatnonzero(hertz)
        pitch = np.interp(np.arange(len(hertz)), voiced, 69 + 12 * np.log2(hertz[voiced] / 440))
        vowel_db = gaussian_filter1d(10 * np.log10(envelope[:, 14:120].sum(axis=1)), 1.5)
        peaks = find_peaks(vowel_db, np.percentile(vowel_db, 90) - 14, prominence=3, distance=8)[0]
        peaks = peaks[hertz[peaks] > 0]
        dips = [first + vowel_db[first:last].argmin() for first, last in itertools.pairwise(peaks)]
        syllables = []
        for start, peak, end in zip(dips, peaks[1:], dips[1:], strict=False):
            vowel = start + np.flatnonzero(vowel_db[start:end] > vowel_db[peak] - 4)
            syllables.append((max(start, vowel[0] - 9), vowel[0], vowel[-1], min(end, vowel[-1] + 8)))
        intonation = (pitch - gaussian_filter1d(pitch, 6)).clip(-2, 2)
        return cls(envelope, breath, hertz > 0, intonation, np.array(syllables), np.median(pitch[voiced]))


def _wander(frames: int, smoothing: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise with a standard deviation of 1."""
    noise = gaussian_filter1d(rng.standard_normal(frames), smoothing)
    return noise / noise.std()


def _contour(melody: Notes, frames: int, looseness: float, rng: np.random.Generator) -> np.ndarray:
    """The pitch in each frame: out of tune, scooped into, let fall, with glides, drift and vibrato."""
    times_s, count = FRAME_S * np.arange(frames), len(melody)
    changes_s = np.maximum.accumulate(melody.start + rng.normal(0, 0.02, count) + rng.uniform(-0.03, 0.03))
    note = np.maximum(changes_s.searchsorted(times_s, side="right") - 1, 0)
    age_s, left_s = (times_s - melody.start[note]).clip(0), (melody.end[note] - times_s).clip(0)
    quickest_s = np.minimum(0.3 * (melody.end - melody.start), 0.09)
    scoop, fall = (looseness * rng.exponential(1.4, count) * (rng.random(count) < share) for share in (0.55, 0.35))
    pitch = (melody.pitch + looseness * rng.normal(0, 0.22, count))[note]
    pitch -= scoop[note] * np.exp(-age_s / (quickest_s * rng.uniform(0.4, 1.2, count))[note])
    pitch -= fall[note] * np.exp(-left_s / (quickest_s * rng.uniform(0.4, 1.2, count))[note])
    pitch = gaussian_filter1d(pitch, 1 + looseness * rng.uniform(0.5, 2.5))
    vibrato = np.sin(2 * np.pi * FRAME_S * np.cumsum(rng.uniform(4.5, 6.5) + 0.4 * _wander(frames, 20, rng)))
    pitch += rng.uniform(0, 0.9) ** 2 * np.clip(4 * age_s - 0.6, 0, 1) * vibrato
    return pitch + looseness * (0.14 * _wander(frames, 8, rng) + 0.06 * _wander(frames, 1, rng))


def sing(speaker: Speaker, melody: Notes, duration_s: float, rng: np.random.Generator) -> np.ndarray:
    """Mono audio. Each vowel starts about when its note does, so its consonant comes early."""
    frames, first = np.arange(round(duration_s / FRAME_S)), rng.integers(len(speaker.syllables))
    source, gain = np.zeros(len(frames)), np.zeros(len(frames))
    starts = (melody.start + rng.normal(0.01, 0.02, len(melody))) / FRAME_S
    ends = melody.end / FRAME_S
    is_slurred = (rng.random(len(melody)) < 0.2) & (starts - np.append(-np.inf, ends[:-1]) < 8)
    heads = np.flatnonzero(~is_slurred)
    for number, (start, end) in enumerate(zip(starts[heads], np.maximum.reduceat(ends, heads), strict=True)):
        syllable = speaker.syllables[(first + number) % len(speaker.syllables)]
        length = max(end - start, 5)
        before, _, after = np.minimum(np.diff(syllable), 0.35 * length)
        knots = start + np.array([-before, 0, length - after, length])
        inside = (frames >= knots[0]) & (frames <= knots[-1])
        source[inside], gain[inside] = np.interp(frames[inside], knots, syllable), rng.lognormal(0, 0.3)

    nearest, looseness = np.rint(source).astype(int), rng.uniform(0.2, 1.3)
    pitch = _contour(melody, len(frames), looseness, rng) + 0.4 * looseness * speaker.intonation[nearest]
    earlier, part = source.astype(int), source[:, None] % 1
    envelope = (1 - part) * speaker.envelope[earlier] + part * speaker.envelope[earlier + 1]
    envelope /= envelope.sum(axis=1, keepdims=True) ** rng.uniform(0.3, 0.7)  # as a compressor would
    bins = np.arange(envelope.shape[1])
    throat = rng.lognormal(0, 0.07) * 2 ** ((speaker.pitch - np.median(melody.pitch)) / 120)
    envelope = envelope[:, np.minimum(np.rint(bins * throat).astype(int), bins[-1])]
    envelope = envelope * gaussian_filter1d(gain, 1)[:, None] ** 2 + 1e-16
    hertz = 440 * 2 ** ((pitch - 69) / 12) * speaker.is_voiced[nearest]
    breath = speaker.breath[nearest] ** rng.uniform(0.6, 1.8)
    audio = pyworld.synthesize(hertz, np.ascontiguousarray(envelope), breath, RATE, 1000 * FRAME_S)
    return fit_length(audio.astype(np.float32), round(duration_s * RATE))
