"""Finds the songs of a corpus that hold the same recording, with a bounded amount of work for each song.

Every three peaks in a row within one band are hashed, and all the hashes are sorted once. A song is then compared only
with the few songs before it that have several of its hashes at one offset.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from piano2pop.corpus.landmarks import BIN_HZ, BINS, Landmarks
from piano2pop.corpus.overlap import Overlap, find_overlap

BAND_EDGES = np.array([250, 600, 1200]) / BIN_HZ  # A voice adds peaks to some bands, and leaves the others' runs whole.
FRAMES_PER_GAP = 2  # Gaps between peaks are hashed in this unit.
TIME_BITS, FRAMES_PER_TICK = 10, 8  # A hash's time is kept in ticks of 0.5 s, and wraps round after nine minutes.
HOLDERS = 16  # Of the earlier songs that have a hash, only this many get a vote from it.
MIN_VOTES, MAX_CANDIDATES = 3, 8
SONGS_PER_BATCH = 512


def find_matches(texts: Sequence[str], first: int = 0) -> Iterator[tuple[int, int, Overlap]]:
    """Yields a song's position, that of an earlier song with the same recording, and how the former compares with it.

    `texts` are the songs' landmarks. The songs before `first` are not compared with each other.
    """
    index = _Index(texts)
    for start in range(first, len(texts), SONGS_PER_BATCH):
        songs = dict(enumerate(map(Landmarks.from_text, texts[start : start + SONGS_PER_BATCH]), start))
        for number, candidates in zip(songs, index.candidates(songs), strict=True):
            for earlier, overlap in _compare(songs[number], candidates, texts):
                yield number, earlier, overlap


def _compare(song: Landmarks, candidates: list[int], texts: Sequence[str]) -> Iterator[tuple[int, Overlap]]:
    """Stops after MAX_CANDIDATES. Short parts and partial matches are not counted, since an album has many."""
    counted = 0
    for earlier in candidates:
        other = Landmarks.from_text(texts[earlier])
        if overlap := find_overlap(song, other):
            yield earlier, overlap
        if not overlap or (not overlap.is_partial and 2 * len(other.frames) > len(song.frames)):
            counted += 1
        if counted == MAX_CANDIDATES:
            return


def hash_triples(song: Landmarks) -> tuple[np.ndarray, np.ndarray]:
    """The song's distinct hashes, of 64 bits and in rising order, and the frame at which each first occurs."""
    bands = np.searchsorted(BAND_EDGES, song.bins)
    order = np.argsort(bands, kind="stable")
    bands, frames, bins = bands[order], song.frames[order], song.bins[order]
    codes = bins[:-2]
    for later in (slice(1, -1), slice(2, None)):
        gaps = (frames[later] - frames[:-2]) // FRAMES_PER_GAP
        codes = (codes * BINS + bins[later]) * 256 + gaps % 256
    in_one_band = bands[:-2] == bands[2:]
    # Multiplying by 2^64 over the golden ratio mixes every bit into the highest ones, which are those that are kept.
    hashes, firsts = np.unique(codes[in_one_band].astype(np.uint64) * 0x9E3779B97F4A7C15, return_index=True)
    return hashes, frames[:-2][in_one_band][firsts]


class _Index:
    """One sorted array of 64-bit rows. From its highest bits down, a row holds a hash, a song's position and a time."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.song_bits = len(texts).bit_length()
        self.low_bits = self.song_bits + TIME_BITS
        data = bytearray()  # It grows in place, where a list of arrays would need as much again to be joined.
        for number, text in enumerate(texts):
            data += self._rows_of(number, Landmarks.from_text(text)).data
        self.rows = np.frombuffer(data, np.uint64)
        self.rows.sort()

    def _rows_of(self, number: int, song: Landmarks) -> np.ndarray:
        hashes, frames = hash_triples(song)
        ticks = (frames // FRAMES_PER_TICK % 2**TIME_BITS).astype(np.uint64)
        return (hashes >> self.low_bits << self.low_bits) | (number << TIME_BITS) | ticks

    def candidates(self, songs: dict[int, Landmarks]) -> Iterator[list[int]]:
        """For each song, given by its position, the earlier songs that have its hashes at one offset, most first."""
        rows = [self._rows_of(number, song) for number, song in songs.items()]
        wanted = np.concatenate(rows) >> TIME_BITS << TIME_BITS
        # Many rows are looked up together and in order, since each alone would wait on memory at every step.
        order, places = np.argsort(wanted), np.empty(len(wanted), np.int64)
        places[order] = np.searchsorted(self.rows, wanted[order])
        return map(self._most_voted, rows, np.split(places, np.cumsum([len(own) for own in rows[:-1]])), strict=True)

    def _most_voted(self, own: np.ndarray, places: np.ndarray) -> list[int]:
        """Each of a song's rows votes for the songs whose rows stand just before it and have the same hash."""
        before = places[:, None] - np.arange(1, HOLDERS + 1)
        neighbours = self.rows.take(before, mode="clip")
        has_hash = (before >= 0) & (neighbours >> self.low_bits == own[:, None] >> self.low_bits)
        found, own = neighbours[has_hash], np.repeat(own, has_hash.sum(axis=1))
        songs = (found >> TIME_BITS) % 2**self.song_bits
        # An offset falls between two ticks, so each hash votes for its own tick and the next.
        ballots = [songs << TIME_BITS | (found - own + tick) % 2**TIME_BITS for tick in (0, 1)]
        choices, votes = np.unique(ballots, return_counts=True)
        choices, votes = choices[votes >= MIN_VOTES], votes[votes >= MIN_VOTES]
        ranked = choices[np.argsort(-votes, kind="stable")] >> TIME_BITS
        return list(dict.fromkeys(ranked.tolist()))
