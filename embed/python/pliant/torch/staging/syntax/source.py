"""Finds the syntax tree of a function."""

import ast
import dis
import functools
import linecache
import types
from collections.abc import Iterator
from typing import Any, NamedTuple


class Definition(NamedTuple):
    node: ast.FunctionDef | ast.Lambda
    class_name: str | None
    """Of the innermost class around it, which private names are mangled with."""


class _File(NamedTuple):
    definitions: dict[int, list[Definition]]
    codes: dict[int, list[types.CodeType]]
    """Both are by their first line."""


def _definitions(node: ast.AST, class_name: str | None) -> Iterator[tuple[int, Definition]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.Lambda):
            first_line = min(each.lineno for each in [child, *getattr(child, "decorator_list", [])])
            yield first_line, Definition(child, class_name)
        yield from _definitions(child, child.name if isinstance(child, ast.ClassDef) else class_name)


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from _codes(constant)


@functools.lru_cache(maxsize=128)
def _parsed(text: str) -> _File:
    file = _File({}, {})
    try:
        tree = ast.parse(text)
        whole = compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError):
        return file
    for line, definition in _definitions(tree, None):
        file.definitions.setdefault(line, []).append(definition)
    for code in _codes(whole):
        file.codes.setdefault(code.co_firstlineno, []).append(code)
    return file


def _operands(code: types.CodeType, node: ast.AST) -> list[tuple[Any, ...]]:
    """The names, constants and operators in the code. Importers may rewrite an `assert`, so those are left out."""
    asserts = [each for each in ast.walk(node) if isinstance(each, ast.Assert)]
    skipped = {line for each in asserts for line in range(each.lineno, (each.end_lineno or 0) + 1)}
    kinds = {*dis.hasname, *dis.haslocal, *dis.hasfree, *dis.hascompare, *dis.hasconst, dis.opmap["BINARY_OP"]}
    return [
        (each.positions.lineno, each.argval)
        for each in dis.get_instructions(code)
        if each.opcode in kinds and each.positions and each.positions.lineno not in {None, *skipped}
        # These may be None at an implicit return, NaN, or hold the name of a nested function's file.
        if each.argval is not None and each.argval == each.argval and not isinstance(each.argval, types.CodeType)
    ]


def _holds(node: ast.Lambda, code: types.CodeType) -> bool:
    body = node.body
    return all(
        (body.lineno, body.col_offset) <= (line, column or 0)
        and (last_line, last_column) <= (body.end_lineno, body.end_col_offset)
        for line, last_line, column, last_column in code.co_positions()
        if line is not None and last_column
    )


def definition_of(function: types.FunctionType) -> Definition | None:
    """None if Python has no source for the function, or if its file has been edited since it was imported."""
    code = function.__code__
    path = function.__globals__.get("__file__", "") if code.co_filename.startswith("<frozen") else code.co_filename
    for is_stale in (False, True):
        if is_stale:
            linecache.checkcache(path)
        file = _parsed("".join(linecache.getlines(path, function.__globals__)))
        # Of the lambdas around its code, the innermost comes last.
        for definition in reversed(file.definitions.get(code.co_firstlineno, [])):
            node = definition.node
            if not (code.co_name == "<lambda>" and _holds(node, code) if isinstance(node, ast.Lambda) else True):
                continue
            written = file.codes.get(code.co_firstlineno, [])
            if any(each == code or _operands(each, node) == _operands(code, node) for each in written):
                return definition
    return None
