"""Runs one job, from the order that the plan wrote for it, and writes its index."""

import importlib
import logging
import os
import tempfile
from pathlib import Path
from typing import Any, get_type_hints

from piano2pop.engine.gpus import own_gpus
from piano2pop.engine.index import Header, content_of, read_entries, read_header, write_index
from piano2pop.engine.job import Job
from piano2pop.engine.streams import ignore_broken_pipes
from piano2pop.engine.tasks import run_tasks
from piano2pop.errors import InputError
from piano2pop.models.devices import choose_device
from piano2pop.models.plugins import use_plugins
from piano2pop.store.cache import Entry
from piano2pop.store.files import file_digest, read_json
from piano2pop.store.progress import FILE_VARIABLE
from piano2pop.store.stamps import get_stamp

log = logging.getLogger("piano2pop")


def main(index: Path, log_file: Path, gpus: int) -> int:
    ignore_broken_pipes()  # Otherwise a failed flush at exit would fail a finished job.
    file = logging.FileHandler(log_file, encoding="utf-8", errors="backslashreplace")
    file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.INFO)
    terminal.addFilter(lambda record: record.name.startswith(log.name))  # Libraries' warnings go to the log alone.
    logging.basicConfig(format="%(message)s", handlers=[file, terminal])
    logging.captureWarnings(True)
    log.setLevel(logging.DEBUG)
    os.environ[FILE_VARIABLE] = str(index.with_name("progress"))
    try:
        job = Job.of(read_json(index.with_name("order")), index.parents[3])
        choose_device(job.runtime, wants_gpu=job.gpus > 0)
        use_plugins(job.runtime.plugins)
        with own_gpus(gpus), tempfile.TemporaryDirectory() as scratch:
            job.scratch = Path(scratch)
            run_job(job, index)
    except InputError as error:
        log.error("Error: %s", error)
        return 1
    except KeyboardInterrupt:
        return 1
    except Exception:
        log.exception("The job failed. Finished songs are kept, and the next run goes on from them.")
        return 1
    return 0


def run_job(job: Job, index: Path) -> None:
    stamps = {job.checked(path): get_stamp(path) for path in job.files}
    job.recipe = job.recipe.identified(job.models)
    reads = {name: [e for path in paths for e in read_entries(job.results, path)] for name, paths in job.reads.items()}
    entries = _entries(job, reads)
    for path, before in stamps.items():
        if get_stamp(str(path)) != before:
            job.checked(path)

    def inside(path: Path) -> str:
        return path.relative_to(job.results).as_posix()

    sizes = {inside(entry.folder / name): size for entry in entries for name, size in entry.sizes.items()}
    header = Header(
        job.cache_name,
        content_of(entries),
        [upstream.content for path in job.upstream if (upstream := read_header(job.results / path))],
        sizes | {inside(path): path.stat().st_size for path in job.same_size},
        {inside(path): file_digest(path) for path in job.same_bytes},
        job.summary,
    )
    write_index(header, entries, index)


def _entries(job: Job, reads: dict[str, list[Entry[Any]]]) -> list[Entry[Any]]:
    module = importlib.import_module(job.module)
    if hasattr(module, "tasks"):
        tasks, skipped = job.bind(module.tasks, reads)
        return run_tasks(job, [*tasks(), *skipped])
    write = job.bind(module.write, reads)[0]
    if "folder" not in get_type_hints(module.write):
        write()
        return []
    entry = job.cache.make("", job.key, lambda folder: write(folder=folder), anew=True)
    if not entry.ok:
        raise InputError(entry.reason)
    return [entry]
