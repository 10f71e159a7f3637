"""Makes the rewritten form of a function, with the original's globals, closure and defaults."""

import __future__

import ast
import copy
import inspect
import types
import weakref
from collections.abc import MutableMapping
from typing import Any

from pliant.torch.staging.syntax import names
from pliant.torch.staging.syntax.control_flow import FunctionRewriter, GeneratorRewriter
from pliant.torch.staging.syntax.nodes import HOOKS, define, load, parameters, store
from pliant.torch.staging.syntax.source import Definition, definition_of

CALLBACK = "_pliant_callback"

_codes: MutableMapping[types.CodeType, dict[tuple[str, bool], types.CodeType | None]] = weakref.WeakKeyDictionary()
"""Also by file, which the equality of code ignores."""


def _bare(node: ast.FunctionDef | ast.Lambda) -> ast.FunctionDef:
    """Without decorators, defaults and annotations, which have been evaluated already."""
    arguments = copy.deepcopy(node.args)
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    for each in ast.walk(arguments):
        if isinstance(each, ast.arg):
            each.annotation = None
    body = [ast.copy_location(ast.Return(node.body), node.body)] if isinstance(node, ast.Lambda) else node.body
    return ast.copy_location(define("function", arguments, list(body)), node)


class _YieldsAsCalls(ast.NodeTransformer):
    """`yield item` becomes `if callback(item): return`."""

    def visit(self, node: ast.AST) -> Any:
        value = node.value if isinstance(node, ast.Expr) else None
        if not isinstance(value, ast.Yield | ast.YieldFrom):
            return node if isinstance(node, names.FUNCTIONS) else super().visit(node)
        item = load("_pliant_item") if isinstance(value, ast.YieldFrom) else value.value or ast.Constant(None)
        statement: ast.stmt = ast.If(ast.Call(load(CALLBACK), [item], []), [ast.Return()], [])
        if isinstance(value, ast.YieldFrom):
            statement = ast.For(store("_pliant_item"), value.value, [statement], [])
        return ast.fix_missing_locations(ast.copy_location(statement, node))


def _only_code_in(code: types.CodeType) -> types.CodeType:
    return next(each for each in code.co_consts if isinstance(each, types.CodeType))


def _rewritten_code(original: types.CodeType, definition: Definition, has_callback: bool) -> types.CodeType | None:
    function = _bare(definition.node)
    if has_callback:
        function.body = list(map(_YieldsAsCalls().visit, copy.deepcopy(function.body)))
        function.args.kwonlyargs.append(ast.arg(CALLBACK))
        function.args.kw_defaults.append(None)
        if any(isinstance(each, ast.Yield | ast.YieldFrom) for each in names.walk(function.body)):
            return None
    is_generator = original.co_flags & inspect.CO_GENERATOR and not has_callback
    rewriter = GeneratorRewriter if is_generator else FunctionRewriter
    first_parameter = original.co_varnames[0] if original.co_argcount else None
    inner = rewriter(function, definition.class_name, first_parameter).rewritten()
    inner.name = "_pliant_function"

    # Inside a function, its free variables stay free. Inside a class, its private names are mangled alike.
    module = ast.parse(f"class {definition.class_name or '_'}: pass")
    assert isinstance(module.body[0], ast.ClassDef)
    module.body[0].body = [define("_pliant_outer", parameters(HOOKS, *original.co_freevars), [inner])]
    flags = original.co_flags & __future__.annotations.compiler_flag
    whole = compile(ast.fix_missing_locations(module), original.co_filename, "exec", flags, dont_inherit=True)
    code = _only_code_in(_only_code_in(_only_code_in(whole)))
    return code.replace(co_name=original.co_name, co_qualname=original.co_qualname)


def rewritten(
    function: types.FunctionType, hooks: types.ModuleType, has_callback: bool = False
) -> types.FunctionType | None:
    """None if it has no source that can be rewritten. A generator can hand its items to the keyword CALLBACK."""
    original = function.__code__
    by_file, key = _codes.setdefault(original, {}), (original.co_filename, has_callback)
    if key not in by_file:
        definition = definition_of(function)
        by_file[key] = definition and _rewritten_code(original, definition, has_callback)
    if (code := by_file[key]) is None:
        return None
    cells = dict(zip(original.co_freevars, function.__closure__ or (), strict=True)) | {HOOKS: types.CellType(hooks)}
    closure = tuple(cells[name] for name in code.co_freevars)
    result = types.FunctionType(code, function.__globals__, function.__name__, function.__defaults__, closure)
    result.__kwdefaults__ = function.__kwdefaults__
    return result
