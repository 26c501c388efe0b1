"""Runs a `piano2pop` command in the test's own process, which has already imported the libraries.

The command line, the declarations in rules/, the planner and the stages are the real ones. Two parts are replaced:
Snakemake's scheduler, by a topological sort of the rules' inputs, and the child process of a job's tasks, by a function
call. A test of Snakemake itself, of a signal or of the isolation between jobs needs `SubprocessProject`.
"""

import argparse
import io
import logging
import os
import queue
import re
import signal
import sys
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from snakemake.cli import parse_config
from snakemake.settings.types import ConfigSettings

from piano2pop import cli
from piano2pop.commands.rules import load_workflow, targets_of
from piano2pop.engine import code, configurations, runner, tasks
from piano2pop.engine.stage import PUBLISH
from piano2pop.engine.workflow import Engine
from piano2pop.models import plugins

get_workflow = cache(load_workflow)


def run_command(project, arguments):
    """Return the exit status and the output of `piano2pop ARGUMENTS`."""
    output = io.StringIO()
    with (
        isolate_process_state(project),
        mock.patch.object(sys, "argv", ["piano2pop", *map(str, arguments)]),
        mock.patch("snakemake.cli.main", run_workflow),
        redirect_stdout(output),
        redirect_stderr(output),
    ):
        status = get_exit_status(cli.main)
    return status, output.getvalue()


def get_planned_jobs(project, arguments):
    """Return the jobs that a dry run lists, as pairs of the rule's name and the wildcard `part`."""
    status, output = run_command(project, ["run", *arguments, "--dry-run"])
    assert status == 0, output
    return re.findall(r"^planned (\w+) (.*)$", output, re.MULTILINE)


def get_exit_status(function, *args):
    try:
        return function(*args) or 0
    except SystemExit as error:
        if isinstance(error.code, str):
            print(error.code, file=sys.stderr)
            return 1
        return error.code or 0


def run_workflow(arguments):
    """Replace `snakemake.cli.main`, for the options below."""
    parser = argparse.ArgumentParser(exit_on_error=False)
    parser.add_argument("targets", nargs="*")
    parser.add_argument("--snakefile")
    parser.add_argument("--config", nargs="+", default=[])
    parser.add_argument("--configfile", nargs="+", default=[], type=Path)
    parser.add_argument("--forcerun", nargs="+", default=[])
    parser.add_argument("--dry-run", action="store_true")
    parser.add_argument("--keep-going", action="store_true")
    options = parser.parse_args(arguments)

    engine = create_engine(options)
    targets = {name: request_jobs(engine, name) for name in options.targets or [get_workflow().default_target]}
    jobs = {str(engine.results / job.index): job for job in engine.requested.values() if not job.done}
    if options.dry_run:
        for index, job in jobs.items():
            print("planned", job.stage.module.rpartition(".")[2], Path(index).stem)
        for name, indexes in targets.items():
            if not jobs.keys().isdisjoint(indexes):
                print("planned", name if name in targets_of(get_workflow()) else "named_file", "all")
    elif jobs:
        with mock.patch("threading.Thread"):  # The thread that prints progress never ends.
            engine.terminal.start()
        run_jobs(engine, jobs, options.keep_going)
        engine.terminal.summarise()


def create_engine(options):
    """Return a new Engine with the stages of the Snakefile, which is parsed only once."""
    workflow = SimpleNamespace(
        is_main_process=True,
        overwrite_workdir=None,
        config_settings=ConfigSettings(config=parse_config(options.config), configfiles=options.configfile),
        output_settings=SimpleNamespace(verbose=True),
        register_envvars=lambda name: None,
        dag=SimpleNamespace(forcerules=list(map(get_workflow().get_rule, options.forcerun)), forcefiles=set()),
        executor_plugin=object(),
        dryrun=options.dry_run,
        touch=False,
    )
    engine = Engine(workflow, {}, is_main=True)
    for name in ("stages", "fetches", "checks", "plugin_checks"):
        setattr(engine, name, getattr(get_workflow().globals["engine"], name))
    return engine


