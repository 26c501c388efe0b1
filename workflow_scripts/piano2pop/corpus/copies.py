"""Of the songs that hold one recording, decides which is kept."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from piano2pop.corpus.duplicates import originals
from piano2pop.corpus.overlap import Overlap
from piano2pop.corpus.pairs import SING2PIANO
from piano2pop.corpus.song import Ingested

EXCERPT_BELOW = 2 / 3  # A song is an excerpt of one that it matches, if its length is under this share of that one's.
SUNG_ABOVE_DB = 0.8  # A song counts as sung if its voice band is this much stronger than that of one that it matches.
ALBUM_FROM_S = 240  # Tracks that last this long together make a file an album, however much else it holds.
MAX_TRACK_OVERLAP_S = 8  # A cross-fade may make a track overlap the previous one. Excerpts of one song overlap more.
Links = dict[str, dict[str, Overlap]]  # For each song's id, how it compares with each song that it matches.


@dataclass(frozen=True)
class Matched:
    """Two songs that hold the same recording, by the digests of their audio."""

    audio: str
    other_audio: str
    overlap: Overlap


@dataclass(frozen=True)
class Copy:
    kept: str  # The id of the song that is kept in its place.
    offset_s: float  # Add this to a time in the copy to get that moment's time in the kept song.
    is_album: bool = False  # Whether the kept song is only one of its tracks.


def find_copies(songs: Mapping[str, Ingested], matches: Iterable[Matched], fixed: Collection[str]) -> dict[str, Copy]:
    """The songs that repeat a recording, by id. `fixed` holds the names of the songs that the user placed in the split.

    The corpus's copy is kept, so that an evaluation set never changes what is trained on. Of several there, one that
    the user placed is kept, then a track before its album, a whole song before an excerpt, an instrumental before a
    sung one, and then the first. The paper pairs some songs with two pianos, and counts both pairs, so those songs are
    kept twice.
    """
    links = link_songs(songs, [match for match in matches if not match.overlap.is_partial])
    tracks = {song_id: _tracks(song_id, songs, links) for song_id in songs}

    def is_excerpt(song_id: str, other: str) -> bool:
        return songs[song_id].duration_s < EXCERPT_BELOW * songs[other].duration_s

    def rank(song_id: str) -> tuple[bool, ...]:
        song = songs[song_id]
        rivals = [other for other in _rivals(song_id, songs, links) if not tracks[other]]
        excerpt = any(is_excerpt(song_id, other) for other in rivals)
        sung = any(links[song_id][other].voice_db > SUNG_ABOVE_DB for other in rivals)
        return bool(song.outside), song.name not in fixed, bool(tracks[song_id]), excerpt, sung

    places: dict[str, Copy] = {}
    for kept in sorted(songs, key=rank):
        if kept in places:
            continue
        places[kept], reached = Copy(kept, 0.0), [kept]
        for song_id in reached:
            for other, overlap in links[song_id].items():
                if other in places or (songs[song_id].outside and not songs[other].outside):
                    continue
                is_its_album = song_id in tracks[other] or (bool(tracks[other]) and is_excerpt(song_id, other))
                places[other] = Copy(kept, places[song_id].offset_s - overlap.offset_s, is_its_album)
                # A copy of a copy is a copy. But a jingle, or a whole album, matches songs that are not the same.
                if not (is_its_album or is_excerpt(song_id, other) or is_excerpt(other, song_id)):
                    reached.append(other)
    copies = {song_id: copy for song_id, copy in places.items() if copy.kept != song_id}
    return {song_id: copy for song_id, copy in copies.items() if not songs[copy.kept].name.startswith(SING2PIANO)}


def _rivals(song_id: str, songs: Mapping[str, Ingested], links: Links) -> list[str]:
    """The songs that one matches within its own set, which is the corpus or the evaluation set."""
    return [other for other in links[song_id] if bool(songs[other].outside) == bool(songs[song_id].outside)]


def _tracks(song_id: str, songs: Mapping[str, Ingested], links: Links) -> list[str]:
    """If a file is an album, the songs that follow one another in it. A song with a few excerpts is none."""
    whole_s = songs[song_id].duration_s
    shorter = [other for other in _rivals(song_id, songs, links) if songs[other].duration_s < whole_s]
    start_s = {other: -links[song_id][other].offset_s for other in shorter}
    length_s = {other: songs[other].duration_s for other in shorter}

    def lie_apart(one: str, other: str) -> bool:
        shared_s = min(start_s[part] + length_s[part] for part in (one, other)) - max(start_s[one], start_s[other])
        return shared_s < MAX_TRACK_OVERLAP_S

    # A copy of the whole file lies apart from nothing. Of the rest the longest come first, so no excerpt hides a track.
    parts = [one for one in shorter if any(lie_apart(one, other) for other in shorter)]
    tracks: list[str] = []
    for part in sorted(parts, key=lambda part: -length_s[part]):
        if all(lie_apart(part, track) for track in tracks):
            tracks.append(part)
    return tracks if len(tracks) > 1 and sum(length_s[track] for track in tracks) >= ALBUM_FROM_S else []


def link_songs(songs: Mapping[str, Ingested], matches: Iterable[Matched]) -> Links:
    """Joins the matches of landmarks with those of the coarse fingerprints, which also cover very short songs."""
    ids = sorted(songs, key=lambda song_id: bool(songs[song_id].outside))  # The corpus is linked within itself.
    with_audio: dict[str, list[str]] = {}
    for song_id in ids:
        with_audio.setdefault(songs[song_id].audio, []).append(song_id)
    links: Links = {song_id: {} for song_id in ids}

    def link(song_id: str, other: str, overlap: Overlap) -> None:
        links[song_id][other], links[other][song_id] = overlap, overlap.reversed()

    for song_id, first in zip(ids, originals([songs[song_id] for song_id in ids]), strict=True):
        if ids[first] != song_id:
            link(song_id, ids[first], Overlap(0.0, 0.0))
    for match in matches:
        for song_id in with_audio.get(match.audio, []):
            for other in with_audio.get(match.other_audio, []):
                link(song_id, other, match.overlap)
    return links
