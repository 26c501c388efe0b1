"""The choice of a technique, among stand-in candidates, and the processes that trials run in."""

import logging
from dataclasses import asdict, replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from piano2pop.arranger import tuning
from piano2pop.arranger.agreement import Reference
from piano2pop.arranger.loader import Loader, possible_frames, window_lengths_s
from piano2pop.arranger.technique import Technique
from piano2pop.arranger.trials import Pace, Rehearsed, projected_s
from piano2pop.config.load import load_config
from piano2pop.errors import InputError
from piano2pop.store.recipe import Recipe
from piano2pop.training.isolation import FailedError

PAPER = load_config({"preset": "pretrained"}).training
RIGHT = {"the loss": np.array([1.0])}
EVERYTHING = Technique(False, "cudnn", True, True, True)


@pytest.fixture
def card(monkeypatch, tmp_path):
    """A made-up card. A step takes 0.4 s, times the factor of each of its technique's settings."""
    factors = {("gradient_checkpointing", False): 0.7, ("attention_kernel", "flash"): 0.9}
    factors |= {("attention_kernel", "cudnn"): 0.8}
    factors |= {(name, True): 0.9 for name in ("share_prompt", "compile_blocks", "cuda_graphs")}
    card = SimpleNamespace(name="the A", factors=factors, tried=[], fails=lambda own: False, errs=lambda own: False)

    def isolated(limit_s, function, runtime, recipe, *arguments):
        if function is tuning.take_reference:
            return card.name, Reference(RIGHT, RIGHT)
        card.tried.append(technique := arguments[0])
        if card.fails(technique):
            raise FailedError("its process ended with status -11")
        step_s = 0.4 * np.prod([card.factors.get(setting, 1) for setting in asdict(technique).items()])
        sketch = {"the loss": np.array([1.1])} if card.errs(technique) else RIGHT
        return Rehearsed(card.name, technique, dict.fromkeys(range(20, 65, 5), Pace(1, step_s, 1)), sketch)

    def job(training=None, **settings):
        training = {"steps": 10_000, "grow_after_steps": 100, "grow_every_steps": 100} | (training or {})
        config = load_config({"preset": "pretrained", "results": str(tmp_path), "training": training} | settings)
        card.tried.clear()
        return config, Recipe.of("", config.arranger, config.latents, config.training), tmp_path

    def choose(anew=False, **settings):
        tuned = tuning.tune(*job(**settings), anew=anew)
        return tuned and tuned.technique

    monkeypatch.setattr(tuning, "isolated", isolated)
    monkeypatch.setattr(tuning, "has_gpu", lambda: True)
    card.job, card.choose = job, choose
    return card


def test_every_gain_is_kept_and_logged(card, caplog):
    caplog.set_level(logging.INFO)
    assert card.choose() == EVERYTHING
    assert len(card.tried) == 7
    assert "Kept cuda_graphs: true, at 163 ms a step." in caplog.text  # 400 x 0.7 x 0.8 x 0.9 ** 3


def test_what_crashes_disagrees_or_gains_too_little_is_passed_over(card, caplog):
    caplog.set_level(logging.INFO)
    card.fails, card.errs = lambda own: own.compile_blocks, lambda own: own.attention_kernel == "cudnn"
    card.factors["share_prompt", True] = 0.99
    assert card.choose() == Technique(False, "flash", False, False, True)
    assert "Passed over compile_blocks: true, since its process ended with status -11." in caplog.text
    assert "Passed over attention_kernel: cudnn, since the loss is off by 0.1, and may be by 0.01." in caplog.text


def test_checkpointing_is_dropped_once_compiling_has_made_room(card):
    card.fails = lambda own: not own.gradient_checkpointing and not own.compile_blocks
    assert card.choose() == EVERYTHING


def test_a_users_setting_wins_even_if_it_is_slower(card):
    card.choose()
    card.factors["cuda_graphs", True] = 2
    own = {"gradient_checkpointing": True, "attention_kernel": "flash", "compile_blocks": False, "cuda_graphs": True}
    assert card.choose(**own) == replace(EVERYTHING, **own)
    assert all(own.items() <= asdict(technique).items() for technique in card.tried)


@pytest.mark.parametrize("training", [{"processes": 2}, {"max_window_s": 60}])
def test_graphs_are_not_tried_under_ddp_or_for_too_many_lengths(card, training):
    card.choose()
    assert card.choose(training=training) == replace(EVERYTHING, cuda_graphs=False)
    assert not any(technique.cuda_graphs for technique in card.tried)


def test_a_stored_choice_is_tried_again_by_each_job_and_only_on_its_kind_of_card(card):
    card.choose()
    assert (card.choose(training={"seed": 1, "backbone_rate": 1e-4}), card.tried) == (EVERYTHING, [EVERYTHING])
    assert (card.choose(anew=True), card.tried[0]) == (EVERYTHING, Technique())
    card.name = "the B"
    assert (card.choose(), card.tried[0]) == (EVERYTHING, Technique())
    card.fails = lambda own: own.compile_blocks  # The same kind of card, in a node without a compiler.
    assert card.choose() == replace(EVERYTHING, compile_blocks=False)


def test_nothing_is_tuned_on_a_cpu_for_a_short_run_or_if_the_plain_step_fails(card):
    assert (card.choose(device="cpu"), card.tried) == (None, [])
    assert (card.choose(training={"steps": 9_999}), card.tried) == (None, [])
    card.fails = lambda own: True
    assert (card.choose(), card.tried) == (None, [Technique()])


@pytest.mark.parametrize(
    ("error", "afterwards"), [(torch.OutOfMemoryError, Technique()), (InputError, EVERYTHING), (OSError, EVERYTHING)]
)
def test_only_a_failure_of_torch_in_a_tuned_run_sends_the_next_job_back_to_the_plain_step(card, error, afterwards):
    with pytest.raises(error), tuning.tuned_technique(*card.job()) as technique:
        raise error
    assert (technique, card.choose()) == (EVERYTHING, afterwards)


def test_the_projection_weighs_each_length_by_its_steps():
    paces = {20: Pace(9, 1, 0), 25: Pace(9, 2, 0), 30: Pace(9, 6, 0)}
    assert projected_s(paces, PAPER) == 100_000 * 1 + 10_000 * 1.5 + 390_000 * 3


@given(st.floats(1, 9), st.floats(0, 5), st.floats(0.3, 3), st.booleans())
def test_the_loader_gives_no_length_that_the_warm_up_has_not_met(window_s, more_s, grow_by_s, any_length):
    lengths = {"window_s": window_s, "max_window_s": window_s + more_s, "grow_by_s": grow_by_s}
    growth = {"steps": 20, "grow_after_steps": 2, "grow_every_steps": 2, "any_length": any_length}
    settings = PAPER.model_copy(update=lengths | growth)
    assert set(map(Loader([], settings, None, None)._frames, range(20))) <= set(possible_frames(settings))
    assert abs(possible_frames(settings)[-1] - 25 * window_lengths_s(19, settings)[-1]) < 2


def test_the_tolerance_is_three_times_the_plain_steps_rounding_and_a_hundredth():
    reference = Reference(plain={"g": np.array([3, 4.1])}, exact={"g": np.array([3.0, 4])})  # 3 x 0.1 + 0.05
    assert not reference.disagreement({"g": np.array([3.34, 4])})
    for wrong in ({"g": np.array([3.36, 4])}, {"g": np.array([np.nan, 4])}, {}):
        assert reference.disagreement(wrong)
