"""A blind listening study: a folder to give to listeners, and its key, which is kept apart and never deleted."""

import itertools
import shutil
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from piano2pop.audio.master import TARGET_LUFS
from piano2pop.evaluation.opinions import KEYS, PIANO, Reference
from piano2pop.report.listening import RENDERED
from piano2pop.report.page import write_page
from piano2pop.store.files import FORMAT, FORMAT_FIELD, digest, write_json


class Audio(NamedTuple):
    file: Path  # a listening copy
    identity: str  # It changes whenever the audio does, so that other audio makes another study.


@dataclass(frozen=True)
class Trial:
    """One part of a study: a reference, and the versions that were made from it."""

    about: dict[str, Any]  # What the key says of each version besides its system: `song_id`, `window`, and any more.
    length_s: float
    reference: Audio
    versions: dict[str, Audio]  # by system
    roll: str = ""  # The reference's piano roll as an SVG path, if it has one.

    def hidden_name(self, system: str, audio: Audio) -> str:
        return digest([audio.identity, system, self.about["song_id"], self.about["window"]])[:12]


def off_level(lufs: float | None) -> str:
    """How a listening copy misses the common loudness, in a word or two. It is empty if the copy does not."""
    if lufs is None:
        return "silent"
    return f"{lufs:.1f} LUFS" if abs(lufs - TARGET_LUFS) > 0.3 else ""


def in_turns[Item](items: Iterable[Item], group_of: Callable[[Item], Hashable]) -> list[Item]:
    """One item of each group before any has a second, so that a short study has as many groups as it can."""
    counters: dict[Hashable, itertools.count[int]] = {}
    turns = [(next(counters.setdefault(group_of(item), itertools.count())), item) for item in items]
    return [item for _, item in sorted(turns, key=lambda turn: turn[0])]


def write_study(trials: list[Trial], reference: Reference, scales: dict[str, str], folder: Path, results: Path) -> Path:
    """Fills `folder` with the page and its audio. Returns the key's file, which is named by its content."""
    (folder / "audio").mkdir(parents=True)
    shown, clips = [], dict[str, dict[str, Any]]()
    for trial in trials:
        names = {system: trial.hidden_name(system, audio) for system, audio in trial.versions.items()}
        clips |= {name: {"system": system} | trial.about for system, name in names.items()}
        # A browser keeps a listener's order by these names, so they stay as the first release made them.
        given = trial.hidden_name(RENDERED, trial.reference)
        files = {given: trial.reference.file} | {names[system]: own.file for system, own in trial.versions.items()}
        for name in sorted(files):  # In this order, not even the files' times tell the systems apart.
            shutil.copyfile(files[name], folder / "audio" / f"{name}.mp3")
        shown.append(
            {"reference": given, "roll": trial.roll, "clips": sorted(names.values()), "length_s": trial.length_s}
        )
    key: dict[str, Any] = {"clips": clips, "scales": scales}
    if reference != PIANO:  # The first release's keys name no reference, and a study's name must not change.
        key["reference"] = reference
    study = digest(key)[:12]
    key_file = results / KEYS / f"{study}.json"
    if not key_file.exists():
        write_json(key, key_file)
    head = {FORMAT_FIELD: FORMAT, "study": study}
    write_page("study.html", folder / "index.html", head=head, trials=shown, scales=scales, reference=reference)
    return key_file
