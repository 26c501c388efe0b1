"""Time stretching that keeps pitch, along any map of time, by waveform-similarity overlap-add (WSOLA)."""

from collections.abc import Callable

import numpy as np
from scipy.signal import correlate

from piano2pop.audio.decode import mono

HOP_S, TOLERANCE_S = 0.025, 0.0125  # The tolerance holds a whole period down to 40 Hz.


def stretch(audio: np.ndarray, rate: int, source_s: Callable[[np.ndarray], np.ndarray], length_s: float) -> np.ndarray:
    """[channels, samples]. At each time t the result plays `audio` at `source_s(t)`; outside it is silence."""
    hop, slack, samples = round(HOP_S * rate), round(TOLERANCE_S * rate), round(length_s * rate)
    centres = np.arange(0, samples + hop, hop)
    places = np.rint(source_s(centres / rate) * rate).astype(int)
    first = places.min() - hop - slack
    span = np.arange(first, places.max() + 2 * hop + 2 * slack)
    source = audio[:, span.clip(0, audio.shape[1] - 1)] * ((span >= 0) & (span < audio.shape[1]))
    centre, window = mono(source), np.hanning(2 * hop + 1)[:-1].astype(np.float32)
    result, start = np.zeros((len(audio), centres[-1] + 2 * hop), np.float32), None
    for at, wanted in zip(centres, places - hop - first, strict=True):
        if start is not None:  # The grain, near the one wanted, that best continues the last.
            around = centre[wanted - slack : wanted + slack + 2 * hop]
            power = np.append(0, np.cumsum(around**2, dtype=np.float64))
            fit = correlate(around, centre[start + hop : start + 3 * hop], "valid", "fft")
            wanted += int(np.argmax(fit / np.sqrt(power[2 * hop :] - power[: -2 * hop] + 1e-9))) - slack
        start = wanted
        result[:, at : at + 2 * hop] += window * source[:, start : start + 2 * hop]
    return result[:, hop : hop + samples]
