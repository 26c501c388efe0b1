"""One song: the roll of each source, with its bars, its eligible segments, and what each system draws there."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from piano2pop.config.schema import BASELINE
from piano2pop.notes.table import Notes

INCHES_PER_SEGMENT = 0.9


def song_plot(
    title: str, notes: dict[str, Notes], downbeats_s: np.ndarray, segments: pd.DataFrame, draws: pd.DataFrame
) -> Figure:
    sources = sorted(notes, key=lambda source: (source != BASELINE, source))
    width = float(np.clip(INCHES_PER_SEGMENT * segments["segment"].nunique(), 10, 200))
    figure = Figure(figsize=(width, 0.8 + 1.9 * len(sources)), layout="constrained")
    realized = {
        key: rows.groupby("system", sort=False)["realized"].sum() for key, rows in draws.groupby(["source", "segment"])
    }
    panels = figure.subplots(len(sources), sharex=True, squeeze=False)[:, 0]
    for axes, source in zip(panels, sources, strict=True):
        played, own = notes[source], segments[segments["source"] == source]
        axes.vlines(downbeats_s, 20, 109, color="0.85", linewidth=0.5)
        axes.hlines(played.pitch, played.start, played.end, color="C0", linewidth=1.2)
        for segment in own.to_dict("records"):
            axes.axvline(segment["start_s"], color="0.3", linewidth=0.8)
            if not segment["eligible"]:
                axes.axvspan(segment["start_s"], segment["end_s"], color="C3", alpha=0.12, linewidth=0)
            drawn = realized.get((source, segment["segment"]), pd.Series())
            lines = [segment["reason"].replace("_", " ") or f"{segment['n_notes']} notes"]
            lines += [f"{system} {probability:.2f}" for system, probability in drawn.items() if probability]
            place = {"xy": (segment["start_s"], 1), "xycoords": ("data", "axes fraction")}
            axes.annotate("\n".join(lines), **place, xytext=(3, -3), textcoords="offset points", va="top", fontsize=7)
        axes.set(ylabel=source, ylim=(20, 150), yticks=[36, 60, 84], yticklabels=["C2", "C4", "C6"])
    panels[-1].set(xlim=(0, segments["end_s"].max()), xlabel="Seconds")
    key = "Grey lines are bars, and dark lines segments. Red is ineligible. Figures are probabilities after fallback."
    figure.suptitle(f"{title}\n{key}", x=0.01, ha="left", fontsize=10, parse_math=False)
    return figure
