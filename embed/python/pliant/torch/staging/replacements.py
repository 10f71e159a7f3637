"""The functions and classes of Python and PyTorch that staging replaces, because they are native or look at types."""

import bisect
import collections
import copy
import functools
import heapq
import itertools
import math
import operator
import statistics
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.utils.checkpoint

from pliant.torch.staging import (
    attributes,
    containers,
    iterators,
    layouts,
    library,
    lists,
    messages,
    operators,
    pools,
    prelude,
    scalars,
    sequences,
    tensors,
)
from pliant.torch.staging.branches import condition_for, deciding
from pliant.torch.staging.refusals import Refusal
from pliant.torch.staging.sequences import Indexed, compute, source_of
from pliant.torch.staging.staging import current
from pliant.torch.staging.tables import Fields, Members, Table
from pliant.torch.staging.values import RUN_TIME, List, Number, holds, shape_of, stand_in

_LONGEST_SPELLED_OUT = 64


def _seen_as(value: Any) -> Any:
    value = current().forwarded(value)
    for kind, sample in (Table | Fields, {}), (Members, set()), (sequences.Range, range(0)):
        if isinstance(value, kind):
            return sample
    return stand_in(value)


def _isinstance(value: Any, kinds: Any) -> Any:
    return condition_for(current().resolve(value), lambda each: isinstance(_seen_as(each), kinds))


@deciding
def _type(*args: Any) -> Any:
    return pools.class_of(_seen_as(current().concrete(args[0]))) if len(args) == 1 else type(*args)


@deciding
def _len(value: Any) -> Any:
    messages.refuse_holes(value := current().concrete(value))
    if isinstance(value, torch.Tensor):
        return tensors.call("len", None, (value,), {})
    if isinstance(value, List | Indexed):
        return lists.length(value) if isinstance(value, List) else value.length()
    method = operators.python_method(value, "__len__")
    return current().invoke(method, value) if method else len(value)


@deciding
def _range(*bounds: Any) -> Any:
    bounds = tuple(map(scalars.as_index, bounds))
    if not holds(bounds, Number):
        return range(*bounds)
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    return sequences.progression(start, step, current().call("__range_length", start, stop, step))


@deciding
def _list(items: Any = ()) -> Any:
    staging, source = current(), source_of(items)
    if isinstance(source, torch.Tensor):
        source = tensors.call("unbind", None, (source,), {})
    if isinstance(source, List):
        result = lists.copied(source)
        result.kind, result.most = list, None
        return result
    if isinstance(source, Indexed):
        length = source.length()
        if isinstance(length, Number) or length > _LONGEST_SPELLED_OUT:
            return staging.invoke(prelude.collected, source)
    return staging.heap.born(list(source))


@deciding
def _other_sequence(kind: type, items: Any = (), maxlen: int | None = None) -> Any:
    result = current().concrete(_list(items))
    if not isinstance(result, List):
        return tuple(result) if kind is tuple else current().heap.born(collections.deque(result, maxlen))
    result = lists.part_of(result, slice(-maxlen, None)) if maxlen else result
    result.kind, result.most = kind, maxlen
    return result


@deciding
def _dict(*source: Any, **entries: Any) -> Any:
    mapping = current().concrete(source[0]) if source else ()
    return containers.display("dict", entries_of(mapping) if hasattr(mapping, "keys") else mapping, entries.items())


def entries_of(mapping: Any) -> Any:
    return current().invoke(attributes.get_attribute(mapping, "items"))


@deciding
def _zip(*values: Any, strict: bool = False) -> Any:
    sources = list(map(source_of, values))
    if not any(map(sequences.is_worth_indexing, sources)):
        return current().heap.born(zip(*sources, strict=strict))
    result = sequences.zipped(sources)
    lengths = result.lengths() if strict else []
    for length in lengths[1:]:
        current().require(operators.compare("Eq", lengths[0], length), ValueError("zip() arguments differ in length"))
    return iterators.cursor(result)


@deciding
def _enumerate(iterable: Any, start: Any = 0) -> Any:
    source, start = source_of(iterable), scalars.as_index(start)
    if not sequences.is_worth_indexing(source) and not isinstance(start, Number):
        return current().heap.born(enumerate(source, start))
    return iterators.cursor(sequences.zipped([sequences.progression(start, 1, None), source]))


