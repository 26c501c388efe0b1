"""Copies of one recording, from the audio to the choice of the one that is kept."""

import base64
from dataclasses import replace

import numpy as np
import pytest

from helpers.audio import encode, tones
from piano2pop.audio.decode import decode, mixed_down
from piano2pop.corpus import search
from piano2pop.corpus.copies import Copy, Matched, find_copies
from piano2pop.corpus.landmarks import FRAME_S, RATE, Landmarks, find_landmarks
from piano2pop.corpus.overlap import Overlap, find_overlap
from piano2pop.corpus.pairs import SING2PIANO
from piano2pop.corpus.song import Ingested
from piano2pop.demo.compose import compose
from piano2pop.evaluation.seen import find_seen

FILE_RATE = 16000


def rendered(number, bars=20, stems=None):
    return mixed_down(compose(3, number, bars).render(FILE_RATE, stems), FILE_RATE, FILE_RATE)


def marks(audio):
    return find_landmarks(mixed_down(audio[None].astype(np.float32), FILE_RATE, RATE))


def matches(*songs):
    found = search.find_matches([song.to_text() for song in songs])
    return {(song, earlier): overlap for song, earlier, overlap in found}


def seconds(audio, start_s, end_s):
    return audio[round(start_s * FILE_RATE) : round(end_s * FILE_RATE)]


@pytest.fixture(scope="module")
def song():
    return seconds(rendered(0), 0, 32)


@pytest.fixture(scope="module")
def other():
    return seconds(rendered(1), 0, 32)


def test_a_copy_with_another_intro_and_cut_ends_is_found_at_its_offset(song, other, tmp_path):
    copy = np.concatenate([seconds(other, 0, 7.33), seconds(song, 2, 28)]) / 5
    copy, _ = decode(encode(tmp_path / "copy.mp3", copy[None], FILE_RATE, "libmp3lame"))
    found = matches(marks(song), marks(other), marks(copy[0]))
    assert found.keys() == {(2, 0)}  # Its intro does not make it a copy of the other song.
    assert found[2, 0].offset_s == pytest.approx(2 - 7.33, abs=0.03)
    assert found[2, 0].voice_db == pytest.approx(0, abs=0.5)


def test_level_and_a_constant_offset_move_almost_no_landmark(song):
    loud, faint = (set(zip(own.frames, own.bins, strict=True)) for own in (marks(song), marks(song / 300 + 0.01)))
    assert len(loud & faint) > 0.95 * len(loud)


def test_a_sung_mix_matches_its_backing_and_is_known_to_be_the_sung_one(song):
    times_s, rng = np.arange(len(song)) / FILE_RATE, np.random.default_rng(0)
    pitches = np.interp(times_s, np.arange(0, 33, 0.4), rng.integers(57, 70, 83)) + 0.3 * np.sin(35 * times_s)
    phase = 2 * np.pi * np.cumsum(440 * 2 ** ((pitches - 69) / 12)) / FILE_RATE
    voice = sum(np.sin(k * phase) / k for k in range(1, 8))
    found = matches(marks(song), marks(song / song.std() + 0.7 * voice / voice.std()))
    assert found[1, 0].offset_s == pytest.approx(0, abs=0.03)
    assert found[1, 0].voice_db > 1


@pytest.mark.parametrize("gain", [1, 2, 3])
def test_songs_that_share_a_drum_loop_are_not_copies(song, other, gain):
    loop = np.resize(seconds(rendered(2, 4, ["drums"]), 0, 3.9), len(song))
    first, second = (marks(audio / audio.std() + gain * loop / loop.std()) for audio in (song, other))
    assert find_overlap(first, second) is None


def test_a_song_that_is_one_loop_matches_its_copy(song):
    looped = np.tile(seconds(song, 0, 3.9), 10)
    assert matches(marks(looped), marks(seconds(looped, 1.1, 35))).keys() == {(1, 0)}


def test_an_excerpt_is_found_unless_it_is_too_short_to_be_sure_of(song):
    assert find_overlap(marks(seconds(song, 11, 25)), marks(song)).offset_s == pytest.approx(11, abs=0.03)
    assert find_overlap(marks(seconds(song, 11, 17)), marks(song)) is None


