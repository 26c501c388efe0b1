"""Songs that share audio are in one split. The corpora are built from landmarks, so their provenance is known."""

import base64
import itertools
from pathlib import Path

import numpy as np
import pytest

from piano2pop.config.schema import Split
from piano2pop.corpus.catalog import assign_splits, find_leaked_evaluation_songs
from piano2pop.corpus.copies import Copy, Matched, find_copies, link_songs
from piano2pop.corpus.landmarks import FRAME_S, Landmarks
from piano2pop.corpus.overlap import Overlap, find_overlap
from piano2pop.corpus.search import find_matches
from piano2pop.corpus.song import Ingested
from piano2pop.corpus.split import split_songs
from piano2pop.corpus.split_table import user_split
from piano2pop.store.files import digest

SETTINGS = Split(by="song", table=None, validation_share=0.5, min_validation=0)
SOURCE_S = 130


def make_song(name, duration_s=200):
    fingerprint = base64.b64encode(np.random.default_rng(list(name.encode())).bytes(768)).decode()
    outside = name if name.startswith("evaluation") else ""
    return Ingested(name, [], True, {}, digest(name), duration_s, fingerprint, outside, {}, {})


def make_source(rng):
    frames = np.sort(rng.integers(SOURCE_S / FRAME_S, size=7 * SOURCE_S))
    return Landmarks(frames, rng.integers(31, 922, len(frames)), np.zeros_like(frames))


def concatenate_clips(sources, clips):
    """Each clip is (source index, start_s, end_s)."""
    columns, position_s = [], 0
    for index, start_s, end_s in clips:
        times_s, bins = sources[index].frames * FRAME_S, sources[index].bins
        inside = (times_s >= start_s) & (times_s < end_s)
        columns.append([(times_s[inside] - start_s + position_s) / FRAME_S, bins[inside]])
        position_s += end_s - start_s
    frames, bins = np.rint(np.concatenate(columns, axis=1)).astype(int)
    return Landmarks(frames, bins, np.zeros_like(frames))


def split_corpus(songs, matches, artists=None, fixed_splits=None):
    copies = find_copies(songs, matches, fixed_splits or {})
    kept_ids = [song_id for song_id in songs if song_id not in copies]
    return assign_splits(songs, kept_ids, link_songs(songs, matches), artists or {}, fixed_splits or {}, SETTINGS)


def make_matches(*pairs, is_partial=True):
    return [Matched(digest(name), digest(other), Overlap(0, 0, is_partial)) for name, other in pairs]


@pytest.mark.parametrize("seed", range(12))
def test_no_source_audio_is_in_both_splits(seed):
    rng = np.random.default_rng(seed)
    sources = [make_source(rng) for _ in range(16)]

    def draw_clip():
        start_s = rng.uniform(0, SOURCE_S - 30)
        return int(rng.integers(len(sources))), start_s, rng.uniform(start_s + 30, SOURCE_S)

    whole_indexes = rng.choice(len(sources), 8, replace=False).tolist()
    corpus = [[(index, 0, SOURCE_S)] for index in whole_indexes]
    corpus += [[draw_clip() for _ in range(clip_count)] for clip_count in (1, 1, 1, 1, 1, 1, 2, 3, 3, 4)]
    clips = {f"{seed}-{index}": corpus[index] for index in rng.permutation(len(corpus))}
    songs = {name: make_song(name, sum(end - start for _, start, end in own)) for name, own in clips.items()}
    audio = [song.audio for song in songs.values()]
    found = find_matches([concatenate_clips(sources, own).to_text() for own in clips.values()])
    splits = split_corpus(songs, [Matched(audio[index], audio[other], overlap) for index, other, overlap in found])

    train, validation = (
        [clip for name in splits if splits[name] == split for clip in clips[name]] for split in ("train", "validation")
    )
    assert train and validation
    for (index, start_s, end_s), (other_index, other_start_s, other_end_s) in itertools.product(train, validation):
        if index == other_index:
            # Without the whole song to link them, two clips must share 25 s to match.
            assert index not in whole_indexes
            assert min(end_s, other_end_s) - max(start_s, other_start_s) < 25


