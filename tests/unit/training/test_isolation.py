"""The processes that trials run in. They import this file, so it imports no torch."""

import os
import signal
import subprocess
import time

import psutil
import pytest

from piano2pop.training.isolation import FailedError, isolated


def hang(record):
    record.write_text(str(subprocess.Popen(["sleep", "600"]).pid))
    time.sleep(600)


def test_a_large_result_comes_back_from_another_process():
    assert isolated(60, os.getpid) != os.getpid()
    assert isolated(60, bytes, 10**7) == bytes(10**7)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ((int, "x"), "ValueError: invalid literal"),
        ((os._exit, 3), "ended with status 3"),
        ((signal.raise_signal, signal.SIGKILL), "ended with status -9"),
    ],
)
def test_an_error_or_a_crash_is_reported(call, message):
    with pytest.raises(FailedError, match=message):
        isolated(60, *call)


def test_a_hang_is_ended_with_all_that_it_started(tmp_path, monkeypatch):
    record = tmp_path / "pid"

    def time_runs_out(*_):
        while not (record.exists() and record.read_text()):
            time.sleep(0.02)
        started.append(psutil.Process(int(record.read_text())))
        return []

    started = []
    monkeypatch.setattr("piano2pop.training.isolation.wait", time_runs_out)
    with pytest.raises(FailedError, match="not finished after 5 s"):
        isolated(5, hang, record)
    _, alive = psutil.wait_procs(started, timeout=1)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
