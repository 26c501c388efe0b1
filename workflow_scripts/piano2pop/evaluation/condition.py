"""One condition's windows, and each metric of a run in every bootstrap draw of its songs."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from piano2pop.config.schema import Bootstrap
from piano2pop.evaluation.apa import ApaReference
from piano2pop.evaluation.bootstrap import means, song_counts
from piano2pop.evaluation.frechet import FrechetReference
from piano2pop.evaluation.kernel import KernelReference
from piano2pop.evaluation.metrics import REAL, Metric


def matrix(windows: pd.DataFrame, column: str) -> np.ndarray:
    return np.array(windows[column].tolist(), np.float64)


class Figure(NamedTuple):
    """One metric of one run, in two forms. Each is an array: the estimate, then its draws."""

    published: np.ndarray  # As the paper has it: APA is clipped, and Shape is measured from a fixed real profile.
    free: np.ndarray  # For our intervals: nothing is clipped, and the real songs are drawn with the generated ones.

    @property
    def is_clipped(self) -> bool:
        return not np.isclose(self.published[0], self.free[0])


class Condition:
    def __init__(self, measures: pd.DataFrame, settings: Bootstrap) -> None:
        self.measures, self.name = measures, str(measures["condition"].iloc[0])
        self.sets = {
            str(name): rows.sort_values(["seed", "song_id", "window"]) for name, rows in measures.groupby("system")
        }
        self.song, songs = pd.factorize(self.sets[REAL]["song_id"])
        self.songs, self.windows, self.settings = len(songs), len(self.song), settings
        self.counts = song_counts(self.songs, settings.draws, settings.seed)

    @cached_property
    def _frechet(self) -> FrechetReference:
        return FrechetReference(matrix(self.sets[REAL], "production"))

    @cached_property
    def _kernel(self) -> KernelReference:
        return KernelReference(matrix(self.sets[REAL], "production"), self.song)

    @cached_property
    def _real_profile(self) -> np.ndarray:
        return self.mean(REAL, "shape")

    def mean(self, run: str, column: str) -> np.ndarray:
        """The mean, over songs, of each song's mean of one column. Windows that have no value are passed over.

        Only the aligned pairs may be fewer songs than the rest, and they then have their own draws.
        """
        rows = self.sets[run]
        by_song = pd.DataFrame(matrix(rows, column)).groupby(pd.factorize(rows["song_id"])[0]).mean().to_numpy()
        is_all = len(by_song) == self.songs
        found = means(
            by_song, self.counts if is_all else song_counts(len(by_song), self.settings.draws, self.settings.seed)
        )
        return found[:, 0] if by_song.shape[1] == 1 else found

    def where_measured(self, metric: Metric) -> Condition | None:
        """This condition on the songs for which every set that has the metric at all has a value. None if no song is.

        A user's own metric may have no value for some windows, and systems can only be compared on the same songs.
        """
        if not metric.columns:
            return self
        rows = self.measures
        has_value = rows.reindex(columns=list(metric.columns)).notna().all(axis=1)
        by_song = has_value.groupby([rows["song_id"].to_numpy(), rows["system"].to_numpy()]).any().unstack()
        measured = by_song.loc[:, by_song.any()]
        common = measured.index[measured.all(axis=1)]
        if measured.empty or common.empty:
            return None
        return self if len(common) == self.songs else Condition(rows[rows["song_id"].isin(common)], self.settings)

    def figure(self, run: str, metric: Metric, apa: ApaReference | None) -> Figure | None:
        """None if the run has no such figure."""
        rows = self.sets[run]
        if metric.columns:
            values = np.sum([self.mean(run, column) for column in metric.columns], axis=0)
            return None if np.isnan(values[0]) else Figure(values, values)
        if metric.name == "apa":
            if not apa or run == REAL:
                return None
            values = apa.scores(matrix(rows, "mix"), self.counts[:, self.song])
            return Figure(values.clip(0, 1), values)
        if metric.name in ("fad", "kad") and self.songs < 2:
            return None
        if run == REAL:  # The rest are distances from the real songs.
            values = np.zeros(len(self.counts))
        elif metric.name == "shape":
            profile, real = self.mean(run, "shape"), self._real_profile
            return Figure(*(np.sqrt(np.mean((profile - target) ** 2, axis=1)) for target in (real[0], real)))
        elif metric.name == "fad":
            values = self._frechet.distances(matrix(rows, "production"), self.counts[:, self.song])
        elif metric.name == "kad":
            values = self._kernel.distances(matrix(rows, "production"), self.counts)
        else:
            raise NotImplementedError(f"The metric {metric.name} has no columns, and nothing computes it.")
        return Figure(values, values)
