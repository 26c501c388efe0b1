"""Imports the modules beside plug-in files, so that each plug-in directory gets its own `utils`.

Python has one namespace for top-level modules. A module that another plug-in directory shadows is therefore imported
under an alias, and the import statements in its directory are redirected to that alias.
"""

import builtins
import hashlib
import importlib.util
import os
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

_builtin_import = builtins.__import__


class PluginFinder:
    """It is last in `sys.meta_path`, so it shadows no library."""

    def __init__(self) -> None:
        self.directories: list[Path] = []
        self.aliases: dict[str, dict[Path, str]] = {}  # By module name, and then by the directory of its importer.
        self._aliased_specs: dict[str, ModuleSpec] = {}
        self._found_names: set[str] = set()

    def set_directories(self, directories: Sequence[Path]) -> None:
        """Replace the search path, and unload the modules that were found on the previous one."""
        for name in [name for name in list(sys.modules) if name.partition(".")[0] in self._found_names]:
            del sys.modules[name]
        self.directories = list(dict.fromkeys(directories))
        self.aliases, self._aliased_specs, self._found_names = {}, {}, set()
        if self not in sys.meta_path:
            sys.meta_path.append(self)
        for directory in self.directories if len(self.directories) > 1 else ():
            for path in [*directory.glob("*.py"), *{path.parent for path in directory.glob("*/*.py")}]:
                if path.stem.isidentifier() and _find_directory(path.stem) in set(self.directories) - {directory}:
                    self._add_alias(path.stem, directory)
        if self.aliases and builtins.__import__ is _builtin_import:
            builtins.__import__ = _import_with_aliases

    def _add_alias(self, name: str, directory: Path) -> None:
        alias = f"{name}_{hashlib.sha256(os.fsencode(directory)).hexdigest()[:8]}"
        found = PathFinder.find_spec(name, [str(directory)])
        if found and found.origin:
            spec = importlib.util.spec_from_file_location(alias, found.origin)
            assert spec
        else:  # A namespace package.
            spec = ModuleSpec(alias, None, is_package=True)
            spec.submodule_search_locations = [str(directory / name)]
        self.aliases.setdefault(name, {})[directory], self._aliased_specs[alias] = alias, spec

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if path is not None:
            return None
        spec = self._aliased_specs.get(name) or PathFinder.find_spec(name, list(map(str, self.directories)))
        if spec:
            self._found_names.add(name)
        return spec


FINDER = PluginFinder()


def resolve_import(name: str, importer_path: str | Path) -> str:
    """Return the name under which the file `importer_path` gets the module `name`."""
    top, dot, rest = name.partition(".")
    if top not in FINDER.aliases:
        return name
    directory = next((parent for parent in Path(importer_path).parents if parent in FINDER.directories), Path())
    return FINDER.aliases[top].get(directory, top) + dot + rest


def _find_directory(name: str) -> Path | None:
    """Return the directory that a plain import of the top-level module `name` would load it from."""
    if name == "__main__" or not (spec := importlib.util.find_spec(name)):
        return None
    return Path(next(iter(spec.submodule_search_locations or ()), spec.origin or "")).parent


def _import_with_aliases(
    name: str,
    globals: Mapping[str, Any] | None = None,
    locals: Mapping[str, Any] | None = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> ModuleType:
    if not level and globals and (importer_path := globals.get("__file__")):
        name = resolve_import(name, importer_path)
    return _builtin_import(name, globals, locals, fromlist, level)
