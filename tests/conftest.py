import os
import shutil
import signal

import platformdirs
import pytest
from filelock import FileLock
from hypothesis import settings

from helpers.in_process import reset_accelerate
from helpers.project import Project
from piano2pop.analysis.locked_librosa import import_librosa
from piano2pop.config.load import load_config
from piano2pop.demo.compose import compose
from piano2pop.models.backends import backend
from piano2pop.models.fetch import fetch

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Prepares for the processes that start from here: pytest's workers and the commands."""
    if getattr(config.option, "numprocesses", None):
        import_librosa()  # Tests and peer libraries import it with no lock, so it is compiled before any worker starts.
    # A shell starts a background job with Ctrl-C ignored, and the commands that the tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Each worker has one core. Weights are also bit-identical only between runs with equal thread counts.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Idle threads otherwise spin while they wait, on a core that another test needs.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # The workflow gives its jobs these, so that glibc reuses the memory of large arrays.
    os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(64 << 20))
    os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(512 << 20))


@pytest.fixture(scope="session", autouse=True)
def user_cache(tmp_path_factory):
    """Piano2Pop's folder in the user's cache. It starts empty, and the tests leave nothing in the real one."""
    os.environ.setdefault("MPLCONFIGDIR", str(platformdirs.user_cache_path("matplotlib")))  # Its font list is slow.
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("user cache"))
    return platformdirs.user_cache_path("piano2pop")


@pytest.fixture(autouse=True)
def fresh_accelerator():
    reset_accelerate()


def pytest_collection_modifyitems(items):
    """Puts the long tests of the workflow first, so that the short ones are left to even out the workers at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("e2e", "integration"))


@pytest.fixture(scope="session")
def config():
    return load_config({"preset": "offline"})


@pytest.fixture(scope="session")
def models(tmp_path_factory, config):
    folder = tmp_path_factory.mktemp("models")
    fetch("basic_pitch", config.models.basic_pitch, folder)
    return folder


@pytest.fixture(scope="session")
def transcriber(config, models):
    return backend("transcription", "basic_pitch").load(config.transcription, models)


@pytest.fixture(scope="session")
def composition():
    return compose(seed=7, number=0, bars=4)


@pytest.fixture(scope="session")
def band(composition):
    """About ten seconds of stereo at 44.1 kHz."""
    return composition.render(44100)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The pretrained models on small random weights: their `models` setting, and diffusers' own ACE-Step pipeline."""
    from helpers.tiny_models import save_all

    return save_all(tmp_path_factory.mktemp("tiny models"))


@pytest.fixture(scope="session")
def tiny_models(tiny, models):
    for name, source in tiny[0].items():
        fetch(name, source, models)
    return models


@pytest.fixture(scope="session")
def pretrained():
    exact = {name: {"precision": "float32"} for name in ("separation", "latents", "sampling")}
    return load_config({"preset": "pretrained", "arranger": {"encoder_width": 8}} | exact)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """Six songs, run through to the report on cheap back ends. Tests must not change it."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent  # Each worker's folder lies in one for the whole test run.
    built = shared / "built"
    with FileLock(shared / "built.lock"):
        if not built.exists():
            project = Project.create(tmp_path_factory.mktemp("building"))
            project.run()
            shutil.move(project.folder, built)
    # Each worker has a copy, so that none copies a folder in which the other is running a command.
    return Project(built).copy(tmp_path_factory.mktemp("finished") / "project")


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy(tmp_path / "moved project")
