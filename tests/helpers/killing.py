"""Kills a run the way a scheduler or a power cut does."""

import contextlib
import os
import signal
import subprocess
import time

import psutil


def kill_when(project, condition, *arguments, ctrl_c=False):
    """Starts the workflow, and sends SIGKILL to all its processes once `condition` holds. False if it ended first.

    With `ctrl_c`, they get SIGINT first, and some time to end by themselves.
    """
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = project.argv("run", *arguments)
    run = psutil.Popen(command, cwd=project.folder, env=project.environment, process_group=0, **quiet)
    while not condition():
        if run.poll() is not None:
            return False
        time.sleep(0.005)
    if ctrl_c:
        os.killpg(run.pid, signal.SIGINT)
        with contextlib.suppress(psutil.TimeoutExpired):
            run.wait(10)
    frozen = []
    while fresh := [process for process in processes_of(run) if process not in frozen]:
        for process in fresh:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.suspend()
        frozen += fresh
    for process in frozen:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    run.wait()
    while any(is_alive(process) for process in frozen):  # Until they are gone, they still hold their locks.
        time.sleep(0.005)
    return True


def processes_of(run):
    """Its process group and all their descendants."""
    found = set()
    for pid in psutil.pids():
        with contextlib.suppress(ProcessLookupError, psutil.NoSuchProcess):
            if os.getpgid(pid) == run.pid:
                member = psutil.Process(pid)
                found.update([member, *member.children(recursive=True)])
    return found


def is_alive(process):
    try:
        # A process shows as a zombie once its main thread has ended, but its files stay open until the last one has.
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.NoSuchProcess:
        return False
