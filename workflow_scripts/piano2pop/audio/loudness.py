"""Integrated loudness (ITU-R BS.1770), by pyloudnorm."""

import numpy as np


def loudness_lufs(audio: np.ndarray, rate: int) -> float | None:
    """None for silence, and for clips shorter than one 0.4 s block."""
    import pyloudnorm  # Deferred: it imports scipy.signal, which is slow, and some importers never measure loudness.

    if audio.shape[-1] < 0.4 * rate:
        return None
    lufs = pyloudnorm.Meter(rate).integrated_loudness(audio.T)
    return float(lufs) if np.isfinite(lufs) else None


def at_loudness(audio: np.ndarray, rate: int, target_lufs: float) -> np.ndarray:
    """Audio that has no loudness is left as it is."""
    lufs = loudness_lufs(audio, rate)
    return audio if lufs is None else audio * np.float32(10 ** ((target_lufs - lufs) / 20))
