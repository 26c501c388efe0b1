"""The songs as they are on disk now, with the files that the user supplied for each, in shards."""

import math
import os
from collections import Counter
from dataclasses import dataclass

from piano2pop.config.schema import BASELINE, COVER, Runtime
from piano2pop.config.whole import Config
from piano2pop.corpus.pairs import Pair, find_pairs
from piano2pop.corpus.paper_lists import by_video, is_track_list, read_sing2piano, read_tracks
from piano2pop.corpus.scan import (
    AUDIO_SUFFIXES,
    Parts,
    comparable,
    find_beats,
    find_lead_sheets,
    find_midi,
    find_songs,
    song_id,
    without_suffix,
)
from piano2pop.corpus.song_table import SongRow, read_song_table
from piano2pop.errors import InputError

SONGS_PER_SHARD = 160
MAX_SHARDS = 256
# A smaller corpus has smaller shards, so that it too has a job for each GPU of a large machine.
SONGS_PER_SMALL_SHARD, SMALL_SHARDS = 64, 16
# A song's file may also be in a folder of its name: as ours, Sheet Sage's and PiCoGen2's are written.
INSIDE = ("/lead_sheet", "/output", "/piano", "")
FINDERS = {"lead_sheets": find_lead_sheets, "originals": find_lead_sheets, COVER: find_midi, "beats": find_beats}


@dataclass(frozen=True)
class Listed:
    """What is known of a song without opening it."""

    name: str
    outside: str  # Its path, if it comes from the evaluation set and not from the corpus.
    parts: Parts
    midi: dict[str, str]  # The user's own notes, by source.
    supplied: dict[str, str]  # The user's lead sheet, cover or beats, by the stage that reads it.
    needs_stems: bool

    def audio_paths(self, runtime: Runtime) -> dict[str, str]:
        # The way to a song outside the corpus leads through the demo's folder, which may not exist yet.
        if self.outside:
            return {file: os.path.normpath(f"{runtime.songs.resolve()}/{file}") for file, _, _ in self.parts}
        folder = runtime.songs  # A table of songs may give absolute paths.
        return {file: file if file.startswith("/") else f"{folder}/{file}" for file, _, _ in self.parts}

    def midi_paths(self, runtime: Runtime) -> dict[str, str]:
        return {source: f"{runtime.midi}/{file}" for source, file in self.midi.items()}

    def supplied_paths(self, runtime: Runtime) -> dict[str, str]:
        return {stage: f"{runtime.supplied_folders[stage]}/{file}" for stage, file in self.supplied.items()}

    def users_files(self, runtime: Runtime) -> list[str]:
        """All its files, less those that the demo composes."""
        audio = self.audio_paths(runtime) if runtime.corpus or self.outside else {}
        supplied = self.supplied_paths(runtime)
        if not runtime.corpus and not runtime.true_lead_sheets:
            supplied.pop("originals", None)
        return [*audio.values(), *self.midi_paths(runtime).values(), *supplied.values()]


@dataclass(frozen=True)
class Songs:
    shards: dict[str, dict[str, Listed]]  # Each shard's songs, by id.
    pairs: list[Pair]
    gone: list[str]  # The ids of the track list's videos that have no file in the corpus.
    rows: dict[str, SongRow]  # By song name, if the corpus is a table.

    def in_corpus(self) -> list[str]:
        return [song.name for shard in self.shards.values() for song in shard.values() if not song.outside]


def demo_names(songs: int) -> list[str]:
    return [f"song_{number:03d}" for number in range(songs)]


def list_songs(config: Config) -> Songs:
    if config.export:
        raise InputError("export: only the targets `train` and `rehearse` can run from an export. Name one of them.")
    rows = read_song_table(config.song_table) if config.song_table else {}
    found, gone = _as_listed(config, {name: row.parts for name, row in rows.items()} or _find_corpus(config))
    pairs, outside = find_pairs(config, found)
    example = without_suffix(min(found or outside))
    found |= {name: song.parts for name, song in outside.items()}
    own_output = [config.results / "cache"]
    midi_files = find_midi(config.midi, own_output) if config.midi else {}
    folders = {"lead_sheets": config.lead_sheets, "originals": config.true_lead_sheets, COVER: config.own_covers}
    folders["beats"] = config.own_beats
    others = {stage: FINDERS[stage](folder) for stage, folder in folders.items() if folder}
    file_names = _file_names(rows)
    mixtures, listing = config.transcription.mixtures.keys(), dict[str, Listed]()
    for name, parts in sorted(found.items()):
        identifier, midi, supplied = song_id(name), {}, {}
        if midi_files or others:
            names = [*file_names.get(name, ()), comparable(without_suffix(name)), identifier]
            midi = _own_midi(midi_files, names, config.sources)
            places = [f"{name}{inside}" for inside in INSIDE for name in names]
            supplied = {stage: files[place] for stage, files in others.items() for place in places if place in files}
        if not config.corpus and not config.true_lead_sheets and name not in outside:
            supplied["originals"] = f"{without_suffix(name)}.csv"
        has_stems = bool(parts[0][2])
        needs_stems = not has_stems and (config.vocals.remove or not mixtures <= midi.keys())
        path = outside[name].path if name in outside else ""
        listing[identifier] = Listed(name, path, parts, midi, supplied, needs_stems)
    if config.midi and not any(song.midi for song in listing.values()):
        raise InputError(f"midi: no file in {config.midi} is named after a song, as {example}.mid would be.")
    for stage in others:
        if not any(stage in song.supplied for song in listing.values()):
            raise InputError(f"No file in {folders[stage]} is named after a song, such as {example}.")
    return Songs(into_shards(listing, config.shards), pairs, gone, rows)


