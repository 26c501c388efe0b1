"""Decodes a window of a file without the rest, in time with what `decode` gives for the whole.

`decode` counts samples, while a seek goes by timestamps. The two part where a file has gaps or lost packets, so seeks
are used only in a file whose timestamps span its decoded length. Any other file is decoded whole.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soundfile

from piano2pop.audio.decode import DECODER_ERRORS, channel_agreement, decode, frames_of, open_stream
from piano2pop.audio.layout import find_spans
from piano2pop.errors import InputError

WARM_UP_S = 0.25  # After a seek, a decoder needs some packets before its output is right.
PROBE_S = 1.0  # This much of each end of a file is decoded, to learn its timestamps.
TOLERANCE_S = 0.01  # This is a quarter of a frame of the piano roll.
MIN_WINDOW_AGREEMENT = -0.2  # A window of an inverted song may agree more than the song as a whole does.
PLAIN_SUFFIXES = (".wav", ".flac")  # libsndfile reads a window of these in less time than FFmpeg takes to open them.
SEEK_ERRORS = (*DECODER_ERRORS, soundfile.LibsndfileError)


class Stream(NamedTuple):
    """One audio stream of a file."""

    path: Path
    number: int
    duration_s: float  # The length that `decode` gave.
    may_end_early: bool = False  # A stem may be shorter than its song.


class Stretch(NamedTuple):
    timestamp_s: float  # That of its first sample.
    audio: np.ndarray
    rate: int


def decode_window(stream: Stream, start_s: float, end_s: float) -> tuple[np.ndarray, int]:
    """Returns [channels, samples] and the file's own rate."""
    origin_s = _origin_s(stream)
    if origin_s is not None:
        with suppress(*SEEK_ERRORS):
            seek_s = origin_s + start_s - WARM_UP_S if start_s > WARM_UP_S else None
            timestamp_s, audio, rate = _decode_stretch(stream, seek_s, origin_s + end_s + WARM_UP_S)
            skipped = round((timestamp_s - origin_s) * rate) if seek_s else 0
            first, last = round(start_s * rate) - skipped, round(end_s * rate) - skipped
            # Whether a channel is turned over is decided on the whole song. Every 16th sample is enough for a doubt.
            if first >= 0 and (len(audio) == 1 or channel_agreement(audio[:, ::16]) >= MIN_WINDOW_AGREEMENT):
                return audio[:, first:last], rate
    audio, rate = decode(stream.path, stream.number)
    excess_s = audio.shape[1] / rate - stream.duration_s
    if excess_s > TOLERANCE_S or (excess_s < -TOLERANCE_S and not stream.may_end_early):
        raise InputError(f"{stream.path} has changed since the workflow read it. Run the target `manifests` again.")
    return audio[:, round(start_s * rate) : round(end_s * rate)], rate


@cache
def _origin_s(stream: Stream) -> float | None:
    """The timestamp of a file's first sample, or None if its timestamps cannot be trusted."""
    with suppress(*SEEK_ERRORS):
        origin_s = _decode_stretch(stream, None, PROBE_S).timestamp_s
        end_s = origin_s + stream.duration_s
        timestamp_s, audio, rate = _decode_stretch(stream, max(end_s - PROBE_S, origin_s), end_s + PROBE_S)
        if abs(timestamp_s + audio.shape[1] / rate - end_s) < TOLERANCE_S:
            return origin_s
    return None


def _decode_stretch(stream: Stream, seek_s: float | None, until_s: float) -> Stretch:
    """Decodes from a timestamp or shortly before it, or else from the start. A change of format is a ValueError."""
    if stream.path.suffix.lower() in PLAIN_SUFFIXES:
        with soundfile.SoundFile(os.fsencode(stream.path)) as plain:
            if plain.channels <= 2:  # Only FFmpeg knows how to mix surround down.
                return read_stretch(plain, seek_s or 0, until_s)
    gathered, timestamp_s = av.AudioFifo(), np.inf
    with stream.path.open("rb") as file, open_stream(file, find_spans(file)[0], stream.number) as source:
        layout = "mono" if source.codec_context.channels == 1 else "stereo"
        for frame in _frames_from(source, seek_s):
            if (time_s := frame.time) is None:
                raise ValueError("a frame has no timestamp")
            # Vorbis stamps some frames late, so the earliest estimate is the right one.
            timestamp_s = min(timestamp_s, time_s - gathered.samples / frame.sample_rate)
            frame.pts = None  # The buffer would refuse timestamps that are rounded.
            gathered.write(frame)
            if time_s >= until_s:
                break
    if not (whole := gathered.read()):
        raise ValueError("there is no audio after the seek")
    (converted,) = av.AudioResampler("fltp", layout, whole.sample_rate).resample(whole)
    return Stretch(timestamp_s, converted.to_ndarray(), whole.sample_rate)


def read_stretch(file: soundfile.SoundFile, start_s: float, end_s: float) -> Stretch:
    first, last = (min(round(time_s * file.samplerate), file.frames) for time_s in (start_s, end_s))
    file.seek(first)
    return Stretch(first / file.samplerate, file.read(last - first, "float32", always_2d=True).T, file.samplerate)


def _frames_from(source: av.AudioStream, seek_s: float | None) -> Iterator[av.AudioFrame]:
    if seek_s is not None:
        assert isinstance(source.container, av.container.InputContainer) and source.time_base
        source.container.seek(int(seek_s / source.time_base), stream=source)
    return frames_of(source)
