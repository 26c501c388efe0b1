"""Replacements for three of the network's convolutions, which a CPU computes in fewer operations in float32.

Like `FoldedConv`, they take and return [batch, time, bins, channels], and pad along the bins only.
"""

import torch
from torch import Tensor, nn

FFT_SIZE = 288  # At least the 264 bins plus the padding of 19, so that the circular convolution does not wrap.


class FourierConv(nn.Module):
    """For a long kernel: a product of spectra along the bins. `kernel` is [outputs, inputs, rows, odd tap count]."""

    def __init__(self, kernel: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.row_count, tap_count = kernel.shape[2:]
        centered = nn.functional.pad(kernel.double(), (0, FFT_SIZE - tap_count)).roll(-(tap_count // 2), 3)
        spectrum = torch.fft.rfft(centered).conj().permute(2, 3, 1, 0)  # [rows, frequencies, inputs, outputs]
        # Each complex factor is a real 2 x 2 matrix, since real matrix products are the faster ones.
        matrices = torch.stack([torch.view_as_real(spectrum * unit) for unit in (1, 1j)], dim=3)
        self.matrices, self.bias = matrices.flatten(4).flatten(2, 3).float().contiguous(), bias

    def forward(self, x: Tensor) -> Tensor:
        output = x.new_empty(len(x), x.shape[1] - self.row_count + 1, x.shape[2], len(self.bias))
        for window, result in zip(x, output, strict=True):  # One window fits in the CPU cache.
            spectra = torch.view_as_real(torch.fft.rfft(window.mT, FFT_SIZE).permute(2, 0, 1).contiguous()).flatten(2)
            products = spectra[:, : len(result)] @ self.matrices[0]
            for row in range(1, self.row_count):
                products.baddbmm_(spectra[:, row : row + len(result)], self.matrices[row])
            spectra = torch.view_as_complex(products.unflatten(2, (-1, 2))).permute(1, 2, 0).contiguous()
            torch.add(torch.fft.irfft(spectra, FFT_SIZE)[..., : x.shape[2]].mT, self.bias, out=result)
        return output


class SingleOutputConv(nn.Module):
    """For one output channel: a matrix product gives each tap's plane, and the planes are shifted and summed."""

    def __init__(self, kernel: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.row_count, self.tap_count = kernel.shape[2:]
        self.matrix, self.bias = kernel[0].flatten(1).T.contiguous(), bias

    def forward(self, x: Tensor) -> Tensor:
        _, frame_count, bin_count, _ = x.shape
        output_frames, plane_size = frame_count - self.row_count + 1, frame_count * bin_count
        by_tap = x.new_empty(len(x), self.tap_count, output_frames * bin_count)
        for window, result in zip(x, by_tap, strict=True):
            planes = self.matrix @ window.flatten(0, 1).T
            strides = (self.tap_count * plane_size + bin_count, plane_size, 1)
            torch.sum(planes.as_strided((self.row_count, *result.shape), strides), 0, out=result)
        by_tap, padding = by_tap.unflatten(2, (output_frames, bin_count)), self.tap_count // 2
        output = by_tap[:, padding] + self.bias
        for shift in range(1, padding + 1):
            output[..., shift:] += by_tap[:, padding - shift, :, :-shift]
            output[..., :-shift] += by_tap[:, padding + shift, :, shift:]
        return output[..., None]
