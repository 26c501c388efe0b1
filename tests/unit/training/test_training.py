import copy
import os
import signal
import threading
import weakref
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import integrate, special, stats
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers.project import CHEAP
from piano2pop.arranger.loader import Loader, TrainingSong, noise_levels, window_lengths_s
from piano2pop.arranger.model import ArrangerModel
from piano2pop.arranger.sampling import sample, sample_song
from piano2pop.arranger.scratch import ScratchBackbone
from piano2pop.arranger.weights import load_model, save_model
from piano2pop.config.load import load_config
from piano2pop.config.schema import Sampling
from piano2pop.draws.demo import SongDraws
from piano2pop.draws.fallback import Choice
from piano2pop.errors import InputError
from piano2pop.notes.roll import piano_roll
from piano2pop.notes.table import Notes
from piano2pop.store.recipe import Recipe
from piano2pop.store.runs import LOSSES, RUN, WEIGHTS
from piano2pop.training.checkpoints import CheckpointWriter
from piano2pop.training.run import finish, in_processes
from piano2pop.training.trainer import Trainer, rate_factor

KEPT = torch.tensor([False])
SILENCE = np.full(4, -1, np.float32)
PAPER = load_config({"preset": "pretrained"}).training
SMALL = load_config(CHEAP)


def training(**changes):
    return SMALL.training.model_copy(update={"window_s": 2, "min_onsets": 1} | changes)


@pytest.fixture
def loader(tmp_path):
    """One 20 s song, silent for its first half. Its latents are the first four planes of its roll."""
    start = 10 + np.arange(50) / 5
    notes = Notes.of(start, start + 0.2, np.random.default_rng(0).integers(21, 25, 50), 64)
    notes.write(tmp_path / "baseline.parquet")
    np.save(tmp_path / "latents.npy", piano_roll(notes, 500)[:4].T.astype(np.float16))
    draws = SongDraws([Choice("baseline", "none")], *np.array([[0.0], [20], [20]]), np.ones((1, 1)))
    return Loader(
        [TrainingSong(draws, {"baseline": tmp_path / "baseline.parquet"}, tmp_path / "latents.npy")],
        training(condition_dropout=0),
        None,
        SILENCE,
    )


def fit(loader, folder, checkpoint_every_s=1e9, **changes):
    torch.manual_seed(0)
    settings = loader.settings.model_copy(update=changes)
    trainer = Trainer(ArrangerModel(SMALL.arranger, SILENCE, None), settings, folder)
    trainer.fit(replace(loader, settings=settings), loader.fixed_batches(4), 10, checkpoint_every_s)
    return trainer


def test_the_papers_curriculum_and_schedule():
    lengths = [window_lengths_s(step, PAPER) for step in (0, 99_999, 100_000, 110_000, 499_999)]
    assert lengths == [[20], [20], [20, 25], [20, 25, 30], [20, 25, 30]]
    factors = [rate_factor(step, PAPER) for step in (0, 249, 500, 250_250, 500_000)]
    assert factors == pytest.approx([1 / 500, 0.5, 1, 0.5, 0])


def test_the_papers_noise_levels_are_the_larger_of_two_logit_normals():
    def closed_form(level):
        return stats.norm.cdf(special.logit(level), -0.4, 1) ** 2

    levels = noise_levels(100_000, PAPER, np.random.default_rng(0))
    assert stats.kstest(levels, closed_form).statistic < 0.005  # One draw would be 0.25 away.
    assert levels.mean() == pytest.approx(1 - integrate.quad(closed_form, 0, 1)[0], abs=0.002)


def test_both_learning_rates_follow_the_papers_curves_at_their_corners(loader, tmp_path):
    def cosine(share):
        return (1 + np.cos(np.pi * share)) / 2

    corners = {
        0: (1 / 500, 0),
        499: (1, 0),
        500: (1, 0),
        1999: (cosine(1499 / 499_500), 0),
        2000: (cosine(1500 / 499_500), 1 / 500),
        2499: (cosine(1999 / 499_500), 1),
        2500: (cosine(2000 / 499_500), 1),
        251_250: (cosine(250_750 / 499_500), 0.5),
        499_999: (cosine(499_499 / 499_500), cosine(497_499 / 497_500)),
    }
    trainer = Trainer(ArrangerModel(SMALL.arranger, SILENCE, None), PAPER, tmp_path)
    for step, (encoder, backbone) in corners.items():
        trainer.step = step
        trainer.learn(loader[0])
        rates = [group["lr"] for group in trainer.optimizer.param_groups]
        assert rates == pytest.approx([1e-4 * encoder, 1e-5 * backbone], rel=1e-6, abs=0)


