"""Joins the plan to Snakemake. The rules take their inputs, outputs and command from here.

Each job's output is addressed by its key, so a missing output is the only reason that Snakemake needs to run it.
"""

import os
import re
import shlex
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.io import ancient
from snakemake.settings.types import DeploymentMethod

from piano2pop.config.checks import check_config
from piano2pop.config.lineage import with_pinned_draws
from piano2pop.config.load import folder_layers, load_config, read_yaml, seen_from
from piano2pop.config.whole import Config
from piano2pop.engine.code import PACKAGE, PARSED, PARSED_FILE
from piano2pop.engine.configurations import lock_results, record_configuration
from piano2pop.engine.digests import Digests
from piano2pop.engine.plan import Plan, PlannedJob, by_recipe
from piano2pop.engine.slurm import patch_slurm_plugin
from piano2pop.engine.stage import Stage
from piano2pop.engine.streams import ignore_broken_pipes
from piano2pop.engine.terminal import Terminal
from piano2pop.engine.threads import threads_for
from piano2pop.engine.versions import History, update_record
from piano2pop.errors import InputError
from piano2pop.store.files import digest, read_json, read_record, write_json

RESULTS_VARIABLE = "PIANO2POP_RESULTS"
# glibc otherwise returns each large tensor to the kernel and faults it in again, which costs a quarter of a CPU job.
ALLOCATOR = "MALLOC_MMAP_THRESHOLD_=67108864 MALLOC_TRIM_THRESHOLD_=536870912"
CLUSTER_THREADS = 8
Inputs = Callable[[Any], list[str]]


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError, SyntaxError) as error:
        sys.exit(f"Error: {error}")


