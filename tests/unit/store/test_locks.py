import errno
import fcntl
import os
import socket

import pytest
from filelock import Timeout

from piano2pop.engine.configurations import lock_results
from piano2pop.errors import InputError
from piano2pop.store import locks


def break_flock(monkeypatch, error_number):
    def flock(*_):
        raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr(fcntl, "flock", flock)


def test_without_flock_a_held_lock_excludes_and_that_of_a_dead_node_expires(tmp_path, monkeypatch):
    break_flock(monkeypatch, errno.ENOSYS)
    monkeypatch.setattr(locks, "LEASE_S", 0.2)
    lock_path, lease_path = tmp_path / "run.lock", tmp_path / "run.lease"
    with locks.hold_lock(lock_path):
        marker = lease_path.read_text()
        with pytest.raises(Timeout):
            locks.acquire_lock(lock_path, 0, await_lease_expiry=False)
    assert socket.gethostname() in marker
    lease_path.write_text(marker.replace(socket.gethostname(), "another-node"))
    with locks.hold_lock(lock_path, timeout_s=10):
        assert "another-node" not in lease_path.read_text()
    assert not lease_path.exists()


def test_missing_lock_service_names_the_path_and_the_remedy(tmp_path, monkeypatch):
    break_flock(monkeypatch, errno.ENOLCK)
    assert not lock_results(tmp_path, must=False)
    with pytest.raises(InputError, match=r"workflow\.lock: No locks available\. Start the file system's lock service"):
        lock_results(tmp_path)
