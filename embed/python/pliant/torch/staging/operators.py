"""Python's operators, on any mix of its own values and run-time ones."""

import collections
import operator
import re
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from pliant.torch.staging import layouts, lists, messages, pools, prelude, tensors
from pliant.torch.staging.branches import Block, branch, condition_for, deciding
from pliant.torch.staging.layouts import reaches
from pliant.torch.staging.refusals import Refusal, is_users_code
from pliant.torch.staging.sequences import Indexed
from pliant.torch.staging.staging import current
from pliant.torch.staging.values import (
    RUN_TIME,
    Choice,
    List,
    Number,
    Size,
    Staged,
    Unusable,
    holds,
    shape_of,
    stand_in,
)


class Operator(NamedTuple):
    method: str
    """Python's name, without the underscores."""
    aten: str
    reflected: str = ""


ARITHMETIC = {
    "Add": Operator("add", "add"),
    "Sub": Operator("sub", "sub"),
    "Mult": Operator("mul", "mul"),
    "Div": Operator("truediv", "div"),
    "FloorDiv": Operator("floordiv", "floor_divide"),
    "Mod": Operator("mod", "remainder"),
    "Pow": Operator("pow", "pow"),
    "MatMult": Operator("matmul", "matmul"),
    "LShift": Operator("lshift", "bitwise_left_shift"),
    "RShift": Operator("rshift", "bitwise_right_shift"),
    "BitAnd": Operator("and", "bitwise_and"),
    "BitOr": Operator("or", "bitwise_or"),
    "BitXor": Operator("xor", "bitwise_xor"),
}
COMPARISONS = {
    "Eq": Operator("eq", "eq", "eq"),
    "NotEq": Operator("ne", "ne", "ne"),
    "Lt": Operator("lt", "lt", "gt"),
    "LtE": Operator("le", "le", "ge"),
    "Gt": Operator("gt", "gt", "lt"),
    "GtE": Operator("ge", "ge", "le"),
}
UNARY = {
    "USub": Operator("neg", "neg"),
    "UAdd": Operator("pos", "positive"),
    "Invert": Operator("invert", "bitwise_not"),
}

_PLAIN = frozenset([int, float, bool, type(None), torch.dtype])
_OPERANDS = (torch.Tensor, Number, int, float, complex, np.generic, np.ndarray)
_CONVERSION = re.compile(r"%[-+ #0-9.]*[diouxXeEfFgG]")


def python_method_of(kind: type, name: str) -> Any:
    """A special method, if it is written in Python and so has to be rewritten."""
    method = getattr(kind, name, None)
    return method if type(method) is types.FunctionType else None


def python_method(value: Any, name: str) -> Any:
    return None if isinstance(value, (*RUN_TIME, Indexed)) else python_method_of(type(value), name)


def fresh(result: Any) -> Any:
    return current().heap.born(result) if isinstance(result, (*layouts.CONTAINERS, np.ndarray)) else result


def is_of(value: Any, kind: type) -> bool:
    return type(value) is kind or (isinstance(value, Number) and value.kind is kind)


def _as_int(value: Any) -> Any:
    return (
        current().call("Int", value) if is_of(value, bool) else value.item() if isinstance(value, np.generic) else value
    )


def _whole_power(base: Any, exponent: Number) -> Any:
    staging = current()
    if staging.decide(staging.call("le", exponent, 0)) is True:
        return staging.call("pow", base, exponent)
    staging.require(
        staging.call("ge", exponent, 0), ValueError("an int to a negative power is not supported; use a float")
    )
    return staging.call("item", staging.call("pow", tensors.constant_of(base, int), tensors.constant_of(exponent, int)))


def _require_that_it_fits(name: str, a: Any, b: Any) -> None:
    staging = current()
    if name == "LShift":
        bits = staging.call("sub", 63, staging.call("min", b, 63))
        fits = staging.call("eq", staging.call("bitwise_right_shift", staging.call("abs", a), bits), 0)
    else:
        fits = staging.call("lt", staging.call("abs", staging.call("pow", staging.call("Float", a), b)), 2.0**63)
    staging.require(fits, OverflowError("this int needs more than 64 bits"))


def _on_numbers(name: str, a: Any, b: Any) -> Any:
    staging = current()
    if not (name.startswith("Bit") and is_of(a, bool) and is_of(b, bool)):
        a, b = _as_int(a), _as_int(b)
    if name in ("Div", "FloorDiv", "Mod"):
        staging.require(staging.call("ne", b, 0), ZeroDivisionError("division by zero"))
    if name in ("Pow", "LShift") and is_of(a, int) and is_of(b, int):
        _require_that_it_fits(name, a, b)
    if name == "Pow" and is_of(a, int) and isinstance(b, Number) and b.kind is int:
        return _whole_power(a, b)
    return staging.call(ARITHMETIC[name].aten, a, b)


