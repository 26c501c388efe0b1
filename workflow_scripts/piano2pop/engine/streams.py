"""Keeps a run going after the reader of its output, such as `head` or `grep -m1`, has exited.

Snakemake's log handler raises BrokenPipeError in the callback that reports a finished job, so its scheduler would wait
for that job forever.
"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO


class PipeSafeStream:
    """A text stream whose file descriptor is redirected to /dev/null once its pipe breaks. New jobs inherit that."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._discard_if_broken():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._discard_if_broken():
            self._stream.flush()

    @contextmanager
    def _discard_if_broken(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            null_descriptor = os.open(os.devnull, os.O_WRONLY)
            os.dup2(null_descriptor, self._stream.fileno())
            os.close(null_descriptor)


def ignore_broken_pipes() -> None:
    """Wrap stdout and stderr, also in Snakemake's log handlers."""
    for name in ("stdout", "stderr"):
        if not isinstance(stream := getattr(sys, name), PipeSafeStream):
            setattr(sys, name, PipeSafeStream(stream))
        for handler in logging.getLogger("snakemake.logging").handlers:
            if isinstance(handler, logging.StreamHandler) and handler.stream is stream:
                handler.stream = getattr(sys, name)