@deciding
def _reversed(value: Any) -> Any:
    value = current().concrete(value)
    items = sequences.indexed(value) if sequences.is_worth_indexing(value) else None
    return iterators.cursor(items.reversed()) if items else current().heap.born(reversed(value))


@deciding
def _sorted(items: Any, *, key: Any = None, reverse: Any = False) -> Any:
    staging = current()
    values = staging.concrete(_list(_in_any_order(items)))
    keys = values if key is None else staging.concrete(_list(staging.invoke(prelude.mapped, key, values)))
    if layouts.reaches((keys, reverse), RUN_TIME, 6):
        return staging.invoke(prelude.sorted_by, values, keys, reverse)
    return staging.heap.born([values[i] for i in sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)])


def _extreme(name: str, otherwise: Any, *values: Any, **options: Any) -> Any:
    if len(values) > 1 and not options and all(operators.is_of(each, int) for each in values):
        return functools.reduce(partial(compute, name), values)
    return current().invoke(otherwise, *(values if options.get("key") else map(_in_any_order, values)), **options)


@deciding
def _sum(items: Any, /, start: Any = 0) -> Any:
    source = current().concrete(_in_any_order(items))
    if isinstance(source, range):
        return operators.binary("Add", start, sum(source))
    return current().invoke(prelude.total, source, start)


def _text(convert: Callable[..., str], *args: Any, **kwargs: Any) -> Any:
    return messages.text_of(args[0], convert) if len(args) == 1 and not kwargs else convert(*args, **kwargs)


def _refusing(problem: str, way_out: str) -> Callable[..., Any]:
    def refuse(*_: Any, **__: Any) -> Any:
        raise Refusal(problem, way_out)

    return refuse


def _cycle(source: Any) -> Any:
    items = _list(source)
    return iterators.cursor(Indexed(list, lambda i: lists.item_at(items, operators.binary("Mod", i, _len(items)))))


def _in_any_order(items: Any) -> Any:
    items = current().peek(items)
    return items.in_order if isinstance(items, Members) else items


def _ignored(*_: Any, **__: Any) -> None:
    return None


def _checkpoint(function: Any, *args: Any, **kwargs: Any) -> Any:
    own = ("use_reentrant", "context_fn", "determinism_check", "debug", "preserve_rng_state", "early_stop")
    return current().invoke(function, *args, **{key: value for key, value in kwargs.items() if key not in own})


def _cloned(tensor: Any, *_: Any) -> Any:
    return current().call("clone", tensor)


def _shallow_copy(value: Any) -> Any:
    if isinstance(value, List):
        return lists.copied(value)
    return value if isinstance(value, Number | torch.Tensor) else operators.fresh(copy.copy(value))


_OPERATORS: dict[Any, Callable[..., Any]] = {
    **{getattr(operator, f"__{x.method}__"): partial(operators.binary, k) for k, x in operators.ARITHMETIC.items()},
    **{getattr(operator, f"__i{x.method}__"): partial(operators.in_place, k) for k, x in operators.ARITHMETIC.items()},
    **{getattr(operator, x.method): partial(operators.compare, k) for k, x in operators.COMPARISONS.items()},
    **{getattr(operator, x.method): partial(operators.unary, k) for k, x in operators.UNARY.items()},
    operator.getitem: containers.get_item,
    operator.setitem: lambda container, index, value: containers.set_item(value, container, index),
    operator.index: deciding(scalars.as_index),
}