def test_the_papers_windows_take_any_even_length_up_to_the_ceiling(loader):
    loader = replace(loader, settings=PAPER.model_copy(update={"batch": 1, "min_onsets": 0}))
    assert {loader[step].roll.shape[2] for step in range(5)} == {500}
    frames = np.array([loader[200_000 + step].roll.shape[2] for step in range(200)])
    assert not (frames % 2).any()
    assert stats.kstest(frames, stats.uniform(500, 250).cdf).pvalue > 0.01
    assert loader.fixed_batches(1, longest=True)[0].roll.shape[2] == 750


def test_a_loss_spike_moves_no_weight_and_names_its_song_even_after_a_resume(loader, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("piano2pop.training.spikes.REMEMBERED_STEPS", 5)
    np.save(tmp_path / "wild.npy", np.full((500, 4), 300, np.float16))
    (song,) = loader.songs
    songs = [song._replace(name="fine.wav"), song._replace(name="wild.wav", latents=tmp_path / "wild.npy")]
    first = fit(loader, tmp_path / "run", steps=6, batch=1, spike_factor=8, checkpoint_every_s=0)

    loader = replace(loader, songs=songs, settings=first.settings.model_copy(update={"steps": 14}))
    wild = [step + 1 for step in range(6, 14) if loader[step].clean.max() == 300]
    trainer, learn, moved = Trainer(first.model, loader.settings, tmp_path / "run"), Trainer.learn, []

    def watched(self, batch):
        before = [parameter.clone() for parameter in self.trained]
        learn(self, batch)
        if not all(map(torch.equal, before, self.trained, strict=True)):
            moved.append(self.step)

    monkeypatch.setattr(Trainer, "learn", watched)
    trainer.fit(loader, [], 10, 1e9, loader.describe)
    assert 0 < len(wild) < 8
    assert moved == [step for step in range(7, 15) if step not in wild]
    assert [spike["step"] for spike in trainer.spikes] == wild
    assert (caplog.text.count("wild.wav at"), caplog.text.count("fine.wav")) == (len(wild), 0)


def test_rolls_and_latents_line_up_and_sparse_windows_are_redrawn(loader):
    batches = [loader[step] for step in range(100)]
    for batch in batches:
        assert batch.roll.shape == (2, 176, 50)
        assert torch.equal(batch.roll[:, :4].transpose(1, 2), batch.clean)
    assert np.mean([batch.roll[0].any() for batch in batches]) > 0.95
    once = replace(loader, settings=training(condition_dropout=0, redraws=0))
    assert np.mean([once[step].roll[0].any() for step in range(100)]) < 0.7
    logits = torch.cat([batch.time for batch in batches]).logit()
    assert (logits.mean().item(), logits.std().item()) == pytest.approx((-0.4, 1), abs=0.2)


def test_a_batch_depends_on_seed_step_and_process_alone(loader):
    first = loader[5]
    loader[3]
    assert all(map(torch.equal, first, loader[5], strict=True))
    for other in (loader[6], replace(loader, process=1)[5], replace(loader, settings=training(seed=1))[5]):
        assert not torch.equal(first.roll, other.roll)


def test_a_song_shorter_than_the_window_is_followed_by_silence(loader):
    roll, latents = loader.window(600, np.random.default_rng(0))
    assert (latents[500:] == -1).all()
    assert not roll[:, 500:].any()


def test_an_untrained_encoder_gives_silence_and_an_all_ones_mask():
    context = ArrangerModel(SMALL.arranger, SILENCE, None).context(torch.rand(1, 176, 9), KEPT)
    assert context.tolist() == [[[-1] * 4 + [1] * 4] * 9]


@pytest.mark.parametrize("prediction", ["velocity", "clean"])
def test_a_perfect_backbone_has_no_loss_and_samples_its_target(prediction):
    target = torch.arange(40.0).reshape(1, 10, 4)

    class Perfect(torch.nn.Module):
        drops_roll = True
        guider = staticmethod(ScratchBackbone.guider)

        def forward(self, noisy, time, context, dropped):
            return target.expand_as(noisy) if prediction == "clean" else (noisy - target) / time[:, None, None]

    model = ArrangerModel(SMALL.arranger.model_copy(update={"prediction": prediction}), SILENCE, None)
    model.backbone = Perfect()
    assert model(torch.zeros(1, 176, 10), target, torch.randn(1, 10, 4), torch.tensor([0.3]), KEPT) < 1e-8
    sampled = sample(
        model, np.zeros((1, 176, 10), np.float32), [1], Sampling(steps=3, guidance=2, shift=3, precision="float32")
    )
    np.testing.assert_allclose(sampled, target, atol=1e-4)


@pytest.mark.slow
def test_the_model_learns_its_roll_and_its_weights_round_trip(loader, tmp_path):
    trainer = fit(loader, tmp_path / "run", steps=150, batch=8, encoder_rate=0.01, backbone_rate=0.01)
    with trainer.averaged():
        save_model(trainer.model, {"arranger": SMALL.arranger.model_dump()}, SILENCE, tmp_path / "weights")
    batch = loader.fixed_batches(2)[0]
    sampled = sample(load_model(tmp_path / "weights", None), batch.roll.numpy(), [1, 2], SMALL.sampling)
    assert np.corrcoef(sampled.ravel(), batch.clean.ravel())[0, 1] > 0.8
    assert trainer.validate(loader.fixed_batches(4)) == trainer.losses[-1]["loss"]
    board = EventAccumulator(str(tmp_path / "run/tensorboard")).Reload()
    assert [event.step for event in board.Scalars("loss/validation")] == list(range(10, 151, 10))


def test_the_backbone_is_frozen_while_the_encoder_trains_alone(loader, tmp_path):
    torch.manual_seed(0)
    start = ArrangerModel(SMALL.arranger, SILENCE, None)
    trained = fit(loader, tmp_path / "run", steps=3, encoder_only_steps=3).model.cpu()
    assert all(map(torch.equal, start.backbone.parameters(), trained.backbone.parameters(), strict=True))
    assert trained.encoder.out.weight.any()


@pytest.mark.parametrize("warning", [signal.SIGTERM, signal.SIGURG])
def test_a_run_stopped_at_its_time_limit_ends_as_an_unbroken_one(loader, tmp_path, monkeypatch, warning):
    settings = {"steps": 30, "encoder_only_steps": 3, "grow_after_steps": 15}
    unbroken, learn = fit(loader, tmp_path / "unbroken", **settings), Trainer.learn
    steps = []

    def interrupted(self, batch):
        learn(self, batch)
        steps.append(self.step)
        if self.step == 13:
            os.kill(os.getpid(), warning)

    monkeypatch.setattr(Trainer, "learn", interrupted)
    with pytest.raises(InputError, match="stopped at step 13"):
        fit(loader, tmp_path / "resumed", **settings)
    resumed = fit(loader, tmp_path / "resumed", **settings)
    assert steps == list(range(1, 31))
    assert all(map(torch.equal, unbroken.average + unbroken.trained, resumed.average + resumed.trained, strict=True))
    assert unbroken.losses == resumed.losses


def test_steps_go_on_while_a_checkpoint_is_written_and_it_holds_its_own_step(loader, tmp_path, monkeypatch):
    path, ended, save = tmp_path / "run/checkpoint.pt", threading.Event(), torch.save
    trainer = Trainer(ArrangerModel(SMALL.arranger, SILENCE, None), loader.settings, path.parent)
    trainer.learn(loader[0])
    with CheckpointWriter(path) as checkpoints:
        checkpoints.save(trainer._state())
        checkpoints.wait()
        monkeypatch.setattr(torch, "save", lambda *arguments: (ended.wait(10), save(*arguments)))
        trainer.learn(loader[1])
        expected = copy.deepcopy(trainer._state())
        checkpoints.save(trainer._state())
        trainer.learn(loader[2])
        assert torch.load(path, weights_only=True)["step"] == 1
        ended.set()
    saved = torch.load(path, weights_only=True)
    assert (saved["step"], len(saved["recent"])) == (2, 2)
    for part in ("model", "average"):
        torch.testing.assert_close(saved[part], expected[part], rtol=0, atol=0)
    torch.testing.assert_close(saved["optimizer"]["state"], expected["optimizer"]["state"], rtol=0, atol=0)


def test_a_checkpoint_is_not_copied_where_memory_is_short(tmp_path, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=3500))
    threads = []
    monkeypatch.setattr(torch, "save", lambda state, path: (threads.append(threading.current_thread()), path.touch()))
    with CheckpointWriter(tmp_path / "checkpoint.pt") as checkpoints:
        for size in (500, 1000):  # 2,000 and 4,000 bytes
            checkpoints.save({"step": 1, "model": [torch.zeros(size)]})
    assert [thread is threading.main_thread() for thread in threads] == [False, True]


