import io
import json
import tarfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from piano2pop.audio.flac import read_flac, write_flac
from piano2pop.engine.index import Header, content_of, read_entries, write_index
from piano2pop.errors import BadSong, InputError
from piano2pop.store import progress
from piano2pop.store.cache import Cache, Entry
from piano2pop.store.files import read_json, read_table, replacing, write_table
from piano2pop.store.ownership import publish


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path, "stage")


@dataclass
class Counted:
    count: int


def writes(folder):
    (folder / "notes").write_text("0123456789")
    return Counted(3)


def fails(error):
    def make(folder):
        (folder / "half").write_text("0")
        raise error

    return make


def test_an_entry_is_found_whatever_the_song_is_called(cache):
    cache.make("first name", "abcd", writes)
    entry = cache.find("second name", "abcd")
    assert (entry.song_id, entry.facts_as(Counted), entry.sizes) == ("second name", Counted(3), {"notes": 10})


def test_a_bad_song_is_remembered(cache):
    cache.make("song", "abcd", fails(BadSong("silent: nothing")))
    assert cache.find("song", "abcd").reason == "silent: nothing"
    assert [path.name for path in cache.folder("abcd").iterdir()] == ["entry.json"]


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), MemoryError(), RuntimeError("CUDA")])
def test_any_other_failure_is_raised_and_leaves_nothing(cache, error):
    with pytest.raises(type(error)):
        cache.make("song", "abcd", fails(error))
    assert not list(cache.folder("abcd").parent.iterdir())
    assert cache.make("song", "abcd", writes).ok


@pytest.mark.parametrize("name", ["notes", "entry.json"])
@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:4])])
def test_a_deleted_or_cut_file_is_made_again(cache, name, damage):
    damage(cache.make("song", "abcd", writes).folder / name)
    assert cache.find("song", "abcd") is None
    assert cache.make("song", "abcd", writes).file("notes").read_text() == "0123456789"


def test_of_two_jobs_on_one_key_the_first_to_finish_stands(cache):
    def slow(folder):
        cache.make("copy", "abcd", writes)
        return Counted(4)

    assert cache.make("song", "abcd", slow).stored == {"count": 3}


def test_an_index_round_trips(cache, tmp_path):
    entries = [cache.make("song", "abcd", writes), Entry("other", folder=cache.folder(""), reason="empty: no bytes")]
    write_index(Header("stage", content_of(entries), [], {}, {}, []), entries, tmp_path / "index.json")
    assert read_entries(tmp_path, "index.json") == entries


NAMES = st.sampled_from(["a", "b", "c/d", "c/e"])
TEXTS = st.sampled_from(["one", "two", "three"])


@settings(max_examples=40)
@given(st.lists(st.dictionaries(NAMES, TEXTS) | st.tuples(NAMES, st.uuids().map(str)), max_size=8))
def test_publishing_shows_the_last_files_and_loses_none_of_the_users(tmp_path_factory, steps):
    """A step either publishes some texts under their names, or is the user, writing a file of their own."""
    results, sources = tmp_path_factory.mktemp("results"), tmp_path_factory.mktemp("sources")
    users = {}  # Each text of the user's, by the file that it is in.
    for step in steps:
        if isinstance(step, tuple):
            (path := results / "shown" / step[0]).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(step[1])
            users[path.stat().st_ino] = step[1]
            continue
        for text in step.values():
            (sources / text).write_text(text)
        publish(results, "shown", {f"shown/{name}": sources / text for name, text in step.items()}, {})
        shown = {
            str(p.relative_to(results / "shown")): p.read_text() for p in results.glob("shown/**/*") if p.is_file()
        }
        assert {name: text for name, text in shown.items() if text not in users.values()} == step
        assert set(users.values()) <= {path.read_text() for path in results.rglob("*") if path.is_file()}


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError), replacing(tmp_path / "file") as partial:
        partial.write_text("half")
        raise OSError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_files_carry_their_format_and_a_newer_one_is_refused(tmp_path):
    table = pa.table({"a": [1]})
    write_table(table, tmp_path / "now")
    assert pq.read_schema(tmp_path / "now").metadata == {b"piano2pop.format": b"1"}
    pq.write_table(table.replace_schema_metadata({"piano2pop.format": "2"}), tmp_path / "table")
    (tmp_path / "json").write_text(json.dumps({"piano2pop.format": 2}))
    for read, name in ((read_table, "table"), (read_json, "json")):
        with pytest.raises(InputError, match="newer Piano2Pop"):
            read(tmp_path / name)


def test_the_time_left_follows_the_pace_since_a_job_resumed(tmp_path, monkeypatch):
    clock_s = iter([1000, 1000, 1020])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock_s)))
    monkeypatch.setenv(progress.FILE_VARIABLE, str(tmp_path / "progress"))
    progress.Progress(600, 1000, "steps").reach(700)
    record = read_json(tmp_path / "progress")
    assert progress.time_left(record["total"] - record["done"], record["per_s"]) == ", about 0:01:00 left"


def test_a_window_is_encoded_to_the_very_bytes_of_the_first_release(tmp_path):
    """Their digests are in the names that an outside system's outputs must have."""
    with tarfile.open(Path(__file__).parents[2] / "data/format_1.tar.xz") as archive:
        name = next(name for name in archive.getnames() if "cache/references" in name and name.endswith(".flac"))
        stored = archive.extractfile(name).read()
    write_flac(tmp_path / "again.flac", *read_flac(io.BytesIO(stored)))
    assert (tmp_path / "again.flac").read_bytes() == stored
