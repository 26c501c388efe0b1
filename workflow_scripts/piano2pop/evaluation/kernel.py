"""The kernel audio distance (KAD): the unbiased squared MMD between two sets of embeddings, with a Gaussian kernel.

Windows of one song are alike, and so are a song's generated and real windows. Pairs within a song are left out.
"""

import numpy as np

SCALE = 100


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum(np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T, 0)


class KernelReference:
    """The bandwidth is the median distance between real windows. `song` numbers each window's, in ascending order."""

    def __init__(self, points: np.ndarray, song: np.ndarray) -> None:
        self.points, self.sizes = points, np.bincount(song)
        self.variance = float(np.median(_squared_distances(points, points)[song[:, None] < song])) or 1.0
        self.own = self._by_song(points, points)

    def _by_song(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        kernel, firsts = np.exp(_squared_distances(a, b) / (-2 * self.variance)), self.sizes.cumsum() - self.sizes
        return np.add.reduceat(np.add.reduceat(kernel, firsts), firsts, axis=1) / np.outer(self.sizes, self.sizes)

    def distances(self, points: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """One for each row of `counts`, which says how often each song is drawn, in both sets."""
        pairs = self._by_song(points, points) + self.own - 2 * self._by_song(points, self.points)
        np.fill_diagonal(pairs, 0)
        weight = counts.sum(axis=1) ** 2 - np.square(counts).sum(axis=1)
        return SCALE * ((counts @ pairs) * counts).sum(axis=1) / np.maximum(weight, 1)
