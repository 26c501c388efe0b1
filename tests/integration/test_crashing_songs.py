"""A song that crashes its job is set aside, and a machine that fails sets nothing aside."""

import pytest

from helpers.audio import write_clip


@pytest.fixture
def fragile(project):
    """The project, with one more song, on which its beat tracker fails."""
    write_clip(project.folder / "songs/cursed.wav", 70, seconds=7)
    project.configure(beats={"model": "helpers.fragile_beats"}, systems={"base": None, "rda": None})
    return project


def reasons(project):
    return project.table("manifests/songs").query("reason != ''").set_index("name")["reason"].to_dict()


def test_a_song_that_raises_is_named_and_set_aside_until_it_is_tried_again(fragile, monkeypatch):
    monkeypatch.setenv("FRAGILE", "raises")
    assert "Set aside cursed-" in fragile.run("manifests")
    assert reasons(fragile) == {"cursed.wav": "crashed: in beats, IndexError: no such frame"}
    monkeypatch.delenv("FRAGILE")
    assert fragile.planned("manifests") == set()
    assert "cursed-" in fragile.command("retry")
    assert fragile.made_by("manifests") == {"beats": 1, "segments": 1}
    assert reasons(fragile) == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "cause"),
    [("is killed", "its process was killed by SIGKILL"), ("kills its job", "its job was killed 3 times")],
)
def test_a_song_that_gets_its_process_or_its_whole_job_killed_is_set_aside(fragile, monkeypatch, how, cause):
    monkeypatch.setenv("FRAGILE", how)
    fragile.subprocess.run("manifests", "--retries", "3" if how == "kills its job" else "0")
    assert reasons(fragile) == {"cursed.wav": f"crashed: in beats, {cause}"}
    assert not list(fragile.results.rglob("*.partial"))


def test_a_machine_that_fails_after_some_songs_have_passed_sets_none_aside(fragile, monkeypatch):
    (fragile.folder / "songs/cursed.wav").rename(fragile.folder / "songs/the last.wav")
    fragile.configure(shards=1)
    monkeypatch.setenv("FRAGILE", "the machine breaks")
    before = len(list(fragile.results.glob("cache/beats/*/*")))
    output = fragile.run("manifests", fails=True)
    assert "beats failed on the-last-" in output
    assert "the device has fallen off the bus" in output
    assert len(list(fragile.results.glob("cache/beats/*/*"))) == before + 6
    assert not (fragile.results / "crashes").exists()
    monkeypatch.delenv("FRAGILE")
    fragile.run("manifests")
    assert reasons(fragile) == {}