def request_jobs(engine, target):
    """Evaluate the inputs of `target`, the name of a rule or the path of a published file, and return their indexes."""
    if rule := targets_of(get_workflow()).get(target):
        return [index for get_inputs in rule.input for index in replace(get_inputs, engine=engine)(None)]
    _, get_inputs = engine.named_file(get_workflow().globals.values())
    return get_inputs(SimpleNamespace(file=str(Path(target).relative_to(engine.results))))


def run_jobs(engine, jobs, keep_going):
    """Run each job after its inputs, publishing first, as the rules' priorities say."""
    sorter = TopologicalSorter({index: map(str, engine.inputs(job)) for index, job in jobs.items()})
    sorter.prepare()
    ready, has_failed = [], False
    while ready := sorted([*ready, *sorter.get_ready()], key=lambda index: jobs[index].stage.module != PUBLISH):
        index = ready.pop(0)
        if run_job(engine, jobs[index]) == 0:
            sorter.done(index)
        elif keep_going:
            has_failed = True
        else:
            sys.exit(1)
    if has_failed:
        sys.exit(1)


def run_job(engine, job):
    index_path = engine.results / job.index
    log_path = Path(engine.log(job.stage).format(part=index_path.stem, key=job.key))
    log_path.parent.mkdir(parents=True, exist_ok=True)
    log_path.unlink(missing_ok=True)
    reset_accelerate()
    with mock.patch.dict(os.environ), isolate_logging():
        return runner.main(index_path, log_path, job.gpus)


def reset_accelerate():
    """Accelerate allows one precision in a process, and on a CPU with bfloat16 the tests train in two."""
    if state := sys.modules.get("accelerate.state"):
        state.AcceleratorState._reset_state(reset_partial_state=True)


class InlinePipe(queue.SimpleQueue):
    """Both ends of a pipe whose sender has finished before the first `recv`."""

    send = queue.SimpleQueue.put

    def recv(self):
        if self.empty():
            raise EOFError
        return self.get()

    def close(self):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


class InlineProcess:
    """A `multiprocessing.Process` whose `start` calls the target and returns when that has finished."""

    def __init__(self, target, args):
        self.target, self.args = target, args

    def start(self):
        with restore_signal_handlers():
            self.exitcode = get_exit_status(self.target, *self.args)

    def join(self):
        pass


@contextmanager
def restore_signal_handlers():
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP):
            stack.callback(signal.signal, number, signal.getsignal(number))
        yield


@contextmanager
def isolate_logging():
    """Start with no handlers, as a new process does, and close those that the command adds."""
    loggers = [logging.root, *map(logging.getLogger, ("piano2pop", "piano2pop.store.progress"))]
    with ExitStack() as stack:
        stack.callback(logging.captureWarnings, False)
        for logger in loggers:
            stack.callback(logger.setLevel, logger.level)
            handlers = stack.enter_context(mock.patch.object(logger, "handlers", []))
            stack.callback(lambda handlers=handlers: [handler.close() for handler in handlers])
        yield


@contextmanager
def isolate_process_state(project):
    """Enter the project's directory with empty caches, and afterwards release what a process releases at exit."""
    get_workflow()
    context = SimpleNamespace(Pipe=lambda duplex: [InlinePipe()] * 2, Process=InlineProcess)
    with (
        chdir(project.folder),
        mock.patch.dict(os.environ, project.environment),
        mock.patch.object(code, "PACKAGE", project.checkout / "workflow_scripts/piano2pop"),
        mock.patch.object(tasks, "multiprocessing", SimpleNamespace(get_context=lambda method: context)),
        mock.patch.object(configurations, "_locks", {}) as locks,
        isolate_logging(),
        restore_signal_handlers(),
    ):
        clear_code_caches()
        try:
            yield
        finally:
            plugins.use_plugins([])
            clear_code_caches()
            plugins.plugins()  # Unloads the modules beside the plug-in files.
            for lock in locks.values():
                lock.release(force=True)


def clear_code_caches():
    for function in (code.modules_of, code._path, plugins._read):
        function.cache_clear()
