import functools
import http.server
import shutil
import threading
import zipfile

import numpy as np
import pytest

from piano2pop.analysis import clap, htdemucs
from piano2pop.arranger.model import ArrangerModel
from piano2pop.errors import InputError
from piano2pop.evaluation import self_checks
from piano2pop.evaluation.excerpts import render_piano
from piano2pop.hardware import best_device
from piano2pop.models import fetch as fetching
from piano2pop.models.backends import backend
from piano2pop.models.fetch import fetch, is_fetched
from piano2pop.notes.table import Notes
from piano2pop.store.files import read_json


def loader(config, kind, models, **fixed):
    def load(**changes):
        settings = getattr(config, kind).model_copy(update=fixed | changes)
        return backend(kind, settings.model).load(settings, models)

    return load


def findings(config, kind, models, **fixed):
    found = list(getattr(self_checks, kind)(loader(config, kind, models, **fixed)))
    print(*found, sep="\n")
    return [finding.passed for finding in found]


@pytest.mark.parametrize("kind", ["separation", "transcription", "piano_recordings", "beats", "latents", "embedding"])
def test_the_offline_models_pass_their_self_checks(config, models, kind):
    assert set(findings(config, kind, models)) == {True}


@pytest.mark.parametrize("kind", ["separation", "beats", "latents", "embedding"])
def test_random_weights_fail_their_self_checks(pretrained, tiny_models, kind):
    assert not all(findings(pretrained, kind, tiny_models))


@pytest.mark.filterwarnings("ignore:chunk 0")
def test_a_random_muscriptor_runs_and_fails_its_self_check(pretrained, tiny_models):
    assert findings(pretrained, "transcription", tiny_models, model="muscriptor") == [False]


def test_a_random_ace_step_fails_its_self_check(pretrained, tiny_models):
    codec = loader(pretrained, "latents", tiny_models)()
    model = ArrangerModel(pretrained.arranger, codec.silence, tiny_models).to(best_device())
    assert [finding.passed for finding in self_checks.arranger(model, codec)] == [False]


def test_the_papers_separator_splits_what_the_first_model_leaves_without_vocals(pretrained, tiny_models):
    first = htdemucs.load(pretrained.separation.model_copy(update={"model": "htdemucs"}), tiny_models)
    second, both = (
        loader(pretrained, "separation", tiny_models, model=name)() for name in ("htdemucs_6s", "htdemucs_twice")
    )
    song = np.random.default_rng(0).standard_normal((2, 44100), np.float32) / 10
    drums, bass, other, _ = first(song)
    stems, expected = (dict(zip(both.sources, own, strict=True)) for own in (both(song), second(drums + bass + other)))
    np.testing.assert_allclose(song - stems.pop("vocals"), drums + bass + other, atol=1e-6)
    for name, stem in stems.items():
        np.testing.assert_allclose(stem, expected[name], atol=1e-6)


@pytest.mark.slow
def test_transkun_hears_the_notes_and_which_are_louder(pretrained, models):
    played = Notes.of(self_checks.TUNE.start, self_checks.TUNE.end, self_checks.TUNE.pitch, [50, 110] * 4)
    transcriber = loader(pretrained, "piano_recordings", models)()
    notes = transcriber(render_piano(played, 5, transcriber.rate))
    assert notes.pitch.tolist() == played.pitch.tolist()
    np.testing.assert_allclose(notes.start, played.start, atol=0.03)
    assert notes.velocity[::2].max() < notes.velocity[1::2].min()


