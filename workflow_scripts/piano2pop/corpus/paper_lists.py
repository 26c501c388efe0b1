"""The lists that the paper's authors publish in place of audio: corpus/tracks.csv, and the folder sing2piano.

They name YouTube videos. The user saves each as ID.EXT, and some are always gone. An id is case-sensitive.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, NonNegativeFloat, ValidationError

from piano2pop.corpus.scan import without_suffix
from piano2pop.corpus.sheet import read_sheet
from piano2pop.errors import InputError

SIDES = {"train": "train", "validation": "validation", "test": "validation"}
PAIRS, MANIFEST, WINDOWS = "test_verified.csv", "audio_manifest.json", "windows.csv"


class Video(BaseModel):
    video_id: str = ""
    status: str = ""
    trimmed: NonNegativeFloat = 0  # The seconds cut from its head, so that a pair's videos start together.
    duration: float = math.inf  # The seconds that are left.


class _Videos(BaseModel):
    piano_id: str
    files: dict[str, Video]


class _Manifest(BaseModel):
    results: list[_Videos]


@dataclass(frozen=True)
class ListedPair:
    title: str
    piano: Video
    song: Video | None
    instrumental: Video | None  # The official one, where there is one.
    starts_s: list[float]  # Its windows in the authors' order, timed from the trimmed start.

    @property
    def videos(self) -> list[str]:
        return [video.video_id for video in (self.piano, self.song, self.instrumental) if video]

    def production(self, downloaded: Collection[str]) -> Video | None:
        """The authors take whichever is nearer to the piano in length, and the instrumental in a tie."""
        at_hand = [video for video in (self.instrumental, self.song) if video and video.video_id in downloaded]
        return min(at_hand, key=lambda video: abs(video.duration - self.piano.duration), default=None)


def by_video(names: Iterable[str]) -> dict[str, str]:
    """Maps each video's id to its file. Of several files of one video, the first by name is taken."""
    return {without_suffix(name.rpartition("/")[2]): name for name in sorted(names, reverse=True)}


def is_track_list(table: Path | None) -> bool:
    if not table:
        return False
    with table.open("rb") as file:
        header = file.readline()
    return b"track_id" in header and b"youtube_id" in header


def read_tracks(table: Path) -> dict[str, str]:
    """Each video's side of the split. One that is listed on both sides is held out."""
    sides: dict[str, str] = {}
    for line, row in read_sheet(table, ("youtube_id", "split")).items():
        if "youtube_id" not in row or row.get("split") not in SIDES:
            raise InputError(f"{table}, line {line}: it needs a youtube_id, and a split of {' or '.join(SIDES)}.")
        if sides.get(row["youtube_id"]) != "validation":
            sides[row["youtube_id"]] = SIDES[row["split"]]
    return sides


def read_sing2piano(folder: Path, length_s: float) -> list[ListedPair]:
    """`length_s` is the length that the windows must have."""
    for name in (PAIRS, MANIFEST, WINDOWS):
        if not (folder / name).is_file():
            raise InputError(f"pairs.sing2piano: there is no file {folder / name} (seen from {Path.cwd()}).")
    videos, starts_s, pairs = _read_videos(folder / MANIFEST), _read_starts_s(folder / WINDOWS, length_s), []
    for line, row in read_sheet(folder / PAIRS, ("name", "piano_id", "instrumental_id")).items():
        piano_id = row.get("piano_id", "")
        files = videos.get(piano_id, {})
        if "piano.m4a" not in files or piano_id not in starts_s:
            raise InputError(f"{folder / PAIRS}, line {line}: {MANIFEST} or {WINDOWS} lacks the piano {piano_id!r}.")
        instrumental = files.get("instrumental.m4a") if "instrumental_id" in row else None
        title = row.get("name", piano_id)
        pairs.append(ListedPair(title, files["piano.m4a"], files.get("song.m4a"), instrumental, starts_s[piano_id]))
    return pairs


def _read_videos(path: Path) -> dict[str, dict[str, Video]]:
    """By the piano's id and the file's name, the videos that the authors themselves could download."""
    try:
        manifest = _Manifest.model_validate_json(path.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
    return {
        pair.piano_id: {name: video for name, video in pair.files.items() if video.status == "downloaded"}
        for pair in manifest.results
    }


def _read_starts_s(path: Path, length_s: float) -> dict[str, list[float]]:
    windows = defaultdict(list)
    for line, row in read_sheet(path, ("piano_id", "window", "start_seconds", "seconds")).items():
        try:
            piano_id, number = row["piano_id"], int(row["window"])
            start_s, seconds = float(row["start_seconds"]), float(row["seconds"])
        except KeyError, ValueError:
            raise InputError(f"{path}, line {line}: it needs a piano_id, and three numbers.") from None
        if not 0 <= start_s < math.inf:
            raise InputError(f"{path}, line {line}: a window cannot start at {start_s:g} s.")
        if seconds != length_s:
            raise InputError(f"{path}, line {line}: it lasts {seconds:g} s, and windows.length_s is {length_s:g}.")
        windows[piano_id].append((number, start_s))
    return {piano_id: [start_s for _, start_s in sorted(own)] for piano_id, own in windows.items()}
