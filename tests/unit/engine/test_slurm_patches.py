"""What is submitted to SLURM, through the executor plugin's own code."""

import logging
import re
from types import SimpleNamespace

import pytest
import snakemake_executor_plugin_slurm as plugin
import yaml

from helpers.project import REPOSITORY
from piano2pop.engine import slurm
from piano2pop.engine.workflow import CLUSTER_THREADS, Engine

PROFILE = yaml.safe_load((REPOSITORY / "profiles/slurm/config.yaml").read_text())


@pytest.mark.parametrize(
    ("resources", "command", "expected"),
    [
        ({"gpu": 0}, "python launch.py", ""),
        ({}, "python launch.py", ""),
        ({"gpu": 2}, "python launch.py", " --gpus=a100:2"),
        ({}, "python users_script.py", " --gpus=a100:1"),
    ],
)
def test_default_gpu_model_applies_only_to_gpu_jobs(monkeypatch, resources, command, expected):
    monkeypatch.setattr(plugin, "set_gres_string", plugin.set_gres_string)
    slurm.omit_gpus_of_cpu_jobs(plugin)
    job = SimpleNamespace(resources=resources | {"gpu_model": "a100"}, shellcmd=command)
    assert plugin.set_gres_string(job) == expected


def test_training_is_not_submitted_as_an_array(monkeypatch):
    def make_jobs(rule_name):
        fields = {"rule": SimpleNamespace(name=rule_name), "resources": PROFILE["set-resources"][rule_name]}
        return [SimpleNamespace(jobid=index, is_group=lambda: False, **fields) for index in range(2)]

    monkeypatch.setattr(plugin.Executor, "run_jobs", plugin.Executor.run_jobs)
    slurm.exclude_signalled_jobs_from_arrays(plugin)
    single_jobs, arrays = [], []
    executor = SimpleNamespace(
        _main_event_loop=None,
        array_jobs={"all"},
        max_array_size=2,
        logger=logging.getLogger(__name__),
        workflow=SimpleNamespace(dag=None),
        _submit_job=single_jobs.append,
        _submit_array_jobs=arrays.append,
    )
    training_jobs, separation_jobs = make_jobs("train_system"), make_jobs("separate")
    plugin.Executor.run_jobs(executor, training_jobs + separation_jobs)
    assert (single_jobs, arrays, executor.array_jobs) == (training_jobs, [separation_jobs], {"all"})


def test_threads_on_a_cluster_do_not_depend_on_the_login_node():
    engine = SimpleNamespace(workflow=SimpleNamespace(is_main_process=True, remote_exec=False, non_local_exec=True))
    assert Engine.threads(engine, None) == CLUSTER_THREADS


def test_profile_sets_threads_for_every_rule_that_runs_a_network():
    source = "".join(path.read_text() for path in (REPOSITORY / "rules").glob("*.smk"))
    rules = re.findall(r"^rule (\w+):\n((?:    .*\n)+)", source, re.MULTILINE)
    names = {name for name, body in rules if "threads: engine.threads" in body}
    assert "add_source" in names
    assert names <= PROFILE["set-threads"].keys()
