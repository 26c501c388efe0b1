"""Four-bar segments, and which sources are eligible in each."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from piano2pop.config.schema import BASELINE, Segments
from piano2pop.draws.edits import voices
from piano2pop.notes.table import Notes

GRID_BAR_S = 2.0  # where there is no beat to follow


def segment_bounds(downbeats_s: np.ndarray, duration_s: float, bars: int) -> np.ndarray:
    """From 0 to the end of the song. A pickup joins the first segment, and less than a bar joins the last."""
    if len(downbeats_s) < 2:
        downbeats_s = np.arange(0, duration_s + GRID_BAR_S, GRID_BAR_S)
    bar_s = np.median(np.diff(downbeats_s))
    inner = downbeats_s[bars::bars]
    return np.concatenate([[0], inner[inner <= duration_s - bar_s], [duration_s]])


def ineligibility(n_notes: int, max_polyphony: int, limits: Segments) -> str:
    if n_notes < limits.min_notes:
        return "too_sparse"
    return "too_polyphonic" if max_polyphony > limits.max_polyphony else ""


def segment_table(sources: Mapping[str, Notes | None], bounds_s: np.ndarray, limits: Segments) -> pa.Table:
    """A row for each segment and source. A note belongs to the segment in which it starts."""
    rows = []
    for segment, (start_s, end_s) in enumerate(zip(bounds_s[:-1].tolist(), bounds_s[1:].tolist(), strict=True)):
        for source, notes in sources.items():
            inside = Notes.join([]) if notes is None else notes.starting_in(start_s, end_s)
            polyphony = inside.max_polyphony()
            reason = "missing" if notes is None else ineligibility(len(inside), polyphony, limits)
            reason = "" if source == BASELINE else reason  # The last resort is never filtered.
            roles = voices(inside)
            rows.append(
                {
                    "segment": segment,
                    "start_s": start_s,
                    "end_s": end_s,
                    "source": source,
                    "n_notes": len(inside),
                    "max_polyphony": polyphony,
                    "eligible": not reason,
                    "reason": reason,
                    "held_until_s": float(inside.end.max(initial=end_s)),
                    "n_chord_tones": int(roles.chord_tone.sum()),
                    "n_tensions": int(roles.tension.sum()),
                    "n_foldable": int(np.count_nonzero(roles.fold)),
                }
            )
    return pa.Table.from_pylist(rows)
