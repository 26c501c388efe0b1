"""One decoder for every format, by PyAV."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, cast

import av
import numpy as np
import soxr

from piano2pop.audio.layout import find_spans
from piano2pop.audio.span import Span, SpanReader
from piano2pop.errors import BadSong

# These containers hold their own audio. Without the list FFmpeg would also open playlists, which name other files and
# hosts. No protocol is called "none", so nothing but the given file can be opened.
FORMATS = "aac,ac3,aiff,ape,asf,au,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,ogg,w64,wav,wv"
OPEN_OPTIONS = {"format_whitelist": FORMATS, "protocol_whitelist": "none"}
# PyAV raises these for a fault of the file. A fault of the disk is a plain OSError, and must not be blamed on the song.
DECODER_ERRORS = (av.error.FFmpegError, ValueError, EOFError, IndexError)
BLOCK = 2**18  # samples
# Below this channel agreement, a mono mix loses over 6 dB, and one channel counts as inverted. Wide mixes reach -0.3.
INVERTED_BELOW = -0.5


def open_audio(file: BinaryIO | SpanReader) -> av.container.InputContainer:
    try:
        container = av.open(file, "r", container_options=OPEN_OPTIONS)
    except DECODER_ERRORS:
        raise BadSong("not audio: no decoder recognises it") from None
    if not container.streams.audio or container.streams.audio[0].codec_context is None:
        raise BadSong("not audio: it has no audio stream that can be decoded")
    return container


@contextmanager
def open_stream(file: BinaryIO, span: Span, stream: int) -> Iterator[av.AudioStream]:
    """The audio stream of that number, counted from 0, in one span of a file."""
    with open_audio(SpanReader(file, span)) as container:
        streams = container.streams.audio
        if stream >= len(streams) or streams[stream].codec_context is None:
            raise BadSong(f"not audio: it has no audio stream {stream}")
        yield streams[stream]


def packets_of(source: av.AudioStream) -> Iterator[av.Packet]:
    return cast(av.container.InputContainer, source.container).demux(source)


def decode(path: Path, stream: int = 0, max_duration_s: float = np.inf) -> tuple[np.ndarray, int]:
    """Returns [channels, samples] and the file's own rate. Decoding stops once it is past `max_duration_s`.

    Surround is mixed down to stereo. If one channel is inverted, the right one is turned over, so that the two do not
    cancel in a mono mix. A chained Ogg file whose format changes is given the highest of its rates.
    """
    links: list[tuple[np.ndarray, int]] = []
    done_s = 0.0
    with path.open("rb") as file:
        for span in find_spans(file):
            with open_stream(file, span, stream) as source:
                audio, rate = _decode_stream(source, done_s, max_duration_s)
            if audio.size:
                links.append((audio, rate))
                done_s += audio.shape[1] / rate
            if done_s > max_duration_s:
                break
    if not links:
        raise BadSong("empty: it holds no samples")
    audio, rate = links[0] if len(links) == 1 else _joined(links)
    if len(audio) == 2 and channel_agreement(audio) < INVERTED_BELOW:
        audio[1] *= -1
    return audio, rate


def _decode_stream(source: av.AudioStream, start_s: float, max_duration_s: float) -> tuple[np.ndarray, int]:
    """Decodes a stream that begins `start_s` into the song."""
    data = bytearray()  # It grows in place, where a list of blocks would need as much again to be joined.
    samples = rate = 0
    converters: dict[tuple[str, str, int], av.AudioResampler] = {}
    layout, channels = ("mono", 1) if source.codec_context.channels == 1 else ("stereo", 2)
    try:
        for frame in _gathered(frames_of(source)):
            rate = rate or frame.sample_rate
            if _form(frame) not in converters:
                converters[_form(frame)] = av.AudioResampler("flt", layout, rate)
            for converted in converters[_form(frame)].resample(frame):
                data += converted.to_ndarray().data
                samples += converted.samples
            if start_s + samples / rate > max_duration_s:
                break
    except DECODER_ERRORS:
        raise BadSong(f"cut short: unreadable after {start_s + samples / max(rate, 1):.1f} s") from None
    return np.frombuffer(data, np.float32).reshape(samples, channels).T, rate


def frames_of(source: av.AudioStream) -> Iterator[av.AudioFrame]:
    """A packet that does not decode is passed over. It is usually a tag; ingest finds real losses by the length."""
    for packet in packets_of(source):
        try:
            frames = packet.decode()
        except av.error.FFmpegError:
            continue
        yield from cast("list[av.AudioFrame]", frames)


def _form(frame: av.AudioFrame) -> tuple[str, str, int]:
    """Files that were joined end to end may change this on the way."""
    return frame.format.name, frame.layout.name, frame.sample_rate


def _gathered(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """The same samples in frames of a second. To convert a codec's short ones takes longer than to decode them."""
    for _, alike in groupby(frames, _form):
        waiting = av.AudioFifo()
        for frame in alike:
            frame.pts = None  # Or a gap in the time stamps would be refused.
            waiting.write(frame)
            if waiting.samples >= frame.sample_rate and (long := waiting.read()):
                yield long
        if rest := waiting.read():
            yield rest


