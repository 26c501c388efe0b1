"""Audio to the log odds of a beat and of a downbeat, 50 times a second."""

import numpy as np
import torch
from torch import Tensor, nn

from piano2pop.analysis.spectra import magnitudes, mel_bank, semitone_bank

RATE, HOP, FFT = 22050, 441, 2048
FRAME_RATE = RATE // HOP
BANDS, WIDTH = 64, 64
CHANGE_SPANS = (12, 32, 72)  # frames on either side, over which a change of harmony is measured
DILATIONS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 24, 1)


def features(audio: np.ndarray) -> np.ndarray:
    """[features, frames]: mel levels, and how much the harmony and the bass change."""
    banks = np.hstack([mel_bank(RATE, FFT, BANDS), semitone_bank(RATE, FFT, 36, 48)])
    pooled = magnitudes(audio / (audio.std() + 1e-9), FFT, HOP, banks)
    octaves = pooled[:, BANDS:].reshape(len(pooled), 4, 12)
    changes = [_change(chroma, span) for chroma in (octaves.sum(1), octaves[:, :2].sum(1)) for span in CHANGE_SPANS]
    return np.vstack([np.log1p(300 * pooled[:, :BANDS]).T / 2, 3 * np.array(changes)]).astype(np.float32)


def _change(chroma: np.ndarray, span: int) -> np.ndarray:
    total = np.pad(chroma, ((span + 1, span), (0, 0))).cumsum(axis=0, dtype=np.float64)
    spans = total[span:] - total[:-span]
    spans /= np.linalg.norm(spans, axis=1, keepdims=True) + 1e-3 * span
    return np.linalg.norm(spans[span:-1] - spans[: -span - 1], axis=1)


class BeatNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv1d(2 * BANDS + 2 * len(CHANGE_SPANS), WIDTH, 3, padding="same")
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv1d(WIDTH, WIDTH, 3, padding=d, dilation=d),
                nn.GELU(),
                nn.Dropout1d(0.1),
                nn.Conv1d(WIDTH, WIDTH, 1),
            )
            for d in DILATIONS
        )
        self.out = nn.Conv1d(WIDTH, 2, 1)
        nn.init.constant_(self.out.weight, 0)

    def forward(self, x: Tensor) -> Tensor:
        """[batch, features, frames] to [batch, 2, frames]."""
        levels = x[:, :BANDS]
        rises = levels.diff(dim=2, prepend=levels[..., :1]).relu()
        x = self.stem(torch.cat([x - 0.5, 6 * rises], dim=1))
        for block in self.blocks:
            x = x + block(x)
        return self.out(x).float() - 3
