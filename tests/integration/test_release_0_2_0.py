"""A results folder of release 0.2.0 opens without recomputation. tests/data/README.md describes the fixture."""

import tarfile

import numpy as np
import pytest
import safetensors.numpy
import scipy.signal
import soundfile

from helpers.project import REPOSITORY, Project
from piano2pop import Dataset
from piano2pop.corpus.migration import has_polarity_changed
from piano2pop.corpus.probe import probe
from piano2pop.corpus.song import Part
from piano2pop.models.plugins import use_plugins
from piano2pop.stages.ingest import ingest


@pytest.fixture
def released_project(tmp_path):
    with tarfile.open(REPOSITORY / "tests/data/release_0_2_0.tar.xz") as archive:
        archive.extractall(tmp_path)
    yield Project(tmp_path)
    use_plugins([])


def test_no_song_or_run_is_recomputed(released_project):
    expected_weights, expected_manifests = released_project.weights(), released_project.manifests()
    expected_songs = released_project.table("manifests/songs")
    assert released_project.made_by("report", "study") == {"ingest": 3}  # Each song is only decoded again.
    assert released_project.weights() == expected_weights
    assert released_project.manifests() | {"songs.parquet": b""} == expected_manifests | {"songs.parquet": b""}
    assert released_project.table("manifests/songs").drop(columns="files_digest").equals(expected_songs)
    assert released_project.set_aside() == {}


@pytest.mark.parametrize("polarity_changed", [False, True])
def test_only_a_polarity_change_recomputes_a_decoded_song(released_project, monkeypatch, polarity_changed):
    def probe_with_other_rounding(*arguments):
        probed = probe(*arguments)
        return probed | {"audio": probed["audio"][::-1]}

    monkeypatch.setattr(ingest, "probe", probe_with_other_rounding)
    monkeypatch.setattr(ingest, "has_polarity_changed", lambda corpus_directory, parts: polarity_changed)
    assert released_project.made_by("stems").get("separate", 0) == (3 if polarity_changed else 0)


@pytest.mark.parametrize(("agreement", "expected"), [(0.9, False), (-0.1, False), (-0.3, True), (-0.9, False)])
def test_polarity_has_changed_only_between_the_two_thresholds(tmp_path, agreement, expected):
    left, noise = np.random.default_rng(0).normal(0, 0.1, (2, 8000))
    soundfile.write(tmp_path / "a.wav", np.c_[left, agreement * left + (1 - agreement**2) ** 0.5 * noise], 8000)
    assert has_polarity_changed(tmp_path, [Part("a.wav")]) == expected


def test_checkpoint_resumes_to_released_weights(released_project):
    (checkpoint_path,) = released_project.results.glob("runs/fst/*/checkpoint.pt")
    output = released_project.run("train", "--config", "training.steps=60", "systems.sketchy=null", "snapshots=[]")
    assert "Resuming at step 1 of 60" in output
    expected = safetensors.numpy.load_file(released_project.folder / "resumed.safetensors")
    actual = safetensors.numpy.load_file(checkpoint_path.with_name("weights.safetensors"))
    assert actual.keys() == expected.keys()
    # The tolerance is on the whole model: Adam amplifies rounding errors in biases whose gradient is nearly zero.
    expected, actual = (np.concatenate([state[name].ravel() for name in sorted(state)]) for state in (expected, actual))
    assert np.linalg.norm(actual - expected) < 0.005 * np.linalg.norm(expected)


def test_weights_produce_released_audio(released_project):
    (weights_path,) = released_project.results.glob("runs/fst/*/weights.safetensors")
    released_project.command("arrange", "demo.mid", "-o", "actual.flac", "--weights", weights_path)
    expected, actual = (
        np.abs(scipy.signal.stft(soundfile.read(released_project.folder / name)[0], nperseg=2048)[2])
        for name in ("arranged.flac", "actual.flac")
    )
    assert np.linalg.norm(actual - expected) < 0.02 * np.linalg.norm(expected)


def test_export_and_results_give_equal_dataset_items(released_project):
    options = {"window_s": 2, "audio_rate": 8000, "plugins": released_project.folder / "export/plugins/ideas.py"}
    exported = Dataset(released_project.folder / "export", "sketchy", **options)[0]
    stored = Dataset(released_project.results, "sketchy", corpus=released_project.folder / "songs", **options)[0]
    assert exported["roll"].any() and exported["audio"].any()
    for name in ("roll", "latents"):
        assert exported[name].equal(stored[name])
