"""Snapshots, samples, and a start from another run's weights."""

import io
import os
import signal

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers.project import CHEAP
from piano2pop.analysis.mel_codec import BANDS, MelCodec
from piano2pop.arranger.loader import Loader, TrainingSong
from piano2pop.arranger.options import Start, Watching
from piano2pop.arranger.run import train
from piano2pop.arranger.sampling import sample
from piano2pop.arranger.weights import load_model
from piano2pop.audio.master import master
from piano2pop.config.lineage import check_start
from piano2pop.config.load import load_config
from piano2pop.draws.demo import SongDraws
from piano2pop.draws.fallback import Choice
from piano2pop.engine.code import modules_of
from piano2pop.errors import InputError
from piano2pop.notes.table import Notes
from piano2pop.store import runs
from piano2pop.store.files import read_json, read_table
from piano2pop.store.recipe import Recipe
from piano2pop.training.trainer import Trainer

SHORT = {"training": {"window_s": 1, "min_onsets": 1, "steps": 8, "warmup_steps": 3}}


@pytest.fixture(scope="module")
def songs(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("song"), np.random.default_rng(0)
    start = np.arange(100) / 5
    Notes.of(start, start + 0.2, rng.integers(50, 70, 100), 64).write(folder / "notes.parquet")
    np.save(folder / "latents.npy", rng.normal(size=(500, BANDS)).astype(np.float16))
    draws = SongDraws([Choice("baseline", "none")], *np.array([[0.0], [20], [20]]), np.ones((1, 1)))
    return [TrainingSong(draws, {"baseline": folder / "notes.parquet"}, folder / "latents.npy")]


@pytest.fixture
def run(songs, tmp_path):
    def trained(name, settings=None, start=None, songs=songs):
        config, folder = load_config(CHEAP, SHORT, settings or {}), tmp_path / "fst" / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / runs.SONGS).write_text("its songs")
        recipe = Recipe.of("", config.arranger, config.latents, config.training)
        watching = Watching(config.validation, config.snapshots, config.samples, config.sampling)
        train(config, recipe, watching, songs, songs, start, folder)
        return folder

    return trained


@pytest.fixture
def after_step(monkeypatch):
    """Takes a function to call with the trainer and its batch, after each step."""
    learn = Trainer.learn
    return lambda then: monkeypatch.setattr(Trainer, "learn", lambda *own: (learn(*own), then(*own)))


def tensors(folder):
    return load_file(folder / runs.WEIGHTS)


