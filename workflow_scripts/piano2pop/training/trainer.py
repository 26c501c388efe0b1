"""The training loop, on Accelerate. It can be killed at any moment, and goes on from its last checkpoint."""

import logging
import math
import signal
import statistics
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch.optim.swa_utils import get_ema_multi_avg_fn
from torch.utils.data import Dataset
from torch.utils.tensorboard import SummaryWriter

from piano2pop.config.schema import Optimisation
from piano2pop.errors import InputError
from piano2pop.hardware import best_device, choose_dtype
from piano2pop.store.files import FORMAT, FORMAT_FIELD, PARTIAL, check_format
from piano2pop.store.progress import Progress
from piano2pop.training.batch_loading import load_batches
from piano2pop.training.checkpoints import CHECKPOINT, CheckpointWriter, check_undamaged
from piano2pop.training.graphs import Batch, Graphs
from piano2pop.training.reading import Reading
from piano2pop.training.spikes import SpikeGuard
from piano2pop.training.trainable import Trainable

LOG_EVERY_STEPS = 25
log = logging.getLogger(__name__)


def rate_factor(step: int, settings: Optimisation, first_step: int = 0) -> float:
    """Zero before `first_step`, then a linear warm-up, then a cosine to zero at the end of the run."""
    warm_at = first_step + settings.warmup_steps
    if step < first_step:
        return 0.0
    if step < warm_at:
        return (step - first_step + 1) / settings.warmup_steps
    return (1 + math.cos(math.pi * (step - warm_at) / (settings.steps - warm_at))) / 2


