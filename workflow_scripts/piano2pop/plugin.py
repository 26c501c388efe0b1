"""What a plug-in file imports: the three decorators that mark its definitions. See docs/plugins.md.

They return what they are given, so a plug-in stays an ordinary function that its author can call and test. The workflow
finds the marks by reading the file, without running it.
"""

from collections.abc import Callable
from typing import Literal

from piano2pop.notes.table import Notes

__all__ = ["Notes", "backend", "edit", "metric"]


def edit[Definition](function: Definition) -> Definition:
    """Marks `function(notes, rng)`, which is given one segment's Notes and returns the Notes to use in their place."""
    return function


def metric[Definition](better: Literal["higher", "lower", "neither"]) -> Callable[[Definition], Definition]:
    """Marks `function(audio, rate)` or `function(audio, rate, notes)`, which returns a number for one window."""
    return lambda function: function


def backend[Definition](
    kind: str, *, gpu: bool = False, has_vocals: bool = False, colours_audio: bool = False, mixed_units: bool = False
) -> Callable[[Definition], Definition]:
    """Marks a class or a function that is called with `(settings, models)`, and gives a model of that kind."""
    return lambda definition: definition
