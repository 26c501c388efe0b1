"""How a stage is declared. The declarations stand in rules/, each above its rule."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from piano2pop.config.schema import Section
from piano2pop.config.whole import Config
from piano2pop.models.backends import Backend
from piano2pop.models.plugin_file import Plugin

type Declared[T] = T | Callable[[Any], T]  # A value, or a function that gives it for a PlannedJob.
PUBLISH = "piano2pop.engine.publish"


@dataclass(frozen=True, eq=False)
class Stage:
    module: str  # Under piano2pop.stages. It ends in the name of its rule.
    name: str  # The name of its results, in results/ and in the terminal.
    per_shard: bool = False  # It has a job for each shard of the songs.
    variants: Callable[[Config], Iterable[str]] | None = None  # It has a job for each of these, such as each system.
    overrides: Callable[[Config, str], Mapping[str, Any]] | None = None  # The settings of its own that a variant has.
    # What shapes its results: sections of the config by name, sections as objects, and dictionaries of other values.
    settings: Declared[Iterable[str | Section | dict[str, Any] | None]] = ()
    models: Declared[Iterable[str | Backend]] = ()  # Kinds of model, such as "beats", or particular back ends.
    plugins: Declared[Iterable[Plugin]] = ()  # The user's edits or metrics that it runs.
    # The upstream stages or jobs, by the parameter that takes their entries. A stage per shard reads the songs first.
    reads: Declared[Mapping[str, Any]] = field(default_factory=dict)
    files: Declared[Iterable[str | Path]] = ()  # The user's files that it reads.
    given: Declared[Mapping[str, Any]] = field(default_factory=dict)  # Values for a job, that enter no song's key.
    # Values for a job that enter no key at all, so a change redoes nothing. They must not change its results.
    unkeyed: Declared[Mapping[str, Any]] = field(default_factory=dict)
    gpus: Declared[int] = 0
    rehearsal: Declared[Any] = None  # A stage that must pass before any long job starts, if this one is due.
    cache: str = ""  # Its folder of the cache, where that is not its name.
    kept_if: str = ""  # A setting. While that is false, its entries are only keys, and their readers make the files.
    always: bool = False  # It measures the machine, so it is never done.
    check: Callable[[Config], None] | None = None  # Raises InputError before any job, if a run needs this stage.
    publishes: tuple[str, ...] = ()  # The fixed names under results/ that it writes: files, or folders of files.

    @property
    def names(self) -> set[str]:
        """What a user may call it: by its results, or by its rule."""
        return {self.name, self.module.rpartition(".")[2]}

    @property
    def python_module(self) -> str:
        return self.module if self.module == PUBLISH else f"piano2pop.stages.{self.module}"


def linked(folder: str, *stages: Stage) -> Stage:
    """Publishes results/FOLDER/SONG, a link to each entry of some stages."""
    return Stage(PUBLISH, "publish", variants=lambda config: [folder], reads={"linked": stages, "copied": []})


def copied(stage: Stage, *places: str, beside: Iterable[Stage] = ()) -> Stage:
    """Publishes a copy of each file that a stage writes, and of those that the stages `beside` it do.

    The files lie in `places`, as they will under results/. Each variant of the stage is published by itself.
    """

    def variants(config: Config) -> list[str]:
        return [f"{stage.name}.{variant}" for variant in stage.variants(config)] if stage.variants else [stage.name]

    def reads(job: Any) -> dict[str, Any]:
        return {"linked": [], "copied": [job.plan.jobs(stage, job.variant.partition(".")[2]), *beside]}

    return Stage(PUBLISH, "publish", variants=variants, reads=reads, publishes=places)
