"""`piano2pop.Dataset`: windows of songs with fresh pseudo demos, for a trainer of the user's own."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from piano2pop.config.schema import NO_EDIT
from piano2pop.dataset.folder import Folder
from piano2pop.dataset.manifests import find_latents, read_system, stored_songs
from piano2pop.dataset.recordings import check_rate, find_recordings
from piano2pop.draws.edits import EDITS
from piano2pop.draws.window import draw_window
from piano2pop.errors import InputError
from piano2pop.models.plugins import use_plugins
from piano2pop.notes.roll import FRAME_RATE, piano_roll

SPLITS = ("train", "validation", "evaluation")
STACKED = ("roll", "latents", "audio", "start_s", "frames")
Item = dict[str, Any]


class Dataset(torch.utils.data.Dataset[Item]):
    """Random windows of one system's songs. An item depends only on the seed, the epoch and its index.

    `folder` is a results folder, the project's folder above it, or an export. `length` is the number of items in an
    epoch; by default they last as long together as the songs do. With an `audio_rate` in Hz, items have audio.
    A window with fewer than `min_onsets` onsets is drawn again, at most `redraws` times, as in the workflow's training.
    `corpus` is where the songs are, if they have moved since the manifests were made.
    `plugins` are the Python files that define the system's own edits. Even an export's run only if they are named here.
    """

    def __init__(
        self,
        folder: str | Path,
        system: str = "fst",
        split: str = "train",
        window_s: float = 20,
        length: int | None = None,
        seed: int = 0,
        audio_rate: int | None = None,
        *,
        min_onsets: int = 0,
        redraws: int = 8,
        corpus: str | Path | None = None,
        plugins: str | Path | Sequence[str | Path] = (),
    ) -> None:
        if split not in SPLITS:
            raise InputError(f"split is {split!r}, and must be one of {', '.join(SPLITS)}.")
        if not 1 / FRAME_RATE <= window_s < math.inf:
            raise InputError(f"window_s is {window_s!r}, and must be at least one frame, {1 / FRAME_RATE} s.")
        if length is not None:
            _check_count("length", length)
        for name, count in {"seed": seed, "min_onsets": min_onsets, "redraws": redraws}.items():
            _check_count(name, count)
        self.split, self.seed, self.audio_rate, self.frames = split, seed, audio_rate, round(window_s * FRAME_RATE)
        self.min_onsets, self.redraws = min_onsets, redraws

        opened = Folder(folder)
        opened.members()  # An export's archives are listed and checked now, and not in every worker.
        tables = read_system(opened, system)
        self._rates = tables.rates
        self._songs = [song for song in stored_songs(opened, tables) if song.row["split"] == split]
        self._latents = _latent_files(opened, [song.row for song in self._songs], tables.latent_overrides)
        if self._latents:  # As in the workflow's training, a song that could not be encoded is left out.
            self._songs = [song for song in self._songs if song.row["song_id"] in self._latents]
        if not self._songs:
            raise InputError(f"{opened.root} has no songs in the split {split}.")
        plugin_paths = [plugins] if isinstance(plugins, str | Path) else plugins
        self._plugin_paths = [Path(path).absolute() for path in plugin_paths]
        self._activate_plugins()
        for edit in {choice.edit for choice in self._songs[0].draws.choices} - {NO_EDIT}:
            EDITS[edit]  # This names a missing plug-in now, and not in a worker.
        rows = [song.row for song in self._songs]
        if audio_rate is not None:
            check_rate(audio_rate)
            self._recordings = find_recordings(opened, rows, Path(corpus).expanduser() if corpus else None)
        self.length = math.ceil(sum(row["duration_s"] for row in rows) / window_s) if length is None else length
        # These two are in shared memory, so that they reach workers that are already running.
        self._epoch = torch.tensor(0).share_memory_()
        self._given_in_epoch = torch.tensor(0).share_memory_()

    def set_epoch(self, epoch: int) -> None:
        """Call it before each pass over the data. Each epoch has other windows and other draws."""
        _check_count("epoch", epoch)
        self._epoch.fill_(epoch)
        self._given_in_epoch.zero_()

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Item:
        place = range(self.length)[index]  # As with a list, an index may be negative, and must not be beyond the end.
        self._warn_of_repeats()
        self._activate_plugins()
        rng = np.random.default_rng([self.seed, SPLITS.index(self.split), int(self._epoch), place])
        song, first, draws, notes = draw_window(
            self._songs, self.frames, self._rates, rng, self.min_onsets, self.redraws
        )
        song_id, start_s = song.row["song_id"], first / FRAME_RATE
        arrays = {
            "roll": piano_roll(notes, self.frames),
            "notes": np.stack([notes.start, notes.end, notes.pitch, notes.velocity], axis=1, dtype=np.float32),
        }
        if self._latents:
            stored = song.folder.rows(self._latents[song_id], first, self.frames)
            arrays["latents"] = np.zeros((self.frames, stored.shape[1]), np.float32)
            # NumPy takes ten times as long to widen float16.
            torch.from_numpy(arrays["latents"][: len(stored)]).copy_(torch.from_numpy(stored))
        if self.audio_rate:
            arrays["audio"] = self._recordings[song_id].window(start_s, self.frames / FRAME_RATE, self.audio_rate)
        item: Item = {name: torch.from_numpy(array) for name, array in arrays.items()}
        frames = min(self.frames, int(song.row["duration_s"] * FRAME_RATE))
        return item | {"song_id": song_id, "start_s": start_s, "frames": frames, "draws": draws}

    def _activate_plugins(self) -> None:
        """A forkserver worker does not inherit the active plug-ins, and another Dataset may have replaced them."""
        if self._plugin_paths:
            use_plugins(self._plugin_paths)

    def _warn_of_repeats(self) -> None:
        """A loop that forgets `set_epoch` would train on one fixed set of windows, and nothing else would show it."""
        given = self._given_in_epoch.numpy()
        given += 1
        if self.split == "train" and given > 2 * self.length:
            warnings.warn("The same items are being given again. Call set_epoch(epoch) for fresh ones.", stacklevel=1)

    @staticmethod
    def collate(items: Sequence[Item]) -> Item:
        """Makes a batch. What has one size in every item is stacked, and the rest become lists."""
        batch = {name: [item[name] for item in items] for name in items[0]}
        return batch | {name: torch.utils.data.default_collate(batch[name]) for name in STACKED if name in batch}


def _check_count(name: str, value: int) -> None:
    if not isinstance(value, int | np.integer) or value < 0:
        raise InputError(f"{name} is {value!r}, and must be a whole number from 0 up.")


def _latent_files(folder: Folder, songs: list[dict[str, Any]], overrides: str) -> dict[str, str]:
    """By song. Items must be alike, so there are none until every song has been through the encoder."""
    found = find_latents(folder, songs, overrides)
    if folder.has_table("latents") and len(found) < len(songs):
        missing = len(songs) - len(found)
        warnings.warn(
            f"Items have no latents, since {missing} songs lack them. Run the target `latents`.", stacklevel=3
        )
        return {}
    return {song_id: row["path"] for song_id, row in found.items() if not row["reason"]}