def test_a_failed_checkpoint_stops_training_and_leaves_the_one_before(loader, tmp_path, monkeypatch):
    fit(loader, tmp_path / "run", checkpoint_every_s=0, steps=2)
    before = (tmp_path / "run/checkpoint.pt").read_bytes()

    def full_disk(state, path):
        path.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setattr(torch, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        fit(loader, tmp_path / "run", checkpoint_every_s=0, steps=3)
    assert {path.name for path in (tmp_path / "run").iterdir()} == {"checkpoint.pt", "tensorboard"}
    assert (tmp_path / "run/checkpoint.pt").read_bytes() == before


def test_a_loss_that_is_not_finite_stops_training(loader, tmp_path):
    np.save(tmp_path / "latents.npy", np.full((500, 4), np.nan, np.float16))
    with pytest.raises(InputError, match="not finite"):
        fit(loader, tmp_path / "run")


def one_process(loader, folder):
    torch.manual_seed(0)
    trainer = Trainer(ArrangerModel(SMALL.arranger, SILENCE, None), loader.settings, folder)
    loader = replace(loader, process=trainer.accelerator.process_index)
    trainer.fit(loader, loader.fixed_batches(2), 2, 0)
    if loader.settings.processes > 1:  # Only the second is out of time, and both stop a step later.
        assert [trainer._must_stop(loader.process == 1) for _ in range(2)] == [False, True]
    wrapper, end_training, held = weakref.ref(trainer.network), trainer.accelerator.end_training, []
    trainer.accelerator.end_training = lambda: (held.append(wrapper() is not None), end_training())
    finish(trainer, Recipe(""), 1, Path.touch)
    if loader.settings.processes > 1:
        assert held == [False], "If DDP's wrapper outlives its process group, the process can hang as it ends."
        assert not torch.distributed.is_initialized()
    return loader[0].roll.numpy(), [parameter.detach().numpy() for parameter in trainer.trained]


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs two processes on the CPU")
def test_two_processes_train_on_different_windows_and_end_with_equal_weights(loader, tmp_path):
    shared = replace(loader, settings=loader.settings.model_copy(update={"processes": 2}))
    (first_roll, first), (second_roll, second) = in_processes(2, one_process, shared, tmp_path / "two")
    assert {path.name for path in (tmp_path / "two").iterdir()} == {RUN, LOSSES, WEIGHTS, "tensorboard"}
    assert not np.array_equal(first_roll, second_roll)
    assert all(map(np.array_equal, first, second, strict=True))
    assert not all(map(np.array_equal, first, one_process(loader, tmp_path / "one")[1], strict=True))


def test_a_long_song_has_no_dip_where_its_windows_join():
    """This model turns noise into +1 or -1 in every cell, so any averaging of two takes shows as a lower level."""

    class Takes(torch.nn.Module):
        drops_roll = True
        guider = staticmethod(ScratchBackbone.guider)

        def forward(self, noisy, time, context, dropped):
            return torch.tanh(
                noisy * (1 - time[:, None, None]) / time[:, None, None] ** 2 + noisy.mean(1, keepdim=True)
            )

    model = ArrangerModel(SMALL.arranger, np.zeros(64, np.float32), None)
    model.backbone = Takes()
    settings, roll = SMALL.sampling.model_copy(update={"steps": 30}), np.zeros((176, 1000), np.float32)
    latents = sample_song(model, roll, 100, 0, settings)
    assert latents.shape == (1000, 64)
    assert np.sqrt((latents**2).mean(axis=1)).min() > 0.9  # Two takes faded at the end would give 0.71.
    np.testing.assert_allclose(
        sample_song(model, roll[:, :60], 100, 5, settings),
        sample(model, roll[None, :, :60], [5], settings)[0],
        atol=1e-4,
    )


def test_the_scratch_backbone_computes_what_diffusers_transformer_does():
    torch.manual_seed(0)
    ours = ScratchBackbone(SMALL.arranger, SILENCE)
    stock = type(ours.transformer).from_config(ours.transformer.config)
    stock.load_state_dict(ours.transformer.state_dict())
    noisy, time, context = torch.randn(2, 150, 4), torch.rand(2), torch.randn(2, 150, 8)
    found, expected = ours(noisy, time, context, KEPT), stock(noisy, time, time, ours.prompt.expand(2, 1, -1), context)
    torch.testing.assert_close(found, expected.sample)
    for output in (found, expected.sample):
        output.square().mean().backward()
    torch.testing.assert_close(*([weight.grad for weight in own.parameters()] for own in (ours.transformer, stock)))
