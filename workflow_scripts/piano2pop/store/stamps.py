"""File stamps, which show that a file is unmodified without reading it again."""

import os
import time
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

SETTLED_NS = 2 * 10**9  # A file modified within one tick of its file system's clock can change again undetected.


def get_stamp(path: str | Path) -> str:
    """Return the size, mtime and ctime of `path`. Every write, copy and rename sets ctime, and none can restore it."""
    try:
        status = os.stat(path)  # noqa: PTH116 (Path objects double the time of a scan.)
    except OSError:
        return "0 0 0"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def is_settled(stamp: str, stamped_ns: int) -> bool:
    """Return whether any modification after `stamped_ns` must change `stamp`."""
    return int(stamp.split()[-1]) < stamped_ns - SETTLED_NS


class VerificationCache:
    """Skips a verification that has passed, until the stamp of one of its files changes."""

    def __init__(self) -> None:
        self._stamps: dict[Hashable, list[str]] = {}

    def verify_once(self, key: Hashable, paths: Iterable[str | Path], verify: Callable[[], None]) -> None:
        """`verify` reads `paths`, and raises if their content is wrong."""
        stamped_ns, stamps = time.time_ns(), [get_stamp(path) for path in paths]
        if self._stamps.get(key) != stamps:
            verify()
            if all(is_settled(stamp, stamped_ns) for stamp in stamps):
                self._stamps[key] = stamps