def _on_sequences(name: str, a: Any, b: Any) -> Any:
    if name == "Mult":
        sequence, count = (a, b) if isinstance(a, lists.SEQUENCES) else (b, a)
        count = tensors.as_number(count)
        is_known = not isinstance(count, Number) and not isinstance(sequence, List)
        return fresh(sequence * count) if is_known else lists.repeated(sequence, count)
    if isinstance(a, List) or isinstance(b, List):
        return lists.joined(a, b)
    return shape_of((*a, *b)) if {type(a), type(b)} & {Size, torch.Size} else fresh(a + b)


def _by_methods(a: Any, b: Any, method: str, reflected: str) -> Any:
    for first, second, name in (a, b, method), (b, a, reflected):
        found = python_method(first, f"__{name}__")
        if found and (result := current().invoke(found, first, second)) is not NotImplemented:
            return result
    if (
        method in ("eq", "ne")
        and layouts.is_plain_object(a)
        and not isinstance(a, types.SimpleNamespace)
        and not python_method(a, "__eq__")
    ):
        return compare("Is" if method == "eq" else "IsNot", a, b)
    staged = [each for each in (a, b) if isinstance(each, RUN_TIME)]
    if not staged:
        return fresh(getattr(operator, f"__{method}__")(a, b))
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        staged[0].refuse()
    if method in ("eq", "ne"):
        return method == "ne"
    kinds = " and ".join(repr(type(stand_in(each)).__name__) for each in (a, b))
    raise TypeError(f"unsupported operand types for {method}: {kinds}")


def _are_numbers(a: Any, b: Any) -> bool:
    return Number in (type(a), type(b)) and all(isinstance(x, Number | int | float | np.generic) for x in (a, b))


def _are_for_pytorch(a: Any, b: Any) -> bool:
    is_complex = (type(a), type(b)) in ((Number, complex), (complex, Number))
    return (is_complex or isinstance(a, torch.Tensor) or isinstance(b, torch.Tensor)) and all(
        isinstance(x, _OPERANDS) for x in (a, b)
    )


@deciding
def binary(name: str, a: Any, b: Any) -> Any:
    method, aten, _ = ARITHMETIC[name]
    if type(a) in _PLAIN and type(b) in _PLAIN:
        return getattr(operator, f"__{method}__")(a, b)
    staging = current()
    if unusable := [each for each in (a, b) if isinstance(staging.forwarded(each), Unusable)]:
        return unusable[0]
    a, b = staging.concrete(a), staging.concrete(b)
    if _are_numbers(a, b):
        return _on_numbers(name, a, b)
    if _are_for_pytorch(a, b):
        return staging.call(aten, a, b)
    sequences = [isinstance(each, lists.SEQUENCES) and not python_method(each, f"__{method}__") for each in (a, b)]
    if (name == "Add" and all(sequences)) or (name == "Mult" and any(sequences)):
        return _on_sequences(name, a, b)
    if name == "Mod" and isinstance(a, str) and holds(b, Staged):
        return _CONVERSION.sub("%s", a) % b
    return _by_methods(a, b, method, f"r{method}")


@deciding
def in_place(name: str, a: Any, b: Any) -> Any:
    if type(a) in _PLAIN or isinstance(a := current().peek(a), Number | Unusable | tuple | str):
        return binary(name, a, b)
    staging, (method, aten, _) = current(), ARITHMETIC[name]
    a = staging.concrete(a)
    if isinstance(a, torch.Tensor) and name != "MatMult":
        return tensors.call(f"{aten}_", None, (a, b), {})
    if name == "Add" and isinstance(a, lists.SEQUENCES) and lists.kind_of(a) in (list, collections.deque):
        staging.invoke(staging.invoke(getattr, a, "extend"), b)
        return a
    if name == "Mult" and isinstance(a, lists.SEQUENCES) and lists.kind_of(a) is list:
        staging.invoke(operator.setitem, a, slice(None), binary(name, a, b))
        return a
    if found := python_method(a, f"__i{method}__"):
        return staging.invoke(found, a, b)
    if isinstance(a, Staged) or not hasattr(a, f"__i{method}__"):
        return binary(name, a, b)
    return staging.invoke(getattr(a, f"__i{method}__"), b)


@deciding
def unary(name: str, value: Any) -> Any:
    method, aten, _ = UNARY[name]
    value = value if type(value) in _PLAIN else current().concrete(value)
    if isinstance(value, Number):
        return _as_int(value) if name == "UAdd" else current().call(aten, _as_int(value))
    if isinstance(value, torch.Tensor):
        return current().call(aten, value)
    found = python_method(value, f"__{method}__")
    return current().invoke(found, value) if found else getattr(operator, method)(value)


@deciding
def truth(value: Any) -> Any:
    if type(value) in _PLAIN:
        return bool(value)
    staging = current()
    value = staging.concrete(value)
    if isinstance(value, Number | torch.Tensor):
        return staging.decide(value if is_of(value, bool) else staging.call("Bool", value))
    if isinstance(value, List | Indexed):
        return truth(lists.length(value) if isinstance(value, List) else value.length())
    found = python_method(value, "__bool__") or python_method(value, "__len__")
    return truth(staging.invoke(found, value)) if found else bool(value)


def negated(condition: Any) -> Any:
    return current().negated(condition) if isinstance(condition, Number) else not condition


