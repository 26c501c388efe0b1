import logging
import os
import sys

from snakemake.logging import ColorizingTextHandler

from piano2pop.engine.streams import ignore_broken_pipes


def test_snakemake_logs_to_a_closed_pipe_without_raising(monkeypatch):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "w") as stream, monkeypatch.context() as patch:
        handler = ColorizingTextHandler(stream=stream)
        patch.setattr(logging.getLogger("snakemake.logging"), "handlers", [handler])
        for name in ("stdout", "stderr"):
            patch.setattr(sys, name, stream)
        ignore_broken_pipes()
        handler.emit(logging.makeLogRecord({"msg": "Error: a job failed.", "levelname": "ERROR"}))
        print("The summary.", file=sys.stderr, flush=True)
        assert os.path.samestat(os.fstat(write_descriptor), os.stat(os.devnull))  # noqa: PTH116
