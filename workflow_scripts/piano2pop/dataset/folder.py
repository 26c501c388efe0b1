"""A folder of data: a results folder, or an export.

Both have manifests/, whose tables name the other files by relative paths. In an export, the files under `notes/` are
the members of notes.zip, and so on. They are not compressed again, so each is read where it lies in its archive.
"""

import io
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from piano2pop.errors import InputError
from piano2pop.store.cache import RECORD
from piano2pop.store.files import file_digest, read_record, read_table
from piano2pop.store.stamps import VerificationCache

KINDS = ("notes", "beats", "latents", "audio")
# It ends with the lengths of the two fields that stand before a member's bytes.
MEMBER_HEADER = struct.Struct("<26xHH")
# A .npy file starts with this, which ends with the length of the rest of its header.
ARRAY_HEADER = struct.Struct("<8xH")


def manifest_path(root: Path, name: str) -> Path:
    return root / "manifests" / f"{name}.parquet"


def archive_path(root: Path, kind: str) -> Path:
    return root / f"{kind}.zip"


def beats_name(song_id: str) -> str:
    return f"beats/{song_id}/beats.parquet"


class Member(NamedTuple):
    archive: Path
    offset: int  # That of its header, in bytes.
    size: int
    crc: int


class Folder:
    """It verifies a file before reading it. It keeps no file open, so it can be forked or pickled for a worker."""

    def __init__(self, path: str | Path) -> None:
        """`path` may also be a project's folder, which holds results/."""
        given = Path(path).expanduser().absolute()
        roots = [root for root in (given, given / "results") if manifest_path(root, "songs").is_file()]
        if not roots:
            raise InputError(f"{given} holds no manifests. Give an export, or run the target `manifests` first.")
        self.root = roots[0]
        self._archives = [archive for kind in KINDS if (archive := archive_path(self.root, kind)).exists()]
        self.is_export = bool(self._archives)
        self._members: dict[str, Member] | None = None
        self.verified = VerificationCache()

    def members(self) -> dict[str, Member]:
        """The files in an export's archives, by name. Listing them is slow, so it waits until one is needed."""
        if self._members is None:
            self._members = {name: member for archive in self._archives for name, member in _listed(archive).items()}
        return self._members

    def has_table(self, name: str) -> bool:
        return manifest_path(self.root, name).is_file()

    def table(self, name: str, *columns: str) -> pa.Table:
        if not self.has_table(name):
            raise InputError(f"There is no {manifest_path(self.root, name)}. {self._remedy()}")
        return read_table(manifest_path(self.root, name), columns or None)

    @contextmanager
    def _at_start_of(self, name: str) -> Iterator[tuple[io.FileIO, int]]:
        """A file that a table names, or the archive that holds it, open at its first byte; and its size."""
        member = self.members().get(name)
        path = member.archive if member else self.root / name
        try:
            with path.open("rb", buffering=0) as file:
                if member:
                    lengths = MEMBER_HEADER.unpack(os.pread(file.fileno(), MEMBER_HEADER.size, member.offset))
                    file.seek(member.offset + MEMBER_HEADER.size + sum(lengths))
                self.verified.verify_once(name, [path], partial(self._verify_content, name, file))
                yield file, member.size if member else os.fstat(file.fileno()).st_size
        except FileNotFoundError:
            raise InputError(f"{self.root} lacks {name}. {self._remedy()}") from None

    def _verify_content(self, name: str, file: io.FileIO) -> None:
        """Compare an archive member with its CRC, or a cached file with the digest in its entry's record."""
        path = self.root / name
        if member := self.members().get(name):
            if zlib.crc32(os.pread(file.fileno(), member.size, file.tell())) != member.crc:
                raise InputError(f"{member.archive} is damaged at {name}. Copy it again.")
        elif file_digest(path) != read_record(path.with_name(RECORD)).get("digests", {}).get(path.name):
            raise InputError(f"{path} is damaged or edited. Move it away and run again, and it is made anew.")

    def read(self, name: str) -> bytes:
        """The whole of a file. For a small one, this is quicker than mapping it."""
        with self._at_start_of(name) as (file, size):
            return file.read(size)

    def open(self, name: str) -> pa.BufferReader:
        """A file mapped into memory, so that only the parts that are used are read."""
        with self._at_start_of(name) as (file, size), pa.memory_map(file.name) as mapped:
            mapped.seek(file.tell())
            return pa.BufferReader(mapped.read_buffer(size))

    def rows(self, name: str, first: int, count: int) -> np.ndarray:
        """Some rows of the matrix in a .npy file, or fewer where it ends. NumPy itself reads only whole files."""
        with self._at_start_of(name) as (file, _):
            start = file.read(ARRAY_HEADER.size)
            (length, width), dtype = _array_form(start + file.read(*ARRAY_HEADER.unpack(start)))
            found = np.empty((max(min(count, length - first), 0), width), dtype)
            file.seek(first * width * dtype.itemsize, os.SEEK_CUR)
            if file.readinto(found.data) < found.nbytes:
                raise InputError(f"{self.root} has only part of {name}. {self._remedy()}")
        return found

    def _remedy(self) -> str:
        if self.is_export or not (self.root / "index").is_dir():
            return "Copy the whole export again."
        return "Run the workflow again, and it is made anew."


def _listed(archive: Path) -> dict[str, Member]:
    try:
        with zipfile.ZipFile(archive) as file:
            members = file.infolist()
    except zipfile.BadZipFile:
        raise InputError(f"{archive} is damaged or cut short. Copy it again.") from None
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise InputError(f"{archive} has been packed again with compression. Use the file that was exported.")
    return {own.filename: Member(archive, own.header_offset, own.file_size, own.CRC) for own in members}


@lru_cache(2**15)
def _array_form(header: bytes) -> tuple[tuple[int, ...], np.dtype]:
    """The shape and the type in a .npy file's header. Parsing it takes longer than reading a window does."""
    file = io.BytesIO(header)
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    return shape, dtype
