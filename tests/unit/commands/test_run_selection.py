import pytest

from piano2pop.commands.run_selection import select_weights
from piano2pop.config.lineage import upstream_settings
from piano2pop.config.load import load_config
from piano2pop.store import runs
from piano2pop.store.files import write_json
from piano2pop.store.recipe import Recipe


def load_settings(results, changes):
    return load_config({"preset": "offline", "results": str(results)}, changes)


def write_run(results, run_name, changes):
    """Write a finished run of fst, and make it the latest."""
    config, directory = load_settings(results, changes), runs.run_folder(results, "fst", run_name)
    recipe = Recipe.of("", config.systems["fst"], config.arranger, config.latents, config.training)
    record = {"system": "fst", "run": run_name, "settings": recipe.values, "upstream": upstream_settings(config, "fst")}
    for path in (directory / runs.RUN, results / runs.latest_system("fst")):
        write_json(record, path)
    for name in runs.FILES:
        (directory / name).touch()


@pytest.mark.parametrize(
    "changes",
    [{"training.steps": 2}, {"corpus": "few"}, {"segments.min_notes": 1}, {"systems.fst.sources": {"full": 1}}],
)
def test_matching_run_is_preferred_to_a_later_trial(tmp_path, changes):
    write_run(tmp_path, "run-full", {})
    write_run(tmp_path, "run-trial", changes)
    for settings, expected in (({}, "run-full"), (changes, "run-trial")):
        selection = select_weights(load_settings(tmp_path, settings), None)
        assert (selection.name, selection.weights_path.parent.name, selection.differences) == ("fst", expected, [])


def test_row_overrides_select_the_run(tmp_path):
    write_run(tmp_path, "run-short", {"training.steps": 2})
    write_run(tmp_path, "run-full", {})
    config = load_settings(tmp_path, {"systems.fst.training.steps": 2})
    assert select_weights(config, "fst").weights_path.parent.name == "run-short"


def test_without_a_match_the_latest_run_is_selected_with_its_differences(tmp_path):
    write_run(tmp_path, "run-earlier", {"training.steps": 3})
    write_run(tmp_path, "run-latest", {"training.steps": 2, "training.batch": 1})
    selection = select_weights(load_settings(tmp_path, {}), "fst")
    assert selection.weights_path.parent.name == "run-latest"
    assert selection.differences == ["training.batch", "training.steps"]
