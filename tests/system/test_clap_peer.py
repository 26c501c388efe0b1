"""Our CLAP embedding against laion-clap's. That needs NumPy 1 and torchvision, and so an environment of its own."""

import os
import subprocess

import numpy as np
import pytest

from piano2pop.analysis.clap import CHECKPOINT, Clap
from piano2pop.audio.decode import mono

PYTHON = os.environ.get("LAION_CLAP_PYTHON")
pytestmark = [pytest.mark.system, pytest.mark.skipif(not PYTHON, reason="LAION_CLAP_PYTHON is not set")]
# The full-size audio tower with random weights. The text side plays no part, and is kept from downloading.
PEER = """
import sys
from unittest import mock
import numpy as np, torch, transformers
for name in ("BertTokenizer", "RobertaTokenizer", "BartTokenizer"):
    getattr(transformers, name).from_pretrained = mock.Mock()
small = transformers.RobertaConfig(num_hidden_layers=1, vocab_size=9)
transformers.RobertaModel.from_pretrained = lambda name: transformers.RobertaModel(small)
import laion_clap

torch.manual_seed(0)
clap = laion_clap.CLAP_Module(enable_fusion=False, amodel="HTSAT-base", device="cpu")
with torch.no_grad():
    for name, tensor in clap.model.audio_branch.named_parameters():
        if tensor.requires_grad:
            tensor += 0.05 * torch.randn_like(tensor)
    clap.model.audio_branch.bn0.running_mean.uniform_(-40, -20)
    clap.model.audio_branch.bn0.running_var.uniform_(100, 300)
    state = {f"module.{name}": tensor for name, tensor in clap.model.state_dict().items()}
    torch.save({"epoch": 15, "score": np.float64(0.9), "state_dict": state}, sys.argv[1])
    sounds = [torch.from_numpy(sound) for sound in np.load("sounds.npz").values()]
    np.save("theirs.npy", clap.get_audio_embedding_from_data(sounds, use_tensor=True).numpy())
"""


def test_embeddings_equal_laion_claps(tmp_path, composition):
    noise = np.random.default_rng(0).standard_normal(480_000, np.float32) / 10
    band = mono(composition.render(48000))
    sounds = [noise, np.resize(band, 480_000), band[:190_000]]
    np.savez(tmp_path / "sounds.npz", *sounds)
    subprocess.run([PYTHON, "-c", PEER, CHECKPOINT], cwd=tmp_path, check=True)
    ours, theirs = list(map(Clap(tmp_path / CHECKPOINT).production, sounds)), np.load(tmp_path / "theirs.npy")
    print(f"differ by {np.abs(ours - theirs).max():.1e}; between sounds {np.abs(theirs[0] - theirs[1]).max():.1e}")
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
    assert np.abs(theirs[0] - theirs[1]).max() > 1e-3
