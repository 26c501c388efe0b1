"""A song's stems on disk: one FLAC each, with one gain for all, so that they keep their balance.

They are the separator's estimates as they are. Nothing forces their sum to equal the song, and it only comes near it.
"""

from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from piano2pop.audio.flac import QUICK, flac_writer, read_flac_mono, safe_gain
from piano2pop.store.cache import Entry

HEADROOM = 2  # A stem can peak above the mix, where the others cancel it.


@dataclass(frozen=True)
class Separated:
    """The facts of a song's stems. A song that needs no separation has no stems."""

    gain: float = 1.0  # The stored stems are this many times as loud as they were in the song.
    stems: list[str] = field(default_factory=list)
    precision: str = ""
    vocal_share: float | None = None  # The vocal stem's share of the stems' power, if there is one.


class Separator(Protocol):
    sources: list[str]
    rate: int

    @property
    def precision(self) -> str: ...

    def __call__(self, audio: np.ndarray) -> np.ndarray: ...


def stem_power(stems: np.ndarray) -> np.ndarray:
    return np.array([float(np.mean(np.square(stem), dtype=np.float64)) for stem in stems])


def write_stems(separator: Separator, audio: np.ndarray, folder: Path) -> Separated:
    """Stems are written as they come, so their gain is set beforehand. If one would clip after all, it starts over."""
    gain = min(1.0, 1 / (HEADROOM * max(float(audio.max()), -float(audio.min()), 1e-9)))
    power, lower = _write(separator, audio, folder, gain)
    if lower < 1:
        gain *= lower
        _write(separator, audio, folder, gain)
    vocal_share = None
    if "vocals" in separator.sources:
        vocal_share = float(power[separator.sources.index("vocals")] / power.sum())
    return Separated(gain, list(separator.sources), separator.precision, vocal_share)


def _write(separator: Separator, audio: np.ndarray, folder: Path, gain: float) -> tuple[np.ndarray, float]:
    """Each stem's energy, and the further gain that would have kept them all from clipping."""
    blocks = getattr(separator, "blocks", lambda whole: [separator(whole)])(audio)
    energy, lower = np.zeros(len(separator.sources)), 1.0
    with ExitStack() as stack:
        paths = (folder / f"{name}.flac" for name in separator.sources)
        writers = [stack.enter_context(flac_writer(path, 2, separator.rate, QUICK)) for path in paths]
        for block in blocks:
            # One stem of a block is small enough to stay in the processor's cache through all of these passes.
            for number, append in enumerate(writers):
                stem = block[number] * np.float32(gain)
                energy[number] += np.square(stem).sum()
                lower = min(lower, safe_gain(stem))
                append(stem)
    return energy, lower


def read_mono_stems(stems: Entry[Separated], names: Collection[str], rate: int) -> dict[str, np.ndarray]:
    """Those of the named stems that there are, each at the level that it had in the song."""
    gain = np.float32(stems.facts.gain)
    wanted = [name for name in stems.facts.stems if name in names]
    return {name: read_flac_mono(stems.file(f"{name}.flac"), rate) / gain for name in wanted}
