"""Loads training batches, in worker processes if the model is on a GPU."""

import signal
from collections.abc import Sequence

import torch
from torch.utils.data import DataLoader, Dataset

MAX_WORKER_COUNT = 4


def count_workers(device: torch.device, process_count: int) -> int:
    """Return the number of workers for each training process. On a CPU, workers would compete with the model."""
    if device.type != "cuda":
        return 0
    return max(1, min(MAX_WORKER_COUNT, torch.get_num_threads() // process_count - 1))


def load_batches(dataset: Dataset, steps: Sequence[int], device: torch.device, process_count: int) -> DataLoader:
    """Return an iterable of `dataset[step]` for each of `steps`. Its workers survive SIGTERM.

    A scheduler sends SIGTERM to every process of a job, and a worker failure would prevent the final checkpoint.
    Workers are forked because the default start method, forkserver, adds a server process that SIGTERM terminates.
    """
    worker_count = count_workers(device, process_count)
    return DataLoader(
        dataset,
        batch_size=None,
        sampler=steps,
        num_workers=worker_count,
        pin_memory=device.type == "cuda",
        worker_init_fn=_ignore_sigterm,
        multiprocessing_context="fork" if worker_count else None,
    )


def _ignore_sigterm(worker_id: int) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
