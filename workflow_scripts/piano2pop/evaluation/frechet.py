"""The Fréchet distance between Gaussians fitted to two sets, in the squared form that FAD uses."""

import numpy as np


class FrechetReference:
    """A fixed set, prepared so that each resampling of another costs one small eigenproblem.

    With the reference's covariance written A A', the trace of sqrt(A A' C) is that of sqrt(A' C A), which is
    symmetric. So the result is real, whatever the rank of either set.
    """

    def __init__(self, points: np.ndarray) -> None:
        points = np.asarray(points, np.float64)
        self.mean = points.mean(axis=0)
        _, singular, axes = np.linalg.svd((points - self.mean) / np.sqrt(len(points) - 1), full_matrices=False)
        self.root = axes.T * singular
        self.trace = float(singular @ singular)

    def distances(self, points: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """One distance for each row of `counts`, which says how often each point is drawn."""
        points = np.asarray(points, np.float64) - self.mean
        counts = np.asarray(counts, np.float64)
        totals = counts.sum(axis=1)
        means = counts @ points / totals[:, None]
        offsets = np.square(means).sum(axis=1)
        traces = (counts @ np.square(points).sum(axis=1) - totals * offsets) / (totals - 1)
        projected, cross = points @ self.root, np.empty(len(counts))
        for draw, (count, centre) in enumerate(zip(counts, means @ self.root, strict=True)):
            drawn = count > 0
            rows = (projected[drawn] - centre) * np.sqrt(count[drawn] / (totals[draw] - 1))[:, None]
            gram = rows.T @ rows if len(rows) > rows.shape[1] else rows @ rows.T
            cross[draw] = np.sqrt(np.maximum(np.linalg.eigvalsh(gram), 0)).sum()
        return np.maximum(offsets + traces + self.trace - 2 * cross, 0)

    def distance(self, points: np.ndarray) -> float:
        return float(self.distances(points, np.ones((1, len(points))))[0])
