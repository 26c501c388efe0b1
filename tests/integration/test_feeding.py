"""A job that holds a GPU has several songs in flight. The GPU here is only a name, since the back ends need none."""

import uuid

import pytest

from helpers.audio import write_clip
from helpers.killing import kill_when
from piano2pop.store.files import file_digest


@pytest.fixture
def fed(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", f"GPU-{uuid.uuid4()}")
    project.configure(separation={"model": "helpers.crowded_separator"})
    return project


def contents(project, folder):
    files = [path for song in (project.results / folder).iterdir() for path in song.iterdir()]
    return {path.parts[-2:]: file_digest(path) for path in files if path.name != "entry.json"}


def test_stems_and_notes_equal_those_made_one_song_at_a_time(fed, finished):
    assert fed.made_by("stems", "transcriptions") == {"separate": 6, "transcribe": 6}
    assert (fed.folder / "met").exists()
    for folder in ("stems", "notes"):
        assert len(contents(fed, folder)) == 30
        assert contents(fed, folder) == contents(finished, folder)


def test_only_the_song_that_raises_is_set_aside(fed, monkeypatch):
    write_clip(fed.folder / "songs/cursed.wav", 70, seconds=7)
    monkeypatch.setenv("CROWDED", "one song raises")
    output = fed.run("stems")
    assert output.count("Set aside ") == 1
    assert "Set aside cursed-" in output
    assert len(contents(fed, "stems")) == 30


def test_songs_that_do_not_fit_together_are_made_with_fewer_at_once(fed, monkeypatch):
    monkeypatch.setenv("CROWDED", "fits one song")
    assert fed.made_by("stems") == {"separate": 6}
    assert any("fewer songs at once" in log.read_text() for log in fed.job_logs("separate"))
    assert not (fed.results / "crashes").exists()


@pytest.mark.slow
def test_a_kill_loses_only_the_song_in_flight(fed, monkeypatch):
    write_clip(fed.folder / "songs/cursed.wav", 70, seconds=7)  # It is the first to begin.
    monkeypatch.setenv("CROWDED", "one song hangs")
    assert kill_when(fed, lambda: len(list(fed.results.glob("cache/separate/*/[!.]*"))) == 6 + 6, "stems")
    monkeypatch.delenv("CROWDED")
    assert fed.made_by("stems") == {"separate": 1}
