"""Whole transcriptions that no pianist could play."""

from piano2pop.config.schema import Screening
from piano2pop.notes.table import Notes


def rejection(notes: Notes, duration_s: float, limits: Screening) -> str:
    """Why a transcription is rejected, or nothing."""
    if not len(notes):
        return "no notes"
    if len(notes) / duration_s > limits.max_notes_per_s:
        return f"over {limits.max_notes_per_s:g} notes a second"
    if notes.max_polyphony() > limits.max_polyphony:
        return f"over {limits.max_polyphony} notes at once"
    if (notes.end - notes.start).max() > limits.max_note_s:
        return f"a note over {limits.max_note_s:g} s"
    return ""
