"""Runs a network on many windows, in batches that fit the device's memory."""

import logging
from collections.abc import Callable, Iterable, Sequence

import torch

log = logging.getLogger(__name__)


def in_batches[Item, Result](
    compute: Callable[[list[Item]], Iterable[Result]], items: Sequence[Item], size: int, length: Callable[[Item], int]
) -> list[Result]:
    """Returns each item's result, in the order of the items.

    A batch holds up to `size` items of one length, since padding would change their results. If the device runs out of
    memory, the batch is tried again at half its size, and so are those after it. It is an error only for one item.
    """
    by_length: dict[int, list[int]] = {}
    for place, item in enumerate(items):
        by_length.setdefault(length(item), []).append(place)
    results: dict[int, Result] = {}
    for waiting in by_length.values():
        while batch := waiting[:size]:
            try:
                results.update(zip(batch, compute([items[place] for place in batch]), strict=True))
                del waiting[: len(batch)]
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                size = len(batch) // 2
                log.debug("A batch of %d did not fit in memory. Trying %d.", len(batch), size)
    return [results[place] for place in range(len(items))]
