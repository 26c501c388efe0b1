"""DataLoader workers, which training uses only on a GPU, survive a SIGTERM that is sent to the whole job."""

import subprocess
import sys

import pytest
import torch

TRAINING_SCRIPT = """
import os, signal, sys, time
from pathlib import Path

import torch

from piano2pop.config.load import load_config
from piano2pop.training import batch_loading
from piano2pop.training.trainable import Trainable
from piano2pop.training.trainer import Trainer


class Model(Trainable):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))

    def forward(self, inputs):
        return (self.weight * inputs).square().sum()


class Batches(torch.utils.data.Dataset):
    def __getitem__(self, step):
        assert torch.utils.data.get_worker_info() is not None
        return [torch.ones(1)]


def send_sigterm_at_step_5(board):
    if trainer.step == 5:
        os.killpg(0, signal.SIGTERM)
        time.sleep(0.2)  # A terminated worker raises from the SIGCHLD handler during this interval.


if __name__ == "__main__":
    batch_loading.count_workers = lambda device, process_count: 2
    trainer = Trainer(Model(), load_config({"preset": "offline"}).performer_training, Path(sys.argv[1]))
    trainer.watchers.append(send_sigterm_at_step_5)
    trainer.fit(Batches(), [], 1000, 1e9)
"""


@pytest.mark.slow
def test_sigterm_to_process_group_saves_checkpoint(tmp_path):
    (tmp_path / "train.py").write_text(TRAINING_SCRIPT)
    command = [sys.executable, tmp_path / "train.py", tmp_path]
    process = subprocess.run(command, capture_output=True, text=True, process_group=0, timeout=300)
    assert "Training was stopped at step 6" in process.stderr
    assert "DataLoader worker" not in process.stderr
    assert torch.load(tmp_path / "checkpoint.pt")["step"] == 6
