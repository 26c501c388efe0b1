"""The audio that the workflow stores: 16-bit FLAC."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
import soundfile

from piano2pop.audio.decode import BLOCK, blocks_of, mixed_down

# The bytes of windows and instrumentals enter keys and file names, so their encoding must never change.
USUAL = {"compression_level": "2"}
# This does not search for each frame's best predictor and pair of channels. On stems it takes a third less time, for
# 8% more bytes.
QUICK = {
    "compression_level": "0",
    "frame_size": "4608",
    "min_prediction_order": "2",
    "max_prediction_order": "2",
    "ch_mode": "mid_side",
}


def safe_gain(audio: np.ndarray) -> float:
    """The gain, at most 1, that keeps every sample below full scale."""
    peak = max(float(audio.max()), -float(audio.min()))
    if not np.isfinite(peak):
        raise FloatingPointError("the audio holds samples that are not finite")
    return min(1.0, 0.999 / max(peak, 1e-9))


@contextmanager
def flac_writer(
    path: Path, channels: int, rate: int, encoding: dict[str, str]
) -> Iterator[Callable[[np.ndarray], None]]:
    """Yields a function that appends audio. This is FFmpeg's encoder, since libsndfile does not report a full disk."""
    layout = "mono" if channels == 1 else "stereo"
    with path.open("wb") as file, av.open(file, "w", format="flac", options={"fflags": "bitexact"}) as container:
        stream = container.add_stream("flac", rate, encoding, layout=layout, format="s16")
        assert isinstance(stream, av.AudioStream)

        def append(audio: np.ndarray) -> None:
            for block in blocks_of(np.atleast_2d(audio)):
                steps = 32768 * block
                np.rint(steps, out=steps).clip(-32768, 32767, out=steps)
                frame = av.AudioFrame.from_ndarray(steps.astype(np.int16, order="C"), "s16p", layout)
                frame.sample_rate = rate
                container.mux(stream.encode(frame))

        yield append
        container.mux(stream.encode(None))


def write_flac(path: Path, audio: np.ndarray, rate: int) -> None:
    with flac_writer(path, len(np.atleast_2d(audio)), rate, USUAL) as append:
        append(audio)


def read_flac_mono(path: Path, rate: int) -> np.ndarray:
    """At `rate`. A long file is never whole in memory at its own."""
    with soundfile.SoundFile(path) as file:
        return mixed_down((block.T for block in file.blocks(BLOCK, dtype="float32")), file.samplerate, rate)


def read_flac(path: Path) -> tuple[np.ndarray, int]:
    audio, rate = soundfile.read(path, dtype="float32")
    return audio.T, rate
