"""The wheel and a git URL, each installed by uv into an environment without pip, outside the checkout."""

import os
import subprocess
from importlib.metadata import distributions

import pytest
from uv import find_uv_bin

from helpers.project import REPOSITORY, SMALL_DEMO, Project

pytestmark = pytest.mark.system


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_runs_demo_outside_checkout(tmp_path, source):
    project = Project(tmp_path / "my project")
    project.folder.mkdir()
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run_command(*command):
        process = subprocess.run(command, cwd=project.folder, env=environment, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr[-4000:]
        return process.stdout + process.stderr

    uv, prefix = find_uv_bin(), tmp_path / "environment"
    requirement = f"git+file://{REPOSITORY}"
    if source == "wheel":
        run_command(uv, "build", "--wheel", "--out-dir", tmp_path, REPOSITORY)
        (requirement,) = tmp_path.glob("*.whl")
    run_command(uv, "venv", "--python", (REPOSITORY / ".python-version").read_text().strip(), prefix)
    run_command(uv, "pip", "install", "--python", prefix, requirement)
    installed = {package.name for package in distributions(path=map(str, prefix.glob("lib/*/site-packages")))}
    assert installed & {"piano2pop", "pip", "tensorflow", "basic-pitch"} == {"piano2pop"}

    run_command(prefix / "bin/piano2pop", "init")
    (project.folder / "small.yaml").write_text(SMALL_DEMO)
    command = [prefix / "bin/piano2pop", "run", "--configfile", "small.yaml"]
    run_command(*command)
    assert set(project.table("reports/metrics")["system"]) == {"real", "pico", "passthrough"}
    assert "Nothing to be done" in run_command(*command)
