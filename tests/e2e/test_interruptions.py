"""Runs that are killed, interrupted or cannot write."""

import resource
import shutil

import pytest

from helpers.damage import zero_part
from helpers.killing import kill_when
from helpers.midi import header, off, on, track
from helpers.project import Project
from piano2pop.store import runs
from piano2pop.store.files import read_json

pytestmark = pytest.mark.slow


def test_a_killed_run_goes_on_and_gives_the_same_manifests_and_weights(tmp_path, finished):
    project = Project.create(tmp_path, systems={"base": None, "fst": None})
    assert kill_when(project, lambda: any(project.results.glob("cache/transcribe/*/*")), "train")
    kept = project.cached()
    assert kill_when(project, lambda: any(project.results.glob("runs/*/*/songs.parquet")), "train")
    project.subprocess.run("train", "--cores", "2")
    assert kept.items() <= project.cached().items()
    assert project.manifests()["segments.parquet"] == finished.manifests()["segments.parquet"]
    assert len(project.weights()) == 1
    assert project.weights().items() < finished.weights().items()


def test_training_resumes_after_a_kill_and_never_under_other_settings(project):
    project.configure(systems={"base": None, "fst": None}, training={"steps": 80}, checkpoint_every_s=0.1)
    assert kill_when(project, lambda: any(project.results.glob("runs/*/*/checkpoint.pt")), "train", "--cores", "2")
    (checkpoint,) = project.results.glob("runs/*/*/checkpoint.pt")
    saved = checkpoint.read_bytes()
    assert "Resuming" not in project.run("train", "--config", "training={steps: 5}")
    assert checkpoint.read_bytes() == saved
    zero_part(checkpoint)
    assert f"{checkpoint.relative_to(project.folder)} is damaged" in project.run("train", fails=True)
    checkpoint.write_bytes(saved)
    assert "Resuming at step" in project.run("train")
    resumed = project.weights()
    assert len(resumed) == 5
    shutil.rmtree(checkpoint.parent)
    project.run("train")
    assert project.weights() == resumed


def test_a_failed_write_fails_the_job_and_is_never_cached(tmp_path, finished):
    project = Project.create(tmp_path)
    output = project.subprocess.run(
        "manifests", fails=True, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30000, -1))
    )
    assert "File too large" in output
    assert not list(project.results.glob("cache/separate/*/*"))
    project.run("manifests")
    assert project.manifests() == finished.manifests()


def test_a_repair_that_is_interrupted_is_taken_up_again(project, finished):
    lost = min(project.results.glob("stems/*/bass.flac"))
    saved = lost.read_bytes()
    lost.unlink()
    shutil.rmtree(project.results / "logs")
    assert kill_when(project, lambda: project.job_logs("separate"), "stems", ctrl_c=True)
    project.subprocess.run("stems")
    assert lost.read_bytes() == saved


def test_code_can_be_accepted_after_its_redo_was_started_and_stopped(project, finished, tmp_path):
    path = project.own_checkout(tmp_path / "checkout") / "analysis/stems.py"
    path.write_text(path.read_text() + "REFACTORED = True\n")
    before = project.cached()
    assert kill_when(project, lambda: project.cached() != before, "manifests")
    assert project.made_by("manifests", "--config", "accept=[separate, transcribe]") == {}
    assert project.manifests() == finished.manifests()


def test_a_run_goes_on_from_another_and_its_snapshot_is_used_before_it_ends(project):
    (first,) = project.results.glob("runs/fst/run-*")
    project.configure(snapshots=[3], samples={"every_steps": 2, "windows": 1})
    assert project.planned() == set()

    longer = {"steps": 100_000, "start_from": str(first.relative_to(project.folder))}
    project.configure(systems={"base": None, "rda": None}, segments={"min_notes": 12}, training=longer)
    assert kill_when(project, lambda: any(project.results.glob(f"runs/fst/*/step-3/{runs.WEIGHTS}")), "train")
    (snapshot,) = project.results.glob("runs/fst/*/step-3")
    second, pin = snapshot.parent, f"{snapshot.parent.name}/step-3"
    assert read_json(snapshot / runs.RUN)["upstream"]["separation"]["model"] == "helpers.cheap_separator"
    assert [runs.settings_of(project.results, "fst", run)["segments"]["min_notes"] for run in (first.name, pin)] == [
        24,
        12,
    ]

    project.configure(pin={"fst": pin})
    listed = project.command("runs", "fst")
    assert listed.count("\n") == 8
    assert (
        f"fst/{second.name}  unfinished; pinned at step-3; snapshots step-3\n"
        f"  segments.min_notes: 12\n  training.steps: 100000\n  training.start_from: fst/{first.name}\n"
    ) in listed
    assert "; latest\n  segments.min_notes: 24\n  training.steps: 4\n  training.start_from: null\n" in listed

    project.run()
    assert not (second / runs.WEIGHTS).exists()
    assert f"{pin} (pinned)" in (project.results / "reports/index.html").read_text()
    assert f"starting from the weights of fst/{first.name}" in (project.results / "reports/index.html").read_text()
    assert f"fst/{first.name}" in (project.results / "reports/tables/runs.csv").read_text()
    assert " & 3 & " in (project.results / "reports/tables/runs.tex").read_text()
    (project.folder / "demo.mid").write_bytes(header() + track((0, on(60)), (200, off(60))))
    assert "Wrote" in project.command("arrange", "demo.mid", "-o", "demo.wav", "--weights", snapshot)
