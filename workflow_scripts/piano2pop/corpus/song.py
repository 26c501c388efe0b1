"""A song: the files that hold it, and the audio that they add up to."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from piano2pop.audio.decode import decode, fit_length, mixed_down, resample, stereo
from piano2pop.config.schema import COVER, Runtime
from piano2pop.errors import InputError
from piano2pop.store.files import digest, file_digest

# Raise this when lead sheets or beats are read in another way. Only the songs with one are then redone.
READER_VERSION = 2
PIANO_READER_VERSION = 3  # The same for notes from MIDI files, and for the polarity of piano recordings.


def combine_file_digests(file_digests: Iterable[str]) -> str:
    """Return one digest of a song's audio files, independent of their names and order."""
    return digest(sorted(file_digests))


class Part(NamedTuple):
    file: str  # relative to the corpus
    stream: int = 0
    stem: str = ""  # empty for a whole mix


@dataclass(frozen=True)
class Song:
    name: str  # the path of its file, or of its folder of stems, in the corpus
    parts: list[Part]
    needs_stems: bool
    digests: dict[str, str]  # of each part's file
    audio: str  # digest of the decoded samples: where every cache key starts
    duration_s: float
    fingerprint: str

    @property
    def has_stems(self) -> bool:
        return bool(self.parts[0].stem)

    def checked(self, folder: Path, file: str) -> Path:
        """Jobs run days after ingest, and must not file another song's results under this one's key."""
        path = folder / file
        if not path.is_file() or file_digest(path) != self.digests[file]:
            raise InputError(f"{path} has changed or gone since the run began. Run again.")
        return path

    def read_stems(self, corpus: Path, rate: int) -> dict[str, np.ndarray]:
        """Stereo stems of one length. A whole mix is one stem with an empty name."""
        samples = round(self.duration_s * rate)
        stems: dict[str, np.ndarray] = {}
        for part in self.parts:
            audio = stereo(resample(*decode(self.checked(corpus, part.file), part.stream), rate))
            audio = fit_length(audio, samples)
            stems[part.stem] = stems[part.stem] + audio if part.stem in stems else audio
        return stems

    def read_stereo(self, corpus: Path, rate: int) -> np.ndarray:
        return reduce(np.add, self.read_stems(corpus, rate).values())

    def read_mono(self, corpus: Path, rate: int) -> np.ndarray:
        mix = np.zeros(round(self.duration_s * rate), np.float32)
        for part in self.parts:
            audio, own_rate = decode(self.checked(corpus, part.file), part.stream)
            mix += fit_length(mixed_down(audio, own_rate, rate), len(mix))
        return mix


@dataclass(frozen=True)
class Ingested(Song):
    """A song as the stages know it. The files of its entry are the notes that the user supplied."""

    outside: str  # Its path, if it comes from the evaluation set and not from the corpus.
    supplied: dict[str, str]  # The user's lead sheet, cover or beats, by the stage that reads it.
    supplied_digests: dict[str, str]

    def supplied_identity(self, stage: str) -> list[object] | None:
        """What a stage's key takes in of the user's file for it, if there is one."""
        version = PIANO_READER_VERSION if stage == COVER else READER_VERSION
        return [self.supplied_digests[stage], version] if stage in self.supplied_digests else None

    def supplied_file(self, stage: str, runtime: Runtime) -> Path | None:
        folder = runtime.supplied_folders[stage]
        if not folder or stage not in self.supplied:
            return None
        path = folder / self.supplied[stage]
        if not path.is_file() or file_digest(path) != self.supplied_digests[stage]:
            raise InputError(f"{path} has changed or gone since the run began. Run again.")
        return path
