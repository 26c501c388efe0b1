"""The compiled loops of the separator, against torch in double precision."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from piano2pop.analysis import htdemucs_kernels as kernels
from piano2pop.analysis import htdemucs_winograd as winograd

LARGE = np.logspace(1, 30, 300)
INPUTS = np.concatenate([np.linspace(-20, 20, 200_001), LARGE, -LARGE, [np.nan]]).astype(np.float32)


def test_gelu_is_near_the_true_one_and_keeps_nan():
    found, scale = INPUTS.copy(), np.maximum(abs(INPUTS), 1)
    kernels.gelu(found)
    truth = functional.gelu(torch.from_numpy(INPUTS).double()).numpy()
    np.testing.assert_allclose(found / scale, truth / scale, atol=2e-6, rtol=0, equal_nan=True)


@pytest.mark.parametrize("add", [False, True])
def test_glu_is_near_the_true_one_and_keeps_nan(add):
    pairs, out = np.stack([np.full_like(INPUTS, 0.25), INPUTS])[None], np.ones_like(INPUTS)[None]
    kernels.glu(pairs, np.stack([np.full_like(INPUTS, 0.75), np.full_like(INPUTS, -2)]), out, add)
    truth = torch.sigmoid(torch.from_numpy(INPUTS).double() - 2).numpy()
    np.testing.assert_allclose(out[0], truth + add, atol=2e-6, rtol=0, equal_nan=True)


@pytest.mark.parametrize("seed", range(12))
def test_winograd_is_a_convolution_at_any_size(seed, monkeypatch):
    monkeypatch.setattr(winograd, "VALUES_AT_ONCE", 200)
    monkeypatch.setattr(winograd, "FEWEST_TILES", 2)
    torch.manual_seed(seed)
    rows, tiles, inputs, outputs = np.random.default_rng(seed).integers(1, (30, 5, 30, 30)).tolist()
    x, filters = torch.randn(rows, 4 * tiles, inputs), torch.randn(outputs, inputs, 3, 3) / (9 * inputs) ** 0.5
    truth = functional.conv2d(x.permute(2, 0, 1).double(), filters.double(), padding=1).permute(1, 2, 0)
    torch.testing.assert_close(torch.cat(list(winograd.Winograd(filters).strips(x))).double(), truth, atol=2e-5, rtol=0)
