"""The models and the pretrained workflow on a device that refuses what CUDA refuses. helpers/stand_in_gpu.py has it."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import yaml

from helpers.audio import write_clip
from helpers.project import REPOSITORY, SubprocessProject
from piano2pop.arranger.technique import Technique
from piano2pop.evaluation.excerpts import render_piano
from piano2pop.evaluation.self_checks import TUNE

pytestmark = pytest.mark.system
FOLDERS = [REPOSITORY / folder for folder in ("workflow_scripts", "tests", "tests/helpers/stand_in")]
ON_THE_STAND_IN = {"PYTHONPATH": os.pathsep.join(map(str, FOLDERS))}
# Between them, these run each model that the workflow below does not.
OF_MODELS = [
    "tests/unit/arranger/test_checkpoints.py::test_its_velocity_is_that_of_an_independent_forward_pass",
    "tests/unit/arranger/test_ace_step.py::test_fine_tuning_moves_only_what_it_should_and_reloads",
    "tests/unit/models/test_models.py::test_the_offline_models_pass_their_self_checks",
    "tests/unit/models/test_models.py::test_muscriptor_takes_its_windows_in_batches",
    "tests/unit/models/test_models.py::test_a_random_ace_step_fails_its_self_check",
    "tests/unit/arranger/test_techniques.py::test_each_technique_gives_the_plain_steps_gradients[arranger0]",
    "tests/unit/training/test_training.py::test_a_run_stopped_at_its_time_limit_ends_as_an_unbroken_one",
    "tests/unit/training/test_training.py::test_a_loss_spike_moves_no_weight_and_names_its_song_even_after_a_resume",
]
MISTAKES = """
import pytest, torch
from piano2pop.hardware import best_device

ours = torch.arange(3.0).to(best_device())
assert (ours[torch.tensor([2, 1])] * torch.tensor(2.0)).cpu().numpy().tolist() == [4, 2]
with pytest.raises(RuntimeError, match="same device"):
    ours + torch.ones(3)
with pytest.raises(RuntimeError, match="same device"):
    torch.nn.Linear(3, 1)(ours)
with pytest.raises(RuntimeError, match="same device"):
    torch.ones(3)[ours.long()]
with pytest.raises(RuntimeError, match="generator"):
    torch.randn(3, device=ours.device, generator=torch.Generator())
with pytest.raises((RuntimeError, TypeError)):
    ours.numpy()
"""


def python(*arguments):
    environment = os.environ | ON_THE_STAND_IN
    done = subprocess.run([sys.executable, *arguments], cwd=REPOSITORY, env=environment, capture_output=True, text=True)
    return done.returncode, (done.stdout + done.stderr)[-6000:]


def test_it_refuses_what_cuda_refuses():
    status, output = python("-c", MISTAKES)
    assert status == 0, output


def test_its_precision_does_not_follow_the_processors():
    code = (
        "import torch; from piano2pop.hardware import best_device, choose_dtype;"
        "torch.cpu._is_avx512_bf16_supported = lambda: True;"
        "assert choose_dtype('auto', best_device()) == torch.float32"
    )
    status, output = python("-c", code)
    assert status == 0, output


def test_the_models_pass_their_tests_on_it(tmp_path):
    status, output = python("-m", "pytest", "-q", "-m", "", "--tb=short", "--basetemp", tmp_path, *OF_MODELS)
    assert status == 0, output


class OnTheStandIn(SubprocessProject):
    @property
    def environment(self):
        own = {"STAND_IN_RECORD": str(self.folder / "jobs.txt"), "CUDA_VISIBLE_DEVICES": f"stand-in-{os.getpid()}"}
        return os.environ | ON_THE_STAND_IN | own


def test_the_pretrained_workflow_runs_every_model_on_it(tmp_path, tiny):
    for number in range(2):
        write_clip(tmp_path / "songs" / f"{number}.wav", number, rate=22050)
    (tmp_path / "pianos").mkdir()
    soundfile.write(tmp_path / "pianos/0.flac", render_piano(TUNE, 6, 44100), 44100)
    (tmp_path / "split.csv").write_text("song,split\n0,validation\n")
    settings = {
        "corpus": "songs",
        "pianos": "pianos",
        "shards": 1,
        "models": tiny[0],
        # Random weights would fail these. The rehearsal is left in.
        "skip_checks": ["separation", "transcription", "beats", "piano_recordings", "latents", "arranger", "embedding"],
        "split": {"table": "split.csv"},
        "pairs": {"aligned": True},
        "systems": {"base": None, "fst": None, "rda": None},
        "separation": {"precision": "float32"},
        "arranger": {"encoder_width": 8},
        "training": {"steps": 3, "batch": 2, "window_s": 2, "max_window_s": 2, "precision": "float32"},
        "validation": {"windows": 1},
        "sampling": {"steps": 2},
        "windows": {"per_song": 2, "length_s": 4},
        "bootstrap": {"draws": 100},
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
    project = OnTheStandIn(tmp_path)
    output = project.run("train")
    assert output.index("Training fits on") < output.index("separate: ")
    project.run("generate", "results/measures/pico.parquet")
    assert np.isfinite(np.stack(project.table("measures/pico")["production"])).all()
    assert not any("fewer songs at once" in log.read_text() for log in project.results.glob("logs/*/*.log"))
    stages = set(re.findall(r"index/(\w+)/", (tmp_path / "jobs.txt").read_text()))
    assert stages == {
        "rehearse", "separate", "transcribe", "beats", "lead_sheets", "cover", "latents", "train", "references",
        "generate", "baseline", "measure",
    }  # fmt: skip


def test_the_rehearsal_tunes_the_step_on_it_and_passes_over_what_fails(tmp_path, tiny):
    """It has no CUDA graphs, so that candidate really fails. The others are set, since each trial takes a while."""
    write_clip(tmp_path / "songs/0.wav", 0, rate=22050)
    settings = {
        "corpus": "songs",
        "models": tiny[0],
        "arranger": {"encoder_width": 8},
        "training": {"steps": 10_000, "batch": 2, "window_s": 2, "max_window_s": 2, "precision": "float32"},
        "gradient_checkpointing": False,
        "attention_kernel": "default",
        "compile_blocks": False,
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
    project = OnTheStandIn(tmp_path)
    output = project.run("rehearse")
    log = "".join(path.read_text() for path in project.results.glob("logs/rehearse/*.log"))
    assert re.search("(Kept|Nothing is gained by) share_prompt: true", log)
    assert "Passed over cuda_graphs: true" in log
    (stored,) = project.results.glob("tuning/*.json")
    chosen = Technique(**json.loads(stored.read_text())["technique"])
    assert not chosen.cuda_graphs
    assert f"Its step has {chosen}." in " ".join(output.split())
