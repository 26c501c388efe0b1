"""A coarse spectrogram that survives re-encoding, resampling and a change of level."""

import base64

import numpy as np

FINGERPRINT_RATE = 4000
SLICES, SEMITONES, LOWEST_HZ, FFT = 16, 48, 110, 1024
RANGE_DB = 40
STEPS_PER_DB = 4


def fingerprint(audio: np.ndarray) -> str:
    """Semitone levels in 16 slices of the song, in dB below the loudest, as text."""
    hop = min(FFT // 4, (len(audio) - FFT) // SLICES)
    frames = np.lib.stride_tricks.sliding_window_view(audio, FFT)[::hop]
    window = np.hanning(FFT).astype(np.float32)
    power = [(np.abs(np.fft.rfft(part * window)) ** 2).mean(axis=0) for part in np.array_split(frames, SLICES)]
    edges = np.rint(LOWEST_HZ * 2 ** ((np.arange(SEMITONES + 1) - 0.5) / 12) * FFT / FINGERPRINT_RATE).astype(int)
    level_db = 10 * np.log10(np.add.reduceat(power, edges, axis=1)[:, :-1] + 1e-12)
    below = np.minimum(level_db.max() - level_db, RANGE_DB)
    return base64.b64encode(np.rint(below * STEPS_PER_DB).astype(np.uint8).tobytes()).decode()


def levels_db(text: str) -> np.ndarray:
    levels = np.frombuffer(base64.b64decode(text), np.uint8).astype(np.float32) / STEPS_PER_DB
    return levels - levels.mean()
