"""Exclusive file locks that a killed process does not leave behind, also on file systems without flock."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease

from piano2pop.errors import InputError

LEASE_S = 60.0  # A lease that its holder has not renewed for this long may be taken over.


def acquire_lock(path: Path, timeout_s: float = -1, *, await_lease_expiry: bool = True) -> BaseFileLock:
    """Return the held lock, or raise `filelock.Timeout`. A negative `timeout_s` waits indefinitely.

    Without flock, a holder on another node is known to be dead only once its lease expires. `await_lease_expiry`
    extends `timeout_s` to cover that.
    """
    try:
        lock: BaseFileLock = FileLock(path, thread_local=False, fallback_to_soft=False)
        lock.acquire(timeout_s)
    except OSError as error:
        if error.errno == errno.ENOLCK:  # Other nodes may hold the flock, so a lease would not exclude them.
            raise InputError(
                f"Cannot lock {path}: {error.strerror}. Start the file system's lock service (on NFS, rpc.statd and "
                "lockd), or use a directory on a file system that supports locks."
            ) from None
        if error.errno not in (errno.ENOSYS, errno.EOPNOTSUPP):
            raise
        lock = SoftFileLease(path.with_suffix(".lease"), lease_duration=LEASE_S, thread_local=False)
        lock.acquire(timeout_s + 1.5 * LEASE_S if await_lease_expiry and timeout_s >= 0 else timeout_s)
    return lock


@contextmanager
def hold_lock(path: Path, timeout_s: float = -1) -> Iterator[None]:
    lock = acquire_lock(path, timeout_s)
    try:
        yield
    finally:
        lock.release()
