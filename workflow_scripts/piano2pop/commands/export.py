"""Writes a copy of the data that needs no corpus and no results folder."""

import argparse
import logging
import signal
import sys

from piano2pop.commands.rules import load_workflow
from piano2pop.commands.settings import enter_folder
from piano2pop.config.whole import Config
from piano2pop.dataset.export import write_export
from piano2pop.dataset.folder import Folder
from piano2pop.errors import InputError
from piano2pop.store import progress


def main(arguments: argparse.Namespace) -> None:
    config, _ = enter_folder(arguments)
    source = Folder(config.results)
    verify_results_are_current(config, arguments.latents)
    for signal_number in (signal.SIGTERM, signal.SIGHUP):  # SystemExit lets the partial export be removed.
        if signal.getsignal(signal_number) == signal.SIG_DFL:
            signal.signal(signal_number, lambda number, _: sys.exit(128 + number))
    progress.log.addHandler(logging.StreamHandler())  # The audio of a large corpus takes hours.
    progress.log.setLevel(logging.DEBUG)
    write_export(source, arguments.folder, arguments.latents, arguments.audio)
    sizes = [path.stat().st_size for path in arguments.folder.rglob("*") if path.is_file()]
    print(f"Wrote {arguments.folder}: {len(sizes)} files, {sum(sizes) / 1e6:,.1f} MB. Its README.md describes them.")


def verify_results_are_current(config: Config, with_latents: bool) -> None:
    """Raise InputError if a run under `config` would redo any of the files to be exported."""
    declarations = load_workflow().globals
    engine = declarations["engine"]
    engine.results = config.results
    plan = engine.plan_of(config)
    names = ["MANIFESTS", "BEATS", "LATENT_LIST"] if with_latents else ["MANIFESTS", "BEATS"]
    if not all(job.done for job in plan.jobs_in([declarations[name] for name in names])):
        target = "latents" if with_latents else "manifests"
        raise InputError(
            f"The manifests in {config.results} are out of date for these settings and songs. Run `piano2pop run "
            f"{target}` first, or pass the --config of the last run. `piano2pop status {target}` shows what changed."
        )
