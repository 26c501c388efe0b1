"""Listening copies: MP3, which every browser plays, at the listening level as it is after decoding."""

import io
import math
import struct
from typing import NamedTuple

import av
import numpy as np
import soundfile
from av.packet import PacketSideData, packet_sidedata_type_from_literal

from piano2pop.audio.decode import resample, stereo
from piano2pop.audio.loudness import loudness_lufs
from piano2pop.audio.master import CEILING_DBTP, MARGIN_DB, TARGET_LUFS, master, true_peaks

RATE = 48000
# LAME's default quality. The bit rate is constant, so that a file's size does not reveal its system in a blind study.
LAME_OPTIONS = {"b": "256k", "compression_level": "3"}
FRAME_SAMPLES, DELAY_SAMPLES = 1152, 1105  # The delay is the encoder's and the decoder's together.


class Copy(NamedTuple):
    mp3: bytes
    lufs: float | None  # None for silence
    peak_dbtp: float


def _create_frame(audio: np.ndarray) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(audio, np.float32), "fltp", "stereo")
    frame.sample_rate = RATE
    return frame


def _encode(audio: np.ndarray) -> bytes:
    """Stereo to MP3. FFmpeg's build of LAME takes under a third of the time of libsndfile's.

    The LAME in av 19 buffers 50 frames, which overflow FFmpeg's output buffer at a flush. So trailing silence drains
    the encoder instead, and the last packet gets the padding length that a flush would have given it.
    """
    packet_count = math.ceil((audio.shape[1] + DELAY_SAMPLES) / FRAME_SAMPLES)
    padding = PacketSideData(packet_sidedata_type_from_literal("skip_samples"), 10)  # type: ignore[call-arg]
    padding.update(struct.pack("<IIBB", 0, packet_count * FRAME_SAMPLES - DELAY_SAMPLES - audio.shape[1], 0, 0))
    encoded = io.BytesIO()
    with av.open(encoded, "w", format="mp3", options={"id3v2_version": "0"}) as container:
        stream = container.add_stream("libmp3lame", RATE, LAME_OPTIONS, layout="stereo", format="fltp")
        assert isinstance(stream, av.AudioStream)
        stream.metadata["encoder"] = "LAME"  # Some players skip the encoder's delay only after this name.
        packets = stream.encode(_create_frame(audio))
        while len(packets) < packet_count:
            packets += stream.encode(_create_frame(np.zeros((2, FRAME_SAMPLES))))
        packets[packet_count - 1].set_sidedata(padding)
        container.mux(packets[:packet_count])
    return encoded.getvalue()


def listening_copy(audio: np.ndarray, rate: int) -> Copy:
    """Encoding moves both the loudness and the peaks, so each try is decoded and measured."""
    audio, target, ceiling = stereo(resample(audio, rate, RATE)), TARGET_LUFS, CEILING_DBTP
    for _ in range(8):
        limited, reached = master(audio, RATE, ceiling, target)
        encoded = _encode(limited)
        decoded = soundfile.read(io.BytesIO(encoded), dtype="float32")[0].T
        copy = Copy(encoded, loudness_lufs(decoded, RATE), float(20 * np.log10(true_peaks(decoded).max() + 1e-9)))
        if reached is None or copy.lufs is None:
            return copy
        over_db, lost_db = copy.peak_dbtp - CEILING_DBTP + MARGIN_DB / 2, reached - copy.lufs
        if over_db <= 0 and abs(target - lost_db - TARGET_LUFS) < 0.1:
            return copy
        target = TARGET_LUFS + lost_db
        if over_db > 0:
            ceiling -= over_db + 0.1
    raise FloatingPointError("a listening copy cannot be brought under its ceiling")
