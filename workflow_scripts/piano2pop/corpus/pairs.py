"""Pairs of a song and a piano cover: from a table, the paper's lists, or folders whose files are named alike."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from piano2pop.config.whole import Config
from piano2pop.corpus.paper_lists import ListedPair, by_video, read_sing2piano
from piano2pop.corpus.scan import Parts, comparable, find_pianos, find_songs, without_suffix
from piano2pop.corpus.sheet import read_sheet_and_delimiter
from piano2pop.errors import InputError

OUTSIDE = "evaluation: "  # starts the name of a song that is not in the corpus
SING2PIANO = f"{OUTSIDE}sing2piano/"  # and of one from the paper's lists, which has a name for each of its pairs
YOUTUBE = "https://www.youtube.com/watch?v="
COLUMNS = ("song", "piano", "aligned", "starts", "title", "song_link", "piano_link")
ANSWERS = dict.fromkeys(["yes", "y", "true", "1", "x"], True) | dict.fromkeys(["no", "n", "false", "0"], False)


@dataclass(frozen=True)
class Pair:
    song: str  # its name among the listed songs, or nothing if the piano has no song
    piano: str  # a path, or nothing if the song has no piano
    aligned: bool
    starts_s: list[float] = field(default_factory=list)
    shown: dict[str, str] = field(default_factory=dict)  # its title and links
    # The seconds at the head of each that are no part of the pair. `starts_s` count from there.
    piano_trim_s: float = 0
    song_trim_s: float = 0
    verified: bool = False  # The paper's authors have checked its key and its length.
    gone: str = ""  # The ids of the videos without which it cannot be used.

    @property
    def trims_s(self) -> tuple[float, float]:
        return self.piano_trim_s, self.song_trim_s


@dataclass(frozen=True)
class Outside:
    """A song to evaluate on."""

    path: str
    parts: Parts  # relative to the corpus, as any song's are


def find_pairs(config: Config, names: Collection[str]) -> tuple[list[Pair], dict[str, Outside]]:
    """`names` are the corpus's songs. Returns the pairs, and by name those of their songs that must be listed too."""

    def outside(root: Path, name: str, parts: Parts) -> Outside:
        way = os.path.relpath(root.resolve(), config.songs.resolve())
        return Outside(str(root / name), [(f"{way}/{file}", stream, stem) for file, stream, stem in parts])

    if config.pairs.sing2piano:
        downloads = config.evaluation or config.songs
        videos = by_video(find_songs(downloads, ignore=[config.results]))
        listed = read_sing2piano(config.pairs.sing2piano, config.windows.length_s)
        described = [_listed_pair(pair, downloads, videos, config.pairs.aligned) for pair in listed]
        songs = {pair.song: outside(downloads, file, [(file, 0, "")]) for pair, file in described if file}
        if not songs:
            raise InputError(f"pairs.sing2piano: {downloads} holds no pair of its videos, as files named ID.EXT.")
        return [pair for pair, _ in described], songs
    if config.pairs.table:
        rows = list(_rows(config, config.pairs.table))
        songs = {pair.song: outside(path.parent, path.name, [(path.name, 0, "")]) for pair, path in rows}
        return [pair for pair, _ in rows], songs
    if not config.pianos:
        pianos = config.results / "demo" / "pianos"
        return [Pair(name, f"{pianos}/{without_suffix(name)}.mid", True) for name in names if not config.corpus], {}
    songs, files = {}, find_pianos(config.pianos)
    if config.evaluation:
        names = found = find_songs(config.evaluation, ignore=[config.results, config.pianos])
        songs = {OUTSIDE + name: outside(config.evaluation, name, parts) for name, parts in found.items()}
    stems = {name: comparable(without_suffix(name)) for name in names}
    if not files.keys() & stems.values():
        raise InputError(
            f"pianos: no file in {config.pianos} is named after a song in {config.evaluation or config.songs}."
        )
    prefix = OUTSIDE if songs else ""
    aligned = config.pairs.aligned
    pairs = [Pair(prefix + name, f"{config.pianos}/{files[s]}", aligned) for name, s in stems.items() if s in files]
    songs = {name: song for name, song in songs.items() if stems[name.removeprefix(OUTSIDE)] in files}
    pairs += [Pair(prefix + name, "", aligned) for name, stem in stems.items() if prefix and stem not in files]
    return pairs + [
        Pair("", f"{config.pianos}/{files[s]}", aligned) for s in sorted(files.keys() - stems.values())
    ], songs


def _listed_pair(listed: ListedPair, downloads: Path, videos: dict[str, str], aligned: bool) -> tuple[Pair, str]:
    """The pair, and the file of its song in `downloads`. That is empty if the pair lacks a video."""
    piano, song = listed.piano, listed.production(videos)
    name = SING2PIANO + piano.video_id
    if not song or piano.video_id not in videos:
        gone = ", ".join(video for video in listed.videos if video not in videos)
        return Pair(name, "", aligned, gone=gone or "the song, which the lists lack too"), ""
    shown = {"title": listed.title, "song_link": YOUTUBE + song.video_id}
    path = str(downloads / videos[piano.video_id])
    pair = Pair(name, path, aligned, listed.starts_s, shown, piano.trimmed, song.trimmed, verified=True)
    return pair, videos[song.video_id]


def _rows(config: Config, table: Path) -> Iterator[tuple[Pair, Path]]:
    def located(row: dict[str, str], column: str, *folders: Path | None) -> Path:
        if column not in row:
            raise ValueError(f"it has no {column}")
        for folder in filter(None, (table.parent, *folders)):
            if (path := folder / Path(row[column].replace("\\", "/")).expanduser()).is_file():
                return path
        raise ValueError(f"there is no file {row[column]} (seen from {table.parent.absolute()})")

    rows, delimiter = read_sheet_and_delimiter(table, COLUMNS)
    for line, row in rows.items():
        try:
            song, piano = located(row, "song", config.evaluation, config.corpus), located(row, "piano", config.pianos)
            if (aligned := ANSWERS.get(row["aligned"].lower()) if "aligned" in row else config.pairs.aligned) is None:
                raise ValueError(f"aligned is {row['aligned']!r}; write yes or no")
            shown: dict[str, str] = {name: row[name] for name in ("title", "song_link", "piano_link") if name in row}
            for name in shown.keys() - {"title"}:
                if not re.match(r"https?://\S+$", shown[name], re.IGNORECASE):
                    raise ValueError(f"{name} must be an address that starts with https://")
            starts_s = _parse_starts_s(row.get("starts", ""), delimiter)
            yield Pair(OUTSIDE + row["song"], str(piano), aligned, starts_s, shown), song
        except ValueError as error:
            raise InputError(f"{table}, line {line}: {error}.") from None


def _parse_starts_s(text: str, delimiter: str) -> list[float]:
    """A comma within a number is a decimal mark. In a comma-delimited table, 30,60 may also be a list."""
    starts_s = []
    for word in filter(None, re.split(r",?\s+|;", text)):
        if not (found := re.fullmatch(r"(?:(\d+):)?(\d+(?:[.,]\d+)?)", word)):
            raise ValueError(f"starts must be seconds or m:ss with spaces between, as in 12.5 1:30, and not {word!r}")
        if delimiter == "," and re.fullmatch(r"\d+,[1-9]\d+", text):
            raise ValueError(
                f"starts has {word!r}, which may be one time or two. "
                f"Write {word.replace(',', '.')} or {word.replace(',', ' ')}"
            )
        starts_s.append(60 * int(found[1] or 0) + float(found[2].replace(",", ".")))
    return sorted(set(starts_s))
