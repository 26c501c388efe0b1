"""What an audio file says of its own length, and how much of that can be believed.

Only decoding gives a song's length. A header can show that some of the song is missing, but only if its figure is a
count that the encoder made, and not a placeholder, an end time, or FFmpeg's guess from the bit rate.
"""

import re
from pathlib import Path
from typing import BinaryIO, NamedTuple

import av

from piano2pop.audio.decode import DECODER_ERRORS, open_stream, packets_of
from piano2pop.audio.layout import HEAD, SMALLEST_PLACEHOLDER, after_tags, find_spans
from piano2pop.audio.span import Span, read_at
from piano2pop.errors import BadSong

COUNTED_FORMATS = {"ape", "au", "flac", "mov", "wv"}  # Their headers count the samples of each stream.
# An MP3 encoder leaves its count of frames in a first frame that holds no audio. The lowest flag says that it is there.
XING_FRAME = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb].{11,36}(?:Xing|Info)\0\0\0(.)(.{4})", re.DOTALL)


class Claims(NamedTuple):
    estimate_s: float  # The length that the header suggests, or 0.
    promised_s: float  # The length that a whole file must reach, or 0 if that cannot be known.
    is_cut: bool  # Whether the file stops in the middle of its container.


def read_claims(path: Path, stream: int) -> Claims:
    """Reads the headers of a file, and decodes none of it."""
    estimate_s = promised_s = 0.0
    with path.open("rb") as file:
        spans = find_spans(file)
        for span in spans:
            try:
                with open_stream(file, span, stream) as source:
                    estimate_s += _estimate_s(source)
                    promised_s += _promised_s(file, span, source)
            except BadSong:
                if span.is_cut:
                    raise BadSong("cut short: the header or the index that it needs is missing") from None
                raise
    return Claims(estimate_s, promised_s, spans[-1].is_cut)


def packets_last_over(path: Path, stream: int, limit_s: float) -> bool:
    """Whether the packets of a stream add up to more than `limit_s`. Counting them is much quicker than decoding."""
    total_s = 0.0
    with path.open("rb") as file:
        for span in find_spans(file):
            with open_stream(file, span, stream) as source:
                tick_s = float(source.time_base or 0)
                try:
                    for packet in packets_of(source):
                        total_s += (packet.duration or 0) * tick_s
                        if total_s > limit_s:
                            return True
                except DECODER_ERRORS:
                    return False  # Decoding meets the same fault, and names it.
    return False


def _estimate_s(source: av.AudioStream) -> float:
    container = source.container
    if source.duration and source.time_base:
        duration_s = float(source.duration * source.time_base)
        return 0.0 if _is_placeholder(source, duration_s) else duration_s
    if container.streams.video or not isinstance(container, av.container.InputContainer):
        return 0.0
    return (container.duration or 0) / av.time_base


def _is_placeholder(source: av.AudioStream, duration_s: float) -> bool:
    """An encoder that is fed a piped WAV file copies its length: as many samples as would fill 2 or 4 GiB."""
    samples = duration_s * source.codec_context.sample_rate * source.codec_context.channels
    margin = 2 * (2**31 - SMALLEST_PLACEHOLDER)
    return any(abs(samples * width - size) <= margin for width in (1, 2, 3, 4) for size in (2**31, 2**32))


def _promised_s(file: BinaryIO, span: Span, source: av.AudioStream) -> float:
    """For WAV and the like this is 0, since their sizes in bytes show a cut more surely."""
    container, tick_s = source.container, float(source.time_base or 0)
    name = container.format.name.partition(",")[0]
    if name in COUNTED_FORMATS:
        return _estimate_s(source)
    if name in ("flv", "matroska") and len(container.streams.audio) == 1:  # These give the time at which all ends.
        return _estimate_s(source) - max(0, source.start_time or 0) * tick_s
    if name == "ogg":
        return span.ogg_ticks * tick_s
    if name == "mp3" and source.codec_context.sample_rate:
        xing = XING_FRAME.search(read_at(file, after_tags(file), HEAD))
        if xing and xing[1][0] & 1:
            frame_samples = 1152 if source.codec_context.sample_rate >= 32000 else 576
            return int.from_bytes(xing[2]) * frame_samples / source.codec_context.sample_rate
    return 0.0
