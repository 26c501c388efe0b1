"""One composed song, and its audio."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from piano2pop.audio.render import render
from piano2pop.demo.band import arrange_band
from piano2pop.demo.piano import arrange_piano
from piano2pop.demo.song import LeadSheet, write_lead_sheet
from piano2pop.notes.export import Part, midi_bytes
from piano2pop.notes.table import Notes


@dataclass(frozen=True)
class Composition:
    sheet: LeadSheet
    band: dict[str, list[Part]]
    piano: Notes

    def render(self, rate: int, stems: Collection[str] | None = None) -> np.ndarray:
        """The band, or some of its stems."""
        parts = [part for name, parts in self.band.items() if stems is None or name in stems for part in parts]
        return render(midi_bytes(parts), self.sheet.duration_s, rate)

    def truth(self) -> dict[str, Any]:
        sheet = self.sheet
        beats_s = sheet.seconds(np.arange(4.0 * len(sheet.chords)))
        return {
            "tonic": sheet.tonic,
            "mode": sheet.mode,
            "tempo_bpm": sheet.tempo_bpm,
            "groove": sheet.groove,
            "beats_s": beats_s.tolist(),
            "downbeats_s": beats_s[::4].tolist(),
            "chords": sheet.chords,
            "melody": self.band["other"][0].notes.to_table().to_pydict(),
        }


def compose(seed: int, number: int, bars: int) -> Composition:
    rng = np.random.default_rng([seed, number])
    sheet = write_lead_sheet(bars, rng)
    return Composition(sheet, arrange_band(sheet, rng), arrange_piano(sheet, rng))
