"""Calls. A Python function is rewritten, an operator of PyTorch is staged, and anything else just runs."""

import collections
import contextlib
import dataclasses
import functools
import operator
import random
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from pliant.torch.staging import (
    attributes,
    containers,
    layouts,
    library,
    messages,
    operators,
    pools,
    prelude,
    replacements,
    sequences,
    tables,
    tensors,
)
from pliant.torch.staging.branches import deciding, split
from pliant.torch.staging.recursion import call_watching
from pliant.torch.staging.refusals import Refusal, is_standard_library
from pliant.torch.staging.staging import current
from pliant.torch.staging.syntax.functions import CALLBACK, rewritten
from pliant.torch.staging.syntax.nodes import HOOKS
from pliant.torch.staging.values import Choice, Staged, holds

_PACKAGE = __name__.rpartition(".")[0]
_OWN_PYTHON = (library.__name__, prelude.__name__, tables.__name__)
_REWRITTEN_STANDARD_MODULES = ("copy", "functools", "collections", "collections.abc", "contextlib")
"""These call the program's own code, or change its objects."""
_BOOKKEEPING = "torch._dynamo.utils"
"""Once torch.compile has run, this notes every new module in a table."""
_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
_MAKE_GENERATORS = (random.Random, np.random.RandomState, np.random.default_rng)
_UNBOUND_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)
_BOUND_METHODS = (types.BuiltinMethodType, types.MethodWrapperType)
_NUMPY = np.ufunc | type(np.prod)
_CACHED = type(functools.cache(len))

_TENSOR_OPERATORS: dict[str, Any] = {
    "__getitem__": containers.get_item,
    "__setitem__": lambda tensor, index, value: containers.set_item(value, tensor, index),
    **{f"__{x.method}__": functools.partial(operators.binary, k) for k, x in operators.ARITHMETIC.items()},
    **{f"__r{x.method}__": lambda a, b, k=k: operators.binary(k, b, a) for k, x in operators.ARITHMETIC.items()},
    **{f"__i{x.method}__": functools.partial(operators.in_place, k) for k, x in operators.ARITHMETIC.items()},
    **{f"__{x.method}__": functools.partial(operators.compare, k) for k, x in operators.COMPARISONS.items()},
    **{f"__{x.method}__": functools.partial(operators.unary, k) for k, x in operators.UNARY.items()},
}


def _replacement(table: dict[Any, Any], function: Any) -> Any:
    is_hashable = isinstance(
        function, type | types.FunctionType | types.BuiltinFunctionType | types.MethodType | _NUMPY
    )
    return (
        table.get(function)
        if is_hashable and not isinstance(getattr(function, "__self__", None), (*layouts.CONTAINERS, tuple))
        else None
    )


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    staging = current()
    function = staging.resolve(function)
    kind = type(function)
    if kind is Choice:
        return split(function, lambda: call(function, *args, **kwargs))
    if kind is types.MethodType and not isinstance(function.__self__, random.Random):
        return call(function.__func__, function.__self__, *args, **kwargs)
    if replacement := _replacement(replacements.ALWAYS, function):
        return call(replacement, *args, **kwargs)
    if kind is types.FunctionType:
        return _call_python(function, args, kwargs)
    if isinstance(function, functools.partial):
        return call(function.func, *function.args, *args, **function.keywords | kwargs)
    if name := tensors.operator_name(function):
        return tensors.call(name, function, args, kwargs)
    if isinstance(function, _UNBOUND_METHODS) and args:
        return _call_method(function, args[0], args[1:], kwargs)
    if isinstance(function, _BOUND_METHODS) and (method := _unbound(function)):
        return _call_method(method, function.__self__, args, kwargs)
    return _call_object(function, args, kwargs)


def _unbound(method: Any) -> Any:
    """It may be that of a base class, by way of `super()`."""
    owner = method.__self__
    classes = () if isinstance(owner, type | types.ModuleType) else type(owner).__mro__
    found = (vars(each).get(method.__name__) for each in classes)
    return next((each for each in found if isinstance(each, _UNBOUND_METHODS)), None)


