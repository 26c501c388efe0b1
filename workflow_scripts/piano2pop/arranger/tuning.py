"""Finds the fastest technique that fits on this card and agrees with the plain step.

Each trial has a process of its own. The one that calls `tune` never touches the GPU, so no trial can harm it.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

from piano2pop.arranger.loader import possible_frames
from piano2pop.arranger.technique import Technique, as_settings, obstacle_to_graphs, set_by_user
from piano2pop.arranger.trials import Rehearsed, projected_s, take_reference, try_technique
from piano2pop.config.schema import Arranger, Runtime, Training
from piano2pop.models.devices import has_gpu
from piano2pop.store.files import digest, read_record, write_json
from piano2pop.store.recipe import Recipe
from piano2pop.training.isolation import FailedError, isolated

FEWEST_STEPS = 10_000  # The trials would take longer than they could save a shorter run.
LEAST_GAIN = 0.02  # A smaller gain may be noise, and is not worth a less usual path.
TRIAL_LIMIT_S = 1200
log = logging.getLogger(__name__)


def tune(runtime: Runtime, recipe: Recipe, folder: Path, anew: bool = False) -> Rehearsed | None:
    """The trial of the chosen technique. There is none without a GPU, for a short run, or if the first trials fail.

    The choice is stored for its kind of card. It is only ever used after another trial, on the card of the job at hand.
    """
    settings = recipe.section(Training)
    if not _will_use_a_gpu(runtime) or settings.steps < FEWEST_STEPS:
        return None
    log.info("Trying how best to compute a training step on this card. That can take some minutes.")
    start = replace(Technique(), **set_by_user(runtime))
    try:
        machine, reference = isolated(TRIAL_LIMIT_S, take_reference, runtime, recipe, folder)

        def trial(technique: Technique) -> Rehearsed:
            tried = isolated(TRIAL_LIMIT_S, try_technique, runtime, recipe, technique, folder)
            if disagreement := reference.disagreement(tried.sketch):
                raise FailedError(disagreement)
            return tried

        path = _stored_choice(runtime, recipe, machine)
        if not anew and (stored := read_record(path)):
            try:
                return trial(Technique(**stored["technique"]))
            except FailedError as error:
                log.info("The stored choice does not hold here, so it is made again: %s.", error)
        best = fastest(trial(start), candidates(runtime, recipe), trial, settings)
    except FailedError as error:
        log.warning("Training is not tuned, since the step that tuning starts from failed its trial: %s.", error)
        return None
    _store(best.technique, machine, path)
    return best


def _will_use_a_gpu(runtime: Runtime) -> bool:
    """It does not ask torch, which would take some of the card."""
    return runtime.device != "cpu" and has_gpu()


def candidates(runtime: Runtime, recipe: Recipe) -> list[dict[str, Any]]:
    """The changes to try, in order. None touches a setting that the user has set."""
    changes: list[dict[str, Any]] = [{"gradient_checkpointing": False}]
    changes += [{"attention_kernel": kernel} for kernel in ("flash", "cudnn")]
    if recipe.section(Arranger).backbone == "ace_step":
        changes.append({"share_prompt": True})
    # What came before may have saved enough memory to do without checkpointing after all.
    changes += [{"compile_blocks": True}, {"gradient_checkpointing": False}]
    if not obstacle_to_graphs(recipe.section(Training)):
        changes.append({"cuda_graphs": True})
    return [change for change in changes if change.keys().isdisjoint(set_by_user(runtime))]


def fastest(
    start: Rehearsed, changes: list[dict[str, Any]], trial: Callable[[Technique], Rehearsed], settings: Training
) -> Rehearsed:
    """Tries each change on top of those that were kept. It is kept if it passes its trial, and shortens the run."""
    best, best_s, seen = start, projected_s(start.paces, settings), {start.technique}
    log.info("With %s, a step takes %.0f ms.", start.technique, 1000 * best_s / settings.steps)
    for change in changes:
        technique = replace(best.technique, **change)
        if technique in seen:
            continue
        seen.add(technique)
        try:
            tried = trial(technique)
        except FailedError as error:
            log.info("Passed over %s, since %s.", as_settings(change), error)
            continue
        tried_s = projected_s(tried.paces, settings)
        if tried_s < (1 - LEAST_GAIN) * best_s:
            best, best_s = tried, tried_s
        verdict = "Kept" if best is tried else "Nothing is gained by"
        log.info("%s %s, at %.0f ms a step.", verdict, as_settings(change), 1000 * tried_s / settings.steps)
    return best


@contextmanager
def tuned_technique(runtime: Runtime, recipe: Recipe, folder: Path) -> Iterator[Technique | None]:
    """The technique for a block that trains. If torch fails in the block, later jobs go back to the plain step."""
    tuned = tune(runtime, recipe, folder)
    if not tuned:
        yield None
        return
    log.info("Training on %s. Its step has %s.", tuned.machine, tuned.technique)
    try:
        yield tuned.technique
    except RuntimeError, ChildFailedError:
        plain = replace(Technique(), **set_by_user(runtime))
        if tuned.technique != plain:
            _store(plain, tuned.machine, _stored_choice(runtime, recipe, tuned.machine))
            log.warning("The tuned step may be at fault, so the next job takes the plain one. `rehearse` tunes anew.")
        raise


def _stored_choice(runtime: Runtime, recipe: Recipe, machine: str) -> Path:
    """Its name depends on all that bears on a step's time and memory. So systems and seeds share a choice."""
    settings = recipe.section(Training)
    step = [settings.batch, settings.processes, settings.precision, bool(settings.ema), possible_frames(settings)]
    model = [recipe.values["arranger"], recipe.values["latents"]["model"]]
    libraries = [version("torch"), version("diffusers")]
    return runtime.results / "tuning" / f"{digest([machine, libraries, model, step, set_by_user(runtime)])}.json"


def _store(technique: Technique, machine: str, path: Path) -> None:
    write_json({"machine": machine, "technique": asdict(technique)}, path)
