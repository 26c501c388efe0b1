"""A digest of the code that a stage runs.

Comments, docstrings, layout, the Python version, log lines and the text of errors do not change it. This module imports
no digested module of the package, since a job uses it to check the package's modules as they are imported.
"""

import ast
import hashlib
import importlib.util
import json
import re
import sys
from functools import cache
from pathlib import Path

from piano2pop.models.plugin_imports import resolve_import

PACKAGE = Path(__file__).resolve().parents[1]
# These carry results and settings about, and cannot change what a stage computes from them.
PLUMBING = tuple(f"piano2pop.{name}" for name in ("engine", "store", "config", "errors", "models"))
STAGE_MODULE = re.compile(r"piano2pop\.stages\.\w+\.\w+")
LOGGERS = ("log", "logger", "logging")
# What `parse` has found, by a digest of the bytes that it was given. A run keeps this in results/, under PARSED_FILE.
PARSED: dict[str, tuple[str, list[str]]] = {}
PARSED_FILE = Path("index", "code.json")
OWN_SOURCE = Path(__file__).read_bytes()


@cache
def modules_of(root: str) -> dict[str, str]:
    """The digest of a module, and of each that it imports from this package or from the user's own code."""
    own, found, waiting = root.partition(".")[0], dict[str, str](), [root]
    while waiting:
        module = waiting.pop()
        if module not in found and (path := _path(module, own)):
            found[module], imported = parse(module, path, path.read_bytes())
            waiting += [resolve_import(name, path) for name in imported if not name.startswith(PLUMBING)]
    empty = _tree_digest(ast.parse(""))
    return {module: code for module, code in found.items() if code != empty}


def _tree_digest(tree: ast.AST) -> str:
    return hashlib.sha256(json.dumps(_outline(tree), sort_keys=True).encode()).hexdigest()[:32]


@cache
def _path(module: str, own: str) -> Path | None:
    """The source of a module, found without importing it. Installed libraries other than `own` have none."""
    top, *names = module.split(".")
    if top == PACKAGE.name:
        places = [PACKAGE]
    elif not (spec := importlib.util.find_spec(top)):
        return None
    else:
        places = [Path(place) for place in spec.submodule_search_locations or [(spec.origin or "").removesuffix(".py")]]
    for place in places:
        if top in (own, PACKAGE.name) or {"site-packages", "dist-packages"}.isdisjoint(place.parts):
            for path in (Path(f"{place.joinpath(*names)}.py"), place.joinpath(*names, "__init__.py")):
                if path.is_file():
                    return path
    return None


def parse(module: str, path: Path, source: bytes) -> tuple[str, list[str]]:
    """A module's digest, and the names that it imports."""
    name = hashlib.sha256(OWN_SOURCE + f"{module} {path.name}".encode() + source).hexdigest()[:32]
    if name not in PARSED:
        tree = ast.parse(source, path)
        PARSED[name] = _tree_digest(tree), _imports(tree, module, path)
    return PARSED[name]


def _imports(tree: ast.AST, module: str, path: Path) -> list[str]:
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    imported = [] if package.startswith(PACKAGE.name) or not package else [package]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            # A stage takes the types and constants of another's results, and runs none of its code.
            if not (STAGE_MODULE.fullmatch(source) and all(alias.name[0].isupper() for alias in node.names)):
                imported += [source, *(f"{source}.{alias.name}" for alias in node.names)]
    # The standard library is left out at once, to keep PARSED small.
    return [name for name in imported if name.partition(".")[0] not in sys.stdlib_module_names]


def _outline(node: object) -> object:
    """Like ast.dump, less the empty fields and empty pieces of f-strings that vary between versions of Python."""
    if isinstance(node, list):
        return [_outline(item) for item in node if not _is_only_words(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    if isinstance(node, ast.JoinedStr):
        return [_outline(piece) for piece in node.values if getattr(piece, "value", None) != ""]
    if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
        return ["Raise", _outline(node.exc.func)]
    fields = {name: _outline(value) for name, value in ast.iter_fields(node) if value is not None and value != []}
    if not getattr(node, "is_lazy", False):  # Python 3.15 sets is_lazy=0 on every eager import.
        fields.pop("is_lazy", None)
    return [type(node).__name__, {name: value for name, value in fields.items() if value != []}]


def _is_only_words(statement: object) -> bool:
    match statement:
        case ast.Expr(ast.Constant()):
            return True
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "debug" | "info" | "warning" | "error" | "exception"))):
            return name in LOGGERS
    return False
