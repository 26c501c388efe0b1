import re
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest
import yaml

from helpers.project import REPOSITORY, SubprocessProject

pytestmark = [pytest.mark.system, pytest.mark.skipif(not shutil.which("slurmctld"), reason="SLURM is not installed")]
TRAINING_LOG = "results/logs/train/*.log"
RUNNING_JOB = "$(squeue --noheader --states running --format %i)"


def write_profile(folder, **for_training):
    """The shipped profile, made to fit a node of two cores."""
    profile = yaml.safe_load((REPOSITORY / "profiles/slurm/config.yaml").read_text())
    profile["set-threads"] = dict.fromkeys(profile["set-threads"], 1)
    profile["set-resources"]["train_system"] |= for_training
    # This node has no accounting database.
    profile |= {"slurm-status-command": "squeue", "slurm-no-account": True}
    profile |= {"slurm-init-seconds-before-status-checks": 2, "seconds-between-status-checks": 2}
    (folder / "profile").mkdir()
    (folder / "profile/config.yaml").write_text(yaml.safe_dump(profile))


@contextmanager
def on_a_node(project, **variables):
    """Yields a function that starts a shell command beside the node. All that was started ends with the block."""
    write_profile(project.folder)
    command = [REPOSITORY / "tests/system/slurm_node.sh", project.folder / "node", "bash"]
    environment = project.environment | variables
    with (project.folder / "output.log").open("w") as log:
        options = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log, "text": True}
        with subprocess.Popen(command, cwd=project.folder, env=environment, **options) as shell:
            yield lambda line: print(f"({line}) </dev/null &", file=shell.stdin, flush=True)


def wait_for(project, files, pattern, limit_s=400):
    """The first match in any of the files, once there is one."""
    deadline = time.monotonic() + limit_s
    while time.monotonic() < deadline:
        for path in project.folder.glob(files):
            with suppress(FileNotFoundError):
                if found := re.search(pattern, path.read_text()):
                    return found
        time.sleep(0.5)
    pytest.fail(f"{files} never held {pattern!r}.\n{(project.folder / 'output.log').read_text()[-6000:]}")


def workflow(project, target):
    return f"{shlex.join(map(str, project.argv('run', target, '--workflow-profile', 'profile')))}; echo ended with $?"


def endless_training(folder, processes):
    """Only a signal makes it save, and it never finishes."""
    training = {"steps": 10**7, "processes": processes}
    systems = {"fst": None, "rda": None}
    project = SubprocessProject.create(
        folder, songs=3, shards=1, systems=systems, training=training, checkpoint_every_s=10**6
    )
    project.run("manifests")
    return project


def resumed_step(project):
    """Waits until a job has resumed, and has trained on from there."""
    step = int(wait_for(project, TRAINING_LOG, r"Resuming at step (\d+)")[1])
    wait_for(project, "results/index/train/*/progress", rf'"at_first": {step}, "done": (?!{step},)')
    return step


def test_two_processes_save_at_the_warning_signal_and_resume_in_the_next_job(tmp_path):
    project = endless_training(tmp_path, processes=2)
    with on_a_node(project) as start:
        start(workflow(project, "train"))
        wait_for(project, "results/index/train/*/progress", r'"done": [1-9]')
        # With under ten minutes left, SLURM itself sends the signal that the profile asked for.
        start(f"scontrol update JobId={RUNNING_JOB} TimeLimit=10")
        stopped = int(wait_for(project, "output.log", r"Training was stopped at step (\d+)")[1])
        assert resumed_step(project) == stopped > 0
    assert re.search(r"resources: .*mem_mb=88000, .*nodes=1, .*gpu=2", (tmp_path / "output.log").read_text())
    assert "JobState=TIMEOUT" not in (tmp_path / "node/jobs.log").read_text()


@pytest.mark.parametrize("mode", ["CANCEL", "REQUEUE"])
def test_a_preempted_job_comes_back(tmp_path, mode):
    project = endless_training(tmp_path, processes=1)
    with on_a_node(project, PREEMPT_MODE=mode) as start:
        start(workflow(project, "train"))
        wait_for(project, "results/index/train/*/progress", r'"done": [1-9]')
        start("sbatch --partition urgent --cpus-per-task 2 --wrap true")
        wait_for(project, "node/slurmctld.log", "preempted JobId=")
        assert resumed_step(project) > 0
        start("echo jobs in the queue: $(squeue --noheader | wc -l)")
        assert wait_for(project, "output.log", r"jobs in the queue: (\d+)")[1] == "1"


def test_a_failed_self_check_is_not_retried(tmp_path):
    project = SubprocessProject.create(tmp_path, songs=2, self_check=True)  # The cheap separator separates nothing.
    with on_a_node(project) as start:
        start(workflow(project, "stems"))
        assert wait_for(project, "output.log", r"ended with (\d+)")[1] == "1"
    assert "add separation to skip_checks" in (tmp_path / "output.log").read_text()
    assert (tmp_path / "node/jobs.log").read_text().count("JobState=FAILED") == 1
    assert not (project.results / "cache/separate").exists()


def test_the_demo_finishes_on_slurm_though_training_hits_its_time_limit(tmp_path):
    write_profile(tmp_path, runtime=1, slurm_extra="'--no-requeue'")  # In place of the warning signal.
    node = [REPOSITORY / "tests/system/slurm_node.sh", tmp_path / "node"]
    snakemake = [sys.executable, "-m", "snakemake", "--directory", tmp_path, "--workflow-profile", tmp_path / "profile"]
    # SLURM enforces a limit up to 30 s late, so training must take well over 90 s.
    longer = ["--config", "training={steps: 1800, grow_after_steps: 1650}"]
    with (tmp_path / "output.log").open("w") as log:
        done = subprocess.run([*node, *snakemake, *longer], cwd=REPOSITORY, stdout=log, stderr=log, timeout=3000)
    assert done.returncode == 0, (tmp_path / "output.log").read_text()[-6000:]

    assert "JobState=TIMEOUT" in (tmp_path / "node/jobs.log").read_text()
    # A rule's log holds its last attempt, and the output shows those that failed.
    logs = "".join(path.read_text() for path in (tmp_path / "output.log", *tmp_path.glob("results/logs/train/*.log")))
    assert re.search(r"Resuming at step [1-9]\d+ of 1800", logs)
    project = SubprocessProject(tmp_path)
    assert len(project.weights()) == 4
    assert (project.table("reports/adherence")["ci_low"] > 0).all()
    assert (tmp_path / "results/reports/index.html").exists()
