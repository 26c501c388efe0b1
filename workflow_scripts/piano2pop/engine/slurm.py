"""Patches three faults of Snakemake's SLURM executor plugin, which has no settings for them."""

import re
import sys
import time
from functools import cache
from typing import Any

PLUGIN = "snakemake_executor_plugin_slurm"
PATIENCE_S = 10  # A job that is being requeued may show as preempted for a moment.


@cache
def patch_slurm_plugin() -> None:
    if plugin := sys.modules.get(PLUGIN):
        retry_preempted_jobs(plugin)
        exclude_signalled_jobs_from_arrays(plugin)
        omit_gpus_of_cpu_jobs(plugin)


def retry_preempted_jobs(plugin: Any) -> None:
    """The plugin expects a preempted job to be requeued, and waits forever if the cluster cancels it instead."""
    query, preempted_at = plugin.query_job_status, dict[str, float]()

    async def mended(*arguments: Any) -> tuple[dict[str, str] | None, float | None]:
        states, duration_s = await query(*arguments)
        for job, state in (states or {}).items():
            if state != "PREEMPTED":
                preempted_at.pop(job, None)
            elif time.monotonic() - preempted_at.setdefault(job, time.monotonic()) > PATIENCE_S:
                states[job] = "FAILED"
        return states, duration_s

    plugin.query_job_status = mended


def exclude_signalled_jobs_from_arrays(plugin: Any) -> None:
    """`--signal` is delivered to job steps, and the plugin runs an array task without one."""
    run_jobs = plugin.Executor.run_jobs

    def run_signalled_jobs_individually(executor: Any, jobs: list[Any]) -> None:
        signalled_jobs = [job for job in jobs if "--signal" in str(job.resources.get("slurm_extra"))]
        run_jobs(executor, [job for job in jobs if job not in signalled_jobs])
        array_rules, executor.array_jobs = executor.array_jobs, set()
        try:
            run_jobs(executor, signalled_jobs)
        finally:
            executor.array_jobs = array_rules

    plugin.Executor.run_jobs = run_signalled_jobs_individually


def omit_gpus_of_cpu_jobs(plugin: Any) -> None:
    """With a default `gpu_model`, the plugin requests `MODEL:0` for `gpu=0`, and `MODEL:1` if `gpu` is unset."""
    set_gres_string = plugin.set_gres_string

    def format_gres_options(job: Any) -> str:
        is_stage = "launch.py" in (getattr(job, "shellcmd", None) or "")  # A user's rule keeps the plugin's default.
        options: str = set_gres_string(job)
        return options if job.resources.get("gpu", not is_stage) else re.sub(r" --gpus=\S+", "", options)

    plugin.set_gres_string = format_gres_options
