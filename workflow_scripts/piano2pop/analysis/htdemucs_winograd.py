"""A 3 x 3 convolution in a quarter of the multiplications, by Winograd's F(4 x 4, 3 x 3) (Lavin and Gray, 2016).

A tile of 6 x 6 inputs gives 4 x 4 outputs. The tile and the filter are each taken to 6 x 6 points, where convolving is
one matrix product over the channels for each point. The products are then taken back.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from piano2pop.analysis.htdemucs_kernels import compiled, part_of_a_loop

TILE, POINTS = 4, 6
VALUES_AT_ONCE = 1 << 16  # With about this many inputs, the points and their products stay in the cache.
FEWEST_TILES = 128  # With fewer, reading the filters costs more than using them.


def _evaluation(terms: int) -> np.ndarray:
    """The matrix that takes a polynomial's coefficients to its values at five small numbers and at infinity."""
    return np.vstack([np.vander([0, 1, -1, 2, -0.5], terms, increasing=True), np.eye(terms)[-1]])


INPUT_TO_POINTS = np.linalg.inv(_evaluation(POINTS)).T.astype(np.float32, order="C")
POINTS_TO_OUTPUT = _evaluation(TILE).T.astype(np.float32, order="C")


@part_of_a_loop
def _weighted(matrix: np.ndarray, row: int, values: np.ndarray, first: int, step: int, column: int) -> np.float32:
    """A row of the matrix times six values of a column, which are `step` rows apart."""
    total = matrix[row, 0] * values[first, column]
    for i in range(1, POINTS):
        total += matrix[row, i] * values[first + i * step, column]
    return total


def _to_points(x: np.ndarray, points: np.ndarray) -> None:
    """Takes padded [rows, columns, channels] to [6, 6, tiles down, tiles across, channels]: first down, then across."""
    halfway = np.empty_like(x[0])  # numba takes seconds to compile allocations and reshapes, so they are done here.
    _fill_points(x.reshape(len(x), -1), halfway, halfway.reshape(-1), points)


@compiled
def _fill_points(rows: np.ndarray, halfway: np.ndarray, flat: np.ndarray, points: np.ndarray) -> None:
    _, _, down, across, channels = points.shape
    for i in range(down):
        for p in range(POINTS):
            for n in range(len(flat)):
                flat[n] = _weighted(INPUT_TO_POINTS, p, rows, TILE * i, 1, n)
            for q in range(POINTS):
                for j in range(across):
                    for c in range(channels):
                        points[p, q, i, j, c] = _weighted(INPUT_TO_POINTS, q, halfway, TILE * j, 1, c)


def _from_points(points: np.ndarray, out: np.ndarray) -> None:
    """Takes [6, 6, tiles down, tiles across, channels] to [rows, columns, channels]: first down, then across."""
    _, _, _, across, channels = points.shape
    halfway = np.empty((POINTS * across, channels), np.float32)
    _fill_output(points.reshape(-1, across * channels), halfway, halfway.reshape(POINTS, -1), out)


@compiled
def _fill_output(rows: np.ndarray, halfway: np.ndarray, by_point: np.ndarray, out: np.ndarray) -> None:
    down, across, channels = len(out) // TILE, out.shape[1] // TILE, out.shape[2]
    for i in range(down):
        for p in range(TILE):
            for q in range(POINTS):
                for n in range(across * channels):
                    by_point[q, n] = _weighted(POINTS_TO_OUTPUT, p, rows, q * down + i, POINTS * down, n)
            for q in range(TILE):
                for j in range(across):
                    for c in range(channels):
                        out[TILE * i + p, TILE * j + q, c] = _weighted(POINTS_TO_OUTPUT, q, halfway, j, across, c)


class Winograd:
    def __init__(self, filters: Tensor) -> None:
        """`filters` is [outputs, inputs, 3 rows, 3 columns]."""
        to_points = torch.from_numpy(np.kron(_evaluation(3), _evaluation(3))).float()
        self.filters = (to_points @ filters.permute(2, 3, 1, 0).reshape(9, -1)).view(POINTS**2, filters.shape[1], -1)

    def strips(self, x: Tensor) -> Iterator[Tensor]:
        """Convolves [rows, columns, inputs], with zeros around it, and yields [a few rows, columns, outputs] in order.

        The number of columns must be a multiple of four.
        """
        rows, columns, channels = x.shape
        across = columns // TILE
        step = TILE * max(1, VALUES_AT_ONCE // (TILE * columns * channels), FEWEST_TILES // across)
        padded = torch.nn.functional.pad(x, (0, 0, 1, 1, 1, 1 + -rows % TILE))
        for first in range(0, rows, step):
            strip = padded[first : first + step + 2]
            down = len(strip) // TILE
            points = x.new_empty(POINTS, POINTS, down, across, channels)
            _to_points(strip.numpy(), points.numpy())
            products = torch.bmm(points.view(POINTS**2, -1, channels), self.filters)
            out = x.new_empty(TILE * down, columns, products.shape[2])
            _from_points(products.view(*points.shape[:4], -1).numpy(), out.numpy())
            yield out[: rows - first]
