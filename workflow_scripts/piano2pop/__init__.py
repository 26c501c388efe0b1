"""Piano2Pop: from a folder of pop instrumentals to trained piano-to-pop models and a bootstrap report."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from piano2pop.dataset.items import Dataset

__all__ = ["Dataset", "read_midi"]


def __getattr__(name: str) -> Any:
    """`Dataset` needs torch, which takes seconds to import, so it is imported when it is first asked for."""
    if name != "Dataset":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from piano2pop.dataset.items import Dataset

    return Dataset


def read_midi(path: str | Path) -> pd.DataFrame:
    """The pitched notes of a MIDI file: start and end in seconds, pitch, velocity. The pedal lengthens notes."""
    from piano2pop.notes import midi  # Imported late, so that commands start at once.

    return midi.read_midi(Path(path)).to_table().to_pandas().astype({"pitch": int, "velocity": int})
