"""Digests, and versioned files that appear whole or not at all."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from piano2pop.errors import InputError

FORMAT = 1
FORMAT_FIELD = "piano2pop.format"
PARTIAL = ".partial"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def partial_name(path: Path) -> Path:
    """A name beside `path` that no other job uses."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which becomes `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_name(path)
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_format(version: int, path: Path) -> None:
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, from a newer Piano2Pop; this one reads up to {FORMAT}.")


def json_text(values: dict[str, Any]) -> str:
    return json.dumps({FORMAT_FIELD: FORMAT} | values)


def write_json(values: dict[str, Any], path: Path) -> None:
    with replacing(path) as partial:
        partial.write_text(json_text(values))


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """A parser's error does not say which file it was reading."""
    try:
        yield
    except (ValueError, OSError) as error:
        error.add_note(f"The file is {path}")
        raise


def read_json(path: Path) -> dict[str, Any]:
    with _naming(path):
        values = json.loads(path.read_bytes())
    check_format(values.pop(FORMAT_FIELD), path)
    return values


def read_record(path: Path) -> dict[str, Any]:
    """One of the workflow's own JSON records. It is empty if the file is missing or damaged."""
    try:
        return read_json(path)
    except FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError, KeyError:
        return {}


def write_table(table: pa.Table, path: Path) -> None:
    with replacing(path) as partial:
        pq.write_table(table.replace_schema_metadata({FORMAT_FIELD: str(FORMAT)}), partial)


def read_table(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    # Reading ahead doubles the time for a song's notes.
    with _naming(path), pq.ParquetFile(path, pre_buffer=False) as file:
        table = file.read(columns, use_threads=False)
        check_format(int(file.metadata.metadata[FORMAT_FIELD.encode()]), path)
    return table
