import numpy as np
import pytest
import soundfile
from basic_pitch.inference import predict
from basic_pitch.note_creation import output_to_notes_polyphonic
from hypothesis import given, settings
from scipy.ndimage import gaussian_filter1d

from helpers import strategies
from helpers.audio import tones
from piano2pop.analysis.basic_pitch.decoding import decode_notes
from piano2pop.analysis.velocities import with_velocities
from piano2pop.audio.decode import mono
from piano2pop.demo.compose import compose
from piano2pop.notes.table import Notes


@pytest.mark.parametrize("number", [0, 1])
def test_notes_equal_stock_basic_pitch(transcriber, models, tmp_path, number):
    audio = mono(compose(3, number, 8).render(22050))[: 14 * 22050]
    soundfile.write(tmp_path / "a.wav", audio, 22050, "FLOAT")
    activations, _, events = predict(tmp_path / "a.wav", models / "basic_pitch/nmp.onnx")
    for ours, name in zip(transcriber.activations(audio, 0), ("note", "onset"), strict=True):
        np.testing.assert_allclose(ours[: len(activations[name])], activations[name], atol=2e-3)
    notes = transcriber(audio, 0)
    ours = [row for row in zip(notes.start, notes.pitch, notes.end, strict=True) if row[2] < 13.5]
    assert len(ours) > 100
    np.testing.assert_allclose(ours, sorted((start, pitch, end) for start, end, pitch, *_ in events if end < 13.5))


@settings(max_examples=25)
@given(strategies.seeds)
def test_decoding_equals_the_stock_decoder_on_any_activations(seed):
    smooth = gaussian_filter1d(np.random.default_rng(seed).normal(size=(2, 150, 88)), 4, axis=1)
    frames, onsets = (1 / (1 + np.exp(2 - 6 * smooth))).astype(np.float32)
    theirs = output_to_notes_polyphonic(frames.copy(), onsets.copy(), 0.5, 0.3, 11, True, None, None)
    ours = decode_notes(frames, onsets, 0.5, 0.3, 11, len(frames))
    assert ours.tolist() == [[start, end, pitch - 21] for start, end, pitch, _ in theirs]


def test_a_ten_minute_song_has_no_drift_and_keeps_its_last_note(transcriber):
    audio = np.zeros(600 * 22050, np.float32)
    starts, pitches = [1, *range(30, 600, 30), 599.4], [60, 64, 67] * 7
    for start, pitch in zip(starts, pitches, strict=True):
        audio[round(start * 22050) :][:11025] = tones([pitch])
    notes = transcriber(audio, 1e-3)
    assert notes.pitch.tolist() == pitches
    # The network places a single onset up to three frames off, and rounding on another processor moves it by one.
    frames_off = (notes.start - starts) * 22050 / 256
    assert np.abs(frames_off).max() < 4
    for third_of_song in np.split(frames_off, 3):
        assert abs(np.median(third_of_song)) < 1


def test_leakage_and_silence_give_no_notes(transcriber):
    leakage = 1e-4 * tones([60, 64, 67, 72])
    assert len(transcriber(leakage, gate_rms=0)) >= 4
    assert len(transcriber(leakage, gate_rms=1e-3)) == 0
    assert len(with_velocities(transcriber(0 * leakage, gate_rms=0), leakage, 22050)) == 0


def test_velocities_worked_out_on_paper():
    """Ranks 1, 0, 4 and a tie for 2 and 3 of five give quantiles 0.3, 0.1, 0.9 and 0.6."""
    audio = np.repeat([0.2, 0.1, 0.9, 0.5], 1000)
    notes = Notes.of([0, 1, 2, 3, 3], [4] * 5, [60, 60, 60, 60, 64], 1)
    assert with_velocities(notes, audio, 1000).velocity.tolist() == [58, 50, 74, 66, 66]
