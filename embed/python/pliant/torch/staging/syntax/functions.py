"""Makes the rewritten form of a function, with the original's globals, closure and defaults."""

import __future__

import ast
import copy
import inspect
import types
import weakref
from collections.abc import MutableMapping

from pliant.torch.staging.syntax.control_flow import FunctionRewriter, GeneratorRewriter
from pliant.torch.staging.syntax.nodes import HOOKS, define, parameters
from pliant.torch.staging.syntax.source import Definition, definition_of

_codes: MutableMapping[types.CodeType, dict[str, types.CodeType | None]] = weakref.WeakKeyDictionary()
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


def _only_code_in(code: types.CodeType) -> types.CodeType:
    return next(each for each in code.co_consts if isinstance(each, types.CodeType))


def _rewritten_code(original: types.CodeType, definition: Definition) -> types.CodeType:
    function = _bare(definition.node)
    rewriter = GeneratorRewriter if original.co_flags & inspect.CO_GENERATOR else FunctionRewriter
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


def rewritten(function: types.FunctionType, hooks: types.ModuleType) -> types.FunctionType | None:
    """None if the function has no source that can be rewritten."""
    original = function.__code__
    by_file = _codes.setdefault(original, {})
    if original.co_filename not in by_file:
        definition = definition_of(function)
        by_file[original.co_filename] = definition and _rewritten_code(original, definition)
    if (code := by_file[original.co_filename]) is None:
        return None
    cells = dict(zip(original.co_freevars, function.__closure__ or (), strict=True)) | {HOOKS: types.CellType(hooks)}
    closure = tuple(cells[name] for name in code.co_freevars)
    result = types.FunctionType(code, function.__globals__, function.__name__, function.__defaults__, closure)
    result.__kwdefaults__ = function.__kwdefaults__
    return result
