"""`--sdm conda`, which creates the environment of envs/piano2pop.yaml and runs every job in it."""

import shutil
from pathlib import Path

import pytest

from helpers.project import SubprocessProject

pytestmark = [pytest.mark.system, pytest.mark.skipif(not shutil.which("conda"), reason="conda is not on PATH")]
# Snakemake unsets PYTHONPATH in a conda environment, so the cheap back ends cannot be imported there.
RECORDING_PLUGIN = """
from pathlib import Path

import torch

from piano2pop import plugin
from piano2pop.analysis.mini_beats.tracker import load


@plugin.backend("beats")
def record_torch_path(settings, models):
    Path("torch_path.txt").write_text(torch.__file__)
    return load(settings, models)
"""


def test_torch_jobs_run_in_conda_environment(tmp_path):
    (tmp_path / "recording.py").write_text(RECORDING_PLUGIN)
    project = SubprocessProject.create(tmp_path, songs=2, plugins="recording.py", beats={"model": "record_torch_path"})
    project.configure(separation={"model": "htdemucs_mini"}, transcription={"model": "basic_pitch"})
    project.run("manifests", "--sdm", "conda")
    assert Path((tmp_path / "torch_path.txt").read_text()).is_relative_to(tmp_path / ".snakemake/conda")
    assert project.table("manifests/songs")["status"].tolist() == ["ok", "ok"]
    assert len(list(project.results.glob("stems/*/bass.flac"))) == 2
    assert "Nothing to be done" in project.run("manifests", "--sdm", "conda")
