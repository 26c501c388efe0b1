from dataclasses import replace

import numpy as np
import pytest

from helpers.audio import tones
from helpers.drift import drifted
from piano2pop.audio.decode import mono
from piano2pop.audio.stretch import stretch
from piano2pop.demo.compose import compose
from piano2pop.evaluation.alignment import RATE, align
from piano2pop.evaluation.excerpts import render_piano

SONGS = [compose(31, number, 16) for number in range(4)]


@pytest.fixture(scope="module")
def bands():
    return [mono(song.render(RATE)) for song in SONGS]


def played(notes, semitones=0):
    return render_piano(replace(notes, pitch=notes.pitch + semitones), notes.end.max() + 1, RATE)


@pytest.mark.slow
@pytest.mark.parametrize("number", range(4))
def test_a_drifting_cover_is_aligned_within_50_ms(bands, config, number):
    notes, in_song_s = drifted(SONGS[number].piano, number)
    found = align(played(notes), bands[number])
    assert np.median(np.abs(np.interp(notes.start, found.piano_s, found.song_s) - in_song_s(notes.start))) < 0.05
    assert (found.semitones, found.confidence > config.pairs.min_confidence) == (0, True)


@pytest.mark.parametrize("semitones", [-5, -1, 2])
def test_a_transposed_cover_is_known_by_how_far(bands, semitones):
    assert align(played(drifted(SONGS[0].piano, 0)[0], semitones), bands[0]).semitones == semitones


@pytest.mark.parametrize("number", range(4))
def test_another_song_in_the_same_key_is_not_confident(bands, config, number):
    def scale(song):
        return song.sheet.tonic + 3 * (song.sheet.mode == "minor")

    other = SONGS[number - 1]
    piano = played(other.piano, (scale(SONGS[number]) - scale(other) + 6) % 12 - 6)
    assert align(piano, bands[number]).confidence < config.pairs.min_confidence


def test_stretching_keeps_pitch_and_level_and_moves_notes_where_the_map_says():
    audio = tones([45, 57, 69, 81], note_s=0.8, gap_s=0.2)[None]
    slow = stretch(audio, RATE, lambda times_s: (times_s - 0.5) / 1.08, 6)[0]
    for note, hertz in enumerate([110, 220, 440, 880]):
        first = round((0.5 + 1.08 * note - 0.1) * RATE)
        part = slow[first : first + RATE]
        assert np.abs(np.fft.rfft(part)).argmax() == pytest.approx(hertz, abs=1)
        assert np.argmax(np.abs(part) > 0.1) / RATE == pytest.approx(0.1, abs=0.025)
    assert np.square(slow).sum() / np.square(audio).sum() == pytest.approx(1.08, abs=0.06)
    assert len(slow) == 6 * RATE and not slow[-RATE:].any()
    np.testing.assert_allclose(
        stretch(audio, RATE, lambda times_s: times_s, 0.7), audio[:, : round(0.7 * RATE)], atol=1e-4
    )