def both(first: Any, second: Block) -> Any:
    return branch(truth(first), second, lambda: False if is_of(first, bool) else first)


def either(first: Any, second: Block) -> Any:
    return branch(truth(first), lambda: True if is_of(first, bool) else first, second)


@deciding
def _identical(a: Any, b: Any) -> Any:
    staging = current()
    a, b = staging.resolve(a), staging.resolve(b)
    if isinstance(b, Choice | Number):
        a, b = b, a
    is_opaque = not isinstance(b, (*RUN_TIME, bool)) and not layouts.taken_apart(b)
    if isinstance(a, Choice) and is_opaque:
        return condition_for(a, lambda each: staging.forwarded(each) is b)
    a, b = staging.concrete(a), staging.concrete(b)
    if isinstance(a, Number) and is_of(a, bool) and is_of(b, bool):
        return staging.call("eq", a, b)
    if type(a) is type(b) and (position := pools.position_of(a)) is not None:
        return compare("Eq", position, pools.position_of(b))
    if (
        a is not b
        and type(stand_in(a)) is type(stand_in(b))
        and staging.heap.may_be_identical(a, b)
        and is_users_code()
    ):
        staging.heap.confused.append(a)
        raise Refusal(
            f"whether these are the same {type(stand_in(a)).__name__} is known only at run time",
            "Compare their positions or their values.",
        )
    return a is b


def _is_scalar(value: Any) -> bool:
    return isinstance(value, Number | int | float)


def _compare_sequences(method: str, a: Any, b: Any) -> Any:
    staging = current()
    if method in ("eq", "ne"):
        if (lists.kind_of(a) is list) != (lists.kind_of(b) is list):
            return method == "ne"
        if isinstance(a, List) or isinstance(b, List) or not all(map(_is_scalar, (*a, *b))):
            are_equal = staging.invoke(prelude.are_equal, a, b)
        else:
            are_equal = len(a) == len(b) and staging.all_of([compare("Eq", x, y) for x, y in zip(a, b, strict=True)])
        return are_equal if method == "eq" else negated(are_equal)
    first, second = (a, b) if method[0] == "l" else (b, a)
    return staging.invoke(prelude.is_before, first, second, method[1] == "e")


@deciding
def _ordered(name: str, a: Any, b: Any) -> Any:
    method, aten, reflected = COMPARISONS[name]
    staging = current()
    a, b = staging.concrete(a), staging.concrete(b)
    messages.refuse_holes(a, b)
    if _are_numbers(a, b):
        return staging.call(aten, _as_int(a), _as_int(b))
    if _are_for_pytorch(a, b):
        return staging.call(aten, a, b)
    if isinstance(a, lists.SEQUENCES) and isinstance(b, lists.SEQUENCES) and reaches((a, b), (*RUN_TIME, list)):
        return _compare_sequences(method, a, b)
    if method in ("eq", "ne") and type(a) is type(b) is dict and holds((a, b), RUN_TIME):
        are_equal = a.keys() == b.keys() and _compare_sequences("eq", [*a.values()], [b[key] for key in a])
        return are_equal if method == "eq" else negated(are_equal)
    return _by_methods(a, b, method, reflected)


@deciding
def _contains(item: Any, container: Any) -> Any:
    staging = current()
    container, item = staging.concrete(container), staging.concrete(item)
    messages.refuse_holes(item, container)
    if isinstance(container, torch.Tensor):
        return truth(staging.call("any", staging.call("eq", container, item)))
    if found := python_method(container, "__contains__"):
        return truth(staging.invoke(found, container, item))
    if isinstance(container, List) and _is_scalar(item):
        return staging.call("__contains__", container, item)
    if isinstance(container, dict) and type(item) in (str, int) and type(dict.get(container, item)) is Unusable:
        staging.resolve(container[item])  # Whether it is there is not known either.
    is_by_identity = isinstance(item, torch.Tensor) and isinstance(container, dict | set)
    has_staged_items = isinstance(container, (*lists.SEQUENCES, Indexed)) and reaches(container, (*RUN_TIME, Indexed))
    is_object = isinstance(container, lists.SEQUENCES) and layouts.is_plain_object(item)
    if is_by_identity or not (holds(item, RUN_TIME) or has_staged_items or is_object):
        return item in container
    if _is_scalar(item) and isinstance(container, list | tuple | set | dict) and all(map(_is_scalar, container)):
        return staging.any_of([compare("Eq", item, each) for each in container])
    return staging.invoke(prelude.contains, container, item)


def compare(name: str, a: Any, b: Any, *later: tuple[str, Callable[[], Any]]) -> Any:
    """With `later`, a chain such as `a < b < c`."""
    if name in COMPARISONS:
        is_plain = type(a) in _PLAIN and type(b) in _PLAIN
        result = getattr(operator, COMPARISONS[name].method)(a, b) if is_plain else _ordered(name, a, b)
    else:
        result = _identical(a, b) if name.startswith("Is") else _contains(a, b)
        result = negated(result) if "Not" in name else result
    return both(result, lambda: compare(later[0][0], b, later[0][1](), *later[1:])) if later else result
