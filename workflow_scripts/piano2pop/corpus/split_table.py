"""The user's table of songs, artists and splits, and the songs that they exclude, matched to the corpus."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

from piano2pop.config.schema import Split
from piano2pop.corpus.paper_lists import by_video, is_track_list, read_tracks
from piano2pop.corpus.scan import comparable, song_id, without_suffix
from piano2pop.corpus.sheet import read_sheet
from piano2pop.corpus.song_table import SongRow
from piano2pop.errors import InputError

SIDES = dict.fromkeys(["train", "training"], "train") | dict.fromkeys(
    ["validation", "valid", "val", "test"], "validation"
)


def user_split(
    names: Collection[str], corpus: Path, settings: Split, listed: Mapping[str, SongRow]
) -> tuple[dict[str, str], dict[str, str]]:
    """By song name: the artist of each song that must stay with its artist, and the sides that the user fixed.

    `listed` has the rows of a corpus that is a table. They count as rows of `split.table` do.
    """
    if settings.table and is_track_list(settings.table):
        if settings.by == "artist":
            raise InputError(f"split.by is artist, but {settings.table} gives every song its side.")
        tracks = read_tracks(settings.table)
        return {}, {name: tracks[video] for video, name in by_video(names).items()}
    rows = {row.where: row.cells | {"song": song_id(name)} for name, row in listed.items() if row.cells}
    if settings.table:
        sheet = read_sheet(settings.table, ("song", "artist", "split"))
        rows |= {f"{settings.table}, line {line}": row for line, row in sheet.items()}
    # The top folder of a song in a table says nothing of its artist.
    artists = {name: _normalize_artist(name.partition("/")[0]) for name in names if "/" in name and not listed}
    spellings = _spellings(names, corpus) if rows else {}
    sides: dict[str, str] = {}
    artist_sides: dict[str, str] = {}
    artist_lines: dict[str, str] = {}
    for where, row in rows.items():
        side = SIDES.get(row.get("split", "").lower())
        if "split" in row and not side:
            raise InputError(f"{where}: the split is {row['split']!r}; write train or validation.")
        artist = _normalize_artist(row.get("artist", ""))
        if "song" in row:
            name = _only(spellings.get(comparable(row["song"]), set()), row["song"], where)
            if artist:
                artists[name] = artist
            _fix(sides, name, side, where)
        elif artist:
            _fix(artist_sides, artist, side, where)
            artist_lines[artist] = where
        else:
            raise InputError(f"{where}: it names neither a song nor an artist.")
    for artist in sorted(artist_lines.keys() - set(artists.values())):
        raise InputError(f"{artist_lines[artist]}: no song is by {artist!r}, in the table or in a folder of that name.")
    if settings.by == "artist":
        if not artists:
            raise InputError("split.by is artist, but no song has one: give each a folder, or name it in a table.")
        for name in sides.keys() & artists.keys():
            _fix(artist_sides, artists[name], sides[name], f"{settings.table or 'corpus'} (split.by is artist)")
    by_artist = {name: artist_sides[artist] for name, artist in artists.items() if artist in artist_sides}
    return artists if settings.by == "artist" else {}, by_artist | sides


def excluded_songs(names: Collection[str], corpus: Path, typed: list[str], listed: Mapping[str, SongRow]) -> list[str]:
    """The names of the songs that the setting `exclude`, or a table's column of that name, leaves out."""
    spellings = _spellings(names, corpus) if typed else {}
    named = {_only(spellings.get(comparable(song), set()), song, "exclude") for song in typed}
    return sorted(named | {name for name, row in listed.items() if row.is_excluded})


def match_song(typed: str, names: Collection[str], corpus: Path) -> str:
    return _only(_spellings(names, corpus).get(comparable(typed), set()), typed, "SONG")


def _normalize_artist(name: str) -> str:
    """Ignore case, whitespace variants, invisible format characters and compatibility forms such as full width."""
    visible = "".join(character for character in name if unicodedata.category(character) != "Cf")
    return " ".join(comparable(unicodedata.normalize("NFKC", visible)).split())


def _spellings(names: Collection[str], corpus: Path) -> dict[str, set[str]]:
    """A song may be given by its id, its path, or its file name, with or without the suffix."""
    loose, exact = defaultdict(set), defaultdict(set)
    for name in names:
        file = name.rpartition("/")[2]
        for spelling in (file, without_suffix(file), without_suffix(name)):
            loose[comparable(spelling)].add(name)
        for spelling in (name, song_id(name), str(corpus / name), str(corpus.absolute() / name)):
            exact[comparable(spelling)].add(name)
    return loose | exact


def _only(names: set[str], typed: str, where: str) -> str:
    if not names:
        raise InputError(f"{where}: the corpus has no song {typed!r}.")
    if len(names) > 1:
        raise InputError(f"{where}: {typed!r} could be {' or '.join(sorted(names)[:3])}. Give its path.")
    return next(iter(names))


def _fix(sides: dict[str, str], name: str, side: str | None, where: str) -> None:
    if side and sides.setdefault(name, side) != side:
        raise InputError(f"{where}: {name!r} is in both train and validation.")
