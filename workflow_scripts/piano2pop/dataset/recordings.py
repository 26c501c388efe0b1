"""Windows of the songs' audio: from the corpus, or from an export's copy of it."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import soundfile

from piano2pop.analysis.vocals import INSTRUMENTAL
from piano2pop.audio.decode import fit_length, resample, stereo
from piano2pop.audio.seek import Stream, decode_window, read_stretch
from piano2pop.config.schema import BASELINE, Ingest
from piano2pop.corpus.probe import probe
from piano2pop.corpus.scan import song_parts
from piano2pop.corpus.song import Part, combine_file_digests
from piano2pop.dataset.folder import Folder
from piano2pop.errors import BadSong, InputError
from piano2pop.notes.roll import FRAME_RATE
from piano2pop.store.files import file_digest

MARGIN_S = 1 / FRAME_RATE  # The resampler is given this much beyond each end of a window.
LOWEST_RATE, HIGHEST_RATE = 4000, 192000
Reader = Callable[[float, float], tuple[np.ndarray, int]]  # It gives the audio between two times, and its rate.


@dataclass(frozen=True)
class Recording:
    """The instrumental that a song's notes and latents were made from."""

    parts: list[Reader]  # They add up to it.
    verify: Callable[[], None] | None = None  # For files of the corpus. `Folder` verifies its own.

    def window(self, start_s: float, length_s: float, rate: int) -> np.ndarray:
        """Stereo, as [2, samples]. Silence follows the end of the song."""
        if self.verify:
            self.verify()
        lead_s, samples = min(MARGIN_S, start_s), round(length_s * rate)
        mix = np.zeros((2, samples), np.float32)
        for read in self.parts:
            audio = resample(*read(start_s - lead_s, start_s + length_s + MARGIN_S), rate)
            mix += fit_length(stereo(audio)[:, round(lead_s * rate) :], samples)
        return mix


def check_rate(rate: int) -> None:
    if not isinstance(rate, int) or not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise InputError(f"The audio's rate must be a whole number from {LOWEST_RATE} to {HIGHEST_RATE} Hz: {rate!r}.")


def has_audio(folder: Folder) -> bool:
    return not folder.is_export or folder.has_table("audio")


def find_recordings(folder: Folder, songs: list[dict[str, Any]], corpus: Path | None = None) -> dict[str, Recording]:
    """By song. `songs` are rows of songs.parquet, and `corpus` is where their files are if they have moved."""
    if not has_audio(folder):
        raise InputError(f"{folder.root} holds no audio. Export again with --audio.")
    if folder.is_export:
        rows = {row["song_id"]: row for row in folder.table("audio").to_pylist()}
        copies = [rows[song["song_id"]] for song in songs]
        return {row["song_id"]: Recording([partial(_read_flac, folder, row["path"], row["gain"])]) for row in copies}
    notes = folder.table("transcriptions", "song_id", "source", "path").to_pylist()
    # A song's first row is that of the shared settings, which songs.parquet describes.
    baselines = {row["song_id"]: PurePosixPath(row["path"]) for row in reversed(notes) if row["source"] == BASELINE}
    recordings = {}
    for song in songs:
        if song["vocals_removed"]:
            instrumental = str(baselines[song["song_id"]].with_name(INSTRUMENTAL))
            recordings[song["song_id"]] = Recording([partial(_read_flac, folder, instrumental, 1.0)])
        else:
            recordings[song["song_id"]] = _in_corpus(folder, _locate(song, folder.root, corpus), song)
    return recordings


def _read_flac(folder: Folder, name: str, gain: float, start_s: float, end_s: float) -> tuple[np.ndarray, int]:
    """`gain` is what the audio was multiplied by to fit the file."""
    with soundfile.SoundFile(folder.open(name)) as file:
        _, audio, rate = read_stretch(file, start_s, end_s)
    return audio / np.float32(gain), rate


def _locate(song: dict[str, Any], results: Path, corpus: Path | None) -> Path:
    """A relative path starts at the project's folder, which is usually the one above its results."""
    places = [corpus / song["name"]] if corpus else [results.parent / song["path"], Path(song["path"])]
    for place in places:
        for spelling in (place, _with_odd_bytes(place)):
            if spelling.exists():
                return spelling.absolute()
    remedy = "If the corpus has moved, run the target `manifests` on it again, or give Dataset its `corpus`."
    raise InputError(f"The audio of {song['name']} is not at {places[0]}. {remedy}")


def _with_odd_bytes(path: Path) -> Path:
    """The manifests spell out the bytes of a name that are not valid UTF-8, and this puts them back."""
    name = re.sub(rb"\\x([89a-f][0-9a-f])", lambda match: bytes.fromhex(match[1].decode()), os.fsencode(path))
    return Path(os.fsdecode(name))


def _in_corpus(folder: Folder, path: Path, song: dict[str, Any]) -> Recording:
    if not (parts := song_parts(path.parent, path.name)):
        raise InputError(f"{path} no longer holds a song's stems. Run the target `manifests` again.")
    streams = [Stream(path.parent / file, number, song["duration_s"], len(parts) > 1) for file, number, _ in parts]
    verify = partial(_verify_audio, path, [Part(*part) for part in parts], song)
    verify_once = partial(folder.verified.verify_once, path, [stream.path for stream in streams], verify)
    return Recording([partial(decode_window, stream) for stream in streams], verify_once)


def _verify_audio(path: Path, parts: list[Part], song: dict[str, Any]) -> None:
    """Compare the files' bytes with `song`, or else their decoded samples, which an edit to a tag does not change."""
    with suppress(BadSong, FileNotFoundError):
        file_digests = [file_digest(path.parent / file) for file in {part.file for part in parts}]
        if combine_file_digests(file_digests) == song.get("files_digest"):
            return
        limits = Ingest.model_construct(min_duration_s=0, max_duration_s=2 * song["duration_s"])
        if probe(path.parent, parts, limits)["audio"] == song["audio"]:
            return
    raise InputError(f"{path} has changed since the workflow read it. Run the target `manifests` again.")
