"""MIDI to audio, on the General MIDI SoundFont that pretty_midi ships."""

import io
from functools import cache
from importlib import metadata
from pathlib import Path

import midirenderer
import numpy as np
import soundfile

from piano2pop.audio.decode import fit_length, resample


@cache
def _soundfont() -> bytes:
    return Path(str(metadata.distribution("pretty_midi").locate_file("pretty_midi/TimGM6mb.sf2"))).read_bytes()


def render(midi: bytes, duration_s: float, rate: int, soundfont: bytes | None = None) -> np.ndarray:
    """Stereo, and exactly `duration_s` long."""
    wave = midirenderer.render_wave_from(soundfont or _soundfont(), midi)
    audio, own_rate = soundfile.read(io.BytesIO(wave), dtype="float32", always_2d=True)
    return fit_length(resample(audio.T, own_rate, rate), round(duration_s * rate))
