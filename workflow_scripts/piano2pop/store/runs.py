"""Where training runs live. Each has its own folder, named after all that it depends on, and is never overwritten."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from piano2pop.config.schema import Section
from piano2pop.config.whole import Config
from piano2pop.errors import InputError
from piano2pop.store.files import digest, read_json
from piano2pop.store.locks import hold_lock

RUN = "run.json"
WEIGHTS = "weights.safetensors"  # written last
SONGS = "songs.parquet"
LOSSES = "losses.parquet"
FILES = (RUN, WEIGHTS, SONGS, LOSSES)
# A run records these, but is evaluated on the songs of the present configuration, as every other run is.
CHOOSE_SONGS = ("corpus", "demo", "exclude", "ingest", "split")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """A finished run."""

    system: str
    run: str

    def folder(self, results: Path) -> Path:
        return run_folder(results, self.system, self.run)

    def files(self, results: Path) -> list[Path]:
        return [self.folder(results) / name for name in FILES]


def run_folder(results: Path, system: str, name: str) -> Path:
    return results / "runs" / system / name


def snapshot_folder(run: Path, step: int) -> Path:
    return run / f"step-{step}"


def snapshots_of(run: Path) -> list[Path]:
    """The folders of a run's whole snapshots, in the order of their steps."""
    return sorted(filter(is_finished, run.glob("step-*")), key=lambda folder: (len(folder.name), folder.name))


def is_finished(folder: Path) -> bool:
    return all((folder / name).is_file() for name in FILES)


def finished_runs(results: Path, system: str) -> list[str]:
    """The names of a system's finished runs, and of the snapshots of all its runs."""
    parent = run_folder(results, system, "")
    folders = [folder for run in sorted(parent.glob("run-*")) for folder in (run, *snapshots_of(run))]
    return [folder.relative_to(parent).as_posix() for folder in folders if is_finished(folder)]


def settings_of(results: Path, run_name: str, pin: str) -> dict[str, Any]:
    """The settings that a pinned run was trained with, as a row of `systems`: `sources`, `edits` and whole sections.

    A section is meant to replace the present one. Laid over it, it would keep any mixture that the run did not have.

    The first release recorded only `sources`, `edits`, `edit_rates`, `latents`, `arranger` and `training`. The rest
    cannot be recovered: results/recipes holds whatever was planned last, which need not be what any run was trained on.
    """
    folder = run_folder(results, run_name, pin)
    if not is_finished(folder):
        finished = ", ".join(finished_runs(results, run_name))
        raise InputError(f"pin.{run_name}: {folder} is not a finished run. Finished runs: {finished or 'none'}.")
    described = read_json(folder / RUN)
    settings = described.get("upstream", {}) | recorded_settings(described)
    return {name: values for name, values in settings.items() if name not in (*CHOOSE_SONGS, "models")}


def recorded_settings(described: dict[str, Any]) -> dict[str, Any]:
    """All the settings in a run.json, under their names in the config.

    A setting that is newer than the run has the value which does what was done then, and not today's default.
    """
    stored = described.get("upstream", {}) | described["settings"]
    settings = dict(stored.get("system", {}))
    for name, field in Config.model_fields.items():
        kind = field.annotation
        # A recipe names a section after its class, and its `models` are digests.
        if name == "models" or not (isinstance(kind, type) and issubclass(kind, Section)):
            continue
        if values := stored.get(name) or stored.get(kind.__name__.lower()):
            settings[name] = to_jsonable_python(dict(kind.model_validate(values)))
    return settings


def train_once(results: Path, system: str, depends_on: Any, fit: Callable[[Path], None]) -> Trained:
    """`fit` fills the folder of the run, unless that was done before."""
    folder = run_folder(results, system, f"run-{digest(depends_on)[:12]}")
    with hold_lock(results / "locks" / f"{system}-{folder.name}.lock"):
        if is_finished(folder):
            log.debug("%s is already trained on these songs, with these settings.", folder)
        elif (folder / WEIGHTS).exists():
            raise InputError(f"{folder} holds trained weights but has lost a file. Restore it, or move the folder.")
        else:
            log.info("Training %s.", folder)
            fit(folder)
    return Trained(system, folder.name)


def weights_of(results: Path, description: Path) -> Path:
    described = read_json(description)
    return run_folder(results, described["system"], described["run"]) / WEIGHTS


def latest_system(name: str) -> Path:
    """Under results/, the description of the run that a system was last trained as."""
    return Path("index", "train", f"{name}.json")


def latest_performer(name: str) -> Path:
    return Path("models", "performers", f"{name}.json")
