"""Fills an empty directory only once all of its content is written. The directory may be a mount point."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from piano2pop.errors import InputError
from piano2pop.store.files import PARTIAL
from piano2pop.store.locks import acquire_lock

STAGING_NAME = f".piano2pop{PARTIAL}"
IGNORED_NAMES = {STAGING_NAME, "lost+found"}


def validate_empty_directory(directory: Path) -> None:
    if directory.exists() and (not directory.is_dir() or {path.name for path in directory.iterdir()} - IGNORED_NAMES):
        raise InputError(f"{directory} exists, and is not an empty folder. Remove it yourself, or choose another name.")


@contextmanager
def stage_directory(directory: Path, last_name: str) -> Iterator[Path]:
    """Yield a staging directory whose children then move into `directory`, with `last_name` last.

    It is inside `directory`, and so on the same file system. What a killed process left there is removed.
    """
    directory = directory.resolve()
    existed, root = directory.exists(), directory / STAGING_NAME
    try:
        lock = acquire_lock(root / "staging.lock", timeout_s=0)
    except Timeout:
        raise InputError(f"Another process is writing to {directory}. Wait for it, or stop it.") from None
    staging_directory = root / "files"
    try:
        shutil.rmtree(staging_directory, ignore_errors=True)
        staging_directory.mkdir()
        yield staging_directory
        validate_empty_directory(directory)
        for path in sorted(staging_directory.iterdir(), key=lambda path: path.name == last_name):
            path.rename(directory / path.name)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
        lock.release()  # NFS cannot remove a directory that holds an open file.
        shutil.rmtree(root, ignore_errors=True)
        if not existed:
            with suppress(OSError):
                directory.rmdir()
