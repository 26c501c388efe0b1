"""The file that a command writes. A command replaces only what it wrote there, and nobody has changed."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from piano2pop.errors import InputError
from piano2pop.store.files import digest, file_digest, replacing


def check_output(command: str, output: Path, suffixes: Collection[str], given: Path | None = None) -> None:
    """Stops a command before its work if the output cannot be written. `given` is the command's input."""
    if output.suffix.lower() not in suffixes or output.is_dir():
        raise InputError(f"{output}: the output must be a file that ends in {' or '.join(suffixes)}.")
    if given and not given.is_file():
        raise InputError(f"There is no file {given}.")
    if given and output.exists() and output.samefile(given):
        raise InputError(f"{output} is the input, and would be overwritten.")
    folder = next(parent for parent in output.absolute().parents if os.path.lexists(parent))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{output} cannot be written: {folder} is not a folder that you may write in.")
    _check_ours(command, output)


@contextmanager
def writing(command: str, output: Path) -> Iterator[Path]:
    """Yields a path to write to, which then becomes `output`."""
    with replacing(output) as partial:
        yield partial
        _check_ours(command, output)
    with suppress(OSError):  # Without its mark, the file is only safer.
        _mark(command, output).parent.mkdir(parents=True, exist_ok=True)
        _mark(command, output).touch()


def _check_ours(command: str, output: Path) -> None:
    if output.is_symlink() or (output.exists() and not _mark(command, output).exists()):
        raise InputError(
            f"{output} exists, and is not as this command left it. Remove it yourself, or choose another name."
        )


def _mark(command: str, output: Path) -> Path:
    """An empty file in the user's cache, named after `command` and the output's path and content."""
    name = digest([command, str(output.resolve()), file_digest(output)])
    return platformdirs.user_cache_path("piano2pop") / "written" / name