def test_silence_clicks_and_a_steady_tone_have_few_landmarks_and_match_nothing():
    samples = np.arange(20 * RATE)
    signals = [0 * samples, samples % RATE == 0, np.sin(np.pi * samples / 4), tones([60], RATE, 0.1)]
    songs = [find_landmarks(signal.astype(np.float32)) for signal in signals]
    assert max(len(song.frames) for song in songs) < 30
    assert not matches(*songs)
    assert not matches(songs[0], songs[0])


def random_landmarks(rng, peaks=400):
    return Landmarks(np.cumsum(rng.integers(1, 4, peaks)), rng.integers(31, 922, peaks), rng.integers(-30, 60, peaks))


def test_landmarks_survive_being_stored():
    song = random_landmarks(np.random.default_rng(0))
    song = replace(song, frames=song.frames * 1000)  # Long silences.
    np.testing.assert_equal(vars(Landmarks.from_text(song.to_text())), vars(song))


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_exactly_the_planted_copies_and_compares_little_else(seed, monkeypatch):
    rng, compared = np.random.default_rng(seed), []
    songs = [random_landmarks(rng) for _ in range(200)]
    planted = {}
    for original in rng.choice(200, 20, replace=False).tolist():
        song, late = songs[original], int(rng.integers(20_000))
        kept = (rng.random(400) < 0.7) & (np.arange(400) > rng.integers(150))
        planted[len(songs), original] = pytest.approx(-late * FRAME_S, abs=0.01)
        songs.append(Landmarks(song.frames[kept] + late, song.bins[kept], song.voice_db[kept]))
    monkeypatch.setattr(search, "find_overlap", lambda *pair: compared.append(pair) or find_overlap(*pair))
    assert {pair: overlap.offset_s for pair, overlap in matches(*songs).items()} == planted
    assert len(compared) < 25


def test_a_hundred_copies_are_all_linked_by_a_few_comparisons_each():
    song = random_landmarks(np.random.default_rng(0))
    found = matches(*(replace(song, frames=song.frames + late) for late in range(100)))
    assert {copy for copy, _ in found} == set(range(1, 100))
    assert len(found) <= 100 * search.MAX_CANDIDATES


def coarse(name):
    """A coarse fingerprint that is like no other name's."""
    return base64.b64encode(np.random.default_rng(list(name.encode())).bytes(768)).decode()


def copies_of(durations_s, links, fixed=(), audio=None):
    """A song's name is its id, and its audio unless `audio` gives another. One named `evaluation: ` is from outside."""
    songs = {}
    for name, duration_s in durations_s.items():
        own, outside = (audio or {}).get(name, name), name if name.startswith("evaluation: ") else ""
        songs[name] = Ingested(name, [], True, {}, own, duration_s, coarse(own), outside, {}, {})
    return find_copies(songs, [Matched(a, b, Overlap(*overlap)) for (a, b), overlap in links.items()], fixed)


def test_a_copy_of_a_copy_has_the_sum_of_their_offsets():
    found = copies_of(dict.fromkeys("abcde", 200), {("b", "a"): (3, 0), ("b", "c"): (-4, 0)}, audio={"d": "c"})
    assert found == {"b": Copy("a", 3), "c": Copy("a", 7), "d": Copy("a", 7)}


@pytest.mark.parametrize(
    ("first_s", "voice_db", "fixed", "kept"),
    [(200, 0.3, [], "a"), (200, 1.5, [], "b"), (60, -1.5, [], "b"), (60, 1.5, ["a"], "a"), (200, 0, ["b"], "b")],
    ids=["the first", "the instrumental", "the whole song", "a placed excerpt", "the placed one"],
)
def test_which_copy_is_kept(first_s, voice_db, fixed, kept):
    (copy,) = copies_of({"a": first_s, "b": 200}, {("a", "b"): (0, voice_db)}, fixed).values()
    assert copy.kept == kept


def test_a_jingle_does_not_join_the_songs_that_begin_with_it():
    found = copies_of({"a jingle": 15, "b": 200, "c": 200}, {("a jingle", song): (0, 0) for song in "bc"})
    assert found == {"a jingle": Copy("b", 0)}


