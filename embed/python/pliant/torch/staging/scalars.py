"""Python's functions of numbers, for run-time ones."""

import datetime
import functools
import math
import random
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from pliant.torch.staging import library, lists, messages, operators, tensors
from pliant.torch.staging.refusals import Refusal
from pliant.torch.staging.staging import current
from pliant.torch.staging.values import Number, Unusable, holds, stand_in

_OF_FLOATS = (
    *("exp", "exp2", "expm1", "sin", "cos", "tan", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "erf", "erfc"),
    *("lgamma", "pow", "hypot", "copysign", "fmod", "fabs", "isnan", "isinf", "isfinite", "degrees", "radians"),
)
_NUMPY_FUNCTIONS = ("abs", "ceil", "cos", "exp", "floor", "isfinite", "isnan", "log", "log2", "log10", "sin", "sqrt")
_NUMPY_REDUCTIONS = ("argmax", "argmin", "max", "mean", "min", "prod", "sum")
_OUTSIDE_DOMAINS: dict[str, list[tuple[str, float]]] = {
    "sqrt": [("lt", 0)],
    **{name: [("le", 0)] for name in ("log", "log2", "log10")},
    "log1p": [("le", -1)],
    "acosh": [("lt", 1)],
    **{name: [("lt", -1), ("gt", 1)] for name in ("asin", "acos")},
    "atanh": [("le", -1), ("ge", 1)],
}


def _number(value: Any) -> Any:
    return current().call("item", value) if isinstance(value, torch.Tensor) else value


def _math(name: str, *values: Any) -> Any:
    staging = current()
    if name == "log" and len(values) == 2:
        return operators.binary("Div", *(staging.invoke(math.log, each) for each in values))
    floats = [staging.call("Float", each) for each in values]
    outside = [staging.call(test, floats[0], bound) for test, bound in _OUTSIDE_DOMAINS.get(name, [])]
    staging.require(staging.negated(staging.any_of(outside)), ValueError("math domain error"))
    return staging.call(name, *floats)


def _whole(rounding: str | None, value: Any) -> Any:
    staging, value = current(), _number(value)
    if not isinstance(value, Number):
        return round(value) if rounding == "round" else getattr(math, rounding or "trunc")(value)
    if value.kind is float:
        staging.require(staging.call("isfinite", value), ValueError("cannot convert NaN or an infinity to an int"))
        value = staging.call(rounding, value) if rounding else value
    return staging.call("Int", value)


def _round(value: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return _whole("round", value)
    is_whole = isinstance(ndigits, int) and ndigits == 0
    rounded = current().call("round", current().call("NumToTensor", value) if is_whole else value, ndigits)
    return _number(rounded) if isinstance(value, Number) else rounded


def _index(value: Any) -> Any:
    value = _number(value)
    if isinstance(value, float) or (isinstance(value, Number) and value.kind is float):
        raise TypeError("expected an int, found a float")
    return current().call("Int", value)


def _numpy(name: str, *values: Any, **options: Any) -> Any:
    """Of numbers, or of a list of them. Arrays are left to PyTorch."""
    staging = current()
    if options or holds(values, torch.Tensor) or (name in _NUMPY_REDUCTIONS) != isinstance(values[0], lists.SEQUENCES):
        raise Refusal(f"numpy's {name} cannot take these run-time values", "Use PyTorch's.")
    operands = [tensors.new_tensor(each, torch.float64 if _has_floats(name, each) else torch.int64) for each in values]
    return _number(staging.call(name, *operands))


def _has_floats(name: str, value: Any) -> bool:
    keeps_ints = name in ("abs", "prod", "sum", "max", "min")
    total = current().invoke(sum, value) if isinstance(value, lists.SEQUENCES) else value
    return not keeps_ints or isinstance(stand_in(total), float)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    int: functools.partial(_whole, None),
    float: lambda value: current().call("Float", value),
    complex: lambda real, imag=0: current().call("Complex", _number(real), _number(imag)),
    abs: lambda value: current().call("abs", value),
    round: _round,
    pow: functools.partial(operators.binary, "Pow"),
    divmod: lambda a, b: (operators.binary("FloorDiv", a, b), operators.binary("Mod", a, b)),
    format: lambda value, _="": messages.hole(value),
    math.trunc: functools.partial(_whole, None),
    math.gcd: library.greatest_common_divisor,
    math.factorial: library.factorial,
    math.comb: library.binomial,
    math.isqrt: library.whole_root,
    **{getattr(np, name): functools.partial(_numpy, name) for name in (*_NUMPY_FUNCTIONS, *_NUMPY_REDUCTIONS)},
    math.isclose: library.is_close,
    **{getattr(math, name): functools.partial(_whole, name) for name in ("floor", "ceil")},
    **{getattr(math, name): functools.partial(_math, name) for name in (*_OF_FLOATS, *_OUTSIDE_DOMAINS)},
}
"""What replaces each function if an argument is a tensor or a run-time number."""


def as_index(value: Any) -> Any:
    value = current().concrete(value)
    return _index(value) if isinstance(value, Number | torch.Tensor) else value


def _uniform(low: Any = 0.0, high: Any = 1.0) -> Any:
    unit = _number(current().call("rand", [], dtype=torch.float64))
    return operators.binary("Add", low, operators.binary("Mult", operators.binary("Sub", high, low), unit))


def _clock() -> Unusable:
    return Unusable("this depends on the clock, which a model cannot read; pass the time as an argument")


ALWAYS: dict[Any, Callable[..., Any]] = {
    random.random: _uniform,
    random.uniform: _uniform,
    **dict.fromkeys((time.time, time.time_ns, time.monotonic, time.perf_counter, time.process_time), _clock),
    **dict.fromkeys((datetime.datetime.now, datetime.datetime.today, datetime.date.today), _clock),
}
