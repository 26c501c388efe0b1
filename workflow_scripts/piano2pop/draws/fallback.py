"""The probability of each choice in each segment, once ineligible sources have fallen back."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from piano2pop.config.schema import BASELINE, System


class Choice(NamedTuple):
    source: str
    edit: str


def nominal_sources(system: System) -> dict[str, float]:
    """The baseline comes first, even at weight 0, since it is the last resort."""
    return {BASELINE: 0.0} | system.sources


def choices(system: System) -> list[Choice]:
    return [Choice(source, edit) for source in nominal_sources(system) for edit in system.edits]


def realized_probabilities(nominal: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """[segments, sources], with the baseline in column 0.

    The other sources' total weight goes to those that are eligible, in proportion; with none, to the baseline.
    """
    variants = nominal[1:] * eligible[:, 1:]
    available = variants.sum(axis=1, keepdims=True)
    shares = np.divide(variants, available, out=np.zeros_like(variants), where=available > 0)
    return np.hstack([np.where(available > 0, nominal[0], 1.0), shares * nominal[1:].sum()])


def per_source(segments: pa.Table, column: str, sources: list[str]) -> np.ndarray:
    """A column of the segments manifest as [segments, sources]."""
    return np.column_stack(
        [segments[column].filter(pc.equal(segments["source"], source)).to_numpy() for source in sources]
    )


def draw_table(segments: pa.Table, system: System) -> pa.Table:
    """A row for each segment and each of `choices(system)`, in that order."""
    sources, options = nominal_sources(system), choices(system)
    weights, edits = np.array(list(sources.values())), np.array(list(system.edits.values()))
    realized = realized_probabilities(weights, per_source(segments, "eligible", list(sources)))
    each = np.repeat(np.arange(len(realized)), len(options))
    which = np.tile(np.arange(len(options)), len(realized))
    places = segments.select(["song_id", "segment", "start_s", "end_s"]).filter(pc.equal(segments["source"], BASELINE))
    columns = {
        "source": pa.array([option.source for option in options]).take(which),
        "edit": pa.array([option.edit for option in options]).take(which),
        "nominal": np.outer(weights, edits).ravel()[which],
        "realized": (realized[:, :, None] * edits).ravel(),
        "held_until_s": per_source(segments, "held_until_s", list(sources)).max(axis=1)[each],
    }
    return pa.table({name: places[name].take(each) for name in places.column_names} | columns)