@pytest.mark.parametrize(("shared_s", "is_match"), [(15, False), (30, True)])
def test_compilations_that_share_one_track_match_partially(shared_s, is_match):
    sources = [make_source(np.random.default_rng(seed)) for seed in range(5)]
    first = concatenate_clips(sources, [(1, 0, 130), (0, 0, shared_s), (2, 0, 130)])
    second = concatenate_clips(sources, [(3, 0, 120), (0, 0, shared_s), (4, 0, 130)])
    assert find_overlap(first, second) == (Overlap(pytest.approx(-10, abs=0.1), 0, True) if is_match else None)


@pytest.mark.parametrize("seed", range(8))
def test_skipped_single_links_its_compilations(seed):
    names = [f"{name} {seed}" for name in ("single", "mix a", "mix b", "other")]
    songs = {name: make_song(name, duration_s) for name, duration_s in zip(names, [30, 90, 90, 90], strict=True)}
    splits = split_corpus(songs, make_matches(names[:2], names[:3:2], is_partial=False))
    assert names[0] not in splits
    assert splits[names[1]] == splits[names[2]]


@pytest.mark.parametrize(("whole_s", "first_end_s", "second_start_s"), [(55, 30, 24), (200, 101, 99), (300, 160, 140)])
def test_song_with_overlapping_excerpts_is_kept(whole_s, first_end_s, second_start_s):
    durations_s = {"first": first_end_s, "second": whole_s - second_start_s, "whole": whole_s}
    offsets_s = {"first": 0, "second": second_start_s}
    matches = [Matched(digest(name), digest("whole"), Overlap(offset_s, 0)) for name, offset_s in offsets_s.items()]
    copies = find_copies({name: make_song(name, own) for name, own in durations_s.items()}, matches, ())
    assert copies == {name: Copy("whole", offset_s) for name, offset_s in offsets_s.items()}


def test_unlinked_songs_and_kept_copies_are_hashed_by_their_own_audio():
    songs = {name: make_song(name) for name in "abcdefghijklmnop"}
    splits = split_corpus(songs, make_matches("ab", "cd", "ef", "gh", is_partial=False))
    assert list(splits.values()) == split_songs([digest(name) for name in splits], [None] * 12, SETTINGS)


def test_fixed_split_extends_through_links_and_artists_and_train_takes_precedence():
    songs, artists = {name: make_song(name) for name in "abcdef"}, {"b": "x", "c": "x"}
    fixed_splits = {"a": "validation", "e": "validation", "f": "train"}
    splits = split_corpus(songs, make_matches("ab", "cd", "ef"), artists, fixed_splits)
    assert splits == dict.fromkeys("abcd", "validation") | dict.fromkeys("ef", "train")


def test_evaluation_song_joins_no_component_and_is_flagged_if_it_shares_training_audio():
    songs = {name: make_song(name) for name in ("a", "b", "evaluation 1", "evaluation 2")}
    matches = make_matches(("evaluation 1", "a"), ("evaluation 1", "b"), ("evaluation 2", "b"))
    splits = split_corpus(songs, matches, fixed_splits={"a": "train", "b": "validation"})
    assert (splits["a"], splits["b"]) == ("train", "validation")
    assert find_leaked_evaluation_songs(splits, link_songs(songs, matches)) == {"evaluation 1": Copy("a", 0)}


@pytest.mark.parametrize("artist", ["The  Band", "The\u00a0Band", "the\tband ", "The Band\u200b", "\uff34he\u3000Band"])
def test_artist_spellings_are_one_artist(artist, tmp_path):
    (tmp_path / "split.csv").write_text(f"song,artist\nloose.wav,{artist}\n", encoding="utf-8")
    settings = SETTINGS.model_copy(update={"by": "artist", "table": tmp_path / "split.csv"})
    names = ["The Band/a.wav", f"{artist}/b.wav", "loose.wav"]
    assert user_split(names, Path("songs"), settings, {})[0] == dict.fromkeys(names, "the band")
