"""A Performer's batches, and its training run. A batch is a function of the seed and the step alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import Dataset

from piano2pop.config.schema import Notation, Performer, PerformerTraining, Runtime, Validation
from piano2pop.cover.performances import Performance
from piano2pop.cover.performer.model import PerformerModel, save_performer
from piano2pop.cover.performer.tokens import SIZES, encode, transposed
from piano2pop.store.recipe import Recipe
from piano2pop.training.run import finish
from piano2pop.training.trainer import Trainer


@dataclass(frozen=True)
class TokenWindows(Dataset[tuple[torch.Tensor]]):
    """A window starts at any token, as it does in generation."""

    songs: Sequence[np.ndarray]
    context: int
    batch: int
    transposition: int
    seed: tuple[int, ...]

    @cached_property
    def _shares(self) -> np.ndarray:
        lengths = np.array([len(song) for song in self.songs])
        return lengths / lengths.sum()

    def __getitem__(self, step: int) -> tuple[torch.Tensor]:
        rng = np.random.default_rng([*self.seed, step])
        batch = np.zeros((self.batch, self.context + 1, len(SIZES)), np.int64)
        for window, number in zip(batch, rng.choice(len(self.songs), self.batch, p=self._shares), strict=True):
            song, half = self.songs[number], self.context // 2
            # Starts that overhang are moved in, so that openings and endings are seen often enough.
            first = max(0, min(int(rng.integers(len(song))) - half, len(song) - len(window)))
            tokens = transposed(
                song[first:][: len(window)], int(rng.integers(-self.transposition, self.transposition + 1))
            )
            window[: len(tokens)] = tokens
        return (torch.from_numpy(batch),)


def train(
    runtime: Runtime, recipe: Recipe, validation: Validation, sides: Sequence[Sequence[Path]], folder: Path
) -> None:
    """`sides` holds the performances to train on, and those to validate with."""
    size, settings, notation = recipe.section(Performer), recipe.section(PerformerTraining), recipe.section(Notation)
    training, held_out = (
        [encode(song.sheet, song.piano, notation) for song in map(Performance.read, side)] for side in sides
    )
    torch.manual_seed(settings.seed)
    trainer = Trainer(PerformerModel(size, notation), settings, folder)
    seed = (settings.seed, 1 + trainer.accelerator.process_index)
    windows = TokenWindows(training, size.context, settings.batch, settings.transposition, seed)
    fixed = TokenWindows(held_out, size.context, 1, 0, (settings.seed, 0))
    batches = [fixed[number] for number in range(validation.windows if held_out else 0)]
    trainer.fit(windows, batches, validation.every_steps, runtime.checkpoint_every_s)
    finish(trainer, recipe, len(training), partial(save_performer, trainer.model, recipe.values))
