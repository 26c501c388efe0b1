"""The plug-ins that this process may use: the edits, metrics and back ends in the user's own Python files.

A file is read when a plug-in is first looked up, and run only when one is first called. The list of files is kept in an
environment variable, so that the processes which DDP and data loaders start have it too.
"""

import importlib
import importlib.util
import json
import os
import sys
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from piano2pop.errors import InputError
from piano2pop.models.plugin_file import Plugin, read_plugins
from piano2pop.models.plugin_imports import FINDER

VARIABLE = "PIANO2POP_PLUGINS"


def use_plugins(files: Iterable[str | Path]) -> None:
    """Makes the plug-ins of `files`, and no others, available in this process and in those that it starts."""
    listed = json.dumps(list(dict.fromkeys(str(Path(file).absolute()) for file in files)))
    if listed == os.environ.get(VARIABLE):
        return
    for path in _files():  # The new files may have the same names.
        if getattr(sys.modules.get(path.stem), "__file__", None) == str(path):
            del sys.modules[path.stem]
    os.environ[VARIABLE] = listed
    importlib.invalidate_caches()


def plugins() -> list[Plugin]:
    return _read(os.environ.get(VARIABLE, "[]"))


def plugins_of(kind: str) -> dict[str, Plugin]:
    """By name, the plug-ins of one kind: "edit", "metric", or a kind of back end."""
    return {plugin.name: plugin for plugin in plugins() if plugin.kind == kind}


def _files() -> list[Path]:
    return [Path(file) for file in json.loads(os.environ.get(VARIABLE, "[]"))]


@lru_cache(maxsize=1)
def _read(listed: str) -> list[Plugin]:
    FINDER.set_directories([Path(file).parent for file in json.loads(listed)])
    found: dict[str, Plugin] = {}
    for path in map(Path, json.loads(listed)):
        _check_importable(path)
        for plugin in read_plugins(path):
            if (earlier := found.setdefault(plugin.label, plugin)) is not plugin:
                raise InputError(f"{plugin.where}: there is already a plug-in {plugin.label}, at {earlier.where}.")
    return list(found.values())


def _check_importable(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"plugins: there is no file {path}.")
    if path.suffix != ".py" or "." in path.stem:
        raise InputError(f"plugins: the name of {path} must end in .py, and hold no other dot.")
    spec = importlib.util.find_spec(path.stem)
    if not (spec and spec.origin and spec.has_location and Path(spec.origin).read_bytes() == path.read_bytes()):
        raise InputError(f"plugins: Python already has another module named {path.stem}. Rename {path}.")
