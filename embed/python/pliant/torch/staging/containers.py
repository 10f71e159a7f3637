"""Subscripts of, and changes to, Python's containers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from pliant.torch.staging import (
    forms,
    indexing,
    layouts,
    library,
    lists,
    messages,
    operators,
    pools,
    prelude,
    sequences,
    tensors,
)
from pliant.torch.staging.branches import deciding
from pliant.torch.staging.loops import prefer_known
from pliant.torch.staging.operators import fresh, python_method
from pliant.torch.staging.refusals import Refusal, is_users_code
from pliant.torch.staging.staging import current
from pliant.torch.staging.tables import Keys, Table, fields_for, table_for
from pliant.torch.staging.values import RUN_TIME, List, Number, Size, holds, shape_of

_MODULE_LISTS = (torch.nn.ModuleList, torch.nn.Sequential, torch.nn.ParameterList)
_CHANGES = {
    *("append", "appendleft", "extend", "extendleft", "insert", "pop", "popleft", "popitem", "remove", "clear"),
    *("sort", "reverse", "rotate", "update", "setdefault", "move_to_end", "add", "discard"),
    *("difference_update", "intersection_update", "symmetric_difference_update"),
    *(f"__{name}__" for name in ("setitem", "delitem", "iadd", "isub", "imul", "ior", "iand", "ixor", "init")),
}
_WITH_KEYS = {"get", "pop", "setdefault", "add", "remove", "discard", "__setitem__", "__delitem__"}


def _position(index: Any) -> Any:
    index = current().concrete(index)
    if isinstance(index, slice):
        return slice(*map(_position, (index.start, index.stop, index.step)))
    if isinstance(index, torch.Tensor):
        return current().call("Int", index)
    return current().call("Int", index) if isinstance(index, Number) and index.kind is bool else index


def _is_staged_key(key: Any) -> bool:
    """A tensor is a key by its identity."""
    messages.refuse_holes(key)
    return holds(key, (Number, List)) or pools.position_of(key) is not None


def as_table(container: Any) -> Any:
    heap = current().heap
    keys, values = list(container), list(container.values()) if isinstance(container, dict) else []
    table = heap.born(table_for(type(container), keys, values, getattr(container, "default_factory", None)))
    for part in vars(table).values():
        fresh(part)
    heap.will_change(container)
    heap.forward(container, table := pools.constructed(table))
    return table


def _as_planned(entries: Any) -> Any:
    """A new dict, in a form that can change while it is in a run-time list, if it is of a kind that does."""
    staging = current()
    if staging.peek(entries) is not entries or tuple(entries) not in staging.plan.changing_dicts:
        return entries
    if not is_users_code():
        return entries
    if not entries or not all(isinstance(key, str) for key in entries):
        return as_table(entries)
    return pools.constructed(staging.heap.born(fields_for(tuple(entries))(entries)))


def _value_for(container: dict[Any, Any], key: Any, *default: Any) -> Any:
    prefer_known(key)
    if current().heap.serial_of(container) and forms.can_be_items(forms.describe([*container.values()])):
        return (
            current().invoke(Table.get, as_table(container), key, *default)
            if default
            else get_item(as_table(container), key)
        )
    conditions, values = (
        [operators.truth(operators.compare("Eq", key, each)) for each in container],
        [*container.values()],
    )
    conditions += [current().negated(current().any_of(conditions)) for _ in default]
    return lists.chosen([*values, *default], conditions, KeyError("a key that the dict lacks"))


def _of_sequence(sequence: Any, index: Any) -> Any:
    index = _position(index)
    if not isinstance(index, slice):
        return lists.item_at(sequence, index)
    if isinstance(sequence, List) or holds(index, Number):
        return lists.part_of(sequence, index)
    return shape_of(sequence[index]) if type(sequence) is Size else fresh(sequence[index])


@deciding
def get_item(container: Any, index: Any) -> Any:
    staging = current()
    container = staging.concrete(container)
    if isinstance(container, torch.Tensor):
        return indexing.get(container, index)
    index = staging.concrete(index)
    messages.refuse_holes(container)
    if isinstance(container, _MODULE_LISTS) and isinstance(index, slice) and holds(index, RUN_TIME):
        positions = _of_sequence(list(range(len(container))), index)
        return sequences.Indexed(
            lambda: [lists.length(positions)], lambda i: lists.item_at(list(container), lists.item_at(positions, i))
        )
    if isinstance(container, _MODULE_LISTS) and isinstance(index, Number | torch.Tensor):
        return lists.item_at(list(container), _position(index))
    if method := python_method(container, "__getitem__"):
        return staging.invoke(method, container, index)
    if isinstance(container, lists.SEQUENCES):
        return _of_sequence(container, index)
    if isinstance(container, sequences.Range | range) and holds((container, index), (*RUN_TIME, sequences.Range)):
        return _of_sequence(staging.invoke(list, container), index)
    if isinstance(container, np.ndarray) and holds(index, RUN_TIME):
        return tensors.as_number(indexing.get(torch.tensor(container), index))
    if isinstance(container, dict):
        has_factory = hasattr(container, "__missing__")
        if _is_staged_key(index):
            return get_item(as_table(container), index) if has_factory else _value_for(container, index)
        if getattr(container, "default_factory", None) and index not in container:
            set_item(staging.invoke(container.default_factory), container, index)  # type: ignore[attr-defined]
    return container[index]


def will_change(container: Any) -> None:
    heap = current().heap
    if isinstance(container, layouts.CONTAINERS):
        heap.will_change(container)
    elif not heap.serial_of(container) and is_users_code():
        raise Refusal(f"this keeps state in a {type(container).__name__}", "Keep it in a tensor.")
    elif current().is_conditional and heap.serial_of(container) < heap.region.start:
        raise Refusal(
            f"this changes a {type(container).__name__} inside a branch or a loop that depends on run-time values",
            "Use a tensor or a list in its place.",
        )


@deciding
def set_item(value: Any, container: Any, index: Any) -> None:
    staging = current()
    container = staging.concrete(container)
    if isinstance(container, torch.Tensor):
        return indexing.put(container, index, value)
    if method := python_method(container, "__setitem__"):
        return staging.invoke(method, container, index, value)  # type: ignore[no-any-return]
    is_sequence = isinstance(container, lists.SEQUENCES)
    index = _position(index) if is_sequence else staging.concrete(index)
    if is_sequence and isinstance(index, slice):
        value = staging.invoke(list, value)
        if holds(index, Number) or isinstance(value, List) or isinstance(container, List):
            return staging.invoke(prelude.replace_part, container, index, value)  # type: ignore[no-any-return]
    elif is_sequence and (isinstance(container, List) or isinstance(index, Number)):
        if not isinstance(container, List):
            prefer_known(index)
        lists.change(container, "_set_item", index, lists.stored(value))
        return None
    elif isinstance(container, dict) and _is_staged_key(index):
        prefer_known(index)
        return set_item(value, as_table(container), index)  # type: ignore[no-any-return]
    will_change(container)
    container[index] = value
    return None


def set_updated_item(value: Any, container: Any, index: Any) -> None:
    """After `container[index] += ...`, which has written through a view already."""
    if not (isinstance(container, torch.Tensor) and indexing.gives_view(index)):
        set_item(value, container, index)


@deciding
def delete_item(container: Any, index: Any) -> None:
    staging = current()
    container, index = staging.concrete(container), staging.concrete(index)
    if method := python_method(container, "__delitem__"):
        staging.invoke(method, container, index)
    elif isinstance(container, lists.SEQUENCES) and (isinstance(container, List) or holds(index, RUN_TIME)):
        index = _position(index)
        staging.invoke(prelude.replace_part, container, index, []) if isinstance(index, slice) else _pop(
            container, index
        )
    elif isinstance(container, dict) and _is_staged_key(index):
        delete_item(as_table(container), index)
    else:
        will_change(container)
        del container[index]


def _trim(items: Any, end: int) -> None:
    if (most := current().forwarded(items).most) is not None:
        current().invoke(prelude.trim, items, most, end)


def _append(items: Any, item: Any) -> None:
    lists.change(items, "append", lists.stored(item))
    _trim(items, 0)


def _insert(items: Any, position: Any, item: Any) -> None:
    lists.change(items, "insert", _position(position), lists.stored(item))
    _trim(items, -1)


def _prepend(items: Any, item: Any) -> None:
    _insert(items, 0, item)


def _extend(items: Any, more: Any) -> None:
    lists.extend(items, current().concrete(current().invoke(list, more)))
    _trim(items, 0)


def _pop(items: Any, position: Any = -1) -> Any:
    return lists.change(items, "pop", _position(position))


LIST_METHODS: dict[str, Callable[..., Any]] = {
    "append": deciding(_append),
    "appendleft": deciding(_prepend),
    "insert": deciding(_insert),
    "extend": deciding(_extend),
    "pop": deciding(_pop),
    "popleft": functools.partial(_pop, position=0),
    "clear": functools.partial(lists.change, name="clear"),
    "reverse": functools.partial(lists.change, name="reverse"),
    "rotate": library.rotate,
    "copy": lists.copied,
    "sort": prelude.sort,
    "index": prelude.index,
    "count": prelude.count,
    "remove": prelude.remove,
}


def _needs_run_time_list(items: Any, name: str, args: tuple[Any, ...]) -> bool:
    if name == "append":
        # The compiler can tell on which paths a list is in another, where a join could only copy it.
        heap, item = current().heap, current().peek(args[0])
        are_older = all(0 < heap.serial_of(each) < heap.region.start for each in (items, item))
        return are_older and type(item) in (list, List) and forms.can_be_items(forms.describe([*items, item]))
    if name in ("insert", "pop", "rotate"):
        return holds(args[:1], RUN_TIME, 1)
    if name in ("index", "count", "remove"):
        return layouts.reaches((items, args), RUN_TIME)
    return name == "sort" or (name == "extend" and isinstance(args[0], List))


@deciding
def call_method(method: Any, container: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Of a list, a tuple, a deque, a dict or a set. `method` takes the container as its first argument."""
    staging, name = current(), method.__name__
    if staging.concrete(container) is not container:
        return staging.invoke(staging.invoke(getattr, container, name), *args, **kwargs)
    if name == "extend":
        args = (staging.concrete(staging.invoke(list, *args)),)
    elif name not in ("append", "appendleft"):
        args = (*map(staging.concrete, args[:1]), *args[1:])
    takes_keys = name not in _WITH_KEYS and any(isinstance(each, Keys | List) for each in args[:1])
    if isinstance(container, dict | set) and takes_keys:
        table = as_table(container if name in _CHANGES else fresh(container.copy()))
        return staging.invoke(staging.invoke(getattr, table, name), *args)
    if isinstance(container, dict | set) and name in _WITH_KEYS and args and _is_staged_key(args[0]):
        if name == "get":
            return _value_for(container, args[0], (*args, None)[1])  # type: ignore[arg-type]
        return staging.invoke(staging.invoke(getattr, as_table(container), name), *args)
    if isinstance(container, lists.SEQUENCES) and _needs_run_time_list(container, name, args):
        return staging.invoke(LIST_METHODS[name], container, *args, **kwargs)
    if name in _CHANGES:
        staging.heap.will_change(container)
    result = method(container, *args, **kwargs)
    if name in ("keys", "values", "items") and staging.heap.serial_of(container):
        staging.heap.may_be(staging.heap.born(result), [staging.heap.held(container)])  # It would miss a change.
    return fresh(result) if name in ("copy", "union", "intersection", "difference") else result


