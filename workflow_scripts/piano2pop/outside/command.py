"""Any program, as a system."""

import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from piano2pop.config.schema import Baseline
from piano2pop.errors import InputError


@dataclass(frozen=True)
class Command:
    words: list[str]
    folder: Path | None = None

    def __call__(self, pianos: Sequence[tuple[Path, int]], outputs: Path) -> None:
        run_command(self.words, self.folder, inputs=pianos[0][0].parent, outputs=outputs)


def run_command(words: list[str], folder: Path | None, **places: Path) -> None:
    """No shell is involved, so each `{place}` stays one word whatever its name."""
    for name, path in places.items():
        words = [word.replace(f"{{{name}}}", str(path)) for word in words]
    try:
        subprocess.run(words, cwd=folder, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise InputError(f"A command of yours failed: {error}") from None


def load(settings: Baseline, models: Path) -> Command:
    return Command(shlex.split(settings.command), settings.folder)
