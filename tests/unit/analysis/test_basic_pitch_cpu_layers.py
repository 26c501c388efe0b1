import pytest
import torch

from piano2pop.analysis.basic_pitch.cpu_layers import FourierConv, SingleOutputConv


@pytest.mark.parametrize(
    ("layer", "kernel_shape", "bin_count"),
    [(FourierConv, (8, 8, 3, 39), 264), (SingleOutputConv, (1, 32, 7, 3), 88), (SingleOutputConv, (1, 32, 3, 3), 88)],
)
def test_layer_equals_float64_convolution(layer, kernel_shape, bin_count):
    generator = torch.Generator().manual_seed(0)
    shapes = kernel_shape, kernel_shape[:1], (2, 12, bin_count, kernel_shape[1])
    kernel, bias, x = (torch.randn(shape, generator=generator) for shape in shapes)
    expected = torch.conv2d(
        x.double().permute(0, 3, 1, 2), kernel.double(), bias.double(), 1, (0, kernel_shape[3] // 2)
    )
    error = layer(kernel, bias)(x) - expected.permute(0, 2, 3, 1)
    assert error.abs().max() < 1e-5 * expected.std()
