"""Audio files with known content, in the formats that users bring."""

import av
import numpy as np
import soundfile


def tones(pitches, rate=22050, note_s=0.5, gap_s=0.0):
    """One decaying harmonic tone after another."""
    t = np.arange(round(note_s * rate)) / rate
    envelope = np.exp(-2 * t) * np.minimum(1, np.minimum(t, note_s - t) / 0.005)
    parts = []
    for pitch in pitches:
        hertz = 440 * 2 ** ((pitch - 69) / 12)
        tone = sum(np.sin(2 * np.pi * k * hertz * t) / k**2 for k in (1, 2, 3) if k * hertz < rate / 2)
        parts += [0.3 * envelope * tone, np.zeros(round(gap_s * rate))]
    return np.concatenate(parts).astype(np.float32)


def write_clip(path, seed, seconds=6, rate=8000):
    """A short tune that differs with the seed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, tones(np.random.default_rng(seed).integers(48, 84, 2 * seconds), rate), rate)
    return path


class Pipe:
    """Takes an encoder's output as a pipe does: the encoder cannot go back to fill in its header."""

    def __init__(self):
        self.data = b""

    def write(self, data):
        self.data += data


def encode(path, audio, rate, codec, container=None, picture=None, *, start_s=0, options=None, bit_rate=None):
    """[channels, samples] through one of FFmpeg's encoders, with a video stream first if `picture` names a codec."""
    layout = {1: "mono", 2: "stereo", 6: "5.1"}[len(audio)]
    with av.open(path, "w", format=container, options=options) as file:
        if picture:
            video = file.add_stream(picture, rate=1, width=32, height=32, pix_fmt="yuv420p")
        stream = file.add_stream(codec, rate=48000 if codec == "libopus" else rate, layout=layout)
        # Above 2.5 bits per sample, the frames that LAME buffers overflow FFmpeg's output buffer at the flush.
        if bit_rate := bit_rate or {"wmav2": 64000, "libmp3lame": round(2.4 * rate)}.get(codec):
            stream.cctx.bit_rate = bit_rate
        if picture:
            file.mux(video.encode(av.VideoFrame(32, 32, "yuv420p")) + video.encode(None))
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(audio, np.float32), "fltp", layout)
        frame.sample_rate, frame.pts = rate, start_s * rate
        file.mux(stream.encode(frame) + stream.encode(None))
    return path
