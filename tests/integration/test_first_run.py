"""What stops a first run, or is said, before days are spent."""

import numpy as np
import pandas as pd
import pytest
import torch

from helpers.project import SubprocessProject

without_a_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a torch that can use no GPU")


@pytest.mark.system
@without_a_gpu
def test_the_rehearsal_comes_before_any_song_is_separated(tmp_path, tiny):
    project = SubprocessProject.create(
        tmp_path, songs=3, shards=1, preset="pretrained", models=tiny[0], self_check=True
    )
    project.configure(
        skip_checks=["separation", "transcription", "beats", "latents", "arranger"], vocals={"remove": False}
    )
    project.configure(systems={"base": None, "rda": None}, training={"window_s": 2, "max_window_s": 2})
    assert "no GPU to fine-tune ace_step on" in project.run("train", "--keep-going", fails=True)
    assert not (project.results / "cache/separate").exists()
    assert "rehearse_training:check" not in project.planned("manifests")

    output = project.run("train", "--config", "device=cpu")
    assert output.index("Training fits on the CPU") < output.index("separate: ")
    assert len(project.weights()) == 1


@pytest.mark.system
@without_a_gpu
def test_a_gpu_that_torch_cannot_use_stops_a_job_unless_the_preset_falls_back(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    project = SubprocessProject.create(tmp_path, songs=2, shards=1, separation={"model": "htdemucs_mini"})
    assert "Error: torch cannot use the GPU: " in project.run("stems", "--config", "cpu_fallback=false", fails=True)
    assert project.run("stems").count("Running on the CPU, since torch cannot use the GPU") == 1
    assert len(list(project.results.glob("stems/[!.]*"))) == 2


def test_a_song_with_an_outlying_latent_is_named_and_not_trained_on(project):
    songs = project.table("manifests/songs")
    peaks = [np.abs(np.load(path)).max() for path in project.results.glob("cache/latents/??/*/latents.npy")]
    limit = float(np.median(peaks))
    project.configure(systems={"base": None, "rda": None}, training={"max_latent": limit})
    line = project.run("train").partition("training.max_latent")[2].splitlines()[0]
    named = {name for name in songs["name"] if name in line}
    assert len(named) == sum(peak > limit for peak in peaks) > 0
    latest = max(project.results.glob("runs/fst/*/songs.parquet"), key=lambda path: path.stat().st_mtime)
    assert set(pd.read_parquet(latest)["name"]) == set(songs.query("split == 'train'")["name"]) - named
