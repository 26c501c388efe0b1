"""No clock, copy, kill or edit makes an old result pass as a new one."""

import os
import shutil
import time
from pathlib import Path

import pytest

from helpers.audio import write_clip
from helpers.history import assert_ends_as_a_clean_run
from helpers.killing import kill_when
from helpers.project import Project


def segments_per_song(project):
    """A clip has six bars."""
    return project.table("manifests/segments")["segment"].nunique()


@pytest.mark.slow
def test_a_random_history_ends_with_the_manifests_of_a_clean_run_and_all_the_users_files(tmp_path):
    assert_ends_as_a_clean_run(tmp_path, seed=0, steps=16)


@pytest.mark.slow
def test_a_copy_of_an_interrupted_run_is_not_taken_for_a_finished_one(project, tmp_path):
    project.configure(segments={"bars": 2})
    before = project.job_logs("segments")
    assert kill_when(project, lambda: project.job_logs("segments") - before, "manifests", ctrl_c=True)
    assert segments_per_song(project) == 2
    shutil.copytree(project.folder, tmp_path / "copy", symlinks=True, copy_function=shutil.copy)
    copy = Project(tmp_path / "copy")
    copy.subprocess.run("manifests")
    assert segments_per_song(copy) == 3


@pytest.mark.slow
def test_results_dated_an_hour_ahead_follow_each_change_of_a_setting(project):
    for bars, segments in ((2, 3), (4, 2)):
        for path in project.results.rglob("*"):
            os.utime(path, (0, time.time() + 3600))
        project.configure(segments={"bars": bars})
        project.subprocess.run("manifests")
        assert "Nothing to be done" in project.subprocess.run("manifests")
        assert segments_per_song(project) == segments


@pytest.mark.slow
def test_a_touched_song_redoes_nothing_and_one_replaced_under_its_old_size_and_time_is_seen(project):
    song = project.folder / "songs/song 0.wav"
    song.touch()
    time.sleep(2.1)  # Until then, its digest is not remembered.
    assert "Nothing to be done" in project.subprocess.run()
    before = song.stat()
    os.utime(write_clip(song, 99), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert song.stat().st_size == before.st_size
    assert project.made_by("stems") == {"ingest": 1, "separate": 1}


@pytest.mark.slow
def test_code_that_is_edited_during_a_run_files_nothing(project, finished, tmp_path):
    module = project.own_checkout(tmp_path / "checkout") / "draws/segments.py"
    original, orders = module.read_text(), set(project.results.glob("index/segments/*/order"))

    def edit_once_planned():
        if set(project.results.glob("index/segments/*/order")) - orders:
            module.write_text(original + "segment_bounds = lambda *_: np.array([0.0, 6.0])\n")
        return False

    project.configure(transcription={"gate_db": -41})
    kill_when(project, edit_once_planned, "manifests")
    assert "segments.py was edited after the run began" in "".join(map(Path.read_text, project.job_logs("segments")))
    module.write_text(original)
    assert project.made_by("manifests")["segments"] == 6
    assert project.manifests()["segments.parquet"] == finished.manifests()["segments.parquet"]


@pytest.mark.slow
def test_a_published_file_can_be_the_target(project):
    project.configure(segments={"bars": 2})
    project.subprocess.run("results/manifests/segments.parquet")
    assert segments_per_song(project) == 3
    assert "Nothing to be done" in project.subprocess.run("results/manifests/segments.parquet")
