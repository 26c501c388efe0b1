import random
import subprocess

import pytest

from helpers.history import assert_ends_as_a_clean_run
from helpers.killing import kill_when
from helpers.project import SubprocessProject

pytestmark = pytest.mark.system
SONGS = 60


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    project = SubprocessProject.create(tmp_path_factory.mktemp("clean"), SONGS, shards=2)
    project.run("manifests")
    return project


def progress(project):
    """Grows with each recipe, job and song. Unlike the clock, it does not depend on how busy the machine is."""
    weights = {"index/*/*/order": 1, "logs/**/*.log": 10, "cache/*/*/[!.]*": 1}
    return sum(weight * len(list(project.results.glob(pattern))) for pattern, weight in weights.items())


def assert_recovers(project, clean):
    kept = project.cached()
    project.run("manifests")
    assert kept.items() <= project.cached().items()
    assert project.manifests() == clean.manifests()


@pytest.mark.parametrize("seed", range(20))
def test_sigkill_at_a_random_moment(tmp_path, clean, seed):
    project = SubprocessProject.create(tmp_path, SONGS, shards=2)
    moment = 0.97 * progress(clean) * (seed + random.Random(seed).random()) / 20
    assert kill_when(project, lambda: progress(project) > moment, "manifests")
    assert len(list(project.results.glob("cache/*/*/.*.partial"))) <= 2  # One song for each of the two shards.
    assert_recovers(project, clean)


@pytest.mark.parametrize("share", [0.001, 0.02, 0.5, 0.9, 0.985])
def test_a_full_disk(tmp_path, clean, share):
    def used_kb(folder):
        return int(subprocess.check_output(["du", "-sk", folder]).split()[0])

    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", tmp_path], check=True)
    try:
        project = SubprocessProject.create(tmp_path, SONGS, shards=2)
        needed_kb = sum(-(-path.stat().st_size // 4096) * 4 for path in clean.results.rglob("*") if path.is_file())
        subprocess.run(
            ["mount", "-o", f"remount,size={used_kb(tmp_path) + int(share * needed_kb)}k", tmp_path], check=True
        )
        assert "No space left" in project.run("manifests", fails=True)
        subprocess.run(["mount", "-o", "remount,size=1g", tmp_path], check=True)
        assert_recovers(project, clean)
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.parametrize("seed", range(1, 9))
def test_longer_random_histories(tmp_path, seed):
    assert_ends_as_a_clean_run(tmp_path, seed, steps=20)
