"""What run.json says of a run, and what is read back from it."""

import tarfile

import pytest

from helpers.project import CHEAP, REPOSITORY
from piano2pop.config.load import load_config
from piano2pop.errors import InputError
from piano2pop.store import runs
from piano2pop.store.files import write_json
from piano2pop.store.recipe import Recipe

RUN = "run-0123456789ab"


def finished(results, system, name, config):
    folder = runs.run_folder(results, system, name)
    recipe = Recipe.of("", config.systems[system], config.edit_rates, config.arranger, config.latents, config.training)
    upstream = config.model_dump(mode="json", include={"split", "segments", "transcription", "screening"})
    write_json({"settings": recipe.with_values(models={"clap": "abc"}).values, "upstream": upstream}, folder / runs.RUN)
    for file in runs.FILES:
        (folder / file).touch()


def as_config(row, system, *layers):
    draws = {name: row.pop(name) for name in ("sources", "edits")}
    return load_config(*layers, row, {"systems": {system: draws}})


def test_a_runs_settings_lead_back_to_its_config_from_any_other(tmp_path):
    own = {"segments.min_notes": 7, "edit_rates.octave_folding": [0, 0.2], "split.min_validation": 3}
    then = load_config(CHEAP, own, {"systems.rda.edits": {"deletion": 1}})
    finished(tmp_path, "rda", RUN, then)
    now = as_config(runs.settings_of(tmp_path, "rda", RUN), "rda", {"preset": "paper", "screening.max_note_s": 9})
    for section in ("segments", "transcription", "screening", "edit_rates", "latents", "arranger", "training"):
        assert getattr(now, section) == getattr(then, section), section
    assert now.systems["rda"] == then.systems["rda"]
    assert now.split.min_validation == 10


def test_a_run_of_the_first_release_gives_what_it_recorded_and_no_guess(tmp_path):
    with tarfile.open(REPOSITORY / "tests/data/format_1.tar.xz") as archive:
        archive.extractall(tmp_path, [own for own in archive if "/runs/" in own.name], filter="data")
    row = runs.settings_of(tmp_path / "results", "fst", "run-034487cc23a2")
    assert row.keys() == {"sources", "edits", "latents", "arranger", "training"}
    config = as_config(row, "fst", {"preset": "pretrained"})
    assert (config.training.steps, config.arranger.width, config.systems["fst"].sources["baseline"]) == (4, 16, 0.4)
    # That release had none of these settings, and this preset has other values for them.
    assert (config.training.time_draws, config.training.spike_factor, config.arranger.encoder_norm) == (1, None, False)


def test_a_pin_that_is_not_finished_is_refused_with_those_that_are(tmp_path):
    finished(tmp_path, "fst", f"{RUN}/step-20", load_config(CHEAP))
    assert runs.settings_of(tmp_path, "fst", f"{RUN}/step-20")["segments"]["min_notes"] == 24
    with pytest.raises(InputError, match=f"pin.fst: .* is not a finished run. Finished runs: {RUN}/step-20."):
        runs.settings_of(tmp_path, "fst", RUN)
