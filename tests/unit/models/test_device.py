"""The setting `device`, and the rehearsal. No test here needs a GPU: torch and nvidia-smi are told what to answer."""

import os

import pytest
import torch

from piano2pop.arranger import trials
from piano2pop.arranger.rehearsal import rehearse
from piano2pop.config.checks import checked_kinds, checks_training
from piano2pop.config.load import load_config
from piano2pop.errors import InputError
from piano2pop.hardware import best_device
from piano2pop.models.devices import DEVICE_VARIABLE, VISIBLE, choose_device
from piano2pop.store.recipe import Recipe
from piano2pop.training.trainer import Trainer


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Sets up a machine, with a GPU unless `driver` is None, and returns the config that it was given."""

    def set_up(driver=None, cuda=None, **settings):
        monkeypatch.setenv(DEVICE_VARIABLE, "")  # So that it is put back after the test.
        monkeypatch.setenv(VISIBLE, "" if driver is None else "0")
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {driver}\n" if driver else "#!/bin/sh\nexit 9\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        config = load_config({"preset": "pretrained"} | settings)
        choose_device(config)
        return config

    return set_up


@pytest.mark.parametrize(
    ("driver", "cuda", "message"),
    [
        ("580.65.06", None, "built without CUDA; install a build"),
        ("550.54.15", "13.0", "CUDA 13.0, which needs driver 580, and this machine has 550.54.15; update the driver"),
        ("", "13.0", "no NVIDIA driver answers"),
        ("550.54.15", "12.6", "CUDA 12.6 does not start on driver 550.54.15"),
    ],
)
def test_a_gpu_that_torch_cannot_use_stops_the_pretrained_models(machine, driver, cuda, message):
    machine(driver, cuda)
    with pytest.raises(InputError, match=f"{message}.*device: cpu"):
        best_device()


def test_a_card_that_the_build_has_no_kernels_for_is_named(machine, monkeypatch):
    def refusing(*arguments, **options):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    machine("580.65.06", "13.0")
    monkeypatch.setattr(torch, "ones", refusing)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Tesla V100")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 0))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90"])
    with pytest.raises(InputError, match=r"Tesla V100 needs kernels for sm_70, and torch .* has sm_75, sm_90"):
        best_device()


def test_the_demo_says_so_and_goes_on_and_cpu_says_nothing(machine, caplog):
    machine("550.54.15", "13.0", device="cpu")
    assert (best_device().type, caplog.messages) == ("cpu", [])
    machine("550.54.15", "13.0", preset="demo")
    assert best_device().type == "cpu"
    assert [line.partition(":")[0] for line in caplog.messages] == [
        "Running on the CPU, since torch cannot use the GPU"
    ]


def test_cuda_insists_on_a_gpu_and_auto_does_not(machine):
    machine()
    assert best_device().type == "cpu"
    machine(preset="demo", device="cuda")
    with pytest.raises(InputError, match="this job has no GPU"):
        best_device()


def test_one_self_check_can_be_turned_off_alone():
    every, fewer = (load_config({"preset": "pretrained", "skip_checks": skipped}) for skipped in ([], ["beats"]))
    assert set(checked_kinds(every)) ^ set(checked_kinds(fewer)) == {"beats"}
    assert checks_training(fewer)
    assert not checks_training(load_config({"preset": "pretrained", "skip_checks": ["training"]}))


def rehearsed(machine, models, folder, **settings):
    training = {"window_s": 1, "grow_by_s": 1, "max_window_s": 2}
    config = machine(results=models.parent, arranger={"encoder_width": 8}, training=training, **settings)
    return rehearse(config, Recipe.of("", config.arranger, config.latents, config.training), folder)


@pytest.fixture
def results(tiny_models, tmp_path, monkeypatch):
    monkeypatch.setattr(trials, "TIMED_STEPS", 1)
    (tmp_path / "models").symlink_to(tiny_models)
    return tmp_path / "models"


def test_fine_tuning_does_not_start_on_a_cpu_unless_asked(machine, results, tmp_path):
    with pytest.raises(InputError, match=r"no GPU to fine-tune ace_step on.*device: cpu"):
        rehearsed(machine, results, tmp_path)
    assert list(rehearsed(machine, results, tmp_path, device="cpu").paces) == [1, 2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fits", "advice"),
    [
        (lambda saves, adapts, batch: saves, "It does with gradient_checkpointing: true, which"),
        (lambda saves, adapts, batch: saves and batch < 2, "with training.batch: 1 and gradient_checkpointing: true"),
        (lambda saves, adapts, batch: adapts, "It does with preset: lora and"),
    ],
)
def test_a_rehearsal_that_runs_out_of_memory_names_what_fits(machine, results, tmp_path, monkeypatch, fits, advice):
    learn = Trainer.learn

    def on_a_small_card(self, batch):
        """Memory runs out only on the longest windows, and only once the optimiser has state for every weight."""
        transformer = self.model.backbone.transformer
        is_full = batch.roll.shape[2] == 50 and len(self.optimizer.state) == len(self.trained)
        adapts = any("lora" in name for name in self.model.trained())
        if is_full and not fits(transformer.gradient_checkpointing, adapts, len(batch.roll)):
            raise torch.OutOfMemoryError
        learn(self, batch)

    monkeypatch.setattr(Trainer, "learn", on_a_small_card)
    with pytest.raises(InputError, match=f"does not fit.*{advice}"):
        rehearsed(machine, results, tmp_path, device="cpu", gradient_checkpointing=False)
