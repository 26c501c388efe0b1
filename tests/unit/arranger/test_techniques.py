"""Each real technique, on a tiny ACE-Step, against diffusers' own step."""

from dataclasses import replace
from functools import partialmethod

import pytest
import torch

from helpers.stand_in_graphs import use_stand_in_graphs
from piano2pop.arranger import trials, tuning
from piano2pop.arranger.attention import TrainingAttention
from piano2pop.arranger.loader import made_up_batch
from piano2pop.arranger.run import new_trainer
from piano2pop.arranger.technique import Technique
from piano2pop.arranger.trials import take_reference, try_technique
from piano2pop.config.load import load_config
from piano2pop.errors import InputError
from piano2pop.store.recipe import Recipe

ALL_BUT_COMPILING = Technique(True, "cudnn", share_prompt=True)


@pytest.fixture
def job(tiny_models, tmp_path, monkeypatch):
    """Gives the settings and the recipe of a run whose windows take 24, 26 or 28 frames."""

    def set_up(arranger=None, **training):
        lengths = {"window_s": 1, "grow_by_s": 1, "max_window_s": 1.12, "grow_after_steps": 1, "steps": 10_000}
        config = load_config(
            {"preset": "pretrained", "results": str(tmp_path), "device": "cpu"},
            {"arranger": {"encoder_width": 8} | (arranger or {})},
            {"training": lengths | {"batch": 2, "precision": "float32"} | training},
        )
        return config, Recipe.of("", config.arranger, config.latents, config.training)

    monkeypatch.setattr(trials, "TIMED_STEPS", 1)
    (tmp_path / "models").symlink_to(tiny_models)
    return set_up


@pytest.mark.slow
@pytest.mark.parametrize("arranger", [{}, {"lora_rank": 2, "prompt": "with_duration"}])
def test_each_technique_gives_the_plain_steps_gradients(job, tmp_path, arranger):
    own = job(arranger)
    _, reference = take_reference(*own, tmp_path)
    assert all(values.any() for name, values in reference.exact.items() if "time_embed_r" not in name)
    for technique in (Technique(False, share_prompt=True), Technique(False, "flash"), ALL_BUT_COMPILING):
        sketch = try_technique(*own, technique, tmp_path).sketch
        assert not reference.disagreement(sketch)
        torch.testing.assert_close(sketch, reference.exact, rtol=1e-3, atol=1e-5)


@pytest.mark.slow
def test_in_bfloat16_rounding_agrees_and_a_wrong_prompt_does_not(job, tmp_path, monkeypatch):
    own = job(precision="bfloat16")
    _, reference = take_reference(*own, tmp_path)
    assert reference.plain["the loss on 1 s"] != reference.exact["the loss on 1 s"]
    assert not reference.disagreement(try_technique(*own, ALL_BUT_COMPILING, tmp_path).sketch)

    def never_dropped(self, dropped):
        vars(self)["kept"] = None if dropped is None else dropped & False

    monkeypatch.setattr(TrainingAttention, "dropped", property(lambda self: self.kept, never_dropped), raising=False)
    assert "is off by" in reference.disagreement(try_technique(*own, ALL_BUT_COMPILING, tmp_path).sketch)


def test_the_sliding_window_and_validation_are_as_in_diffusers(job, tmp_path):
    """300 frames are 150 tokens, and a token sees 128 to either side."""
    losses = []
    for technique in (Technique(), ALL_BUT_COMPILING):
        trainer, silence = new_trainer(*job(), technique, tmp_path)
        batch = made_up_batch(2, 300, len(silence))
        losses.append([trainer.backward(batch).item(), trainer.validate([made_up_batch(3, 40, len(silence))])])
    assert losses[1][0] == pytest.approx(losses[0][0], rel=1e-6)
    assert losses[1][1] == losses[0][1]


def test_a_run_on_graphs_ends_with_the_weights_of_one_without(job, tmp_path, monkeypatch):
    """It has every length, frozen steps, averaged weights, and validation between its steps."""
    use_stand_in_graphs(monkeypatch)
    own, ends = job(encoder_only_steps=2, warmup_steps=1, backbone_rate=1e-2, encoder_rate=1e-2, ema=0.9), []
    for has_graphs in (False, True):
        technique = Technique(False, "flash", share_prompt=True, cuda_graphs=has_graphs)
        trainer, silence = new_trainer(*own, technique, tmp_path)
        for step, frames in enumerate([24, 28, 26, 24, 24, 28]):
            trainer.learn(made_up_batch(2, frames, len(silence), seed=step))
            if step == 3:
                trainer.validate([made_up_batch(1, 30, len(silence))])
        ends.append([trainer.recent, trainer.trained, trainer.average])
    assert trainer.graphs
    torch.testing.assert_close(*ends, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("training", "cause"), [({}, "has no GPU"), ({"max_window_s": 30, "grow_by_s": 30}, "lengths")]
)
def test_graphs_that_cannot_be_had_are_refused_with_the_cause(job, tmp_path, monkeypatch, training, cause):
    monkeypatch.setattr("piano2pop.arranger.technique.best_device", lambda: torch.device("cpu"))
    with pytest.raises(InputError, match=f"cuda_graphs cannot be true, since .*{cause}"):
        new_trainer(*job(**training), Technique(cuda_graphs=True), tmp_path)


@pytest.mark.system
@pytest.mark.parametrize("processes", [1, 2])
def test_real_trials_in_their_own_processes_choose_a_technique(job, tmp_path, monkeypatch, caplog, processes):
    """It compiles for the CPU, which needs a C++ compiler. CUDA graphs fail there, as any candidate may."""
    monkeypatch.setenv("PIANO2POP_DEVICE", "cpu")
    monkeypatch.setattr(tuning, "_will_use_a_gpu", lambda runtime: True)
    monkeypatch.setattr(tuning, "LEAST_GAIN", -100)  # Whatever agrees is kept.
    caplog.set_level("INFO")
    config, recipe = job(processes=processes)
    config = config.model_copy(
        update={"gradient_checkpointing": False, "attention_kernel": "cudnn", "share_prompt": True}
    )
    assert tuning.tune(config, recipe, tmp_path).technique == Technique(False, "cudnn", True, True), caplog.text
    assert ("Passed over cuda_graphs: true" in caplog.text) == (processes == 1)


@pytest.mark.slow
def test_a_few_compilations_serve_every_length_and_validation_needs_none(job, tmp_path, monkeypatch):
    compiled = []

    def counting(graph, inputs):
        compiled.append(graph)
        return graph

    monkeypatch.setattr(torch.nn.Module, "compile", partialmethod(torch.nn.Module.compile, backend=counting))
    torch.compiler.reset()
    technique = replace(ALL_BUT_COMPILING, compile_blocks=True)
    trainer, silence = new_trainer(*job(max_window_s=2), technique, tmp_path)
    assert len(compiled) == 4  # A block with a mask and one without, each for the first length and then for any.
    with torch.compiler.set_stance("fail_on_recompile"):
        for frames in (24, 50, 36):
            trainer.learn(made_up_batch(2, frames, len(silence)))
    trainer.validate([made_up_batch(3, 30, len(silence))])
    assert len(compiled) == 4
