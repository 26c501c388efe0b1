"""Audio to notes, in basic-pitch's windows and on its clock."""

from pathlib import Path

import numpy as np
import torch

from piano2pop.analysis.basic_pitch.decoding import decode_notes
from piano2pop.analysis.basic_pitch.network import EDGE, FRAMES, HOP, WINDOW, Network
from piano2pop.config.schema import Transcription
from piano2pop.hardware import autocast, best_device, choose_dtype, repeatable_inference
from piano2pop.models.turns import DEVICE_TURN
from piano2pop.notes.table import Notes

RATE = 22050
LEAD = EDGE * HOP
ADVANCE = WINDOW - 2 * LEAD
KEPT = FRAMES - 2 * EDGE
LOWEST_PITCH = 21


def frame_times_s(frames: np.ndarray) -> np.ndarray:
    """Windows advance by less than their kept frames; this is basic-pitch's own correction, good to 11 ms."""
    return frames * HOP / RATE - frames // FRAMES * ((FRAMES * HOP - WINDOW) / RATE + 0.0018)


class Transcriber:
    rate = RATE
    takes_own_turns = True

    def __init__(self, settings: Transcription, weights: Path) -> None:
        repeatable_inference()
        self.settings = settings
        self.device = best_device()
        self.dtype = choose_dtype(settings.precision, self.device)
        is_cpu_float32 = (self.device.type, self.dtype) == ("cpu", torch.float32)
        self.network = Network(weights, for_cpu_float32=is_cpu_float32).to(self.device)
        self.batch = 128 if self.device.type == "cuda" else 4

    @torch.inference_mode()
    def activations(self, audio: np.ndarray, gate_rms: float) -> np.ndarray:
        """Note and onset activations, [2, frames, 88], to the very end of the audio.

        The network scales each window to full range and would find notes in leakage, so quiet windows are left empty.
        """
        count = -(-len(audio) // ADVANCE)
        padded = np.pad(audio, (LEAD, count * ADVANCE + LEAD - len(audio)))
        windows = torch.from_numpy(padded).to(self.device).unfold(0, WINDOW, ADVANCE)
        audible = torch.nonzero(windows.std(1) > gate_rms)[:, 0]
        found = torch.zeros(2, count, KEPT, 88, device=self.device)
        for first in range(0, len(audible), self.batch):
            batch = audible[first : first + self.batch]
            harmonics = self.network.spectrogram(windows[batch])
            with autocast(self.device, self.dtype):
                found[:, batch] = torch.stack(self.network(harmonics)).float()
        whole, rest = divmod(len(audio), ADVANCE)
        return found.flatten(1, 2)[:, : whole * KEPT + rest // HOP + 1].cpu().numpy()

    def __call__(self, audio: np.ndarray, gate_rms: float) -> Notes:
        """Mono audio at `rate` to notes, all of velocity 64."""
        with DEVICE_TURN:
            frames, onsets = self.activations(audio, gate_rms)
        min_frames = round(self.settings.min_note_s * RATE / HOP)
        # The stock code drops the last 0.67% of a song. It is kept here, but may not change the notes before it.
        body = max(1, len(audio) * (RATE // HOP) // RATE)
        start, end, key = decode_notes(
            frames, onsets, self.settings.onset_threshold, self.settings.frame_threshold, min_frames, body
        ).T
        return Notes.of(frame_times_s(start), frame_times_s(end), key + LOWEST_PITCH, 64)


def load(settings: Transcription, models: Path) -> Transcriber:
    return Transcriber(settings, models / "basic_pitch" / "nmp.onnx")
