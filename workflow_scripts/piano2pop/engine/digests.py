"""The digests of users' files. A file is read again only if the file system has touched it since the last time."""

import os
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from piano2pop.store.files import file_digest, read_record, write_json
from piano2pop.store.stamps import get_stamp, is_settled

WORTH_A_WORD_BYTES = 2**29
SAVE_EVERY_S = 30


class Digests:
    def __init__(self, results: Path) -> None:
        self.path = results / "index" / "digests.json"
        self.known: dict[str, list[str]] = read_record(self.path).get("files", {})  # A stamp and a digest by path.
        self.has_news = self.has_spoken = False
        self.saved_at = time.monotonic()

    def of(self, paths: Sequence[str], *, anew: bool = False) -> list[str]:
        """The digest of each file. That of a missing or unreadable one is empty."""
        stamps, stamped_ns = [get_stamp(path) for path in paths], time.time_ns()
        unread = {p: own for p, own in zip(paths, stamps, strict=True) if anew or self.known.get(p, [None])[0] != own}
        if not unread:
            return [self.known[path][1] for path in paths]
        if not self.has_spoken and sum(int(own.split()[0]) for own in unread.values()) > WORTH_A_WORD_BYTES:
            print("Reading the new and changed files, to know them by their content.", file=sys.stderr)
            self.has_spoken = True
        with ThreadPoolExecutor() as pool:
            for (path, own), content in zip(unread.items(), pool.map(readable_digest, unread), strict=True):
                self.known[path] = [own if content and is_settled(own, stamped_ns) else "", content]
        self.has_news = True
        if self.has_spoken and self.path.parents[1].is_dir() and time.monotonic() - self.saved_at > SAVE_EVERY_S:
            self.save()  # An interrupted run then need not read it all again.
        return [self.known[path][1] for path in paths]

    def save(self) -> None:
        if self.has_news:
            write_json({"files": self.known}, self.path)
            self.has_news, self.saved_at = False, time.monotonic()


def readable_digest(path: str) -> str:
    file = Path(path)
    return file_digest(file) if os.access(path, os.R_OK) and file.is_file() else ""
