"""A job's index: the one file that Snakemake knows of it, written when all its work is done.

Its first line is a header, which is all that planning reads. Its second line lists the job's entries.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from piano2pop.errors import InputError
from piano2pop.store.cache import Cache, Entry
from piano2pop.store.files import FORMAT_FIELD, check_format, digest, json_text, replacing

COLUMNS = ("song_id", "key", "reason", "stored", "sizes", "digests", "seconds")


@dataclass(frozen=True)
class Header:
    cache: str
    content: str  # The digest of the entries.
    read: list[str]  # The content of each index that the job read.
    sizes: dict[str, int]  # The job is done while these files, under results/, keep their size...
    digests: dict[str, str]  # ...and these keep their bytes.
    summary: list[str]  # Its lines at the end of a run.


def write_index(header: Header, entries: Sequence[Entry[Any]], path: Path) -> None:
    rows = [[getattr(entry, column) for column in COLUMNS] for entry in entries]
    with replacing(path) as partial:
        partial.write_text(f"{json_text(asdict(header))}\n{json.dumps(rows)}\n")


def content_of(entries: Sequence[Entry[Any]]) -> str:
    return digest([[entry.song_id, entry.key, entry.reason, entry.stored, entry.digests] for entry in entries])


def read_header(path: str | Path) -> Header | None:
    """The header of an index, or nothing if it is missing or damaged."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            values = json.loads(file.readline())
        version, header = values.pop(FORMAT_FIELD), Header(**values)
    except FileNotFoundError, IsADirectoryError, ValueError, KeyError, TypeError, AttributeError:
        return None
    check_format(version, Path(path))
    return header


def read_entries(results: Path, index: str, kind: Any = None) -> list[Entry[Any]]:
    """`index` is relative to `results`, which may have moved. `kind` is the dataclass of the entries' facts."""
    header = read_header(results / index)
    entries: list[Entry[Any]] = []
    if header:
        cache = Cache(results, header.cache)
        try:
            for row in json.loads((results / index).read_bytes().partition(b"\n")[2]):
                entries.append(Entry(**dict(zip(COLUMNS, row, strict=True)), folder=cache.folder(row[1]), kind=kind))
        except ValueError:
            header = None
    if not header or header.content != content_of(entries):
        (results / index).unlink(missing_ok=True)
        raise InputError(f"{results / index} is damaged or has gone. Run again, and it is made anew.")
    return entries
