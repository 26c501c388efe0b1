"""Decides which pairs and songs every system is evaluated on, and chooses their windows."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from piano2pop.config.schema import Pairs, Windows
from piano2pop.corpus.pairs import OUTSIDE, Pair
from piano2pop.corpus.scan import printable
from piano2pop.evaluation.seen import Row, find_seen
from piano2pop.evaluation.windows import AS_IT_IS, HeldOut
from piano2pop.store.cache import Entry

OVERHANG_S = 1  # Another download of a listed video may be this much shorter than the authors' own.


@dataclass(frozen=True, kw_only=True)
class Match:
    """How a piano cover compares with its song. A pair that is taken as it is has only a length."""

    unusable: str = ""  # Why the piano cannot be read.
    piano_s: float | None = None
    semitones: int | None = None
    confidence: float | None = None
    reader_version: int | None = None  # PIANO_READER_VERSION for MIDI, and for stereo with negative channel agreement.


@dataclass(frozen=True, kw_only=True)
class Paired:
    pair: Pair
    piano_digest: str = ""


@dataclass(frozen=True, kw_only=True)
class Compared(Match, Paired):
    """The facts of one pair."""

    def is_sure(self, filters: Pairs) -> bool:
        return self.confidence is not None and self.confidence >= filters.min_confidence


@dataclass
class Choice:
    songs: dict[str, Row]  # By id, in the order in which they are taken.
    pairs: Sequence[Entry[Compared]]
    settings: Windows
    filters: Pairs
    unusable: Collection[str] = ()  # The ids of the songs that some system's own settings cannot use.
    chosen: dict[str, HeldOut] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)  # Why each pair is rejected, or nothing if it is used.
    remarks: list[str] = field(default_factory=list)

    def choose(self, has_own_set: bool, trained_on: list[Row], landmarks: Mapping[str, str]) -> None:
        """The user's own evaluation set takes the place of the held-out songs.

        `trained_on` are the songs of the pinned runs, and `landmarks` are today's songs', by the digest of their audio.
        """
        paired, left_out = dict[str, Entry[Compared]](), dict[str, str]()
        for entry in self.pairs:
            self.reasons.append(entry.reason or self._rejection(entry.facts, self.songs[entry.song_id]["duration_s"]))
            if not self.reasons[-1] and paired.setdefault(entry.song_id, entry) is not entry:
                self.reasons[-1] = "duplicate: an earlier pair has this song"
        if has_own_set:
            candidates = [song for song_id, song in self.songs.items() if song_id in paired]
        else:
            candidates = [song for song in self.songs.values() if song["split"] == "validation"]
        seen = find_seen(trained_on, candidates, landmarks)
        for song in candidates:
            if why := self._why_left_out(song, seen):
                left_out[song["song_id"]] = why
            else:
                self.chosen[song["song_id"]] = self._held_out(song, paired.get(song["song_id"]))
        for number, entry in enumerate(self.pairs):
            if not self.reasons[number] and entry.song_id in left_out:
                self.reasons[number] = f"left out: {left_out[entry.song_id]}"
        counts = Counter(left_out.values())
        self.remarks += [f"{count} held-out songs are not evaluated: {why}." for why, count in counts.items()]

    def _rejection(self, facts: Compared, song_s: float) -> str:
        if facts.piano_s is None:
            return facts.unusable
        if facts.pair.verified:
            end_s = facts.pair.song_trim_s + max(facts.pair.starts_s) + self.settings.length_s
            if end_s > min(song_s, facts.piano_s) + OVERHANG_S:
                return f"bad starts: the window at {max(facts.pair.starts_s):g} s passes the end of a download"
            return ""
        if abs(facts.piano_s - song_s) > self.filters.max_length_difference_s:
            return f"another length: the piano lasts {facts.piano_s:.1f} s, and the song {song_s:.1f} s"
        if self.filters.same_key and facts.semitones:
            if not facts.is_sure(self.filters):
                return "another piece: the two match in no key"
            return f"another key: the piano is {facts.semitones:+d} semitones from the song"
        if (last_s := max(facts.pair.starts_s, default=0)) and last_s + self.settings.length_s > song_s:
            return f"bad starts: the window at {last_s:g} s passes the end of the song"
        return ""

    def _why_left_out(self, song: Row, seen: Collection[str]) -> str:
        if song["song_id"] in seen:
            return "a pinned run was trained on them"
        if song["song_id"] in self.unusable:
            return "a system's own settings cannot use them"
        if song["duration_s"] < self.settings.length_s:
            return f"they are shorter than windows.length_s ({self.settings.length_s:g})"
        if len(self.chosen) == self.settings.max_songs:
            return f"windows.max_songs is {self.settings.max_songs}"
        return ""

    def _held_out(self, row: Row, entry: Entry[Compared] | None) -> HeldOut:
        song = HeldOut.of(row["song_id"], row["audio"], row["duration_s"], self.settings)
        song = replace(song, shown={"title": row["name"].removeprefix(OUTSIDE)})
        if not entry:
            return song
        facts, warp = entry.facts, ""
        if facts.pair.aligned:
            warp = AS_IT_IS
        elif facts.is_sure(self.filters) and not facts.semitones:
            warp = entry.key
        song = replace(
            song, piano=facts.pair.piano, piano_digest=facts.piano_digest, warp=warp, trims_s=facts.pair.trims_s
        )
        starts_s = [facts.pair.song_trim_s + start_s for start_s in facts.pair.starts_s]
        return replace(song, starts_s=starts_s or song.starts_s, shown=song.shown | facts.pair.shown)

    def decisions(self) -> list[dict[str, Any]]:
        """A row of evaluation.parquet for each pair."""
        rows = []
        for entry, reason in zip(self.pairs, self.reasons, strict=True):
            pair, song_s = entry.facts.pair, self.songs.get(entry.song_id, {}).get("duration_s")
            row = vars(entry.facts) | {"song_id": entry.song_id, "song_s": song_s, "status": "rejected"}
            row |= {
                "song": printable(pair.song).removeprefix(OUTSIDE),
                "piano": printable(pair.piano),
                "reason": reason,
                "piano_trim_s": pair.piano_trim_s,
                "song_trim_s": pair.song_trim_s,
            }
            if not reason:
                song = self.chosen[entry.song_id]
                reference = {"": "no", AS_IT_IS: AS_IT_IS}.get(song.warp, "stretched")
                row |= {"status": "ok", "reference": reference, "starts_s": pair.starts_s or song.starts_s}
            rows.append(row)
        return rows
