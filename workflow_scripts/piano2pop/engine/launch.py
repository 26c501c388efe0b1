"""What every rule starts: launch.py GPUS INDEX LOG.

It is run by its path, so that a job finds the package in any environment. It compiles each module that the plan has a
digest of from the very bytes that it has checked, so a job never files results under code that it did not run.
"""

import atexit
import gc
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

# Importing torch creates many long-lived objects, which the collector would scan repeatedly at its default threshold.
gc.set_threshold(100_000)

spec = importlib.util.spec_from_file_location("piano2pop", Path(__file__).parents[1] / "__init__.py")
assert spec and spec.loader
sys.modules["piano2pop"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["piano2pop"])

from piano2pop.engine.code import PARSED, PARSED_FILE, parse  # noqa: E402
from piano2pop.errors import InputError  # noqa: E402
from piano2pop.store.files import read_json, read_record  # noqa: E402

INDEX = Path(sys.argv[2])
PLANNED = read_json(INDEX.with_name("order"))["code"]
PARSED.update(read_record(INDEX.parents[3] / PARSED_FILE))


class PlannedCode(SourceFileLoader):
    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in PLANNED:
            return None
        others = [finder for finder in sys.meta_path if finder is not cls]
        found = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if found and found.origin:
            found.loader = cls(name, found.origin)
        return found

    def get_code(self, name: str) -> CodeType:
        source = self.get_data(self.path)
        if parse(name, Path(self.path), source)[0] != PLANNED[name]:
            raise InputError(f"{self.path} was edited after the run began. Run again.")
        return self.source_to_code(source, self.path)


# The processes that DDP starts import this file too, and so are held to the same code.
sys.meta_path.insert(0, PlannedCode)

if __name__ == "__main__":
    from piano2pop.engine.runner import main

    exit_code = main(INDEX, Path(sys.argv[3]), int(sys.argv[1]))
    if exit_code == 0:  # The index is written. Finalizing an interpreter that has imported torch takes a second more.
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)
    sys.exit(exit_code)
