import shutil

import pytest
from filelock import FileLock

from helpers.damage import zero_part
from helpers.project import Project


@pytest.mark.slow
def test_deleted_and_cut_files_are_made_again(project, finished):
    min(project.results.glob("stems/*/bass.flac")).unlink()
    notes = max(project.results.glob("notes/*/full.parquet"))
    notes.write_bytes(notes.read_bytes()[:100])
    shutil.rmtree(min(project.results.glob("cache/latents/*/*")))
    min(project.results.glob("index/beats/*/*.json")).write_text("cut")
    project.configure(checkpoint_every_s=7)  # Another, harmless change must not hide the damage.
    assert "files lost (1)" in project.command("status")
    assert project.planned("stems") == {"separate", "stems"}
    assert "train_system:fst" in project.planned()  # It starts, finds its run finished, and trains nothing.
    assert project.made_by() == {"separate": 1, "transcribe": 1, "latents": 1}
    assert (project.manifests(), project.weights()) == (finished.manifests(), finished.weights())
    assert not [run for run in project.results.glob("runs/*/*") if len(list(run.glob("tensorboard/*"))) != 1]


def test_two_runs_do_not_share_a_folder(project):
    with FileLock(project.results / "locks/workflow.lock"):
        assert "Another run is using" in project.run("--config", "bootstrap={seed: 1}", fails=True)
        assert "Another run is using" in project.command("prune", "--delete", fails=True)


def test_unkept_stems_are_gone_and_come_back_only_when_asked_for(tmp_path, finished):
    project = Project.create(tmp_path, keep_stems=False)
    project.run("manifests")
    assert not list(project.results.rglob("*.flac"))
    assert project.manifests() == finished.manifests()
    assert project.planned("manifests") == set()
    project.configure(keep_stems=True)
    assert project.made_by("manifests") == {"separate": 6}
    project.configure(keep_stems=False)
    project.command("prune", "--delete")
    assert not list(project.results.rglob("cache/**/*.flac"))
    assert project.made_by("manifests") == {}


@pytest.mark.parametrize(
    ("pattern", "change", "target"),
    [
        ("cache/latents/*/*/latents.npy", {"training": {"seed": 1}}, "train"),
        ("cache/transcribe/*/*/baseline.parquet", {"segments": {"bars": 2}}, "manifests"),
    ],
)
def test_damage_that_keeps_a_files_size_is_named_when_it_is_read_and_then_mended(project, pattern, change, target):
    damaged = min(project.results.glob(pattern))
    whole = damaged.read_bytes()
    zero_part(damaged)
    project.configure(systems={"base": None, "rda": None}, **change)
    output = project.run(target, fails=True)
    assert f"{damaged.relative_to(project.folder)} is damaged" in output
    assert "Traceback" not in output
    assert len(project.weights()) == 3
    project.run(target)
    assert damaged.read_bytes() == whole


def test_a_damaged_record_or_index_is_mended(project, finished):
    record = min(project.results.glob("cache/beats/*/*/entry.json"))
    zero_part(record)
    for index in project.results.glob("index/beats/*/*.json"):
        zero_part(index, at=0.1)
    assert project.made_by("manifests") == {"beats": 1}
    assert project.manifests() == finished.manifests()

    index = min(project.results.glob("index/segments/*/*.json"))
    zero_part(index, at=0.9)  # Planning reads only its first line.
    project.configure(split={"min_validation": 1})
    assert f"{index.relative_to(project.folder)} is damaged" in project.run("manifests", fails=True)
    assert project.made_by("manifests") == {}


def test_damaged_weights_are_named(project):
    (weights,) = project.results.glob("runs/fst/*/weights.safetensors")
    zero_part(weights)
    assert f"{weights.name} is damaged" in project.command("arrange", "songs/song 0.wav", "-o", "a.wav", fails=True)
