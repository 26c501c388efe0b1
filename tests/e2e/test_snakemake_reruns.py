"""Snakemake runs the jobs that the planner finds due, and no others."""

import shutil
import subprocess
import sys

import pandas as pd
import pytest

from helpers.project import REPOSITORY, SubprocessProject, costly

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def snakemake_project(tmp_path_factory):
    """The project of `finished` with one of its systems, run by Snakemake. With two cores each job has one thread."""
    project = SubprocessProject.create(tmp_path_factory.mktemp("snakemake"), systems={"base": None, "fst": None})
    project.run("--cores", "2")
    return project


def test_snakemake_results_equal_in_process_results(snakemake_project, finished):
    """Each job has its own hash seed here, so this also detects a result that depends on a set's order."""
    assert len(snakemake_project.weights()) == 1
    assert snakemake_project.weights().items() < finished.weights().items()
    for name in ("songs.parquet", "transcriptions.parquet", "segments.parquet"):
        assert snakemake_project.manifests()[name] == finished.manifests()[name]
    for name in ("measures/rda", "measures/references"):
        pd.testing.assert_frame_equal(snakemake_project.table(name), finished.table(name))


def test_snakemake_dry_run_equals_plan_with_and_without_its_metadata(snakemake_project, tmp_path):
    project = snakemake_project.copy(tmp_path / "project")
    project.configure(transcription={"gate_db": -9})
    expected = project.planned()
    assert {"transcribe", "train_system:rda", "report"} < expected
    assert project.subprocess.planned() == expected
    shutil.rmtree(project.folder / ".snakemake")
    assert project.subprocess.planned() == expected


def test_a_moved_folder_a_fresh_checkout_and_comments_redo_nothing(snakemake_project, tmp_path):
    project = snakemake_project.copy(tmp_path / "moved project")
    package = project.own_checkout(tmp_path / "checkout")
    for path in package.rglob("*.py"):
        path.write_text(path.read_text().replace('"""', '"""Reworded. ', 1) + "\n# A comment.\n")
    assert "Nothing to be done" in project.subprocess.run()
    shutil.rmtree(project.folder / ".snakemake")
    assert "Nothing to be done" in project.subprocess.run()


def test_forcerun_recomputes_its_stage_and_what_follows_once(project, finished):
    assert project.subprocess.made_by("manifests", "--forcerun", "track_beats") == {"beats": 6, "segments": 6}
    assert project.manifests() == finished.manifests()
    assert project.subprocess.planned("manifests") == set()


def test_an_upgrade_redoes_only_the_stages_whose_results_change(project, tmp_path):
    package = project.own_checkout(tmp_path / "checkout")
    with (package / "notes/table.py").open("a") as file:  # Nearly every stage imports this.
        file.write("REFACTORED = True\n")
    assert "transcribe" in project.planned()
    for verdict in (["new", "write_report"], ["same", "all"]):
        tool = [sys.executable, REPOSITORY / "tools/record_versions.py", *verdict]
        subprocess.run(tool, env=project.environment, check=True, capture_output=True)
    assert costly(project.subprocess.planned()) == set()


def test_an_edit_to_a_plug_ins_helper_redoes_its_stage(project, tmp_path):
    folder = project.own_checkout(tmp_path / "checkout").parent / "mine"
    folder.mkdir()
    (folder / "tracker.py").write_text("from .parts import load\n")
    (folder / "parts.py").write_text((REPOSITORY / "tests/helpers/cheap_beats.py").read_text())
    project.configure(beats={"model": "mine.tracker"})
    project.subprocess.run("manifests")
    (folder / "parts.py").write_text((folder / "parts.py").read_text().replace("0.25", "0.50"))
    assert project.subprocess.made_by("manifests") == {"beats": 6, "segments": 6}
    assert project.table("manifests/songs")["tempo_bpm"].tolist() == [120] * 6
