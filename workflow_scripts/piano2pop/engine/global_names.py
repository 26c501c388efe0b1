"""Finds the module-level names that a syntax tree may read. The result does not depend on the Python version."""

import ast
import symtable
from typing import Any


def find_global_names(node: ast.AST) -> set[str]:
    """Return the module-level names that `node` binds or may read, excluding function and comprehension variables."""
    normalized = _ScopeNormalizer().visit(ast.parse(ast.unparse(node)))
    source = ast.unparse(ast.fix_missing_locations(normalized))
    names, scopes = set[str](), [symtable.symtable(source, "plug-in", "exec")]
    while scopes:
        scope = scopes.pop()
        scopes += scope.get_children()
        names.update(scope.get_globals() if isinstance(scope, symtable.Function) else scope.get_identifiers())
    return set(filter(str.isidentifier, names))  # The compiler adds names such as ".format".


class _ScopeNormalizer(ast.NodeTransformer):
    """Rewrites the constructs whose symbol tables vary between Python versions into ones that use the same names.

    Comprehensions are inlined into the enclosing scope since 3.12, and annotations have separate scopes since 3.14.
    """

    def visit(self, node: ast.AST) -> Any:
        match self.generic_visit(node):
            case ast.ListComp(element, generators) | ast.SetComp(element, generators):
                return ast.GeneratorExp(element, generators)
            case ast.DictComp(key, value, generators):
                return ast.GeneratorExp(ast.Tuple([part for part in (key, value) if part]), generators)
            case ast.AnnAssign(target, annotation, value):
                return [ast.Expr(annotation), ast.Assign([target], value or ast.Constant(None))]
            case ast.FunctionDef() | ast.AsyncFunctionDef() as function:
                _move_annotations_to_decorators(function)
        return node


def _move_annotations_to_decorators(function: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    """Decorators are evaluated in the enclosing scope on every Python version."""
    parameters = [node for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)]
    annotations = [function.returns, *(parameter.annotation for parameter in parameters)]
    function.decorator_list.append(ast.Tuple([annotation for annotation in annotations if annotation]))
    function.returns = None
    for parameter in parameters:
        parameter.annotation = None