class Trainer:
    def __init__(self, model: Trainable, settings: Optimisation, folder: Path) -> None:
        self.settings, self.folder = settings, folder
        reduced = choose_dtype(settings.precision, best_device(), on_gpu=torch.bfloat16) == torch.bfloat16
        self.accelerator = Accelerator(
            cpu=best_device().type == "cpu",
            mixed_precision="bf16" if reduced else "no",
            kwargs_handlers=[DistributedDataParallelKwargs(broadcast_buffers=False)],
        )
        self.model = model.to(self.accelerator.device).train()
        self.trained = list(model.trained().values())
        self.average = [parameter.detach().clone() for parameter in self.trained] if settings.ema else []
        self.groups = model.groups(settings)
        groups = [{"params": [p for p in group.part.parameters() if p.requires_grad]} for group in self.groups]
        optimizer = torch.optim.AdamW(groups, betas=settings.betas, weight_decay=settings.weight_decay, fused=True)
        self.network, self.optimizer = self.accelerator.prepare(model, optimizer)
        self.graphs: Graphs | None = None
        self._stop_votes: Reading | None = None
        self.step = 0
        self.losses: list[dict[str, Any]] = []
        self.recent: list[torch.Tensor] = []
        self.guard = SpikeGuard(settings.spike_factor) if settings.spike_factor else None
        self.spikes: list[dict[str, Any]] = []
        self.describe: Callable[[int], list[str]] = lambda step: []
        # The first process calls these after every step, and before any checkpoint of it. They must change no weight.
        self.watchers: list[Callable[[SummaryWriter], None]] = []

    def fit(
        self,
        loader: Dataset,
        validation: Sequence[Batch],
        validate_every: int,
        checkpoint_every_s: float,
        describe: Callable[[int], list[str]] = lambda step: [],
    ) -> None:
        """`loader[step]` is the batch of that step, and `describe(step)` names what it holds."""
        self.describe = describe
        self._resume()
        steps = range(self.step, self.settings.steps)
        batches = load_batches(loader, steps, self.accelerator.device, self.settings.processes)
        with _time_limit() as out_of_time:
            if self.accelerator.is_main_process:
                self._lead(batches, validation, validate_every, checkpoint_every_s, out_of_time)
            else:  # Under DDP all hold the same weights, so the first alone reports and saves.
                for batch in batches:
                    self.learn(batch)
                    self.recent.clear()
                    if self._must_stop(out_of_time.is_set()):
                        break
        if self.step < self.settings.steps:
            self.accelerator.wait_for_everyone()  # When one process fails the others are killed, even while saving.
            raise InputError(f"Training was stopped at step {self.step}; the next run goes on from there.")

    def _lead(
        self,
        batches: Iterable[Batch],
        validation: Sequence[Batch],
        validate_every: int,
        checkpoint_every_s: float,
        out_of_time: threading.Event,
    ) -> None:
        steps, saved_at = self.settings.steps, time.monotonic()
        progress = Progress(self.step, steps, "steps")
        with (
            SummaryWriter(self.folder / "tensorboard", purge_step=self.step + 1) as board,
            CheckpointWriter(self.folder / CHECKPOINT) as checkpoints,
        ):
            for batch in batches:
                self.learn(batch)
                must_stop = self._must_stop(out_of_time.is_set())
                progress.reach(self.step)
                if self.step % LOG_EVERY_STEPS == 0 or self.step == steps:
                    self._record(board, "train", torch.stack(self.recent).mean().item())
                    self.recent.clear()
                if validation and (self.step % validate_every == 0 or self.step == steps):
                    self._record(board, "validation", self.validate(validation))
                for watch in self.watchers:
                    watch(board)
                checkpoints.check()
                if must_stop or time.monotonic() - saved_at > checkpoint_every_s:
                    checkpoints.save(self._state())
                    saved_at = time.monotonic()
                if must_stop:
                    break

    def _must_stop(self, is_out_of_time: bool) -> bool:
        """All the processes stop at the same step. They count their votes one step late, so that no GPU waits."""
        if self.accelerator.num_processes == 1:
            return is_out_of_time
        vote = torch.full((), int(is_out_of_time), device=self.accelerator.device)
        earlier, self._stop_votes = self._stop_votes, Reading(self.accelerator.reduce(vote, "sum"))
        return earlier is not None and earlier.item() > 0

    def _on_device(self, batch: Batch) -> Batch:
        return [tensor.to(self.accelerator.device, non_blocking=True) for tensor in batch]

    def record_graphs(self, batches: Iterable[Batch]) -> None:
        """From now on every batch must have the shapes of one of these, which come from the largest down."""
        self.graphs = Graphs(self.backward, self.trained, list(map(self._on_device, batches)))

    def backward(self, batch: Batch) -> torch.Tensor:
        """Gives the batch's loss, and leaves its gradients with the weights."""
        if self.graphs:
            return self.graphs.replay(batch)
        loss = self.network(*self._on_device(batch))
        self.accelerator.backward(loss)
        return loss.detach()

    def learn(self, batch: Batch) -> None:
        settings, loss = self.settings, self.backward(batch)
        # All the processes judge a spike by the mean of their losses, and so skip the same steps.
        shared_loss = Reading(self.accelerator.reduce(loss, "mean")) if self.guard else None
        for group, optimised in zip(self.groups, self.optimizer.param_groups, strict=True):
            optimised["lr"] = group.rate * rate_factor(self.step, settings, group.first_step)
            if self.step < group.frozen_steps:
                group.part.zero_grad()
        self.accelerator.clip_grad_norm_(self.trained, settings.clip_norm)  # A GPU does this while the loss is read.
        if not (shared_loss and self._is_spike(shared_loss.item())):
            self.optimizer.step()
        self.optimizer.zero_grad()
        self.step += 1
        if settings.ema:
            # The decay starts low, or a short run's average would be mostly its random start.
            update = get_ema_multi_avg_fn(min(settings.ema, self.step / (self.step + 9)))
            update(self.average, self.trained, self.step)
        self.recent.append(loss)

    def _is_spike(self, loss: float) -> bool:
        if not (self.guard and self.guard.is_spike(loss)):
            return False
        if self.accelerator.is_main_process:
            windows = self.describe(self.step)
            self.spikes.append({"step": self.step + 1, "loss": loss, "windows": windows})
            log.warning("Skipped step %d for a spike in its loss, to %.3g. %s", self.step + 1, loss, "; ".join(windows))
        return True

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """The model holds the averaged weights, where there are any, for the length of the block."""

        def swap() -> None:
            for parameter, average in zip(self.trained, self.average, strict=False):
                parameter.data, average.data = average.data, parameter.data

        swap()
        try:
            yield
        finally:
            swap()

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """The model is as it would be if it were saved and loaded now, for the length of the block."""
        self.model.eval()
        try:
            # Compiled blocks would compile again for each new shape and mode, which no trial has tried.
            with self.averaged(), torch.no_grad(), torch.compiler.set_stance("force_eager"):
                yield
        finally:
            self.model.train()

    def validate(self, batches: Sequence[Batch]) -> float:
        with self.evaluating():
            losses = [self.model.validation_loss(*self._on_device(batch)) for batch in batches]
        return statistics.fmean(map(float, losses), [len(batch[0]) for batch in batches])

    def _record(self, board: SummaryWriter, split: str, loss: float) -> None:
        self._check_finite(loss)
        board.add_scalar(f"loss/{split}", loss, self.step)
        self.losses.append({"step": self.step, "split": split, "loss": loss})
        log.debug("The %s loss is %.4f at step %d.", split, loss, self.step)

    def _check_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise InputError(f"The loss is not finite at step {self.step}. Lower the learning rates.")

    def losses_so_far(self) -> list[dict[str, Any]]:
        """The recorded losses, and the mean of the steps since the last of them."""
        if not self.recent:
            return self.losses
        loss = torch.stack(self.recent).mean().item()
        self._check_finite(loss)
        return [*self.losses, {"step": self.step, "split": "train", "loss": loss}]

    def _state(self) -> dict[str, Any]:
        self._check_finite(float(sum(self.recent)))  # Never replace a good checkpoint with a ruined one.
        state = {"model": self.model.trained(), "average": self.average, "optimizer": self.optimizer.state_dict()}
        progress = {FORMAT_FIELD: FORMAT, "step": self.step, "losses": self.losses, "recent": self.recent}
        if self.guard:
            progress |= {"ordinary_losses": self.guard.ordinary, "spikes": self.spikes}
        return state | progress

    def _resume(self) -> None:
        path = self.folder / CHECKPOINT
        for partial in self.folder.rglob(f".*{PARTIAL}") if self.accelerator.is_main_process else ():
            partial.unlink()  # Gigabytes, left by a job that was killed while it saved.
        if path.exists():
            with self.accelerator.main_process_first():
                if self.accelerator.is_main_process:
                    check_undamaged(path)
            # The file is mapped, so the processes share one copy of it, which the kernel can drop as they read on.
            state = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
            check_format(state[FORMAT_FIELD], path)
            self.model.load_trained(state["model"])
            self.optimizer.load_state_dict(state["optimizer"])
            self.average = [average.to(self.accelerator.device) for average in state["average"]]
            self.step, self.losses = state["step"], state["losses"]
            self.recent = [loss.to(self.accelerator.device) for loss in state["recent"]]
            if self.guard:
                self.guard.ordinary, self.spikes = state["ordinary_losses"], state["spikes"]
            if self.accelerator.is_main_process:
                log.info("Resuming at step %d of %d, in %s.", self.step, self.settings.steps, self.folder)


@contextmanager
def _time_limit() -> Iterator[threading.Event]:
    """Set once a signal says that the job is about to be killed.

    SLURM sends SIGTERM 30 s before that, which is too late to save a large model. So the profile asks for SIGURG some
    minutes earlier. Unlike SIGUSR1, it is ignored by the other processes of the job, which have no handler for it.
    """
    event = threading.Event()
    previous = {number: signal.signal(number, lambda *_: event.set()) for number in (signal.SIGTERM, signal.SIGURG)}
    try:
        yield event
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
