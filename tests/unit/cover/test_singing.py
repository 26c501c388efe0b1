"""The melody of a voice in a mix. The voice here is made in another way than those that the network learned from."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.signal import iirpeak, lfilter, sawtooth

from helpers.audio import tones
from piano2pop.audio.decode import mono
from piano2pop.cover.extractor import voice
from piano2pop.cover.extractor.extractor import Extractor
from piano2pop.cover.extractor.sung_line import repeats
from piano2pop.demo.compose import compose
from piano2pop.notes.table import Notes
from piano2pop.stages.ingest.compose import true_lead_sheet

RATE = voice.RATE


def singing(melody, samples):
    """A sawtooth through two formants. It scoops up by two semitones into each note, and has a vibrato."""
    rng, times_s = np.random.default_rng(0), np.arange(samples) / RATE
    note = np.maximum(melody.start.searchsorted(times_s, side="right") - 1, 0)
    age_s = np.maximum(times_s - melody.start[note], 0)
    pitch = melody.pitch[note] - 2 * np.exp(-age_s / 0.07) + 0.3 * np.sin(2 * np.pi * 5.5 * times_s)
    level = gaussian_filter1d(1.0 * ((age_s > 0) & (times_s < melody.end[note] - 0.02)), 100)
    source = level * (
        sawtooth(2 * np.pi * np.cumsum(440 * 2 ** ((pitch - 69) / 12)) / RATE) + rng.normal(0, 0.1, samples)
    )
    return sum(lfilter(*iirpeak(hertz, 4, RATE), source) for hertz in (600, 1300)).astype(np.float32)


@pytest.mark.parametrize("has_stem", [False, True], ids=["in the mix", "as a stem"])
def test_a_low_voice_that_scoops_has_the_melody_under_a_band_with_its_own_lead(models, has_stem):
    song = compose(21, 0, 8)
    truth, band = true_lead_sheet(song), song.render(RATE)
    steps = np.arange(0, truth.bars.steps, 4)
    scale = 50 + np.flatnonzero(np.isin(np.arange(50, 62) % 12, truth.melody.pitch % 12))
    line = Notes.of(steps, steps + 4, np.random.default_rng(0).choice(scale, len(steps)), 80)
    sung = singing(truth.bars.timed(line), band.shape[1])
    sung *= 0.8 * mono(band).std() / sung.std()
    sheet = Extractor(models)(band + sung, truth.bars, sung if has_stem else None)
    assert np.mean((sheet.tune - line.pitch.repeat(4)) % 12 == 0) > 0.85


@pytest.mark.parametrize("semitones", [-0.4, 0, 0.25])
def test_the_tuning_is_found(semitones):
    assert voice.estimate_tuning(tones(np.arange(57, 81) + semitones)) == pytest.approx(semitones, abs=0.03)


def test_a_tone_peaks_in_its_own_bin_and_is_central_only_if_both_channels_have_it():
    tone, own_bin = tones([69.3], note_s=1), 1 + voice.BINS_PER_SEMITONE * (69 - voice.LOWEST_SUNG + 12)
    centred, left = (voice.spectra(np.array([tone, gain * tone]), tuning=0.3)[:, 20] for gain in (1, 0))
    assert centred[2].argmax() == own_bin
    assert (centred[3, own_bin], left[3, own_bin]) == pytest.approx((1, -1), abs=0.01)


def test_a_wrong_note_is_outvoted_where_its_phrase_returns():
    rng = np.random.default_rng(0)
    phrase = rng.integers(12, size=32)
    meant = np.concatenate([phrase, rng.integers(12, size=20), phrase, rng.integers(12, size=44), phrase])
    sung = meant.copy()
    sung[16] = (sung[16] + 1) % 12
    assert repeats(np.eye(12)[sung]).argmax(axis=1)[:32].tolist() == phrase.tolist()
