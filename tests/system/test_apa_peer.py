"""Our APA against the audio-metrics package's, on the same embeddings. That is GPL, and so runs in its own process."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from piano2pop.evaluation.apa import ApaReference

FOLDER = os.environ.get("AUDIO_METRICS")
pytestmark = [pytest.mark.system, pytest.mark.skipif(not FOLDER, reason="AUDIO_METRICS is not set")]
PEER = """
import sys
from unittest import mock
import numpy as np
sys.modules["audio_metrics.audio_metrics"] = mock.Mock()  # Its embedders play no part.
from audio_metrics.data import AudioMetricsData
from audio_metrics.metrics.apa import apa
from audio_metrics.projection import IncrementalPCA

sets = list(np.load(sys.argv[1]).values())
pca, fitted = IncrementalPCA(n_components=32).partial_fit(sets[0]), [AudioMetricsData() for _ in sets]
for data, points in zip(fitted, sets):
    data.add(pca.transform(points))
print([apa(candidate, *fitted[:2]) for candidate in fitted[2:]])
"""


def test_apa_agrees_with_audio_metrics_which_clips(tmp_path):
    """The paper's sizes: 171 reference windows and 2,380 generated ones, in 512 dimensions."""
    rng, scale = np.random.default_rng(0), 0.97 ** np.arange(512)
    aligned, mismatched, *candidates = (
        (spread * rng.normal(size=(count, 512)) + offset) * scale
        for count, spread, offset in [(171, 1, 0), (171, 1.1, 1), *((2380, 0.9, x) for x in (-0.5, 0.1, 0.5, 0.8, 1.5))]
    )
    np.savez(tmp_path / "sets.npz", aligned, mismatched, *candidates)
    command, environment = [sys.executable, "-c", PEER, tmp_path / "sets.npz"], os.environ | {"PYTHONPATH": FOLDER}
    theirs = json.loads(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)
    ours = np.array([ApaReference(aligned, mismatched, 32, standardise=False).score(points) for points in candidates])
    print(ours, theirs, np.abs(ours.clip(0, 1) - theirs).max())
    np.testing.assert_allclose(ours.clip(0, 1), theirs, atol=1e-9)
    assert ours[0] > 1 > ours[1] > ours[3] > 0 > ours[4]