class Engine:
    fetches: Stage  # These two are set in rules/models.smk; Plan says what they are.
    checks: Stage
    plugin_checks: Stage  # This is set in rules/plugins.smk.

    def __init__(self, workflow: Any, overrides: Mapping[str, Any], is_main: bool) -> None:
        """`is_main` is false where another Snakefile includes ours, or loads it as a module."""
        self.workflow, self.is_main = workflow, is_main
        self._plans: dict[str, Plan] = {}
        self.stages: list[Stage] = []
        self.requested: dict[str, PlannedJob] = {}  # By key, the jobs that the targets need.
        self._due: dict[Stage, set[str]] = defaultdict(set)  # The keys of those that are not done.
        self._preparations: list[PlannedJob] = []  # The fetches, self-checks and rehearsals among them.
        if is_main and not workflow.is_main_process:  # A cluster job follows its order, whatever has changed since.
            self.results = Path(os.environ[RESULTS_VARIABLE])
            return
        # With --directory, Snakemake has already moved there. PWD is still where the command was typed.
        self.typed_in = Path(os.environ.get("PWD", ".") if workflow.overwrite_workdir else ".")
        with plain_errors():
            self.layers = [overrides]
            if is_main:
                given = workflow.config_settings
                self.layers = [*folder_layers(self.typed_in), *map(read_yaml, given.configfiles), given.config]
            self.results = load_config(*self.layers).results
        self.terminal = Terminal(workflow, self.results, self.requested, is_quiet=is_main)
        if is_main:
            os.environ[RESULTS_VARIABLE] = str(self.results)
            workflow.register_envvars(RESULTS_VARIABLE)

    @cached_property
    def _records(self) -> tuple[History, Digests]:
        PARSED.update(read_record(self.results / PARSED_FILE))
        return History(self.results), Digests(self.results)

    def plan_with(self, changes: Mapping[str, Any]) -> Plan:
        """The plan under some changes to the settings. Jobs that several plans share have one key, and run once."""
        if (name := digest(changes)) not in self._plans:
            self._plans[name] = self.plan_of(seen_from(load_config(*self.layers, changes), self.typed_in))
        return self._plans[name]

    def plan_of(self, config: Config) -> Plan:
        config = with_pinned_draws(config)
        check_config(config)
        names = {name for stage in self.stages for name in stage.names}
        for name in config.accept:
            if name.partition("/")[0] not in names:
                shown = ", ".join(stage.name for stage in self.stages)
                raise InputError(f"accept: there is no stage {name!r}. The stages are {shown}.")
        return Plan(config, *self._records, self.fetches, self.checks, self.plugin_checks, self._is_forced)

    def _is_forced(self, stage: Stage) -> bool:
        """A rule is known by the folder of its output, since another workflow may have given it another name."""
        forced = self.workflow.dag.forcerules if self.workflow.dag is not None else ()
        folder = f"{self.results / 'index' / stage.name}/"
        return any(output.startswith(folder) for rule in forced for output in rule.output)

    def _pattern(self, folder: str, stage: Stage, suffix: str) -> str:
        file = "{key}/{part}" if folder == "index" else "{part}.{key}"
        return str(self.results / folder / stage.name / f"{file}.{suffix}")

    def index(self, stage: Stage) -> str:
        """The output of a stage's rule."""
        self.stages.append(stage)
        return self._pattern("index", stage, "json")

    def log(self, stage: Stage) -> str:
        return self._pattern("logs", stage, "log")

    def timing(self, stage: Stage) -> str:
        return self._pattern("timings", stage, "tsv")

    def inputs(self, wildcards: Any) -> list[str]:
        """The inputs of a stage's rule. They are all ancient, since file times decide nothing."""
        if not self.workflow.is_main_process:
            return []
        job = self.requested[wildcards.key]
        waits_for = list(job.upstream)
        # A job that is done must not be redone for another stage's model. Under another workflow's profile, though,
        # a change in a job's inputs would redo it.
        is_long = (job.stage.per_shard or job.declared(job.stage.gpus)) and job not in self._preparations
        if is_long and (not job.done or not self.is_main):
            waits_for += self._preparations
        return [ancient(index) for index in self._indexes(dict.fromkeys(waits_for))]

    def _indexes(self, jobs: Iterable[PlannedJob]) -> list[str]:
        """A run leaves out the jobs that are done, which spares Snakemake most of its planning. A graph shows all."""
        shows_all = not self.is_main or self.workflow.executor_plugin is None
        return [str(self.results / job.index) for job in jobs if shows_all or not job.done]

    def gpus(self, wildcards: Any) -> int:
        if self.workflow.is_main_process:
            return self.requested[wildcards.key].gpus
        return read_json(next(self.results.glob(f"index/*/{wildcards.key}/order")))["gpus"]

    def threads(self, wildcards: Any) -> int:
        """For a stage that runs a network. A cluster's profile gives most rules their own number."""
        if not self.workflow.is_main_process or self.workflow.non_local_exec:
            return CLUSTER_THREADS
        job = self.requested[wildcards.key]
        return threads_for(job, max(1, len(self._due[job.stage])), self.workflow.cores)

    def command(self, wildcards: Any, resources: Any) -> str:
        """What a rule runs, before its index and log. On a cluster the scheduler has assigned the GPUs already."""
        uses_conda = DeploymentMethod.CONDA in self.workflow.deployment_settings.deployment_method
        gpus = 0 if self.workflow.remote_exec else resources.get("gpu", 0)
        words = ["python" if uses_conda else sys.executable, "-P", str(PACKAGE / "engine" / "launch.py"), str(gpus)]
        return f"{ALLOCATOR} {shlex.join(words)}"

    def target(self, *stages: Any, changes: Mapping[str, Any] | None = None, only: Stage | None = None) -> Target:
        """The inputs of a target: all that some stages need, or `only` one stage's part of that."""
        return Target(self, stages, changes or {}, only)

    def named_file(self, stages: Iterable[Any]) -> tuple[str, Inputs]:
        """For a published file that is asked for by its name: a pattern of all such names, and its inputs."""
        places = {place: stage for stage in stages if isinstance(stage, Stage) for place in stage.publishes}

        def inputs(wildcards: Any) -> list[str]:
            stage = next(stage for place, stage in places.items() if f"{wildcards.file}/".startswith(f"{place}/"))
            indexes = self.target(stage)(wildcards)
            # A fixed name cannot hold a key, so this is the one place where Snakemake must be told of a change.
            if not all(job.done for job in self.plan_with({}).jobs(stage)):
                self.workflow.dag.forcefiles.add(str(self.results / wildcards.file))
            return [ancient(index) for index in indexes]

        return "|".join(re.escape(place) if "." in place else f"{place}/.+" for place in places), inputs

    def request(self, plan: Plan, jobs: list[PlannedJob]) -> list[str]:
        """Makes jobs known to the rules, clears the way for those that are due, and returns their indexes."""
        for check in filter(None, {job.stage.check for job in jobs}):
            check(plan.config)
        is_real = self.workflow.executor_plugin is not None and not self.workflow.dryrun and not self.workflow.touch
        has_lock = (is_real or self.results.is_dir()) and lock_results(self.results, must=is_real)
        if is_real:
            ignore_broken_pipes()
            patch_slurm_plugin()
            self._record(plan, jobs)
        for job in jobs:
            if not job.done:
                self._due[job.stage].add(job.key)
            if self.requested.setdefault(job.key, job) is job and not job.done and has_lock:
                (self.results / job.index).unlink(missing_ok=True)
                if is_real:
                    write_json(job.order(), (self.results / job.index).with_name("order"))
        preparing = [job for job in jobs if job.stage in (self.fetches, self.checks)] + plan.rehearsals(jobs)
        self._preparations += [self.requested[job.key] for job in preparing if job.key in self.requested]
        if has_lock:
            plan.digests.save()
            update_record(dict(PARSED), self.results / PARSED_FILE)
        # Snakemake would run a target that has no inputs at all.
        return self._indexes(jobs) or [str(self.results / job.index) for job in jobs[-1:]]

    def _record(self, plan: Plan, jobs: list[PlannedJob]) -> None:
        """Notes what is being run, for `prune`, `status` and `accept`. An acceptance holds for any target."""
        accepted = [
            stage for stage in self.stages if stage.names & {name.partition("/")[0] for name in plan.config.accept}
        ]
        for name, own in by_recipe([*jobs, *(job for job in plan.jobs_in(accepted) if job not in jobs)]).items():
            plan.history.save(name, own[0].recipe, [job.index for job in own])
        plan.history.save_filed()
        record_configuration(plan, jobs)


@dataclass(frozen=True, eq=False)
class Target:
    """An input function. Only what a target needs is planned, and only when Snakemake asks for it."""

    engine: Engine
    stages: tuple[Any, ...]
    changes: Mapping[str, Any]
    only: Stage | None

    def jobs(self, plan: Plan) -> list[PlannedJob]:
        return [job for job in plan.needed_for(self.stages) if self.only in (None, job.stage)]

    def __call__(self, wildcards: Any) -> list[str]:
        if not self.engine.workflow.is_main_process:  # A cluster job of the user's own rule must not plan again.
            return []
        with plain_errors():
            plan = self.engine.plan_with(self.changes)
            return self.engine.request(plan, self.jobs(plan))