def _call_object(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    kind = type(function)
    if function is random.Random:
        return _call_native(function, args, kwargs)
    if method := operators.python_method(function, "__call__"):
        return call(method, function, *args, **kwargs)
    if (
        isinstance(function, type)
        and operators.python_method_of(function, "__init__")
        and not issubclass(function, BaseException)
    ):
        return _construct(function, args, kwargs)
    if isinstance(function, type) and issubclass(function, tuple) and hasattr(function, "_fields"):
        return function(*args, **kwargs)
    if kind is _CACHED and (holds((args, kwargs), (Staged, torch.Tensor)) or current().heap.serial_of(function)):
        return _call_cached(function.__wrapped__, args, kwargs)
    if isinstance(function, torch.jit.ScriptFunction) and hasattr(function, "_torchdynamo_inline"):
        return call(function._torchdynamo_inline, *args, **kwargs)
    if kind is operator.attrgetter:
        paths = (name.split(".") for name in function.__reduce__()[1])
        items = tuple(functools.reduce(attributes.get_attribute, path, args[0]) for path in paths)
        return items[0] if len(items) == 1 else items
    if kind is operator.itemgetter:
        items = tuple(containers.get_item(args[0], index) for index in function.__reduce__()[1])
        return items[0] if len(items) == 1 else items
    return _call_native(function, args, kwargs)


def _call_cached(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The cache matters only to a recursion, and so lasts as long as that."""
    staging, code = current(), getattr(function, "__code__", None)
    if kwargs or holds(args, torch.Tensor) or not staging.plan.is_recursive(code):
        return call(function, *args, **kwargs)
    if function in staging.caches:
        return call(library.memoized, staging.caches[function], function, args)
    staging.caches[function] = containers.as_table(staging.heap.born({}))
    try:
        return call(function, *args)
    finally:
        del staging.caches[function]


def _construct(kind: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    kind = pools.unpooled(kind)
    is_plain = not operators.python_method_of(kind, "__new__")
    instance = kind.__new__(kind) if is_plain else call(kind.__new__, kind, *args, **kwargs)
    if isinstance(instance, kind):
        call(type(instance).__init__, current().heap.born(instance) if is_plain else instance, *args, **kwargs)
    return pools.constructed(instance) if is_plain and layouts.is_plain_object(instance) else instance


def _initialize_dataclass(initialize: Any, instance: Any, *args: Any, **kwargs: Any) -> None:
    """Its `__init__` has no source. So it fills a stand-in, and `__post_init__` can be rewritten."""
    later: list[Any] = []
    fields = type("Fields", (), {"__post_init__": lambda _, *values: later.append(values)})()
    initialize(fields, *args, **kwargs)
    given = {id(value) for value in (*args, *kwargs.values())}
    for name, value in vars(fields).items():
        if id(value) not in given and getattr(type(instance), name, None) is not value:
            operators.fresh(value)  # From a default factory.
        if instance.__dataclass_params__.frozen:
            attributes.store_attribute(instance, name, value)
        else:
            attributes.set_attribute(value, instance, name)
    for values in later:
        call(instance.__post_init__, *values)


def _call_python(function: types.FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    code, module = function.__code__, function.__globals__.get("__name__", "")
    if HOOKS in code.co_freevars or (module.startswith(_PACKAGE) and module not in _OWN_PYTHON):
        return function(*args, **kwargs)
    if args and isinstance(args[0], torch.Tensor) and function.__name__ in _TENSOR_OPERATORS:
        return _TENSOR_OPERATORS[function.__name__](*args)
    if code.co_filename == "<string>" and args and dataclasses.is_dataclass(args[0]):
        if function.__name__ == "__init__":
            return _initialize_dataclass(function, *args, **kwargs)
        if function.__name__ in _COMPARING:
            return _compare_dataclasses(_COMPARING[function.__name__], *args)
    is_rewritten = module in _REWRITTEN_STANDARD_MODULES or function is dataclasses.replace
    if _replacement(replacements.IF_STAGED, function) and holds(args, Staged, 1):
        return _call_native(function, args, kwargs)
    if (
        module.partition(".")[0] == "numpy"
        or module == _BOOKKEEPING
        or (is_standard_library(code.co_filename) and not is_rewritten)
    ):
        return _call_native(function, args, kwargs)
    hooks = sys.modules[f"{_PACKAGE}.hooks"]
    if (code.co_filename, code.co_qualname) in current().plan.generators and (
        loops := rewritten(function, hooks, True)
    ):
        generator = sequences.Generator(lambda _, take: loops(*args, **kwargs, **{CALLBACK: take}), None)
        return current().heap.born(generator)
    run = rewritten(function, hooks)
    if run is None:
        return _call_without_source(function, args, kwargs)
    result = run(*args, **kwargs) if module in _OWN_PYTHON else call_watching(function, run, (args, kwargs))
    return current().heap.born(result) if isinstance(result, types.GeneratorType) else result


_COMPARING = {f"__{each.method}__": name for name, each in operators.COMPARISONS.items()}


def _compare_dataclasses(name: str, first: Any, second: Any) -> Any:
    if pools.class_of(first) is not pools.class_of(second):
        return NotImplemented
    fields = [field.name for field in dataclasses.fields(first) if field.compare]
    return operators.compare(
        name, *(tuple(attributes.get_attribute(each, field) for field in fields) for each in (first, second))
    )


def _call_without_source(function: types.FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """What it changes cannot be undone, so it must not be in a branch or a loop."""
    is_generated = function.__code__.co_filename == "<string>" and function.__name__ in ("__new__", "__repr__")
    way_out = "Define it in a file or a notebook, and import it again after an edit."
    if current().is_conditional and not is_generated:
        raise Refusal(f"{function.__qualname__} runs on a run-time condition, and its source cannot be read", way_out)
    try:
        return _call_native(function, args, kwargs)
    except Refusal as refusal:
        raise Refusal(
            f"{refusal.problem}, and the source of {function.__qualname__} cannot be read", way_out, refusal.lines
        ) from None


@deciding
def _call_method(method: Any, owner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A native one."""
    name, receiver = method.__name__, current().concrete(owner)
    if name in ("__setattr__", "__delattr__"):
        change: Any = attributes.store_attribute if name == "__setattr__" else attributes.remove_attribute
        return change(receiver, *args, method)
    if isinstance(receiver, torch.Tensor) and method.__objclass__ is torch._C.TensorBase:
        if name in _TENSOR_OPERATORS:
            return _TENSOR_OPERATORS[name](receiver, *args)
        return tensors.call(name, method, (receiver, *args), kwargs, is_method=True)
    if method.__objclass__ in (*layouts.CONTAINERS, tuple, collections.OrderedDict, collections.defaultdict):
        return containers.call_method(
            method, current().peek(owner) if isinstance(owner, Choice) else owner, args, kwargs
        )
    if name not in ("format", "join", "__mod__", "strip", "lstrip", "rstrip", "replace"):
        messages.refuse_holes(receiver)
    return _call_native(method, (receiver, *args), kwargs)


def _refuse_frozen_draws(function: Any, args: tuple[Any, ...]) -> None:
    """A generator that the program has seeded gives the same numbers in every call, as long as no run skips a draw."""
    heap = current().heap
    is_unseeded = any(function is each for each in _MAKE_GENERATORS) and all(seed is None for seed in args)
    draws = (each for each in (getattr(function, "__self__", None), *args[:1]) if isinstance(each, _GENERATORS))
    if is_unseeded or any(heap.serial_of(each) < heap.region.start for each in draws):
        raise Refusal("this random number would be the same in every run", "Draw it with PyTorch, as by torch.rand.")


@contextlib.contextmanager
def _noting_changes(operands: tuple[Any, ...]) -> Iterator[None]:
    """Those that native code makes to what is older than the branch or the loop at hand."""
    heap = current().heap
    older = [each for each in operands if heap.serial_of(each) < heap.region.start]
    for each in older:
        sequences.refuse_shared_iterator(each)
    arrays = [(each, each.tobytes()) for each in older if type(each) is np.ndarray]
    holders = [(each, layouts.contents_of(each)) for each in older if type(each) in layouts.CONTAINERS]
    yield
    for array, old in arrays:
        if array.tobytes() != old:
            containers.will_change(array)
    for holder, old in holders:
        if not layouts.are_same_contents(old, new := layouts.contents_of(holder)):
            layouts.refill(holder, old)
            containers.will_change(holder)
            layouts.refill(holder, new)


@deciding
def _call_native(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    staging = current()
    args, kwargs = tuple(map(staging.concrete, args)), {key: staging.concrete(x) for key, x in kwargs.items()}
    if any(map(replacements.is_staged_argument, args)) and (other := _replacement(replacements.IF_STAGED, function)):
        return call(other, *args, **kwargs)
    if (
        function in (int, float, abs)
        and args
        and (method := operators.python_method(args[0], f"__{function.__name__}__"))
    ):
        return call(method, args[0])
    if function in (int, float):
        messages.refuse_holes(*args)
    _refuse_frozen_draws(function, (*args, *kwargs.values()))
    try:
        with _noting_changes((*args, *kwargs.values())):
            result = function(*args, **kwargs)
    except TypeError as error:
        if not holds((args, kwargs), Staged):
            raise
        name = getattr(function, "__qualname__", function)
        raise Refusal(f"{name} cannot take a value that is known only at run time: {error}") from error
    is_mutable = isinstance(
        result, (*layouts.CONTAINERS, *_GENERATORS, Iterator, np.ndarray, _CACHED)
    ) or layouts.is_plain_object(result)
    # Nothing else refers to an object that the call has just made.
    if is_mutable and sys.getrefcount(result) <= _references_to_new_object():
        staging.heap.born(result)
    return result


@functools.cache
def _references_to_new_object() -> int:
    result = object()
    return sys.getrefcount(result)


def dispatch(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """For `__torch_function__`."""
    if function.__name__ == "__get__":
        return tensors.attribute(args[0], function.__self__.__name__)
    return call(function, *args, **kwargs)
