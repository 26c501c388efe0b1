"""A digest of the code that one plug-in runs, so that work on a metric does not retrain an edit in the same file.

That code is its own definition, the top-level names that this uses, directly or not, and the user's own modules among
them. A top-level statement that may do more than define a name counts for every plug-in of its file: a call, a
definition whose decorator may register it, or an import of the user's module whose name is never used.
"""

import ast
import builtins
import sys
from collections.abc import Iterator

from piano2pop.engine.code import PACKAGE, modules_of, parse
from piano2pop.engine.global_names import find_global_names
from piano2pop.models.plugin_file import Definition, Plugin
from piano2pop.models.plugin_imports import resolve_import
from piano2pop.store.files import digest

Import = ast.Import | ast.ImportFrom
# The decorators of these packages wrap a definition, and do not put it in a registry that a plug-in could read.
WRAPPING_PACKAGES = {*sys.stdlib_module_names, PACKAGE.name, "numba", "numpy", "torch"}


def plugin_code(plugin: Plugin) -> str:
    statements = list(_statements(ast.parse(plugin.path.read_bytes())))
    roots = {plugin.name, *_find_registered_names(statements), *_find_side_effect_imports(plugin, statements)}
    used = _used_by(roots, statements)
    code, imported = parse(plugin.module, plugin.path, "\n".join(map(ast.unparse, used)).encode())
    own = [resolve_import(name, plugin.path) for name in imported if _is_users_module(name, plugin)]
    beside = {each for root in own for name, each in modules_of(root).items() if not _is_ours(name)}
    return digest([plugin.label, code, sorted(beside)])


def _is_users_module(name: str, plugin: Plugin) -> bool:
    return resolve_import(name, plugin.path) in modules_of(plugin.module) and not _is_ours(name)


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == PACKAGE.name


def _statements(tree: ast.Module) -> Iterator[ast.stmt]:
    """The statements that an import of the file runs, with one import to a statement."""
    for statement in tree.body:
        if isinstance(statement, ast.Import):
            yield from (ast.Import([alias]) for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            yield from (ast.ImportFrom(statement.module, [alias], statement.level) for alias in statement.names)
        elif not (isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"):
            yield statement


def _get_imported_module(statement: Import) -> str:
    return (statement.module or "") if isinstance(statement, ast.ImportFrom) else statement.names[0].name


def _find_registered_names(statements: list[ast.stmt]) -> Iterator[str]:
    """Yield the definitions that a decorator may add to a registry, where a plug-in reaches them without their name."""
    wrapper_names = set(dir(builtins)).difference(map(_defines, statements))
    for statement in statements:
        if isinstance(statement, Import) and _get_imported_module(statement).partition(".")[0] in WRAPPING_PACKAGES:
            wrapper_names.add(_defines(statement) or "")
    for statement in statements:
        if isinstance(statement, Definition) and any(
            find_global_names(decorator) - wrapper_names for decorator in statement.decorator_list
        ):
            yield statement.name


def _find_side_effect_imports(plugin: Plugin, statements: list[ast.stmt]) -> Iterator[str]:
    """Yield the names imported from each module of the user's that is never used. It may register its functions."""
    read_names = {name for own in statements if not isinstance(own, Import) for name in find_global_names(own)}
    names_by_module: dict[str, set[str]] = {}
    for statement in statements:
        if isinstance(statement, Import) and (name := _defines(statement)):
            module = _get_imported_module(statement)
            submodule = f"{module}.{statement.names[0].name}"
            names_by_module.setdefault(submodule if _is_users_module(submodule, plugin) else module, set()).add(name)
    for module, names in names_by_module.items():
        if _is_users_module(module, plugin) and names.isdisjoint(read_names):
            yield from names


def _used_by(roots: set[str], statements: list[ast.stmt]) -> list[ast.stmt]:
    needed = {*roots, None}
    while True:
        used = [statement for statement in statements if _defines(statement) in needed]
        read = {each for statement in used for each in find_global_names(statement)}
        if read <= needed:
            return used
        needed |= read


def _defines(statement: ast.stmt) -> str | None:
    """The one name that a statement defines, or None if it may do anything else."""
    match statement:
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return name
        case ast.Import([alias]) | ast.ImportFrom(_, [alias]) if alias.name != "*":
            return alias.asname or alias.name.partition(".")[0]
    return None
