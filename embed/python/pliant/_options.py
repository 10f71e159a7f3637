"""The options of a session, and the checks that turn users' arguments into them."""

import dataclasses
import operator
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from pliant import _runtime
from pliant._errors import UsageError
from pliant._port import GivenShape, Shape, Size, dtype_named

HostFunctions = Mapping[str, Callable[..., Any]]
# A name, or "" for that of the file; and a model, its path or the bytes of an executable.
Link = tuple[str, _runtime.Session | Path | bytes]
WeightFormat = Literal["int8", "int4", "f16", "bf16"]
Item = TypeVar("Item")


@dataclasses.dataclass(frozen=True)
class Weights:
    """WeightOptions of session/interface/compile_options.h, as plain data."""

    format: str | None = None
    left_out: tuple[str, ...] = ()
    is_switchable: bool = False


@dataclasses.dataclass(frozen=True)
class Options:
    """SessionOptions of session/options.h, as plain data."""

    threads: int | None = None
    memory_limit: int | None = None
    functions: HostFunctions = dataclasses.field(default_factory=dict)
    shapes: dict[str, Shape] = dataclasses.field(default_factory=dict)
    dtypes: dict[str, str] = dataclasses.field(default_factory=dict)
    fixed_sizes: dict[str, int] = dataclasses.field(default_factory=dict)
    state: dict[str, str] = dataclasses.field(default_factory=dict)
    links: Sequence[Link] = ()
    exports: Sequence[str] = ()
    entry: str | None = None
    optimize: bool = True
    stateful: bool = False
    weights: Weights = Weights()
    as_onnx_runtime: bool = False
    check_weights: bool = True
    use_cache: bool = True


def checked_items(items: Iterable[Item], name: str, each: str = "run") -> tuple[Item, ...]:
    if isinstance(items, Mapping | str | bytes) or not isinstance(items, Iterable):
        raise UsageError(f"{name} must be a list with one entry for each {each}, not {type(items).__name__}")
    return tuple(items)


def checked_path(path: str | PathLike[str]) -> Path:
    if not isinstance(path, str | PathLike) or "\0" in str(path):
        raise UsageError(f"expected the path of a file, found {path!r:.60}")
    return Path(path)


def checked_integer(name: str, value: int | None, bits: int) -> int | None:
    if value is None:
        return None
    try:
        number = operator.index(value)
    except TypeError:
        raise UsageError(f"{name} must be an integer or None, not {value!r}") from None
    if number.bit_length() >= bits:
        raise UsageError(f"{name} must fit an integer of {bits} bits, and {number} does not")
    return number


def checked_functions(functions: HostFunctions) -> HostFunctions:
    if not isinstance(functions, Mapping) or not all(
        isinstance(name, str) and callable(function) for name, function in functions.items()
    ):
        raise UsageError(f"functions must be a dict of callables by name, not {functions!r}")
    return dict(functions)


def checked_weights(weights: str | Weights | None, leave_out: Sequence[str]) -> Weights:
    if isinstance(weights, Weights):
        return weights
    if not isinstance(weights, str | None):
        raise UsageError(f'weights must be "int8", "int4", "f16", "bf16" or None, not {weights!r:.60}')
    is_list = isinstance(leave_out, Collection) and not isinstance(leave_out, str)
    if not is_list or not all(isinstance(name, str) for name in leave_out):
        raise UsageError(f"leave_out must be a list of the names of layers, not {leave_out!r:.60}")
    return Weights(weights, tuple(leave_out))


def checked_shapes(shapes: Mapping[str, GivenShape]) -> tuple[dict[str, Shape], dict[str, str]]:
    """The shapes, and the names of the element types that some come with."""
    if not isinstance(shapes, Mapping) or not all(isinstance(name, str) for name in shapes):
        raise UsageError(f"shapes must be a dict of shapes by the inputs' names, not {shapes!r}")
    checked, dtypes = {}, {}
    for name, given in shapes.items():
        shape: Any = given
        if isinstance(shape, list | tuple) and len(shape) == 2 and isinstance(shape[1], list | tuple):
            dtypes[name], shape = _dtype_name(name, shape[0]), shape[1]
        checked[name] = _checked_shape(name, shape)
    return checked, dtypes


def _checked_shape(name: str, shape: Sequence[Size]) -> Shape:
    if not isinstance(shape, list | tuple) or len(shape) > _runtime.max_rank:
        raise UsageError(f'the shape of "{name}" must be a tuple of up to {_runtime.max_rank} sizes, not {shape!r}')
    sizes: list[Size] = []
    for size in shape:
        if size is None or isinstance(size, str):
            sizes.append(None if size == "?" else size)
        elif isinstance(size, int | np.integer) and -1 <= size <= _runtime.max_size:
            sizes.append(None if size == -1 else int(size))
        else:
            raise UsageError(f'the shape of "{name}" has {size!r}, where a size, a name or None belongs')
    return tuple(sizes)


def _dtype_name(name: str, dtype: Any) -> str:
    """numpy's name for a type that is given as numpy, PyTorch or the command line would give it."""
    short = re.fullmatch(r"(bf|f|i|u)(8|16|32|64)", dtype) if isinstance(dtype, str) else None
    if short:
        return {"bf": "bfloat", "f": "float", "i": "int", "u": "uint"}[short[1]] + short[2]
    if type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.")
    try:
        return (dtype_named(dtype) if isinstance(dtype, str) else np.dtype(dtype)).name
    except (TypeError, AttributeError):
        raise UsageError(f'the shape of "{name}" comes with {dtype!r}, which is not an element type') from None
