"""A plain function as a module, so that both are compiled and checked alike."""

import functools
import inspect
import types
from collections.abc import Iterator
from typing import Any

import torch

from pliant._errors import UsageError


def _reached_from(function: Any, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """The modules and tensors that it refers to by name, and those of the functions beside it that it calls."""
    if id(function) in seen:
        return
    seen.add(id(function))
    if isinstance(function, functools.partial):
        named = {f"argument{i}": each for i, each in enumerate(function.args)} | function.keywords
        named["function"] = function.func
    elif isinstance(function, types.MethodType):
        named = {"self": function.__self__, "function": function.__func__}
    elif isinstance(function, types.FunctionType):
        named = {name: function.__globals__.get(name) for name in _names_in(function.__code__)}
        named = {k: x for k, x in named.items() if not inspect.isfunction(x) or x.__module__ == function.__module__}
        named |= inspect.getclosurevars(function).nonlocals
    else:
        named = {"self": function}
    for name, value in named.items():
        if isinstance(value, functools.partial | types.MethodType | types.FunctionType):
            yield from _reached_from(value, seen)
        elif isinstance(value, torch.nn.Module | torch.Tensor | list | dict) or name == "self":
            yield name, value


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


class _Function(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        super().__init__()
        for name, value in _reached_from(function, set()):
            setattr(self, f"{name}_" if hasattr(self, name) else name, value)
        self.program_name = getattr(function, "__name__", type(function).__name__).strip("<>")
        object.__setattr__(self, "forward", function)


def as_module(program: Any) -> Any:
    if isinstance(program, torch.nn.Module):
        return program
    if not callable(program) or isinstance(program, type):
        raise UsageError(f"expected a torch.nn.Module or a function, found a {type(program).__name__}")
    return _Function(program)
