"""Short ways to write the nodes of rewritten code."""

import ast
from collections.abc import Iterable
from typing import Any

HOOKS = "_pliant_hooks"
"""The variable through which rewritten code reaches the module `hooks`."""


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def store(name: str) -> ast.Name:
    return ast.Name(name, ast.Store())


def from_hooks(name: str) -> ast.expr:
    return ast.Attribute(load(HOOKS), name, ast.Load())


def hook(name: str, *arguments: Any) -> ast.Call:
    """Arguments that are not nodes become constants."""
    return ast.Call(from_hooks(name), [x if isinstance(x, ast.expr) else ast.Constant(x) for x in arguments], [])


def parameters(*names: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def deferred(value: ast.expr) -> ast.expr:
    return ast.Lambda(parameters(), value)


def tuple_of(items: Iterable[ast.expr]) -> ast.expr:
    return ast.Tuple(list(items), ast.Load())


def cells_of(names: Iterable[str]) -> ast.expr:
    """A function whose closure holds these variables."""
    return deferred(tuple_of(map(load, sorted(names))))


def define(name: str, arguments: ast.arguments, body: list[ast.stmt]) -> ast.FunctionDef:
    definition = ast.parse(f"def {name}(): pass").body[0]  # Its fields depend on the version of Python.
    assert isinstance(definition, ast.FunctionDef)
    definition.args, definition.body = arguments, body or [ast.Pass()]
    for position in "lineno", "col_offset", "end_lineno", "end_col_offset":
        delattr(definition, position)
    return definition
