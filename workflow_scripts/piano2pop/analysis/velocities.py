"""The paper's velocities: a note's rank by the energy at its onset, mapped onto a pianist's distribution."""

from dataclasses import replace

import numpy as np

from piano2pop.notes.table import Notes

QUANTILES = (0, 0.01, 0.05, 0.10, 0.25, 0.50, 0.75, 0.90, 0.95, 0.99, 1)
VELOCITIES = (25, 39, 46, 50, 57, 64, 70, 74, 76, 78, 95)
FRAME_S = 0.01


def with_velocities(notes: Notes, audio: np.ndarray, rate: int) -> Notes:
    """Notes that start in one frame share their mean rank, so a chord has one velocity."""
    first = np.rint(np.floor(notes.start / FRAME_S + 1e-6) * FRAME_S * rate).astype(np.int64)
    samples = np.minimum(first[:, None] + np.arange(round(FRAME_S * rate)), len(audio) - 1)
    energy = np.square(audio[samples], dtype=np.float64).sum(axis=1)
    ordered = np.sort(energy)
    quantile = (ordered.searchsorted(energy) + ordered.searchsorted(energy, side="right")) / (2 * max(len(notes), 1))
    return replace(notes, velocity=np.rint(np.interp(quantile, QUANTILES, VELOCITIES)).astype(np.int16))
