"""The passes over single values that torch is slow at on a CPU, as loops that the compiler can vectorise.

Arrays are contiguous and of single precision. The activations are within 2e-6 of the true ones, relative to the larger
of their input and 1.
"""

import math

import numpy as np
from numba import njit

# The compiler may fuse a product with a sum. It may not assume that there is no NaN, which must reach the result.
compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"}, no_cfunc_wrapper=True)
# Such a function is stored only as a part of its callers.
part_of_a_loop = njit(
    forceinline=True, error_model="numpy", fastmath={"contract"}, no_cpython_wrapper=True, no_cfunc_wrapper=True
)

HALF, ONE, LOG2_E = np.float32(0.5), np.float32(1), np.float32(math.log2(math.e))
LARGEST_EXPONENT = np.float32(60)  # A sigmoid is as good as 0 or 1 long before this, and so never becomes subnormal.
# These are the coefficients of polynomials, from the constant term up. The first is 2 ** x, for x from 0 to 1.
EXP2 = tuple(np.polynomial.Polynomial.cast(np.polynomial.Chebyshev.interpolate(np.exp2, 5, (0, 1))).coef.astype("f"))
# The second, to the power of -16, is erfc(x) for x >= 0 (Abramowitz and Stegun, 7.1.28). GELU needs it at x / sqrt(2).
ERFC_ROOT = (1, 0.0705230784, 0.0422820123, 0.0092705272, 0.0001520143, 0.0002765672, 0.0000430638)
GELU_ROOT = tuple(np.float32(coefficient / math.sqrt(2) ** power) for power, coefficient in enumerate(ERFC_ROOT))


@part_of_a_loop
def _polynomial(coefficients: tuple[np.float32, ...], x: np.float32) -> np.float32:
    total = coefficients[-1]
    for power in range(len(coefficients) - 2, -1, -1):
        total = total * x + coefficients[power]
    return total


@part_of_a_loop
def _exp2(x: np.float32) -> np.float32:
    x = -LARGEST_EXPONENT if x < -LARGEST_EXPONENT else x
    x = LARGEST_EXPONENT if x > LARGEST_EXPONENT else x
    whole = np.floor(x)
    # A whole power of two is a float32 with only its exponent set, which has a bias of 127 and starts at bit 23.
    return _polynomial(EXP2, x - whole) * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@compiled
def glu(pairs: np.ndarray, bias: np.ndarray, out: np.ndarray, add: bool) -> None:
    """Multiplies values by the sigmoids of their gates, and writes the result to `out` or adds it there.

    `pairs` is [rows, 2, channels], with the values before the gates. `bias`, [2, channels], is added to it first.
    """
    for row in range(len(out)):
        for i in range(out.shape[1]):
            value, gate = pairs[row, 0, i] + bias[0, i], pairs[row, 1, i] + bias[1, i]
            gated = value / (ONE + _exp2(-LOG2_E * gate))
            out[row, i] = out[row, i] + gated if add else gated


@compiled
def gelu(values: np.ndarray) -> None:
    """Replaces each value of a flat array by its GELU."""
    for i in range(len(values)):
        size = abs(values[i])
        root = _polynomial(GELU_ROOT, size)
        for _ in range(4):
            root *= root
        values[i] = HALF * (values[i] + size - size / root)


@compiled
def with_phases(magnitudes: np.ndarray, first_bin: int, phases: np.ndarray, spectra: np.ndarray) -> None:
    """Fills complex `spectra`, [sources, 2, frames, bins], from magnitudes and the mix's phases.

    `phases` is [2, frames, bins], and `magnitudes` is [frames, more bins, sources, 2], read from `first_bin` on.
    """
    sources, channels, frames, bins = spectra.shape
    for frame in range(frames):
        own = magnitudes[frame, first_bin:]
        for source in range(sources):
            for channel in range(channels):
                for i in range(bins):
                    spectra[source, channel, frame, i] = own[i, source, channel] * phases[channel, frame, i]
