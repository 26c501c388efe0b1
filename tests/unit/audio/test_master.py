import io

import numpy as np
import pytest
import soundfile
import soxr

from piano2pop.audio.loudness import loudness_lufs
from piano2pop.audio.master import master, true_peaks
from piano2pop.audio.mp3 import RATE, listening_copy


def true_peak_db(audio, rate):
    return 20 * np.log10(np.abs(soxr.resample(audio.T, rate, 8 * rate, "VHQ")).max())


@pytest.mark.parametrize("stems", [None, ["drums"]], ids=["band", "drums, which need limiting"])
@pytest.mark.parametrize("gain", [0.01, 10])
def test_the_target_is_reached_under_the_ceiling(composition, stems, gain):
    audio, reached = master(gain * composition.render(44100, stems), 44100)
    assert reached == pytest.approx(loudness_lufs(audio, 44100), abs=0.01)
    assert reached == pytest.approx(-16, abs=0.1)
    assert true_peak_db(audio, 44100) <= -1


def test_clicks_stay_under_the_ceiling_and_the_shortfall_is_reported():
    clicks = np.zeros(48000 * 3, np.float32)
    clicks[1000::9000] = 1
    audio, reached = master(clicks, 48000)
    assert reached < -20
    assert true_peak_db(audio, 48000) <= -1


@pytest.mark.parametrize("audio", [np.zeros(48000), np.ones(4800)], ids=["silent", "short"])
def test_audio_with_no_loudness_is_left_as_it_is(audio):
    assert master(audio, 48000) == (audio, None)


def test_a_true_peak_is_found_between_samples_in_either_channel():
    """At a quarter of the rate, and an eighth of a turn late, every sample of a sine is 3 dB under its peak."""
    sine = np.sin(np.pi * np.arange(400) / 2 + np.pi / 4)
    for channels in ([sine], [sine, sine], [sine / 2, sine]):
        assert true_peaks(np.array(channels))[100:300].max() == pytest.approx(1, abs=0.01)


def test_a_listening_copy_has_the_length_the_timing_and_the_waveform_of_its_master(composition):
    audio = composition.render(RATE)[:, : 3 * RATE]
    decoded = soundfile.read(io.BytesIO(listening_copy(audio, RATE).mp3))[0].T
    assert decoded.shape == audio.shape
    assert np.corrcoef(decoded.ravel(), master(audio, RATE)[0].ravel())[0, 1] > 0.9995  # That is 30 dB.


# With the encoder's delay of 1105 samples, 34607 fill the last MP3 frame exactly.
@pytest.mark.parametrize("sample_count", [30011, 34607, 34608, 48000, 48001, 50000, 57600, 60500, 70000, 96000])
def test_listening_copy_keeps_any_length_and_its_size_is_independent_of_content(sample_count):
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, (2, sample_count)).astype(np.float32)
    copies = [listening_copy(audio, RATE).mp3 for audio in (noise, 0 * noise)]
    assert [soundfile.info(io.BytesIO(mp3)).frames for mp3 in copies] == [sample_count] * 2
    assert len(copies[0]) == len(copies[1])
