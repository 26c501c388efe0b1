"""Accompaniment prompt adherence (Grachten and Nistal): is a set nearer to aligned pairs, or to mismatched ones?"""

import numpy as np

from piano2pop.evaluation.frechet import FrechetReference


class ApaReference:
    """All sets are projected on the aligned pairs' top principal components, unwhitened."""

    def __init__(self, aligned: np.ndarray, mismatched: np.ndarray, components: int, standardise: bool) -> None:
        self.mean = aligned.mean(axis=0)
        self.scale = aligned.std(axis=0) + 1e-9 if standardise else np.ones(1)
        _, singular, axes = np.linalg.svd((aligned - self.mean) / self.scale, full_matrices=False)
        self.components = min(components, len(aligned) - 1, aligned.shape[1])
        self.axes = axes[: self.components].T
        self.variance_kept = float(np.sum(singular[: self.components] ** 2) / np.sum(singular**2))
        self.aligned = FrechetReference(self._project(aligned))
        self.mismatched = FrechetReference(self._project(mismatched))
        self.gap = self.aligned.distance(self._project(mismatched))

    def _project(self, points: np.ndarray) -> np.ndarray:
        return (points - self.mean) / self.scale @ self.axes

    def scores(self, points: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """One for each row of `counts`, not clipped: 1 at the aligned set and 0 at the mismatched one."""
        points = self._project(points)
        return 0.5 + (self.mismatched.distances(points, counts) - self.aligned.distances(points, counts)) / (
            2 * self.gap
        )

    def score(self, points: np.ndarray) -> float:
        return float(self.scores(points, np.ones((1, len(points))))[0])
