"""The cache: one folder for each key, which holds a stage's files and a record of them."""

import errno
import shutil
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from piano2pop.errors import BadSong, InputError
from piano2pop.store.files import PARTIAL, file_digest, partial_name, read_record, write_json
from piano2pop.store.ownership import make_way, set_aside

RECORD = "entry.json"
adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True, slots=True)
class Entry[Facts]:
    """What one stage made of one song. A song that was skipped has a reason, and no files."""

    song_id: str
    key: str = ""
    folder: Path = Path()
    reason: str = ""
    stored: dict[str, Any] = field(default_factory=dict)  # The facts, as JSON holds them.
    sizes: dict[str, int] = field(default_factory=dict)  # Of each file, in bytes.
    digests: dict[str, str] = field(default_factory=dict)
    seconds: float = 0.0  # How long it took to make.
    kind: Any = None  # The dataclass that its reader takes the facts as.

    @property
    def ok(self) -> bool:
        return not self.reason

    @property
    def facts(self) -> Facts:
        return self.facts_as(self.kind)

    def facts_as[View](self, kind: type[View]) -> View:
        return adapter(kind).validate_python(self.stored)

    def file(self, name: str) -> Path:
        """The path to read a file from. A file that has changed is set aside, so that the next run makes it again."""
        path = self.folder / name
        if not path.is_file():
            raise InputError(f"{path} has gone. Run again, and it is made anew.")
        if file_digest(path) != self.digests[name]:
            place = set_aside(path, self.folder.parents[3])
            raise InputError(f"{path} is damaged or edited, and was moved to {place}. Run again, and it is made anew.")
        return path

    def file_if_any(self, name: str) -> Path | None:
        return self.file(name) if name in self.sizes else None


@dataclass(frozen=True)
class Cache:
    results: Path
    name: str

    def folder(self, key: str) -> Path:
        return self.results / "cache" / self.name / key[:2] / key

    def partials(self, key: str) -> set[Path]:
        """The unfinished folders of a key: one for each process that is making it, or was killed while it did."""
        return set(self.folder(key).parent.glob(f".{key}.*{PARTIAL}"))

    def find(self, song_id: str, key: str) -> Entry[Any] | None:
        """The entry under `key`, unless one of its files is missing or has another size."""
        folder = self.folder(key)
        record = read_record(folder / RECORD)
        try:
            entry: Entry[Any] = Entry(song_id, key, folder, stored=record.pop("facts"), **record)
            is_whole = all((folder / name).stat().st_size == size for name, size in entry.sizes.items())
        except KeyError, TypeError, FileNotFoundError:
            return None
        return entry if is_whole else None

    def make(self, song_id: str, key: str, fill: Callable[[Path], Any], *, anew: bool = False) -> Entry[Any]:
        """`fill` writes into an empty folder, and returns its facts as a dataclass, or nothing.

        Only BadSong is remembered as a result. Any other failure leaves nothing.
        """
        folder = self.folder(key)
        partial = partial_name(folder)
        partial.mkdir(parents=True)
        try:
            started = time.perf_counter()
            try:
                made, reason = fill(partial), ""
                names = sorted(path.relative_to(partial).as_posix() for path in partial.rglob("*") if path.is_file())
            except BadSong as error:
                made, reason, names = None, str(error), []
                shutil.rmtree(partial)
            facts = asdict(made) if made else {}
            sizes = {name: (partial / name).stat().st_size for name in names}
            digests = {name: file_digest(partial / name) for name in names}
            seconds = time.perf_counter() - started
            record = {"reason": reason, "facts": facts, "sizes": sizes, "digests": digests, "seconds": seconds}
            write_json(record, partial / RECORD)
            # A copy of the song in another shard has the same key, and its job may finish first.
            if not anew and (theirs := self.find(song_id, key)):
                return theirs
            self._move_in(partial, folder, digests)
            return Entry(song_id, key, folder, reason, facts, sizes, digests, seconds)
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    def _move_in(self, partial: Path, folder: Path, digests: dict[str, str]) -> None:
        """A folder that is there already may hold the user's edits and copies, so it is mended file by file."""
        try:
            partial.rename(folder)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            recorded = read_record(folder / RECORD).get("digests", {})
            (folder / RECORD).unlink(missing_ok=True)
            for name, new in digests.items():
                make_way(folder / name, [recorded.get(name, new), new], self.results)
            for name in (*digests, RECORD):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (partial / name).replace(folder / name)