_PYTHON: dict[Any, Callable[..., Any]] = {
    isinstance: _isinstance,
    type: _type,
    bool: lambda value=False: operators.truth(value),
    len: _len,
    range: _range,
    list: _list,
    tuple: partial(_other_sequence, tuple),
    collections.deque: partial(_other_sequence, collections.deque),
    set: lambda items=(): containers.display("set", _in_any_order(items)),
    dict: _dict,
    zip: _zip,
    enumerate: _enumerate,
    reversed: _reversed,
    iter: iterators.iterator,
    next: iterators.next_item,
    sorted: _sorted,
    sum: _sum,
    min: partial(_extreme, "min", prelude.least),
    max: partial(_extreme, "max", prelude.greatest),
    any: prelude.any_item,
    all: prelude.all_items,
    map: prelude.mapped,
    filter: prelude.filtered,
    getattr: attributes.get_by_name,
    hasattr: attributes.has_attribute,
    setattr: lambda owner, name, value: attributes.set_attribute(value, owner, name),
    delattr: attributes.delete_attribute,
    vars: lambda owner: attributes.get_attribute(owner, "__dict__"),
    str: partial(_text, str),
    repr: partial(_text, repr),
    collections._count_elements: prelude.count_elements,  # type: ignore[attr-defined]
    print: _ignored,
    warnings.warn: _ignored,
    math.prod: prelude.product,
    functools.reduce: prelude.reduced,
    itertools.count: lambda start=0, step=1: iterators.cursor(sequences.progression(start, step, None)),
    itertools.cycle: _cycle,
    heapq.heappush: library.heap_push,
    heapq.heappop: library.heap_pop,
    heapq.heapreplace: library.heap_replace,
    heapq.heappushpop: library.heap_push_pop,
    bisect.bisect_left: partial(library.bisected, False),
    bisect.bisect_right: partial(library.bisected, True),
    bisect.insort_left: partial(library.insert_sorted, False),
    bisect.insort_right: partial(library.insert_sorted, True),
    **dict.fromkeys(
        (locals, eval, exec), _refusing("locals, eval and exec cannot be compiled", "Name the variables themselves.")
    ),
    heapq.heapify: library.heapify,
    heapq.nsmallest: lambda n, items, key=None: containers.get_item(_sorted(items, key=key), slice(n)),
    heapq.nlargest: lambda n, items, key=None: containers.get_item(_sorted(items, key=key, reverse=True), slice(n)),
}

_PYTORCH: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys((torch._C._has_torch_function, torch._C._has_torch_function_unary), lambda _: False),
    torch._C._has_torch_function_variadic: lambda *_: False,
    torch.Size: lambda sizes=(): shape_of(list(sequences.iterate(sizes))),
    torch.Tensor: partial(tensors.sized_or_filled, torch.float32),
    **{kind: partial(tensors.sized_or_filled, kind.dtype) for kind in torch._tensor_classes if not kind.is_sparse},
    **dict.fromkeys((torch.nn.Parameter, torch.autograd.Variable), lambda data, *_, **__: data),
    torch.Tensor.__deepcopy__: _cloned,
    torch.Tensor.__len__: _len,
    torch.cond: library.cond,
    torch.while_loop: library.while_loop,
    torch.vmap: library.vmap,
    torch.autograd.Function.apply.__func__: library.autograd_function,
    torch.utils.checkpoint.checkpoint: _checkpoint,
    **dict.fromkeys(
        (torch.manual_seed, torch.Generator),
        _refusing("a model cannot seed its random numbers", "Draw them outside, and pass them in."),
    ),
    **dict.fromkeys(
        (
            *(torch.autograd.grad, torch.autograd.backward, torch.Tensor.backward),
            *(getattr(torch.func, name) for name in ("grad", "grad_and_value", "jacrev", "jacfwd", "jvp", "vjp")),
        ),
        _refusing("a model computes no gradients", "Write the derivative out."),
    ),
}

ALWAYS: dict[Any, Callable[..., Any]] = _OPERATORS | _PYTHON | _PYTORCH | scalars.ALWAYS

IF_STAGED: dict[Any, Callable[..., Any]] = {
    **scalars.FUNCTIONS,
    itertools.product: library.combined,
    itertools.chain: library.chained,
    itertools.chain.from_iterable: library.flattened,
    itertools.combinations: partial(library.selections, False, False),
    itertools.combinations_with_replacement: partial(library.selections, False, True),
    itertools.permutations: partial(library.selections, True, False),
    itertools.pairwise: library.pairs,
    itertools.accumulate: library.accumulated,
    itertools.islice: library.sliced,
    itertools.zip_longest: library.padded_pairs,
    itertools.groupby: library.grouped,
    itertools.takewhile: library.taken_while,
    itertools.repeat: lambda item, *times: operators.binary("Mult", [item], *times) if times else _cycle([item]),
    statistics.mean: library.mean,
    statistics.fmean: library.mean,
    statistics.median: library.median,
    math.dist: library.distance,
    math.fsum: prelude.total,
    copy.copy: _shallow_copy,
}
"""These replace a function only if one of its arguments is known only at run time."""


def is_staged_argument(value: Any) -> bool:
    return isinstance(value, Indexed | sequences.Cursor) or holds(value, (Number, List, torch.Tensor), 1)
