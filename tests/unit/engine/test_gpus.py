import os
import subprocess
import sys
import tempfile
import uuid

JOB = """
import os, sys
from piano2pop.engine.gpus import own_gpus
print("started", flush=True)
with own_gpus(1):
    print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
    sys.stdin.read()
"""


def test_each_job_of_any_project_gets_its_own_device_and_a_killed_job_frees_it(tmp_path):
    names = [f"GPU-{uuid.uuid4()}" for _ in range(2)]  # The locks are the whole machine's.

    def start():
        project = tempfile.mkdtemp(dir=tmp_path)
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": ",".join(names), "TMPDIR": project}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        job = subprocess.Popen([sys.executable, "-c", JOB], cwd=project, env=environment, text=True, **pipes)
        assert job.stdout.readline() == "started\n"
        return job

    first, second = start(), start()
    devices = [job.stdout.readline() for job in (first, second)]
    assert sorted(devices) == sorted(f"{name}\n" for name in names)
    third = start()
    second.kill()
    assert third.stdout.readline() == devices[1]
    for job in (first, second, third):
        job.communicate("")
