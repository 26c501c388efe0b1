"""Beats and downbeats by Beat This (Foscarin et al., ISMIR 2024)."""

from pathlib import Path

import numpy as np

from piano2pop.analysis.bare_torchaudio import import_torchaudio
from piano2pop.config.schema import Beats
from piano2pop.hardware import best_device, repeatable_inference


class BeatThis:
    rate = 22050

    def __init__(self, checkpoint: Path) -> None:
        import_torchaudio()
        from beat_this.inference import Audio2Beats

        repeatable_inference()
        # Given a path that does not exist, the library would take it for a name and download it.
        self.tracker = Audio2Beats(str(checkpoint.resolve(strict=True)), device=best_device(), dbn=False)

    def __call__(self, audio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        beats_s, downbeats_s = self.tracker(audio, self.rate)
        return beats_s, downbeats_s[np.isin(downbeats_s, beats_s)]


def load(settings: Beats, models: Path) -> BeatThis:
    return BeatThis(models / "beat_this" / "final0.ckpt")
