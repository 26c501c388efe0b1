import subprocess

import pytest

from helpers.project import Project


@pytest.mark.slow
def test_failed_run_exits_after_its_reader_has_closed_the_pipe(tmp_path):
    project = Project.create(tmp_path, songs=1, ingest={"min_duration_s": 100})
    options = {"cwd": project.folder, "env": project.environment, "text": True}
    process = subprocess.Popen(
        project.argv("run", "manifests"), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
    )
    try:
        with process.stdout as output:
            assert any("Error:" in line for line in output)
        assert process.wait(timeout=60) == 1
    finally:
        process.kill()