def _find_corpus(config: Config) -> dict[str, Parts]:
    if not config.corpus:
        return {f"{name}.flac": [(f"{name}.flac", 0, "")] for name in demo_names(config.demo.songs)}
    not_songs = [config.results, config.results / "cache", *filter(None, [config.evaluation, config.pianos])]
    if not (found := find_songs(config.corpus, ignore=not_songs)):
        raise InputError(f"corpus: {config.corpus} holds no audio files ({', '.join(sorted(AUDIO_SUFFIXES))}).")
    return found


def _as_listed(config: Config, found: dict[str, Parts]) -> tuple[dict[str, Parts], list[str]]:
    """The corpus, and the tracks that it lacks. One folder may hold the downloads of both of the paper's lists."""
    videos, gone = by_video(found), []
    if config.split.table and is_track_list(config.split.table):
        tracks = read_tracks(config.split.table)
        gone = [video for video in tracks if video not in videos]
        found = {name: found[name] for video, name in videos.items() if video in tracks}
    elif config.pairs.sing2piano:
        pairs = read_sing2piano(config.pairs.sing2piano, config.windows.length_s)
        paired = {video for pair in pairs for video in pair.videos}
        found = {name: parts for name, parts in found.items() if paired.isdisjoint(by_video([name]))}
    if not found and (
        not config.pairs.sing2piano or config.runs.keys() - config.pin.keys() - config.checkpoints.keys()
    ):
        raise InputError(f"corpus: {config.corpus} holds no song to train on. Name each listed track's file ID.EXT.")
    return found, gone


def _file_names(rows: dict[str, SongRow]) -> dict[str, list[str]]:
    """A table's songs may lie anywhere, so their supplied files may go by the file name alone, where that is unique."""
    short = {name: comparable(without_suffix(name.rpartition("/")[2])) for name in rows}
    counts = Counter(short.values())
    return {name: [own] for name, own in short.items() if counts[own] == 1}


def _own_midi(supplied: dict[str, str], names: list[str], sources: list[str]) -> dict[str, str]:
    """SONG.mid is the baseline, and SONG/SOURCE.mid any source."""
    places = [(BASELINE, name) for name in names]
    places += [(source, f"{name}/{source}") for name in names for source in sources]
    return {source: supplied[place] for source, place in places if place in supplied}


def into_shards(listing: dict[str, Listed], count: int | None) -> dict[str, dict[str, Listed]]:
    """A stable hash places each song, so a new one changes one shard. The count doubles as the corpus does.

    With the default `count`, the two shards of a small corpus are then balanced, so a new song may change both.
    """
    wanted = max(len(listing) / SONGS_PER_SHARD, min(len(listing) / SONGS_PER_SMALL_SHARD, SMALL_SHARDS))
    is_balanced = not count and wanted <= 2
    count = count or min(MAX_SHARDS, 2 ** max(1, math.ceil(math.log2(wanted))))
    names = [f"{number + 1}of{count}" for number in range(count)]
    shards: dict[str, dict[str, Listed]] = {name: {} for name in names}
    for identifier, song in listing.items():
        shards[names[int(identifier.rpartition("-")[2], 16) % count]][identifier] = song
    if is_balanced:  # The larger of two shards sets the duration of the run, and a hash splits few songs unevenly.
        smaller, larger = sorted(shards.values(), key=len)
        smaller.update(larger.popitem() for _ in range((len(larger) - len(smaller)) // 2))
    shards = {name: songs for name, songs in shards.items() if songs}
    # A song that crashes is told from a failing machine by the other songs of its shard, so none is left alone.
    for name in list(shards):
        if len(shards[name]) == 1 and len(shards) > 1:
            alone = shards.pop(name)
            next(iter(shards.values())).update(alone)
    return shards
