"""Takes containers and plain objects apart, and puts them together again."""

import collections
import enum
import sys
import types
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch

from pliant.torch.staging.refusals import is_standard_library
from pliant.torch.staging.values import Size, Staged, shape_of

CONTAINERS = (list, dict, set, collections.deque)


class Layout(NamedTuple):
    """All there is to an object besides the values in it."""

    kind: type
    keys: Any
    """A length, the keys of a dict, the members of a set, or None."""
    attributes: tuple[str, ...] = ()
    setting: Any = None
    """A deque's greatest length, or a defaultdict's factory."""


def is_plain_object(value: Any) -> bool:
    """Whether it is an instance of a Python class that only holds data, as a dataclass or a key-value cache does."""
    kind = type(value)
    if isinstance(value, torch.nn.Module | torch.Tensor | Staged | enum.Enum | type | BaseException):
        return False
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    is_made_in_python = all(isinstance(vars(each).get("__new__"), staticmethod | None) for each in kind.__mro__[:-1])
    return kind is types.SimpleNamespace or (
        is_made_in_python and kind.__module__ not in ("builtins", "torch") and not is_standard_library(file)
    )


def slots_of(value: Any) -> dict[str, Any]:
    members = (each for kind in type(value).__mro__ if "__slots__" in vars(kind) for each in vars(kind).items())
    names = (name for name, member in members if isinstance(member, types.MemberDescriptorType))
    return {name: getattr(value, name) for name in names if hasattr(value, name)}


def attributes_of(value: Any) -> dict[str, Any]:
    return getattr(value, "__dict__", {}) | slots_of(value)


def dict_base(value: Any) -> Any:
    """The class whose methods read and write a dict's entries, whatever a subclass overrides."""
    return collections.OrderedDict if isinstance(value, collections.OrderedDict) else dict


def taken_apart(value: Any) -> tuple[Layout, list[Any]] | None:
    kind = type(value)
    keys: Any = None
    items: Iterable[Any] = ()
    if isinstance(value, tuple):
        return Layout(Size if kind is torch.Size else kind, len(value)), list(value)
    if isinstance(value, list | collections.deque):
        keys, items = len(value), value
    elif isinstance(value, dict):
        keys, items = tuple(dict_base(value).keys(value)), dict_base(value).values(value)
    elif isinstance(value, set):
        keys = frozenset(value)
    elif not is_plain_object(value):
        return None
    attributes = attributes_of(value)
    setting = (
        getattr(value, "maxlen" if kind is collections.deque else "default_factory", None) if keys is not None else None
    )
    return Layout(kind, keys, tuple(attributes), setting), [*items, *attributes.values()]


def reaches(value: Any, kinds: Any, depth: int = 4) -> bool:
    """As `holds`, but it looks into plain objects too."""
    apart = None if isinstance(value, kinds) or depth == 0 else taken_apart(value)
    return isinstance(value, kinds) or any(reaches(part, kinds, depth - 1) for part in (apart[1] if apart else ()))


def put_together(layout: Layout, values: list[Any]) -> Any:
    kind: Any = layout.kind
    if kind is Size:
        return shape_of(values)
    if issubclass(kind, tuple):
        return tuple.__new__(kind, values) if hasattr(kind, "_fields") else kind(values)
    count = len(values) - len(layout.attributes)
    if kind is collections.deque:
        return kind(values, layout.setting)
    result = kind.__new__(kind) if layout.keys is not None or kind is types.SimpleNamespace else object.__new__(kind)
    if isinstance(result, dict):
        refill(result, dict(zip(layout.keys, values, strict=False)))
    elif layout.keys is not None:
        refill(result, layout.keys if isinstance(result, set) else values[:count])
    if isinstance(result, collections.defaultdict):
        result.default_factory = layout.setting
    for name, value in zip(layout.attributes, values[count:], strict=True):
        is_slot = isinstance(getattr(kind, name, None), types.MemberDescriptorType)
        object.__setattr__(result, name, value) if is_slot else vars(result).update({name: value})
    return result


def contents_of(holder: Any) -> Any:
    """A copy of what a container, a variable's cell or an object's slots hold."""
    if isinstance(holder, dict):
        return dict(dict_base(holder).items(holder))
    if isinstance(holder, types.CellType):
        try:
            return {None: holder.cell_contents}
        except ValueError:
            return {}
    return list(holder) if isinstance(holder, CONTAINERS) else slots_of(holder)


def are_same_contents(first: Any, second: Any) -> bool:
    """For two results of `contents_of`. Values are compared by identity."""
    ours, theirs = ([*x.items()] if isinstance(x, dict) else [*enumerate(x)] for x in (first, second))
    return len(ours) == len(theirs) and all(
        (key is other or key == other) and a is b for (key, a), (other, b) in zip(ours, theirs, strict=True)
    )


def refill(holder: Any, contents: Any) -> None:
    if isinstance(holder, dict):
        base = dict_base(holder)
        # A module's globals stay usable throughout.
        kept = list(base.keys(holder))[: len(contents)] == list(contents)
        for key in list(base.keys(holder))[len(contents) if kept else 0 :]:
            base.__delitem__(holder, key)
        for key, value in contents.items():
            base.__setitem__(holder, key, value)
    elif isinstance(holder, types.CellType):
        holder.cell_contents = contents.get(None)
        if not contents:
            del holder.cell_contents
    elif isinstance(holder, CONTAINERS):
        holder.clear()
        (holder.update if isinstance(holder, set) else holder.extend)(contents)  # type: ignore[union-attr]
    else:
        for name in slots_of(holder):
            object.__delattr__(holder, name)
        for name, value in contents.items():
            object.__setattr__(holder, name, value)
