"""basic-pitch's network in torch.

Its convolutions have one to eight output channels, which leaves most of a vector unit idle. Here neighbouring
frequency bins are folded into the channels: the same sums, in a shape that CPUs and GPUs do quickly.
"""

from pathlib import Path

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from piano2pop.analysis.basic_pitch.cpu_layers import FourierConv, SingleOutputConv

WINDOW = 43844  # samples at 22,050 Hz
HOP = 256
FRAMES = 172
EDGE = 15  # frames dropped from each end of a window
REACH = 10  # frames that the layers see on either side, so the kept frames need no padding
OCTAVES, BINS, CONTOUR_BINS = 9, 309, 264
HARMONIC_SHIFTS = (-36, 0, 36, 57, 72, 84, 93, 101)


def fold_kernel(kernel: Tensor, stride: int, pad: int, fold: int) -> tuple[Tensor, int]:
    """A kernel [out, in, time, bins] and its padding, for an output with `fold` bins in each position's channels."""
    outputs, inputs, rows, taps = kernel.shape
    group = fold * stride
    reach = -(-max(pad, taps - pad - stride) // group)
    wide = kernel.new_zeros(fold, outputs, inputs, rows, (2 * reach + 1) * group)
    for position in range(fold):
        first = reach * group + position * stride - pad
        wide[position, ..., first : first + taps] = kernel
    folded = wide.reshape(fold * outputs, inputs, rows, 2 * reach + 1, group).permute(0, 4, 1, 2, 3)
    return folded.reshape(fold * outputs, group * inputs, rows, -1).contiguous(memory_format=torch.channels_last), reach


class FoldedConv(nn.Module):
    """On [batch, time, bins, channels]. Padded along the bins only."""

    def __init__(self, kernel: Tensor, bias: Tensor, stride: int, pad: int, fold: int) -> None:
        super().__init__()
        folded, self.reach = fold_kernel(kernel, stride, pad, fold)
        self.kernel, self.bias = nn.Buffer(folded), nn.Buffer(bias.repeat(fold))
        self.outputs = len(bias)

    def forward(self, x: Tensor) -> Tensor:
        x = x.reshape(*x.shape[:2], -1, self.kernel.shape[1]).permute(0, 3, 1, 2)
        x = F.conv2d(x, self.kernel, self.bias, padding=(0, self.reach)).permute(0, 2, 3, 1)
        return x.reshape(*x.shape[:2], -1, self.outputs)


class Network(nn.Module):
    def __init__(self, weights: Path, *, for_cpu_float32: bool = False) -> None:
        super().__init__()
        graph = onnx.load_model_from_string(weights.read_bytes()).graph
        tensors = {
            tensor.name: torch.from_numpy(np.array(onnx.numpy_helper.to_array(tensor))) for tensor in graph.initializer
        }
        convs = [[tensors[name] for name in node.input[1:]] for node in graph.node if node.op_type == "Conv"]
        by_shape = {tuple(kernel.shape): (kernel, bias) for kernel, bias in convs}

        def named(ending: str) -> Tensor:
            return next(tensor for name, tensor in tensors.items() if name.endswith(ending)).flatten()

        self.octave = nn.Buffer(torch.cat([convs[0][0], convs[1][0]]).flatten(1).T.contiguous())  # real, imaginary
        self.halve = FoldedConv(*by_shape[1, 1, 1, 256], stride=2, pad=127, fold=32)
        self.bin_scale = nn.Buffer(named("cq_t2010v2_1/Sqrt") ** 2)
        harmonic_bins = 36 + torch.arange(CONTOUR_BINS)[:, None] + torch.tensor(HARMONIC_SHIFTS)
        self.harmonic_bins = nn.Buffer(harmonic_bins.flatten())
        self.gain, self.offset = float(named("/FusedBatchNormV3")), float(named("/FusedBatchNormV31"))
        self.contour_in = FoldedConv(*by_shape[8, 8, 3, 39], stride=1, pad=19, fold=4)
        self.contour_out = FoldedConv(*by_shape[1, 8, 5, 5], stride=1, pad=2, fold=8)
        self.note_in = FoldedConv(*by_shape[32, 1, 7, 7], stride=3, pad=2, fold=2)
        self.note_out = FoldedConv(*by_shape[1, 32, 7, 3], stride=1, pad=1, fold=4)
        self.onset_in = FoldedConv(*by_shape[32, 8, 5, 5], stride=3, pad=1, fold=1)
        kernel, bias = by_shape[1, 33, 3, 3]
        self.onset_from_notes = FoldedConv(kernel[:, :1], bias, stride=1, pad=1, fold=8)
        self.onset_out = FoldedConv(kernel[:, 1:], 0 * bias, stride=1, pad=1, fold=4)
        if for_cpu_float32:
            self.add_module("contour_in", FourierConv(*by_shape[8, 8, 3, 39]))
            self.add_module("note_out", SingleOutputConv(*by_shape[1, 32, 7, 3]))
            self.add_module("onset_out", SingleOutputConv(kernel[:, 1:], 0 * bias))

    def spectrogram(self, audio: Tensor) -> Tensor:
        """[batch, WINDOW] to the harmonics of each window's normalised log CQT, [batch, frames, 264, 8]."""
        octaves = []
        for octave in range(OCTAVES):
            frames = F.pad(audio, (128, 128), mode="reflect").unfold(1, 256, HOP >> octave)
            octaves.append((frames @ self.octave).square_().unflatten(2, (2, -1)).sum(2))
            samples = audio.shape[1]
            audio = self.halve(F.pad(audio, (0, -samples % 64))[:, None]).flatten(1)[:, : samples // 2]
        level = (torch.cat(octaves[::-1], dim=2)[..., -BINS:] * self.bin_scale + 1e-10).log_()
        level -= level.amin((1, 2), keepdim=True)
        level *= self.gain / level.amax((1, 2), keepdim=True).clamp_min(1e-20)
        level = F.pad(level[:, EDGE - REACH : REACH - EDGE] + self.offset, (36, 101 + CONTOUR_BINS - BINS))
        return level.gather(2, self.harmonic_bins.expand(*level.shape[:2], -1)).unflatten(2, (CONTOUR_BINS, -1))

    def forward(self, harmonics: Tensor) -> tuple[Tensor, Tensor]:
        """Note and onset activations, each [batch, 142, 88]."""
        contour = self.contour_out(self.contour_in(harmonics).relu_()).sigmoid_()
        notes = self.note_out(self.note_in(contour).relu_()).sigmoid_()
        onsets = self.onset_out(self.onset_in(harmonics[:, 7:-7]).relu_()) + self.onset_from_notes(notes)
        return notes[:, 1:-1, :, 0], onsets[..., 0].sigmoid()