def test_clap_is_the_mean_of_fixed_ten_second_windows(pretrained, tiny_models):
    embedder = clap.load(pretrained.embedding, tiny_models)
    windows = np.random.default_rng(0).standard_normal((3, 480_000), np.float32) * [[0.001], [0.03], [0.5]]
    each = [embedder.production(window) for window in windows]
    np.testing.assert_allclose(np.linalg.norm(each, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(embedder.production(windows.ravel()), np.mean(each, axis=0), atol=1e-5)


@pytest.fixture
def server(tmp_path):
    """Serves a folder on loopback."""
    (tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_a_models_identity_is_its_content_wherever_it_comes_from(tmp_path, server):
    def identity(source):
        fetch("beat_this", source, tmp_path / "models")
        return read_json(tmp_path / "models/beat_this.json")["digest"]

    (tmp_path / "served/final0.ckpt").write_text("weights")
    first = identity(server)
    assert (tmp_path / "models/beat_this/final0.ckpt").read_text() == "weights"
    assert identity(str(tmp_path / "served")) == first
    (tmp_path / "served/final0.ckpt").write_text("changed")
    assert identity(str(tmp_path / "served")) != first
    assert is_fetched("beat_this", tmp_path / "models")
    shutil.rmtree(tmp_path / "served")
    assert not is_fetched("beat_this", tmp_path / "models")


@pytest.mark.parametrize(
    ("source", "cause"), [("{server}", "404"), ("{folder}", "no final0.ckpt"), ("./gone", "no such folder")]
)
def test_a_model_that_cannot_be_had_is_named_with_the_cause_and_the_ways_out(tmp_path, server, source, cause):
    with pytest.raises(InputError, match=f"(?s)beat_this.*{cause}.*HF_TOKEN.*models.beat_this.*preset=offline"):
        fetch("beat_this", source.format(server=server, folder=tmp_path), tmp_path / "models")


@pytest.mark.parametrize(("content", "cause"), [("\n<!DOCTYPE html>", "a web page"), ("weights", "not the published")])
def test_a_wrong_download_is_not_kept_as_beat_this(tmp_path, server, monkeypatch, content, cause):
    monkeypatch.setattr(fetching, "BEAT_THIS", server)
    (tmp_path / "served/final0.ckpt").write_text(content)
    with pytest.raises(InputError, match=cause):
        fetch("beat_this", server, tmp_path / "models")
    assert not list((tmp_path / "models").rglob("*.ckpt"))


def test_the_checksum_is_that_of_the_default_address(pretrained):
    assert pretrained.models.beat_this == fetching.BEAT_THIS


def test_the_self_checks_play_a_bass_that_is_low_and_a_tune_that_is_loud():
    power = np.abs(np.fft.rfft(self_checks.SONG.render(8000, ["bass"])[0, :24_000])) ** 2
    assert power[: 3 * 200].sum() / power.sum() > 0.7
    heard = []

    def transcriber(audio, gate_rms):
        heard.append(audio)
        return self_checks.TUNE

    transcriber.rate = 16000
    list(self_checks.transcription(lambda: transcriber))
    assert 20 * np.log10(heard[0].std()) > -25


def test_muscriptor_takes_its_windows_in_batches(pretrained, tiny_models, monkeypatch):
    transcriber, sizes = loader(pretrained, "transcription", tiny_models, model="muscriptor", batch=2)(), []
    generate = transcriber.model._model.generate

    def briefly(conditions, **options):
        sizes.append(len(conditions))
        return generate(conditions=conditions, **options | {"max_gen_len": 3})

    monkeypatch.setattr(transcriber.model._model, "generate", briefly)
    with pytest.warns(match="chunk"):
        transcriber(np.random.default_rng(0).standard_normal(15 * 16000, np.float32), 0.0)
    assert sizes == [2, 1]


def test_other_weights_are_not_taken_for_basic_pitchs(tmp_path, monkeypatch):
    monkeypatch.setattr(fetching, "BASIC_PITCH_SHA256", "0" * 64)
    with pytest.raises(InputError, match="not the published ones"):
        fetch("basic_pitch", fetching.BASIC_PITCH, tmp_path)


def test_basic_pitch_weights_are_fetched_without_pip(tmp_path, monkeypatch):
    """uv installs from a local wheel that holds the published weights."""
    expected = fetching.basic_pitch_weights()
    with zipfile.ZipFile(tmp_path / "basic_pitch-0.4.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr(fetching.BASIC_PITCH_MEMBER, expected)
        wheel.writestr(
            "basic_pitch-0.4.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: basic-pitch\nVersion: 0.4.0"
        )
        wheel.writestr("basic_pitch-0.4.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("basic_pitch-0.4.0.dist-info/RECORD", "")
    (tmp_path / "uv.toml").write_text(f'no-index = true\nfind-links = ["{tmp_path}"]')
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setattr(fetching.metadata, "distributions", lambda name: [])
    assert fetching.basic_pitch_weights() == expected