def _joined(links: list[tuple[np.ndarray, int]]) -> tuple[np.ndarray, int]:
    rate = max(own_rate for _, own_rate in links)
    parts = [resample(audio, own_rate, rate) for audio, own_rate in links]
    if any(len(part) == 2 for part in parts):
        parts = [stereo(part) for part in parts]
    return np.concatenate([part.T for part in parts]).T, rate


def channel_agreement(audio: np.ndarray) -> float:
    """Twice the covariance of two channels over the sum of their variances.

    It is 1 if they are the same, 0 if they are unrelated or silent, and -1 if they cancel.
    """
    products, sums = np.zeros((2, 2)), np.zeros(2)
    with np.errstate(invalid="ignore"):  # Samples that are not finite are reported by the caller.
        for block in blocks_of(audio):
            precise = block.astype(np.float64, order="C")
            products += np.einsum("in,jn->ij", precise, precise)
            sums += precise.sum(axis=1)
        covariance = products - np.outer(sums, sums) / audio.shape[1]
        return float(2 * covariance[0, 1] / covariance.trace()) if covariance.trace() > 0 else 0.0


def resample(audio: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    return audio if rate == new_rate else soxr.resample(audio.T, rate, new_rate).T


def blocks_of(audio: np.ndarray) -> Iterator[np.ndarray]:
    return (audio[..., first : first + BLOCK] for first in range(0, audio.shape[-1], BLOCK))


def mixed_down(audio: np.ndarray | Iterable[np.ndarray], rate: int, new_rate: int) -> np.ndarray:
    """Mono at `new_rate`, from audio or its blocks, with no copy of the whole at its own rate."""
    blocks = map(mono, blocks_of(audio) if isinstance(audio, np.ndarray) else audio)
    if rate == new_rate:
        return np.concatenate(list(blocks))
    stream = soxr.ResampleStream(rate, new_rate, 1)
    return np.concatenate([*map(stream.resample_chunk, blocks), stream.resample_chunk(np.empty(0, np.float32), True)])


def stereo(audio: np.ndarray) -> np.ndarray:
    audio = np.atleast_2d(audio)
    return audio if len(audio) == 2 else np.repeat(audio, 2, axis=0)


def mono(audio: np.ndarray) -> np.ndarray:
    channels = np.atleast_2d(audio)
    return channels[0] if len(channels) == 1 else (channels[0] + channels[1]) / 2  # Much quicker than `mean`.


def fit_length(audio: np.ndarray, samples: int) -> np.ndarray:
    """Cut, or padded with silence."""
    missing = samples - audio.shape[-1]
    return audio[..., :samples] if missing <= 0 else np.pad(audio, [(0, 0)] * (audio.ndim - 1) + [(0, missing)])
