"""Intervals on one figure of several systems, which take both the songs and the training seeds as samples."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from piano2pop.config.schema import Bootstrap
from piano2pop.evaluation.bootstrap import NO_SEEDS, SeedSpread, simultaneous_intervals
from piano2pop.evaluation.seed_spread import seed_spread

NO_INTERVAL = (np.nan, np.nan)
Contrast = Mapping[str, float]  # A weighted sum of systems: {"a": 1, "b": -1} is a's figure less b's.
Seeds = Mapping[str, Sequence[Hashable]]  # Each system's training seed in each of its runs.


def too_few_songs(songs: int, settings: Bootstrap) -> str:
    """Why no interval can be given for this many songs, or nothing if one can."""
    if songs < settings.min_songs:
        return f"{songs} songs are too few to resample (bootstrap.min_songs is {settings.min_songs})"
    return ""


class Contrasts:
    """`runs` maps each system to an array [its runs, 1 + draws]: each run's estimate, then its draws of songs.

    A system with one run is taken as fixed, as a baseline is. All the others must have the same number of runs.
    Runs are paired only where they have the same seed. A system that is not in `seeds` has the seeds 0, 1 and so on.
    """

    def __init__(self, runs: Mapping[str, np.ndarray], songs: int, settings: Bootstrap, seeds: Seeds) -> None:
        self.means = {system: own.mean(axis=0) for system, own in runs.items()}
        self.trained = [system for system, own in runs.items() if len(own) > 1]
        self.table = np.array([runs[system] for system in self.trained])
        self.runs, self.songs, self.settings, self.seeds = runs, songs, settings, seeds

    def alone(self, *systems: str) -> Contrasts:
        """Only these systems. One system's interval rests on its own seeds, in case they vary more than the others'."""
        return Contrasts({system: self.runs[system] for system in systems}, self.songs, self.settings, self.seeds)

    @property
    def withheld(self) -> str:
        """Why there are no intervals, or nothing if there are."""
        if reason := too_few_songs(self.songs, self.settings):
            return reason
        if 0 < len(self.trained) < 3 and self.table.shape[1] == 2:
            return "2 seeds say too little of their spread, unless three systems are compared (set replicates to 3)"
        return ""

    def intervals(self, family: Sequence[Contrast]) -> list[tuple[float, float]]:
        """95% intervals that hold for the whole family at once."""
        if self.withheld or not family:
            return [NO_INTERVAL] * len(family)
        sums = [np.sum([weight * self.means[name] for name, weight in member.items()], axis=0) for member in family]
        return simultaneous_intervals(sums, self.songs, self._seed_spread(family) if self.trained else NO_SEEDS)

    def _seed_spread(self, family: Sequence[Contrast]) -> SeedSpread:
        replicates = self.table.shape[1]
        seeds = [self.seeds.get(system, range(replicates)) for system in self.trained]
        weights = np.array([[member.get(system, 0) for system in self.trained] for member in family], float)
        rng = np.random.default_rng([self.settings.seed, replicates])
        return seed_spread(self.table, seeds, weights, self.songs, rng)
