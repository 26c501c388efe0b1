"""The jobs that one configuration leads to. Planning reads, and never writes."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from piano2pop.config import sweeps
from piano2pop.config.schema import Runtime, Section
from piano2pop.config.whole import Config
from piano2pop.corpus.listing import Listed, Songs, list_songs
from piano2pop.engine.code import PACKAGE, modules_of
from piano2pop.engine.digests import Digests
from piano2pop.engine.index import Header, read_header
from piano2pop.engine.stage import Stage
from piano2pop.engine.versions import History, code_name
from piano2pop.models.backends import Backend, chosen_backend
from piano2pop.models.plugin_file import Plugin
from piano2pop.store.files import digest
from piano2pop.store.recipe import Recipe

ALL = "all"


@dataclass(eq=False)
class Plan:
    config: Config
    history: History
    digests: Digests
    fetches: Stage  # Its variants are models' names. A job reads those of its back ends.
    checks: Stage  # Its variants are kinds of model. No long job starts before those that the targets use.
    plugin_checks: Stage  # Its variants are plug-ins. No long job starts before those that a due job uses.
    is_forced: Callable[[Stage], bool]
    parent: Plan | None = None  # A plan under some overrides has the plan of the shared settings here.
    overrides: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._jobs: dict[tuple[Stage, str, str], PlannedJob] = {}
        self.recipes: dict[str, Recipe] = {}
        self._children: list[Plan] = []
        self._by_key: dict[str, PlannedJob] = {}  # The jobs that the children have asked for.

    @property
    def shared(self) -> Plan:
        return self.parent or self

    def under(self, overrides: Mapping[str, Any]) -> Plan:
        """The plan in which some whole settings replace the shared ones."""
        shared = self.shared
        for plan in (shared, *shared._children):
            if plan.overrides == overrides:
                return plan
        config = sweeps.under(shared.config, overrides)
        shared._children.append(replace(shared, config=config, parent=shared, overrides=overrides))
        return shared._children[-1]

    @cached_property
    def songs(self) -> Songs:
        if self.parent and not sweeps.demo_part(self.overrides):
            return self.parent.songs
        return list_songs(self.config)

    def jobs(self, stage: Stage, variant: str = "", shard: str = "") -> list[PlannedJob]:
        """All the jobs of a stage, or those of one variant or shard."""
        variants = [variant] if variant or not stage.variants else stage.variants(self.config)
        shards = [""]
        if stage.per_shard:
            shards = [shard] if shard else list(self.songs.shards)
        jobs = []
        for own in variants:
            plan = self.under(stage.overrides(self.shared.config, own)) if stage.overrides else self
            jobs += [plan._job(stage, own, shard) for shard in shards]
        return jobs

    def _job(self, stage: Stage, variant: str, shard: str) -> PlannedJob:
        """Where several plans have a job with one key, they share it, and it belongs to the shared plan if it can."""
        place = (stage, variant, shard)
        if place not in self._jobs:
            job = PlannedJob(self, *place)
            if self.parent and not stage.overrides:
                twin = self.parent._job(*place)
                self.parent._by_key.setdefault(twin.key, twin)
                job = self.parent._by_key.setdefault(job.key, job)
            self._jobs[place] = job
        return self._jobs[place]

    def jobs_in(self, wanted: Any, shard: str = "") -> list[PlannedJob]:
        """`wanted` is a stage, a job, nothing, a function that gives one of these for the plan, or a list of them."""
        if isinstance(wanted, Stage):
            return self.jobs(wanted, shard=shard)
        if isinstance(wanted, PlannedJob):
            return [wanted]
        if callable(wanted):
            return self.jobs_in(wanted(self), shard)
        return [job for each in wanted or () for job in self.jobs_in(each, shard)]

    def needed_for(self, wanted: Any) -> list[PlannedJob]:
        """The wanted jobs, all that those read, and the self-checks of their models. Upstream comes first."""
        found: dict[PlannedJob, None] = {}

        def visit(jobs: Iterable[PlannedJob]) -> None:
            for job in jobs:
                if job not in found:
                    visit(job.upstream)
                    found[job] = None

        visit(self.jobs_in(wanted))
        for plan in dict.fromkeys(job.plan for job in found):
            kinds = {model for job in found if job.plan is plan for model in job.declared(job.stage.models)}
            visit(job for job in plan.jobs(self.checks) if job.variant in kinds)
        visit(self.rehearsals(list(found)))
        return list(found)

    def rehearsals(self, jobs: Iterable[PlannedJob]) -> list[PlannedJob]:
        """The jobs that must pass before any long job starts, because of those among `jobs` that are due."""
        found = []
        for job in jobs:
            if (job.stage.rehearsal or job.plugins) and not job.done:
                found += job.plan.jobs_in(job.declared(job.stage.rehearsal))
                if "plugins" not in self.config.skip_checks:
                    found += [check for own in job.plugins for check in job.plan.jobs(self.plugin_checks, own.label)]
        return found


@dataclass(eq=False)
class PlannedJob:
    """One job of a stage. The functions in a declaration are given one of these."""

    plan: Plan
    stage: Stage
    variant: str
    shard: str

    @property
    def config(self) -> Config:
        return self.plan.config

    @property
    def songs(self) -> dict[str, Listed]:
        return self.plan.songs.shards[self.shard]

    @property
    def name(self) -> str:
        """The name of its recipe, which all its shards share."""
        return f"{self.stage.name}/{self.variant}" if self.variant else self.stage.name

    @property
    def label(self) -> str:
        """Its name, and the first system that it is for if that has overridden the shared settings."""
        if not self.plan.parent or self.stage.overrides:
            return self.name
        own = self.plan.parent.config.overrides
        systems = [name for name in self.config.systems if own.get(name, {}).items() >= self.plan.overrides.items()]
        return f"{self.name}@{systems[0] if systems else 'more_sources'}"

    @property
    def gpus(self) -> int:
        return 0 if self.config.device == "cpu" else self.declared(self.stage.gpus)

    @property
    def is_kept(self) -> bool:
        return not self.stage.kept_if or getattr(self.config, self.stage.kept_if)

    @property
    def starts_from_songs(self) -> bool:
        """Whether it is the first job of its shard, whose files are the songs themselves."""
        return bool(self.shard) and not any(job.shard for job in self.upstream)

    def declared(self, value: Any) -> Any:
        return value(self) if callable(value) else value

    @cached_property
    def backends(self) -> list[Backend]:
        return [
            chosen_backend(self.config, use) if isinstance(use, str) else use
            for use in self.declared(self.stage.models)
        ]

    @cached_property
    def plugins(self) -> list[Plugin]:
        return [*self.declared(self.stage.plugins), *(backend.plugin for backend in self.backends if backend.plugin)]

    @cached_property
    def reads(self) -> dict[str, list[PlannedJob]]:
        """Of a stage per shard, a shard's job reads the same shard. Every other job reads all of a stage."""
        return {name: self.plan.jobs_in(read, self.shard) for name, read in self.declared(self.stage.reads).items()}

    @cached_property
    def upstream(self) -> list[PlannedJob]:
        models = sorted({name for backend in self.backends for name in backend.fetches})
        fetched = [job for name in models for job in self.plan.jobs(self.plan.fetches, name)]
        return fetched + [job for jobs in self.reads.values() for job in jobs]

    @property
    def recipe(self) -> Recipe:
        plan, stage = self.plan, self.stage
        if self.name not in plan.recipes:
            settings = [getattr(self.config, s) if isinstance(s, str) else s for s in self.declared(stage.settings)]
            values = {name: value for own in settings if isinstance(own, dict) for name, value in own.items()}
            if models := sorted({name for backend in self.backends for name in backend.fetches}):
                values["models"] = models
            if self._shipped:
                values["shipped"] = plan.digests.of(self._shipped)
            is_accepted = not {self.name, *stage.names}.isdisjoint(self.config.accept)
            code = code_name(stage.python_module, self.backends, self.plugins)
            code = plan.history.filed_under(
                self.name, code, accepted=is_accepted, forced=plan.is_forced(stage), label=self.label
            )
            plan.recipes[self.name] = Recipe.of(code, *(own for own in settings if isinstance(own, Section)), **values)
        return plan.recipes[self.name]

    @property
    def _shipped(self) -> list[str]:
        return [str(PACKAGE / backend.shipped) for backend in self.backends if backend.shipped]

    @cached_property
    def files(self) -> dict[str, str]:
        paths = [*map(str, self.declared(self.stage.files)), *self._shipped]
        return dict(zip(paths, self.plan.digests.of(paths, anew=self.plan.is_forced(self.stage)), strict=True))

    @cached_property
    def key(self) -> str:
        """The digest of all that its index depends on. No path enters it, so folders can move for free."""
        own = [self.recipe.key, self.declared(self.stage.given), list(self.files.values()), self.is_kept]
        return digest([self.name, self.shard, own, [job.key for job in self.upstream]])

    @cached_property
    def index(self) -> str:
        """The path of its index, relative to results/."""
        part = "-".join(filter(None, [self.variant, self.shard])) or ALL
        return f"index/{self.stage.name}/{self.key}/{part}.json"

    @cached_property
    def done(self) -> str:
        """The content of its index, if that is there and still holds. Otherwise it is empty, and the job is due."""
        read = [job.done for job in self.upstream]
        header = read_header(f"{self.config.results}/{self.index}") if all(read) and not self.stage.always else None
        return header.content if header and header.read == read and self._is_intact(header) else ""

    def _is_intact(self, header: Header) -> bool:
        results = str(self.config.results)
        try:
            has_sizes = all(os.stat(f"{results}/{file}").st_size == size for file, size in header.sizes.items())  # noqa: PTH116
        except OSError:
            return False
        paths = [f"{results}/{file}" for file in header.digests]
        return has_sizes and self.plan.digests.of(paths) == list(header.digests.values())

    def order(self) -> dict[str, Any]:
        """All that the job is told: the fields of a Job."""
        # A job that reads a stage whose files are not kept makes them itself, with that stage's code.
        runs = [self, *(job for job in self.upstream if not job.is_kept)]
        roots = [root for job in runs for root in (job.stage.python_module, *(own.module for own in job.backends))]
        roots += [plugin.module for plugin in self.plugins]
        return {
            "module": self.stage.python_module,
            "code": {name: code for root in roots for name, code in modules_of(root).items()},
            "cache_name": self.stage.cache or self.stage.name,
            "key": self.key,
            "variant": self.variant,
            "shard": self.shard,
            "recipe": asdict(self.recipe),
            "given": self.declared(self.stage.given) | self.declared(self.stage.unkeyed),
            "files": self.files,
            "reads": {name: [job.index for job in jobs] for name, jobs in self.reads.items()},
            "upstream": [job.index for job in self.upstream],
            "is_kept": self.is_kept,
            "gpus": self.gpus,
            "runtime": self.config.model_dump(mode="json", include=set(Runtime.model_fields)),
        }


def by_recipe(jobs: Collection[PlannedJob]) -> dict[str, list[PlannedJob]]:
    groups: dict[str, list[PlannedJob]] = {}
    for job in jobs:
        groups.setdefault(job.label, []).append(job)
    return groups
