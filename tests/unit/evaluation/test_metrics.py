import numpy as np
import pytest
import scipy.linalg
import scipy.spatial
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from helpers import strategies
from helpers.audio import tones
from piano2pop.audio.flac import safe_gain
from piano2pop.audio.loudness import at_loudness, loudness_lufs
from piano2pop.evaluation.apa import ApaReference
from piano2pop.evaluation.bootstrap import (
    basic_interval,
    means,
    simultaneous_intervals,
    song_counts,
    studentised_interval,
)
from piano2pop.evaluation.features import chroma_match, spectral_shape_db, stem_shares
from piano2pop.evaluation.frechet import FrechetReference
from piano2pop.evaluation.kernel import KernelReference
from piano2pop.notes.table import Notes


def by_scipy(a, b):
    cov_a, cov_b = np.cov(a.T), np.cov(b.T)
    return np.sum((a.mean(0) - b.mean(0)) ** 2) + np.trace(cov_a + cov_b - 2 * scipy.linalg.sqrtm(cov_a @ cov_b).real)


def test_frechet_closed_form():
    """For diagonal covariances it is the squared distance of the means plus that of the deviations."""
    unit = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) * np.sqrt(3 / 4)
    assert FrechetReference(unit * [1, 2]).distance(unit * [3, 5] + [3, 4]) == pytest.approx(25 + 4 + 9)


@given(strategies.seeds)
def test_frechet_agrees_with_scipy_for_every_resampling(seed):
    rng = np.random.default_rng(seed)
    a, b = (rng.normal(size=(count, 6)) @ rng.normal(size=(6, 6)) + rng.normal(size=6) for count in (30, 40))
    counts = song_counts(40, 3, seed)
    expected = [by_scipy(a, np.repeat(b, count, axis=0)) for count in counts]
    np.testing.assert_allclose(FrechetReference(a).distances(b, counts), expected, rtol=1e-7)


@given(strategies.seeds, st.integers(2, 8))
def test_frechet_is_real_symmetric_and_not_negative_with_too_few_points(seed, count):
    a, b = np.random.default_rng(seed).normal(size=(2, count, 20))
    assert 0 <= FrechetReference(a).distance(a) < 1e-5
    assert FrechetReference(a).distance(b) == pytest.approx(FrechetReference(b).distance(a), rel=1e-6)


@pytest.mark.parametrize("position", [0, 0.25, 0.5, 1])
def test_apa_worked_out_on_paper(position):
    """With equal covariances, APA falls linearly from the aligned mean to the mismatched one."""
    aligned = np.random.default_rng(0).normal(size=(50, 4))
    reference = ApaReference(aligned, aligned + 3, components=2, standardise=False)
    assert reference.score(aligned + 3 * position) == pytest.approx(1 - position, abs=1e-6)


def test_the_basic_interval_agrees_with_scipy():
    values = np.random.default_rng(0).exponential(size=40)
    theirs = scipy.stats.bootstrap((values,), np.mean, method="basic", n_resamples=50_000, rng=1).confidence_interval
    assert basic_interval(means(values, song_counts(40, 50_000, 42))) == pytest.approx(theirs, abs=0.01)


def test_shape_ignores_level_and_shares_are_of_power():
    noise = np.random.default_rng(0).normal(size=44100).astype(np.float32)
    np.testing.assert_allclose(spectral_shape_db(noise, 22050), spectral_shape_db(noise / 10, 22050), atol=0.01)
    assert np.abs(spectral_shape_db(noise, 22050)).max() < 2.5  # The bias of the mean log of one bin.
    shares = stem_shares(np.array([1, 2, 2, 4])[:, None, None] * np.ones((2, 9)), ["drums", "bass", "other", "piano"])
    assert shares == pytest.approx({"drums": 4, "bass": 16, "other": 16, "piano": 64})


def test_adherence_needs_the_right_notes_at_the_right_time():
    pitches = 60 + 7 * np.arange(12) % 12
    demo = Notes.of(np.arange(12) / 2, np.arange(1, 13) / 2, pitches, 64)
    right, late = (chroma_match(tones(order), 22050, demo) for order in (pitches, np.roll(pitches, 6)))
    assert right["own"] > 0.8 > 0.2 > right["shifted"]
    assert late["own"] < late["shifted"]


def test_loudness():
    sine = np.sin(2 * np.pi * 997 * np.arange(48000) / 48000).astype(np.float32)
    assert loudness_lufs(at_loudness(sine, 48000, -20), 48000) == pytest.approx(-20, abs=0.01)
    assert loudness_lufs(sine, 48000) == pytest.approx(-3.01, abs=0.05)  # BS.1770's own calibration
    for clip in (0 * sine, sine[:9600]):
        assert loudness_lufs(clip, 48000) is None
        assert at_loudness(clip, 48000, -20) is clip
    with pytest.raises(FloatingPointError):
        safe_gain(np.array([0, np.nan]))


def by_pairs(made, real, song, variance):
    def mean(a, b):
        pairs = [(x, y) for x, s in zip(a, song, strict=True) for y, t in zip(b, song, strict=True) if s != t]
        return np.mean([np.exp(-np.sum((x - y) ** 2) / 2 / variance) for x, y in pairs])

    return 100 * (mean(made, made) + mean(real, real) - 2 * mean(made, real))


def test_kad_is_the_mean_over_pairs_of_different_songs():
    song, (made, real) = np.arange(6).repeat(2), np.random.default_rng(0).normal(size=(2, 12, 3))
    apart = scipy.spatial.distance.pdist(real)[scipy.spatial.distance.pdist(song[:, None]) > 0]
    counts = np.array([[1] * 6, [3, 0, 2, 1, 0, 0]])
    drawn = [np.repeat(np.arange(12), count[song]) for count in counts]
    expected = [by_pairs(made[rows] + 1, real[rows], song[rows], np.median(apart**2)) for rows in drawn]
    np.testing.assert_allclose(KernelReference(real, song).distances(made + 1, counts), expected)


def test_kad_is_unbiased_where_fad_is_not_even_when_a_system_copies_its_songs():
    song, rng, found = np.arange(12).repeat(3), np.random.default_rng(0), []
    for _ in range(300):
        real, made = rng.normal(size=(12, 8))[song] + 0.5 * rng.normal(size=(2, 36, 8))
        found.append(
            [KernelReference(real, song).distances(made, np.ones((1, 12)))[0], FrechetReference(real).distance(made)]
        )
    (kad, fad), errors = np.mean(found, axis=0), scipy.stats.sem(found)
    assert abs(kad) < 3 * errors[0] < 0.1
    assert fad > 20 * errors[1]


def test_a_family_of_one_is_students_interval_and_more_members_widen_it():
    values, counts = np.random.default_rng(0).normal(size=(5, 200)), song_counts(200, 40_000, 0)
    family = [means(own, counts) for own in values]
    theirs = scipy.stats.ttest_1samp(values[0], 0).confidence_interval()
    assert simultaneous_intervals(family[:1], 200)[0] == pytest.approx(theirs, abs=0.003)
    assert studentised_interval(values[0], counts) == pytest.approx(theirs, abs=0.003)
    sidak = scipy.stats.ttest_1samp(values[0], 0).confidence_interval(0.95 ** (1 / 5))
    assert simultaneous_intervals(family, 200)[0] == pytest.approx(sidak, abs=0.004)
