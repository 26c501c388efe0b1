"""Intervals over songs and training seeds."""

import itertools

import numpy as np
import pytest
import scipy.stats

from piano2pop.config.load import load_config
from piano2pop.evaluation.bootstrap import means, song_counts
from piano2pop.evaluation.contrasts import Contrasts
from piano2pop.evaluation.seed_spread import seed_spread
from piano2pop.evaluation.training_seeds import training_seeds


def contrasts(config, values, draws=400, seed=0, seeds=None):
    """`values` maps each system to [its runs, songs]."""
    songs = next(iter(values.values())).shape[1]
    counts = song_counts(songs, draws, seed)
    runs = {name: means(own.T, counts).T for name, own in values.items()}
    return Contrasts(runs, songs, config.bootstrap, seeds or {})


def same_on_every_song(*runs):
    return np.array(runs, float)[:, None] * np.ones(20)


def test_where_only_seeds_vary_the_intervals_are_students(config):
    a, b = [24.2, 25.3, 28.5, 26.0], [20.1, 22.9, 23.0, 24.4]
    runs = {"a": same_on_every_song(*a), "b": same_on_every_song(*b), "fixed": same_on_every_song(21)}
    found = contrasts(config, runs, draws=40_000)
    paired, single = scipy.stats.ttest_rel(a, b), scipy.stats.ttest_1samp(np.array(a) - 21, 0)
    assert found.intervals([{"a": 1, "b": -1}])[0] == pytest.approx(paired.confidence_interval(), abs=0.08)
    against_fixed = found.alone("a", "fixed").intervals([{"a": 1, "fixed": -1}])[0]
    assert against_fixed == pytest.approx(single.confidence_interval(), abs=0.08)


def test_runs_are_paired_by_their_seeds_and_not_by_their_order(config):
    a, b = np.array([24.2, 25.3, 28.5, 26.0]), np.array([20.1, 22.9, 23.0, 24.4])
    runs = {"a": same_on_every_song(*a), "b": same_on_every_song(*b)}
    peers = {(10, 11, 12, 13): scipy.stats.ttest_ind(a, b), (3, 2, 1, 0): scipy.stats.ttest_rel(a, b[::-1])}
    for seeds, peer in peers.items():
        found = contrasts(config, runs, draws=40_000, seeds={"a": (0, 1, 2, 3), "b": seeds})
        assert found.intervals([{"a": 1, "b": -1}])[0] == pytest.approx(peer.confidence_interval(), abs=0.08)


@pytest.mark.parametrize("seeds_of_a", [(0, 1, 2), (1, 2, 3), (7, 8, 9)])
def test_the_variance_from_seeds_is_right_on_average_however_many_are_shared(seeds_of_a):
    rng, seeds = np.random.default_rng(0), np.array([seeds_of_a, (0, 1, 2), (0, 1, 2)])
    tables = rng.normal(size=(1000, 3, 3)) + 2 * rng.normal(size=(1000, 10))[:, seeds]
    weights = np.array([[1, -1, 0], [0, 1, -1], [1, 0, 0]])
    found = [seed_spread(np.dstack([table] * 3), seeds, weights, 20, rng).variance for table in tables]
    unshared = len(set(seeds_of_a) - {0, 1, 2})
    assert np.mean(found, axis=0) == pytest.approx([2 / 3 + 4 * 2 * unshared / 9, 2 / 3, 5 / 3], rel=0.15)


def test_an_unsteady_system_has_wider_intervals_than_steady_ones(config):
    runs = {"a": (0, 10, -10), "b": (1, 0, -1), "c": (0, -1, 1), "d": (-1, 1, 0)}
    found = contrasts(config, {name: same_on_every_song(*own) for name, own in runs.items()})
    (_, unsteady), (_, steady) = found.intervals([{"a": 1, "b": -1}, {"c": 1, "d": -1}])
    assert unsteady > 1.2 * steady


def test_a_row_has_its_own_seeds_if_it_sets_one_or_was_trained_elsewhere(tmp_path):
    (checkpoint := tmp_path / "theirs.pt").touch()
    copy = {"sources": {"baseline": 1.0}, "training": {"seed": 1}}
    seeds = training_seeds(
        load_config({"replicates": 2, "systems": {"copy": copy}, "checkpoints": {"rda": checkpoint}})
    )
    assert (seeds["base"], seeds["fst"], seeds["copy"]) == (["0", "1"], ["0", "1"], ["1", "2"])
    assert seeds["rda"] == ["unknown: rda", "1"]


def test_a_seed_that_moves_all_systems_alike_does_not_hide_their_difference(config):
    found = contrasts(config, {"a": same_on_every_song(1, 11, 21), "b": same_on_every_song(0, 10, 20)})
    assert found.intervals([{"a": 1, "b": -1}])[0] == pytest.approx((1, 1))


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_copies_of_one_system_on_other_seeds_are_told_apart_once_in_twenty(config, seeds):
    rng, told_apart = np.random.default_rng(seeds), {"all seeds": [], "first runs": []}
    family = [{a: 1, b: -1} for a, b in itertools.combinations("abcd", 2)]
    for study in range(300):
        values = rng.normal(size=20) + rng.normal(size=(4, seeds, 20)) + 0.5 * rng.normal(size=(4, seeds, 1))
        for name, runs in (("all seeds", values), ("first runs", values[:, :1])):
            intervals = contrasts(config, dict(zip("abcd", runs, strict=True)), 200, study).intervals(family)
            told_apart[name].append(any(low > 0 or high < 0 for low, high in intervals))
    assert 0.02 < np.mean(told_apart["all seeds"]) < 0.08
    assert np.mean(told_apart["first runs"]) > 0.5


@pytest.mark.parametrize(
    ("systems", "seeds", "is_withheld"), [(1, 2, True), (2, 2, True), (3, 2, False), (1, 3, False)]
)
def test_one_degree_of_freedom_for_the_seeds_gives_no_interval(config, systems, seeds, is_withheld):
    found = contrasts(config, dict(enumerate(np.random.default_rng(0).normal(size=(systems, seeds, 20)))))
    assert np.isnan(found.intervals([{0: 1}])).all() == is_withheld == ("replicates to 3" in found.withheld)
