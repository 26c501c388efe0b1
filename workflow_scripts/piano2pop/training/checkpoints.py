"""A run's checkpoint: written while training goes on, and checked before it is read."""

import logging
import zipfile
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import psutil
import torch
from accelerate.utils import recursively_apply

from piano2pop.errors import InputError
from piano2pop.store.files import replacing

CHECKPOINT = "checkpoint.pt"
ROOM_FACTOR = 1.5  # A state is copied only where the free memory is this many times its size.
log = logging.getLogger(__name__)


class CheckpointWriter:
    """Training waits only while its state is copied to the machine's memory, and a thread writes that copy.

    Leaving the `with` block waits for the last checkpoint, and raises any error in writing it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._copies: list[torch.Tensor] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()
        self.wait()

    def save(self, state: dict[str, Any]) -> None:
        self.wait()
        sizes: list[int] = []
        recursively_apply(lambda tensor: sizes.append(tensor.nbytes), state)
        room = psutil.virtual_memory().available + sum(copy.nbytes for copy in self._copies)
        if ROOM_FACTOR * sum(sizes) > room:
            self._copies = []
            self._write(state)
        else:
            self._writing = self._thread.submit(self._write, self._copied(state))

    def _copied(self, state: dict[str, Any]) -> dict[str, Any]:
        """It fills the tensors of the last copy again, since new memory takes several times as long to fill."""
        spare = defaultdict(list)
        for copy in self._copies:
            spare[copy.shape, copy.dtype].append(copy)
        self._copies = []

        def copied(tensor: torch.Tensor) -> torch.Tensor:
            fitting = spare[tensor.shape, tensor.dtype]
            self._copies.append(fitting.pop() if fitting else torch.empty(tensor.shape, dtype=tensor.dtype))
            return self._copies[-1].copy_(tensor.detach())

        return recursively_apply(copied, state)

    def wait(self) -> None:
        if self._writing:
            self._writing.result()

    def check(self) -> None:
        """Raises the error of a write that has failed, as on a full disk."""
        if self._writing and self._writing.done():
            self.wait()

    def _write(self, state: dict[str, Any]) -> None:
        with replacing(self.path) as partial:
            torch.save(state, partial)
        log.debug("Saved a checkpoint at step %d.", state["step"])


def check_undamaged(checkpoint: Path) -> None:
    """A checkpoint is a zip file, with a checksum of each tensor that torch writes and never reads."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            is_damaged = archive.testzip() is not None
    except zipfile.BadZipFile, ValueError, NotImplementedError:
        is_damaged = True
    if is_damaged:
        raise InputError(f"{checkpoint} is damaged. Restore it from a backup, or remove it to train from the start.")
