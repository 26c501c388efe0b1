"""The offline embedding must tell what the metrics claim, on songs that neither the demo nor the reference holds."""

import numpy as np
import pandas as pd
import pytest

from piano2pop.analysis import agreement, descriptors, mel_codec
from piano2pop.audio.decode import mono
from piano2pop.audio.loudness import at_loudness
from piano2pop.demo.compose import compose
from piano2pop.errors import InputError
from piano2pop.evaluation.apa import ApaReference
from piano2pop.evaluation.excerpts import render_piano
from piano2pop.evaluation.features import MEASURE_LUFS, pair_embedding
from piano2pop.evaluation.frechet import FrechetReference
from piano2pop.evaluation.frozen import freeze, thaw
from piano2pop.models.backends import backend

RATE, SONGS = 22050, 12
embedder, codec = descriptors.Descriptors(), mel_codec.MelCodec()


def windows(audio):
    return [audio[start * RATE :][: 8 * RATE] for start in (1, 7, 13)]


def through_codec(audio):
    return windows(codec.decode(codec.encode(audio[: 21 * RATE])))


@pytest.fixture(scope="module")
def sets():
    """Reference and held-out songs, each as (compositions, band windows, piano windows)."""
    found = []
    for seed in (101, 102):
        songs = [compose(seed, number, 12) for number in range(SONGS)]
        bands = [window for song in songs for window in through_codec(mono(song.render(RATE)))]
        found.append(
            (songs, bands, [window for song in songs for window in windows(render_piano(song.piano, 21, RATE))])
        )
    return found


def mixes(bands, pianos, songs_apart, embedder=embedder):
    pianos = np.roll(pianos, 3 * songs_apart, axis=0)
    return np.array([pair_embedding(embedder, piano, band) for piano, band in zip(pianos, bands, strict=True)])


def productions(bands):
    return np.array([embedder.production(at_loudness(band, RATE, MEASURE_LUFS)) for band in bands])


@pytest.mark.slow
def test_apa_puts_the_band_above_a_shifted_one_above_another_songs_and_far_above_the_piano(sets, config):
    (_, *reference), (songs, bands, pianos) = sets
    row = backend("embedding", config.embedding.model)
    offline = row.load(config.embedding, config.model_folder)
    aligned, mismatched = (mixes(*reference, songs_apart, offline) for songs_apart in (0, 1))
    apa = ApaReference(aligned, mismatched, config.bootstrap.apa_components, row.mixed_units)
    half_bars = np.repeat([round(120 / song.sheet.tempo_bpm * RATE) for song in songs], 3)
    shifted = [np.roll(band, half_bar) for band, half_bar in zip(bands, half_bars, strict=True)]
    real, late = (apa.score(mixes(own, pianos, 0, offline)) for own in (bands, shifted))
    other = apa.score(mixes(bands, pianos, 5, offline))
    alone = apa.score(mixes([codec.decode(codec.encode(piano)) for piano in pianos[::6]], pianos[::6], 0, offline))
    print(f"APA: band {real:.2f}, half a bar late {late:.2f}, another song's {other:.2f}, piano alone {alone:.2f}")
    assert real == pytest.approx(1, abs=0.15)
    assert real > late + 0.25 > other + 0.5
    assert (other, alone) == (pytest.approx(0, abs=0.15), pytest.approx(0, abs=0.15))


