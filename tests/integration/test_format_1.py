"""A results folder that the first release made opens whole. tests/data/README.md says what it holds."""

import io
import re
import tarfile

import numpy as np
import pytest
import safetensors.numpy
import scipy.signal
import soundfile

from helpers.project import REPOSITORY, Project
from piano2pop.store.runs import settings_of


@pytest.fixture
def released(tmp_path):
    with tarfile.open(REPOSITORY / "tests/data/format_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return Project(tmp_path)


def reference_windows(project):
    return {path.read_bytes() for path in project.results.glob("cache/references/*/*/*.flac")}


def decoded(flac):
    return soundfile.read(io.BytesIO(flac))[0]


def have_like_spectra(audio, other):
    """Another processor rounds in another way, and Griffin-Lim spreads that over the phase."""
    if audio.shape != other.shape:
        return False
    first, second = (np.abs(scipy.signal.stft(signal, nperseg=2048)[2]) for signal in (audio, other))
    return np.linalg.norm(second - first) < 0.02 * np.linalg.norm(first)


def test_no_stem_note_beat_latent_run_or_measure_is_computed_again(released):
    weights, keys = released.weights(), set(released.results.glob("study_keys/*"))
    names = [f"manifests/{name.removesuffix('.parquet')}" for name in released.manifests()]
    tables = {name: released.table(name) for name in names}
    assert "this would run the demo" in released.run("--config", "corpus=null", fails=True)
    assert "Wrote" in released.command("inspect", "song 0")
    assert re.search(r"^separate +3 +0 ", released.command("status"), re.MULTILINE)
    # Its APA reference is of the embedding that was then the offline one.
    (reference,) = released.results.glob("references/*")
    released.configure(apa_reference=str(reference), embedding={"model": "descriptors"})
    windows = reference_windows(released)
    made = set(released.made_by("report", "study"))
    rewritten = ["reports/", "study/", "manifests/"]
    # Landmarks are new. The other two stages read the user's files, and now read more kinds of them.
    if reference_windows(released) == windows:
        assert made == {"landmarks", "ingest", "references"}
    else:  # This processor rounds in another way than the one that made the folder, so there is new audio to measure.
        assert made == {"landmarks", "ingest", "references", "measure"}
        rewritten.append("measures/references.parquet")
        for audio in map(decoded, reference_windows(released) - windows):
            assert any(have_like_spectra(audio, before) for before in map(decoded, windows))
    for name, table in tables.items():  # They have more columns now.
        assert released.table(name)[table.columns].equals(table), name
    assert released.weights() == weights
    assert set(released.results.glob("study_keys/*")) == keys
    assert settings_of(released.results, "fst", "run-034487cc23a2")["segments"]["min_notes"] == 24
    assert not [place for place in released.set_aside() if not place.startswith(tuple(rewritten))]

    (released.folder / "songs/song 0.wav").unlink()
    released.run("stems")
    assert len(list(released.results.glob("stems/[!.]*"))) == 2


def test_its_weights_sample_as_before(released):
    (weights,) = released.results.glob("runs/fst/*/weights.safetensors")
    released.command("arrange", "demo.mid", "-o", "now.flac", "--weights", weights)
    before, now = (soundfile.read(released.folder / name)[0] for name in ("arranged.flac", "now.flac"))
    assert have_like_spectra(before, now)


def test_its_checkpoint_resumes_to_the_same_weights(released):
    (checkpoint,) = released.results.glob("runs/fst/*/checkpoint.pt")
    assert "Resuming at step 6 of 60" in released.run("train", "--config", "training.steps=60")
    before = safetensors.numpy.load_file(released.folder / "resumed.safetensors")
    now = safetensors.numpy.load_file(checkpoint.with_name("weights.safetensors"))
    assert now.keys() == before.keys()
    for name in before:
        np.testing.assert_allclose(now[name], before[name], atol=1e-3)