def unpack(value: Any, count: int, star: int | None) -> Any:
    """For `a, *rest, b = value`, with the position of the star."""
    if type(value) is tuple and star is None and len(value) == count:
        return value
    return _unpacked(value, count, star)


@deciding
def _unpacked(value: Any, count: int, star: int | None) -> tuple[Any, ...]:
    staging, source = current(), sequences.source_of(value)
    if not isinstance(source, List | torch.Tensor):
        source = staging.concrete(staging.invoke(list, source))
    length = staging.invoke(len, source)
    if star is None:
        staging.require(operators.compare("Eq", length, count), ValueError(f"expected {count} values to unpack"))
        return tuple(get_item(source, position) for position in range(count))
    staging.require(operators.compare("GtE", length, count - 1), ValueError(f"expected at least {count - 1} values"))
    rest = staging.invoke(list, get_item(source, slice(star, star + 1 - count or None)))
    return tuple(rest if i == star else get_item(source, i if i < star else i - count) for i in range(count))


def adder(container: Any) -> Callable[[Any], Any]:
    """Takes an item, or for a dict a pair."""
    if isinstance(container, dict):
        return lambda pair: set_item(pair[1], container, pair[0])
    return container.add if isinstance(container, set) else container.append


def display(kind: str, *parts: Any) -> Any:
    """`[a, *b]` and its like, from parts that each have several items."""
    staging = current()
    result = staging.heap.born({"set": set, "dict": dict}.get(kind, list)())
    for part in parts:
        if kind in ("set", "dict"):
            staging.invoke(prelude.for_each, part, adder(result))
        else:
            staging.invoke(result.extend, part)
    return staging.invoke(tuple, result) if kind == "tuple" else _as_planned(result) if kind == "dict" else result