def test_a_jingle_that_ends_one_song_and_begins_another_is_no_album():
    found = copies_of({"a jingle": 15, "b": 200, "c": 200}, {("a jingle", "b"): (185, 0), ("a jingle", "c"): (0, 0)})
    assert found == {"a jingle": Copy("b", 185)}


def test_every_track_of_a_long_album_is_found():
    rng = np.random.default_rng(0)
    tracks = [random_landmarks(rng) for _ in range(20)]
    in_turn = [(track.frames + 1000 * place, track.bins, track.voice_db) for place, track in enumerate(tracks)]
    album = Landmarks(*np.concatenate(in_turn, axis=1))
    assert matches(*tracks, album).keys() == {(20, place) for place in range(20)}


def album_of(album_s, tracks, name="album", **options):
    """`tracks` maps each song to its start in the album and its length."""
    durations_s = {name: album_s} | {track: length_s for track, (_, length_s) in tracks.items()}
    return copies_of(durations_s, {(track, name): (start_s, 0) for track, (start_s, _) in tracks.items()}, **options)


@pytest.mark.parametrize(
    ("album_s", "tracks"),
    [
        (600, {"b": (0, 200), "c": (195, 205), "d": (400, 200)}),
        (1800, {"b": (0, 200), "c": (900, 180)}),
        (400, {"b": (0, 300), "c": (300, 100)}),
    ],
    ids=["all of them", "two of many", "one long and one short"],
)
def test_an_album_gives_way_to_its_tracks(album_s, tracks):
    assert album_of(album_s, tracks) == {"album": Copy("b", 0, is_album=True)}


@pytest.mark.parametrize("excerpts", [{"b": (0, 30), "c": (100, 30)}, {"b": (0, 120), "c": (60, 120)}])
def test_a_song_with_two_excerpts_is_no_album(excerpts):
    assert {copy.kept for copy in album_of(200, excerpts, "song").values()} == {"song"}


def test_an_album_that_is_placed_in_the_split_is_kept_and_then_none_of_its_tracks_is():
    assert album_of(400, {"b": (0, 200), "c": (200, 200)}, fixed=["album"]).keys() == {"b", "c"}


def test_both_copies_of_an_album_go_and_a_track_still_beats_its_own_excerpt():
    links = {(song, "album"): (start_s, 0) for song, start_s in {"b clip": 20, "c": 0, "d": 200}.items()}
    durations_s = {"album": 400, "album again": 400, "b clip": 30, "c": 200, "d": 200}
    found = copies_of(durations_s, links | {("b clip", "c"): (20, 0)}, audio={"album again": "album"})
    assert {song: copy.kept for song, copy in found.items()} == dict.fromkeys(["album", "album again", "b clip"], "c")


def test_an_evaluation_set_never_changes_which_songs_of_the_corpus_are_kept():
    own, links = {"x": 200, "y": 200, "z": 200}, {("y", "x"): (1, 0)}
    bridges = {("x", "evaluation: a"): (2, 3), ("z", "evaluation: a"): (0, 0)}
    found = copies_of({"evaluation: a": 210} | own, links | bridges)
    assert found == copies_of(own, links) | {"evaluation: a": Copy("x", -2)}


def test_a_song_that_the_paper_pairs_twice_is_kept_twice():
    names = (SING2PIANO + "a", SING2PIANO + "b")
    assert not copies_of(dict.fromkeys(names, 200), {names: (0, 0)})


def test_a_pinned_run_has_seen_trimmed_copies_of_its_songs():
    def row(name, **more):
        return {"song_id": name, "audio": name, "duration_s": 50.0, "fingerprint": coarse(name)} | more

    rng = np.random.default_rng(0)
    gone, present, new = (random_landmarks(rng) for _ in range(3))
    today = {"present": present, "new": new}
    for name, song in {"gone": gone, "present": present, "new": new}.items():
        today[f"{name}, trimmed"] = Landmarks(song.frames[50:] - 40, song.bins[50:], song.voice_db[50:])
    # The second row is as release 0.1.0 wrote it, without landmarks.
    trained_on = [row("gone", landmarks=gone.to_text()), row("present")]
    held_out = [row(name) for name in today if name != "present"]
    seen = find_seen(trained_on, held_out, {name: song.to_text() for name, song in today.items()})
    assert seen & {song["song_id"] for song in held_out} == {"gone, trimmed", "present, trimmed"}
