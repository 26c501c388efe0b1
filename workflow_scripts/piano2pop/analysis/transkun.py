"""Piano recordings to notes with their velocities, by Transkun (Yan and Duan, ISMIR 2024), which ships its weights."""

import tempfile
from importlib import resources
from pathlib import Path
from unittest import mock

import moduleconf
import numpy as np
import torch
from transkun.Data import writeMidi

from piano2pop.analysis.bare_torchaudio import import_torchaudio
from piano2pop.config.schema import PianoRecordings
from piano2pop.hardware import best_device, repeatable_inference
from piano2pop.notes.midi import read_midi
from piano2pop.notes.table import Notes


class Transkun:
    def __init__(self) -> None:
        import_torchaudio()
        repeatable_inference()
        shipped = resources.files("transkun.pretrained")
        # Transkun's CRF module applies torch.jit.script, which torch 2.16 lacks. Its functions also run as Python.
        with mock.patch.object(torch.jit, "script", lambda function: function, create=True):
            described = moduleconf.parseFromFile(str(shipped / "2.0.conf"))["Model"]
        self.device = best_device()
        self.model = described.module.TransKun(conf=described.config).to(self.device).eval()
        checkpoint = torch.load(str(shipped / "2.0.pt"), map_location=self.device, weights_only=True)
        self.model.load_state_dict(checkpoint.get("best_state_dict") or checkpoint["state_dict"])
        self.rate: int = self.model.fs

    @torch.no_grad()
    def __call__(self, audio: np.ndarray) -> Notes:
        events = self.model.transcribe(torch.from_numpy(audio)[:, None].to(self.device))
        if not any(event.pitch > 0 for event in events):  # The rest are pedals.
            return Notes.join([])
        with tempfile.NamedTemporaryFile(suffix=".mid") as file:  # So that the pedal follows the one policy.
            writeMidi(events).write(file.name)
            return read_midi(Path(file.name))


def load(settings: PianoRecordings, models: Path) -> Transkun:
    return Transkun()