def tones(pitches):
    """Half a second of each MIDI pitch, as a sine that dies away."""
    time_s = np.arange(RATE // 2) / RATE
    hertz = 440 * 2 ** ((pitches - 69) / 12)
    return (np.sin(2 * np.pi * np.outer(hertz, time_s)) * np.exp(-9 * time_s)).ravel()


def test_agreement_is_full_for_a_tune_in_another_octave_and_nothing_for_a_copy_or_for_silence():
    pair, pitches = agreement.Agreement().pair, np.array([60, 64, 67, 62, 65, 71, 60, 67])
    tune, silence = tones(pitches), np.zeros(4 * RATE)
    np.testing.assert_allclose(pair(tune, tones(pitches + 12)), np.tanh(2) * np.array([0.5, 1, 1, 1]), atol=0.03)
    key, chords, struck, rhythm = pair(tune, tones(pitches + 6))  # A tritone away, only the rhythm is left.
    assert max(key, chords, struck) < 0.2 < 0.9 < rhythm
    for piano, production in ((tune, tune / 7), (tune, silence), (silence, tune), (silence, silence)):
        assert pair(piano, production).tolist() == [0, 0, 0, 0]


@pytest.mark.slow
def test_agreement_does_not_depend_on_the_level_of_either_signal(sets):
    (_, bands, pianos), pair = sets[0], agreement.Agreement().pair
    for number, gains in enumerate(10 ** np.random.default_rng(0).uniform(-3, 1, (5, 2))):
        piano, band = pianos[3 * number], bands[3 * number]
        np.testing.assert_allclose(pair(gains[0] * piano, gains[1] * band), pair(piano, band), atol=1e-4)


def test_a_reference_of_the_earlier_embedding_names_the_setting_that_it_needs(tmp_path):
    rows = pd.DataFrame({"condition": "c", "system": ["aligned", "mismatched"], "seed": 0, "window": 0, "mix": 0.0})
    path = freeze(rows, {"embedding": ["descriptors", {}]}, tmp_path)
    with pytest.raises(InputError, match=r"add `--config 'embedding=\{model: descriptors\}'`"):
        thaw(path, {"embedding": ["agreement", {}]})
    assert len(thaw(path, {"embedding": ["descriptors", {}]})) == 2


@pytest.mark.slow
def test_the_earlier_embedding_still_tells_held_out_aligned_pairs_from_mismatched_ones(sets, config):
    (_, *reference), (_, *held_out) = sets
    apa = ApaReference(mixes(*reference, 0), mixes(*reference, 1), config.bootstrap.apa_components, standardise=True)
    aligned, mismatched = apa.score(mixes(*held_out, 0)), apa.score(mixes(*held_out, 5))
    print(f"APA: aligned {aligned:.3f}, mismatched {mismatched:.3f}")
    assert aligned >= 0.8
    assert mismatched <= 0.2


@pytest.mark.slow
def test_fad_rises_with_noise_and_without_drums(sets):
    (_, reference, _), (songs, bands, _) = sets
    fad = FrechetReference(productions(reference)).distance
    noise = np.random.default_rng(0).standard_normal(8 * RATE, np.float32)
    noisy = [fad(productions(band + level * band.std() * noise for band in bands)) for level in (0, 0.03, 0.1, 0.3)]
    rest = ["bass", "other", "guitar", "piano"]
    no_drums = fad(productions(window for song in songs for window in through_codec(mono(song.render(RATE, rest)))))
    print(f"FAD: with noise at -inf, -30, -20 and -10 dB {np.round(noisy, 2)}, without drums {no_drums:.2f}")
    assert (np.diff(noisy) > 0).all()
    assert no_drums > 2 * noisy[0]


def test_the_codec_keeps_length_pitch_and_time():
    audio = np.zeros(3 * RATE, np.float32)
    audio[RATE : 2 * RATE] = np.sin(2 * np.pi * 440 * np.arange(RATE) / RATE)
    latents = codec.encode(audio)
    decoded = codec.decode(latents)
    assert (latents.shape, decoded.shape) == ((75, 192), audio.shape)
    np.testing.assert_allclose(latents[0], codec.silence, atol=1e-5)
    assert np.abs(np.fft.rfft(decoded)).argmax() / 3 == pytest.approx(440, abs=6)
    assert np.average(np.arange(len(decoded)), weights=decoded**2) / RATE == pytest.approx(1.5, abs=0.02)


@pytest.mark.slow
def test_the_composed_songs_vary_and_the_piano_is_playable_and_its_own(sets):
    songs = sets[0][0]
    for attribute, least in (("tonic", 6), ("tempo_bpm", 9), ("groove", 4), ("mode", 2)):
        assert len({getattr(song.sheet, attribute) for song in songs}) >= least
    assert len({song.band["other"][0].program for song in songs}) >= 4
    assert all(song.piano.max_polyphony() <= 8 and len(song.piano) > 100 for song in songs)
    assert compose(101, 0, 12).truth() == songs[0].truth()
