import mir_eval
import numpy as np
import pytest

from helpers.audio import tones
from piano2pop.analysis.mini_beats.decoding import bar_starts, beat_frames, song_meter, song_period
from piano2pop.analysis.mini_beats.tracker import BeatTracker
from piano2pop.audio.decode import mono
from piano2pop.demo.compose import compose

track = BeatTracker()


@pytest.mark.slow
def test_composed_songs_give_their_beats_and_downbeats():
    scores = []
    for number in range(6):
        song = compose(11, number, 12)
        truth = [np.array(song.truth()[name]) for name in ("beats_s", "downbeats_s")]
        scores.append(list(map(mir_eval.beat.f_measure, truth, track(mono(song.render(22050))), strict=True)))
    assert (np.mean(scores, axis=0) > 0.85).all()


def test_a_sudden_new_tempo_is_followed():
    songs = sorted((compose(11, number, 12) for number in range(6)), key=lambda song: song.sheet.tempo_bpm)[::5]
    assert songs[1].sheet.tempo_bpm > 1.2 * songs[0].sheet.tempo_bpm
    lengths_s = [song.sheet.duration_s - 1.25 for song in songs]
    audio = [mono(song.render(22050))[5512:][: round(22050 * s)] for song, s in zip(songs, lengths_s, strict=True)]
    truth = np.concatenate(
        [np.array(songs[0].truth()["beats_s"]), np.array(songs[1].truth()["beats_s"]) + lengths_s[0]]
    )
    assert mir_eval.beat.f_measure(truth - 0.25, track(np.concatenate(audio))[0]) > 0.9


def test_a_waltz_has_three_beats_to_the_bar():
    roots = np.repeat([36, 41, 43, 38] * 4, 3)
    bass = tones(roots[::3], note_s=1.5)
    _, downbeats_s = track(bass + sum(tones(roots + interval) for interval in (24, 28, 31)) / 2)
    assert mir_eval.beat.f_measure(1.5 * np.arange(16), downbeats_s) > 0.85


def test_a_long_silent_intro_shifts_the_bars():
    song = compose(11, 0, 12)
    _, downbeats_s = track(np.pad(mono(song.render(22050)), (30 * 22050, 0)))
    assert mir_eval.beat.f_measure(np.array(song.truth()["downbeats_s"]) + 30, downbeats_s) > 0.85


@pytest.mark.parametrize(
    "audio",
    [np.sin(np.arange(441000) / 10), np.random.default_rng(0).normal(size=441000)],
    ids=["drone", "noise"],
)
def test_no_beat_is_invented(audio):
    assert [len(times) for times in track(audio.astype(np.float32))] == [0, 0]


def pulses(frames, log_odds=4.0, length=3000):
    found = np.full(length, -8.0)
    found[frames] = log_odds
    return found


@pytest.mark.parametrize(("bar", "period"), [(80, 20), (160, 40)], ids=["bars of two", "bars of four"])
def test_the_tempo_doubles_only_where_bars_would_have_two_beats(bar, period):
    """The backbeat is clear, every 40 frames, and the beats between are faint."""
    log_odds = np.maximum(pulses(slice(20, None, 40)), pulses(slice(0, None, 40), -3))
    found = song_period(log_odds, 1.0 * (np.arange(3000) % bar == 0))
    assert set(np.diff(beat_frames(log_odds, found))[1:-1]) == {period}


def test_a_verse_with_faint_offbeats_keeps_the_songs_tempo():
    log_odds = pulses(slice(0, None, 20), length=9000)
    log_odds[3020:6000:40] = -6
    assert 40 in np.diff(beat_frames(log_odds))
    assert set(np.diff(beat_frames(log_odds, 20))) == {20}


def bars_found(log_odds):
    rhythm = np.zeros((len(log_odds), 1))
    return np.diff(bar_starts(log_odds, rhythm, song_meter(log_odds, rhythm))).tolist()


def test_a_passage_with_strong_half_bars_keeps_the_songs_meter():
    log_odds = pulses(slice(0, None, 6), length=241)
    log_odds[63:150:6] = 1
    assert 3 in np.diff(bar_starts(log_odds, np.zeros((241, 1))))
    assert bars_found(log_odds) == [6] * 40


@pytest.mark.parametrize("lengths", [[4] * 8 + [6] + [4] * 8, [4] * 8 + [5] + [4] * 8, [4] * 24 + [3] * 16])
def test_a_clear_odd_bar_or_new_meter_is_kept(lengths):
    assert bars_found(pulses(np.cumsum([0, *lengths]), length=sum(lengths) + 1)) == lengths
