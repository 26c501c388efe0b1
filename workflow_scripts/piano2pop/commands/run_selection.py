"""Selects the run that the settings name, from the runs' own records. It needs neither the corpus nor a plan."""

from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from piano2pop.config.lineage import upstream_settings
from piano2pop.config.sweeps import config_of, differences
from piano2pop.config.whole import Config
from piano2pop.errors import InputError
from piano2pop.store import runs
from piano2pop.store.files import read_json, read_record


class Selection(NamedTuple):
    name: str  # The system, or one of its replicates.
    weights_path: Path
    differences: list[str]  # The dotted names of the training settings in which the run differs from the config.


def select_weights(config: Config, system: str | None) -> Selection:
    """Return the checkpoint, pin or matching run of `system`, which defaults to fst, or else the first trained."""
    latest_names = [path.stem for path in sorted(config.results.glob(str(runs.latest_system("*"))))]
    names = dict.fromkeys(["fst", *config.runs, *latest_names])
    for name in [system] if system else names:
        if selection := _select_for_name(config, name):
            return selection
    problem = f"{system} is not trained" if system else "No system is trained"
    trained = ", ".join(name for name in sorted(names) if _select_for_name(config, name))
    raise InputError(
        f"{problem} in {config.results} (trained: {trained or 'none'}). "
        "Run the workflow first, or give --weights, such as a snapshot that `piano2pop runs` lists."
    )


def _select_for_name(config: Config, name: str) -> Selection | None:
    """Of the runs with equal training settings, the closest in upstream settings is selected. Otherwise, the latest."""
    if name in config.checkpoints:
        return Selection(name, config.checkpoints[name], [])
    if name in config.pin:
        return Selection(name, runs.run_folder(config.results, name, config.pin[name]) / runs.WEIGHTS, [])
    latest = read_record(config.results / runs.latest_system(name)).get("run")
    if name not in config.runs:
        return Selection(name, runs.run_folder(config.results, name, latest) / runs.WEIGHTS, []) if latest else None

    system = config.runs[name][0]
    upstream, candidates = upstream_settings(config_of(config, system), system), []
    del upstream["models"]  # A run records their digests, and the config only their names.
    for directory in filter(runs.is_finished, runs.run_folder(config.results, name, "").glob("run-*")):
        record, weights_path = read_json(directory / runs.RUN), directory / runs.WEIGHTS
        different = _compare_training_settings(config, name, record)
        distance = sum(value != record.get("upstream", {}).get(key) for key, value in upstream.items())
        rank = (bool(different), 0 if different else distance, directory.name != latest, -weights_path.stat().st_mtime)
        candidates.append((rank, Selection(name, weights_path, different)))
    return min(candidates)[1] if candidates else None


def _compare_training_settings(config: Config, name: str, record: dict[str, Any]) -> list[str]:
    """Return the dotted names of the settings in which `record`, a run.json, differs from the run `name`."""
    system, seed = config.runs[name]
    own, recorded = config_of(config, system), runs.recorded_settings(record)
    expected = own.systems[system].model_dump(mode="json")
    for section in {"edit_rates", "arranger", "latents", "training"} & recorded.keys():
        expected[section] = to_jsonable_python(dict(getattr(own, section)))
    start_record = read_record(own.training.start_from / runs.RUN) if own.training.start_from else {}
    expected["training"] |= {"seed": seed, "start_from": start_record.get("run")}
    recorded["training"]["start_from"] = record.get("started_from", {}).get("run")
    return sorted(key for key, _ in differences(expected, {key: recorded.get(key) for key in expected}))
