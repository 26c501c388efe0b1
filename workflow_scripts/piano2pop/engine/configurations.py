"""Each set of settings and songs that was run in a results folder, with the indexes that it uses."""

from collections.abc import Sequence
from pathlib import Path

from filelock import BaseFileLock, Timeout

from piano2pop.config.schema import HOW_NOT_WHAT
from piano2pop.engine.plan import Plan, PlannedJob, by_recipe
from piano2pop.engine.versions import update_record
from piano2pop.errors import InputError
from piano2pop.store.files import digest, read_record
from piano2pop.store.locks import acquire_lock

CONFIGURATIONS = Path("index", "configurations.json")
_locks: dict[Path, BaseFileLock] = {}


def lock_results(results: Path, must: bool = True) -> bool:
    """Unlike Snakemake's own lock, this one ends with the process, so a killed run needs no --unlock."""
    results_path = results.absolute()
    try:
        if results_path not in _locks:
            _locks[results_path] = acquire_lock(results / "locks" / "workflow.lock", 0, await_lease_expiry=must)
    except (OSError, InputError) as error:
        if must and isinstance(error, Timeout):
            raise InputError(f"Another run is using {results}. Wait for it, or stop it.") from None
        if must:
            raise
    return results_path in _locks


def record_configuration(plan: Plan, jobs: Sequence[PlannedJob]) -> None:
    """The file lists the configurations by name, with the last that was run at its end."""
    path = plan.config.results / CONFIGURATIONS
    settings = plan.config.model_dump(mode="json", exclude=set(HOW_NOT_WHAT))
    songs = [job.files for job in jobs if job.starts_from_songs]
    name = digest([settings, [list(files.values()) for files in songs]])[:8]
    known = {own["name"]: own for own in read_record(path).get("all", [])}
    recipes = known.pop(name, {}).get("recipes", {})
    for recipe, group in by_recipe(jobs).items():
        stage = group[0].stage
        recipes[recipe] = {
            "cache": stage.cache or stage.name,
            "kept_if": stage.kept_if,
            "indexes": [job.index for job in group],
        }
    readable = sum(bool(content) for files in songs for content in files.values()) if songs else None
    own = {"name": name, "settings": settings, "files": readable, "recipes": recipes}
    # A run that needs no songs, such as a rehearsal, does not take the place of the last that did.
    update_record({"all": [*known.values(), own] if songs else [own, *known.values()]}, path)


def corpus_of(results: Path) -> str | None:
    """The last corpus that was run in a folder. The first release noted it in recipes/layout.json."""
    corpora = [read_record(results / "recipes" / "layout.json").get("values", {}).get("runtime", {}).get("corpus")]
    corpora += [
        own["settings"]["corpus"] for own in read_record(results / CONFIGURATIONS).get("all", []) if own["files"]
    ]
    return next(filter(None, reversed(corpora)), None)