def assert_equal(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize("ema", [0, 0.99])
def test_a_snapshot_at_a_step_equals_a_run_stopped_at_that_step(run, after_step, tmp_path, ema):
    whole = run("whole", {"snapshots": [3, 6, 8], "training.ema": ema})
    assert_equal(tensors(whole / "step-8"), tensors(whole))
    # A run's length shapes its cosine, so a shorter run is the same only until its warm-up ends.
    assert_equal(tensors(whole / "step-3"), tensors(run("short", {"training.steps": 3, "training.ema": ema})))

    after_step(lambda trainer, _: trainer.step == 6 and os.kill(os.getpid(), signal.SIGURG))
    with pytest.raises(InputError, match="stopped at step 6"):
        run("stopped", {"training.ema": ema})
    stopped = torch.load(tmp_path / "fst/stopped/checkpoint.pt", weights_only=True)
    expected = dict(zip(stopped["model"], stopped["average"], strict=True)) if ema else stopped["model"]
    assert_equal({name: tensors(whole / "step-6")[name] for name in expected}, expected)

    described = read_json(whole / "step-6" / runs.RUN)
    assert (described["system"], described["run"], described["step"]) == ("fst", "whole/step-6", 6)
    assert read_table(whole / "step-6" / runs.LOSSES)["step"].to_pylist() == [6]
    assert [folder.name for folder in runs.snapshots_of(whole)] == ["step-3", "step-6", "step-8"]


def test_a_run_that_repeats_steps_keeps_a_whole_snapshot_and_completes_a_cut_one(run):
    folder = run("killed", {"snapshots": [2, 4]})
    cut, kept = folder / "step-4" / runs.WEIGHTS, folder / "step-2" / runs.WEIGHTS
    content, inode = cut.read_bytes(), kept.stat().st_ino
    cut.rename(cut.with_name(".weights.partial"))
    run("killed", {"snapshots": [2, 4]})
    assert (cut.read_bytes(), kept.stat().st_ino) == (content, inode)
    assert {path.name for path in cut.parent.iterdir()} == set(runs.FILES)


def test_samples_change_no_weight_and_are_what_the_weights_of_their_step_generate(run, songs, after_step, monkeypatch):
    # As with dropout and ACE-Step's VAE, both training and loading the codec draw from torch's own generator.
    after_step(lambda trainer, _: trainer.trained[0].data.add_(1e-3 * torch.randn(())))
    monkeypatch.setattr("piano2pop.analysis.mel_codec.load", lambda *_: (torch.rand(1), MelCodec())[1])
    watched, plain = run("watched", {"samples": {"every_steps": 5, "windows": 1}, "snapshots": [5]}), run("plain")
    for file in (runs.WEIGHTS, runs.LOSSES):
        assert (watched / file).read_bytes() == (plain / file).read_bytes()

    board = EventAccumulator(str(watched / "tensorboard")).Reload()
    assert [[event.step for event in board.Audio(f"window_0/{tag}")] for tag in ("generated", "song")] == [[5, 8], [5]]
    assert [(image.height, image.width) for image in board.Images("window_0/demo")] == [(88, 25)]
    config, codec = load_config(CHEAP, SHORT), MelCodec()
    (batch,) = Loader(songs, config.training, None, codec.silence).fixed_batches(1)
    (latents,) = sample(load_model(watched / "step-5" / runs.WEIGHTS, None), batch.roll.numpy(), [0], config.sampling)
    audio, rate = soundfile.read(io.BytesIO(board.Audio("window_0/generated")[0].encoded_audio_string))
    assert (rate, len(audio)) == (codec.rate, codec.rate)
    assert audio.std() > 0.01
    np.testing.assert_allclose(audio, master(codec.decode(latents), rate)[0], atol=1e-3)


def test_samples_change_no_weight_of_ace_step(run, songs, tiny_models, tmp_path):
    (tmp_path / "models").symlink_to(tiny_models)
    np.save(tmp_path / "latents.npy", np.load(songs[0].latents)[:, :8])
    songs = [songs[0]._replace(latents=tmp_path / "latents.npy")]
    ace = {"preset": "pretrained", "results": tmp_path, "device": "cpu", "arranger.prompt": "with_duration"}
    ace |= {"training": {"steps": 3, "encoder_only_steps": 0, "max_window_s": 1, "precision": "float32"}}
    watched = run("watched", ace | {"samples": {"every_steps": 1, "windows": 1}}, songs=songs)
    assert_equal(tensors(watched), tensors(run("plain", ace, songs=songs)))
    heard = EventAccumulator(str(watched / "tensorboard")).Reload().Audio("window_0/generated")
    assert [(event.step, event.length_frames) for event in heard] == [(step, 48000) for step in (1, 2, 3)]


def test_samples_that_do_not_fit_in_memory_cost_no_run(run, monkeypatch, caplog):
    def too_large(*_):
        raise torch.OutOfMemoryError("out of memory")

    monkeypatch.setattr("piano2pop.arranger.samples.sample", too_large)
    assert_equal(tensors(run("watched", {"samples": {"every_steps": 5, "windows": 1}})), tensors(run("plain")))
    assert "no samples of step 5" in caplog.text


def test_the_code_of_sampling_is_no_part_of_a_runs_key():
    modules = modules_of("piano2pop.stages.train.train_system")
    assert "piano2pop.arranger.model" in modules
    assert not {"piano2pop.arranger.samples", "piano2pop.arranger.sampling", "piano2pop.audio.master"} & modules.keys()


def test_a_run_starts_from_anothers_weights_on_batches_that_those_have_not_seen(run, after_step):
    noises = []
    after_step(lambda _, batch: noises.append(batch.noise.numpy().tobytes()))
    first = run("first")
    still = {"training": {"encoder_rate": 1e-12, "backbone_rate": 1e-12}}
    second = run("second", still, Start(first / runs.WEIGHTS, "digest"))
    torch.testing.assert_close(tensors(second), tensors(first), rtol=0, atol=1e-6)
    assert len(set(noises)) == 16
    ends = [read_table(folder / runs.LOSSES).to_pylist()[-1]["loss"] for folder in (first, second)]
    assert ends[1] == pytest.approx(ends[0], rel=1e-4)  # Their validation windows are the same.


def test_a_start_that_cannot_work_is_named_before_any_job(run):
    first = run("first", {"snapshots": [2]})
    check_start(load_config(CHEAP, {"training.start_from": first / "step-2"}))
    with pytest.raises(InputError, match="not the folder of a finished run"):
        check_start(load_config(CHEAP, {"training.start_from": first / runs.WEIGHTS}))
    with pytest.raises(InputError, match=r"It needs arranger.width: 16, latents.model: mel\.$"):
        check_start(load_config(CHEAP, {"training.start_from": first, "arranger.width": 32, "latents.model": "other"}))
