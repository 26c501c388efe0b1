"""Decides from their landmarks whether two songs hold the same recording, and how they lie in time."""

from dataclasses import dataclass, replace

import numpy as np

from piano2pop.corpus.landmarks import FRAME_S, Landmarks

MIN_SHARED_S, MIN_SHARED_PART = 10, 0.5  # The part is of the shorter song, less its silences.
PASSAGE_FRAMES, PASSAGE_AGREEMENT = 64, 0.1  # A passage of 4 s is shared if this share of its peaks agree.
MIN_PARTIAL_PASSAGES = 6  # A partial match needs this many consecutive shared passages: over 20 s.
SURE_AGREEMENT = 0.65
RIVAL = 4  # A loop is judged by the fourth best of the other offsets, since a chorus may come three times.
MIN_LEAD, MIN_LEAD_SIGMAS = 0.08, 5


@dataclass(frozen=True)
class Overlap:
    """How a song compares with another that holds the same recording."""

    offset_s: float  # Add this to a time in the song to get that moment's time in the other.
    voice_db: float  # How much stronger the voice band is in the song than in the other.
    is_partial: bool = False  # The songs share a section, but neither is a copy or an excerpt of the other.

    def reversed(self) -> Overlap:
        return Overlap(-self.offset_s, -self.voice_db, self.is_partial)


def find_overlap(song: Landmarks, other: Landmarks) -> Overlap | None:
    """Two peaks agree at an offset if they are then within one frame and one bin of each other."""
    own, theirs = _alike_in_pitch(song.bins, other.bins)
    if not len(own):
        return None
    offsets = other.frames[theirs] - song.frames[own]
    tried = np.arange(-song.frames[-1] - 1, other.frames[-1] + 2)
    agreeing = np.convolve(np.bincount(offsets - tried[0], minlength=len(tried)), [1, 1, 1], "same")
    possible = np.minimum(_peaks_within(song, other, tried), _peaks_within(other, song, -tried))
    best = int(agreeing.argmax())
    agrees = np.abs(offsets - tried[best]) <= 1
    own, theirs = own[agrees], theirs[agrees]
    if not (_shares_most(song, own) or _shares_most(other, theirs)):
        return _find_partial_overlap(song, other, own)
    if not _is_more_than_a_loop(agreeing, possible, best):
        return None
    voice_db = np.mean(song.voice_db[own] - other.voice_db[theirs])
    return Overlap(float(offsets[agrees].mean() * FRAME_S), float(voice_db))


def _find_partial_overlap(song: Landmarks, other: Landmarks, agreeing: np.ndarray) -> Overlap | None:
    """Match the longest run of shared passages of `song` as an excerpt, such as a track of two compilations."""
    is_shared, _ = _classify_passages(song, agreeing)
    starts, ends = np.flatnonzero(np.diff(is_shared, prepend=False, append=False)).reshape(-1, 2).T
    if not len(starts) or (ends - starts).max() < MIN_PARTIAL_PASSAGES:
        return None
    longest, passages = (ends - starts).argmax(), song.frames // PASSAGE_FRAMES
    in_run = (passages >= starts[longest]) & (passages < ends[longest])
    overlap = find_overlap(Landmarks(song.frames[in_run], song.bins[in_run], song.voice_db[in_run]), other)
    return replace(overlap, is_partial=True) if overlap else None


def _alike_in_pitch(bins: np.ndarray, other_bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions, in each list, of every two peaks that are within one bin."""
    order = np.argsort(other_bins)
    first, end = np.searchsorted(other_bins[order], [bins - 1, bins + 2])
    own = np.repeat(np.arange(len(bins)), end - first)
    places = np.arange(len(own)) + (end - np.cumsum(end - first))[own]  # Each peak's range from `first` to `end`.
    return own, order[places]


def _peaks_within(song: Landmarks, other: Landmarks, offsets: np.ndarray) -> np.ndarray:
    """At each offset, the number of the song's peaks that fall between the other's first peak and its last."""
    first, end = np.searchsorted(song.frames, [other.frames[0] - offsets, other.frames[-1] + 1 - offsets])
    return end - first


def _shares_most(song: Landmarks, agreeing: np.ndarray) -> bool:
    """A common intro or a quoted passage is not enough. `agreeing` holds the positions of the peaks that agree."""
    shared, sounding = map(np.count_nonzero, _classify_passages(song, agreeing))
    return bool(shared * PASSAGE_FRAMES * FRAME_S >= MIN_SHARED_S and shared > MIN_SHARED_PART * sounding)


def _classify_passages(song: Landmarks, agreeing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two masks over the passages of `song`: those that are shared, and those that have any peak."""
    passages = song.frames // PASSAGE_FRAMES
    peak_counts = np.bincount(passages)
    hit_counts = np.bincount(passages[agreeing], minlength=len(peak_counts))
    return hit_counts > PASSAGE_AGREEMENT * peak_counts, peak_counts > 0


def _is_more_than_a_loop(agreeing: np.ndarray, possible: np.ndarray, best: int) -> bool:
    """Songs that share a loop agree as well when one is moved by the loop's length. A recording agrees best in place.

    A recording that is itself one loop does not, so a pair also passes if most of its peaks agree.
    """
    agreement = agreeing / np.maximum(possible, 1)
    if agreement[best] >= SURE_AGREEMENT:
        return True
    others = np.where(possible > possible[best] / 2, agreement, 0)
    place = best
    for _ in range(RIVAL):
        others[max(0, place - 4) : place + 5] = 0
        place = int(others.argmax())
    lead = agreement[best] - others[place]
    return bool(lead >= MIN_LEAD and lead * possible[best] >= MIN_LEAD_SIGMAS * np.sqrt(agreeing[best]))
