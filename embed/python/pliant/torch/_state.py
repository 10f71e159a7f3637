"""What running a module can change in it: attributes, buffers, parameters, and the containers and objects it holds."""

import logging
import types
from collections import deque
from collections.abc import Iterator, MutableMapping
from typing import Any, NamedTuple

import torch

_DEPTH = 5
"""Of containers and objects within an attribute. Any further, and much of the program might be reached."""

_NOT_STATE = (type, types.ModuleType, types.FunctionType, types.MethodType, logging.Logger, torch.Tensor)


def is_same(first: Any, second: Any) -> bool:
    """Of two tensors, numbers or strings. NaN is the same as NaN."""
    if not isinstance(first, torch.Tensor) or not isinstance(second, torch.Tensor):
        return type(first) is type(second) and repr(first) == repr(second)
    if (first.dtype, first.shape) != (second.dtype, second.shape):
        return False
    return bool(torch.equal(first, second) or ((first == second) | (first.isnan() & second.isnan())).all())


class _Slots(MutableMapping[str, Any]):
    """What `vars` would be for an object with `__slots__`."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __getitem__(self, name: str) -> Any:
        return getattr(self._owner, name)

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self._owner, name, value)

    def __delitem__(self, name: str) -> None:
        delattr(self._owner, name)

    def __iter__(self) -> Iterator[str]:
        members = (
            each for kind in type(self._owner).__mro__ if "__slots__" in vars(kind) for each in vars(kind).items()
        )
        return (name for name, x in members if isinstance(x, types.MemberDescriptorType) and hasattr(self._owner, name))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _Entry(NamedTuple):
    name: str
    value: Any
    holder: Any = None
    key: Any = None


def _holders(value: Any) -> list[Any]:
    if isinstance(value, dict | list | tuple | deque | set):
        return [value]
    if isinstance(value, _NOT_STATE):
        return []
    attributes = [value.__dict__] if isinstance(getattr(value, "__dict__", None), dict) else []
    return [*attributes, _Slots(value)] if hasattr(type(value), "__slots__") else attributes


def _items(holder: Any) -> list[tuple[Any, Any]]:
    return list(holder.items() if isinstance(holder, MutableMapping) else enumerate(holder))


def _refill(holder: Any, items: list[tuple[Any, Any]]) -> None:
    if [(key, id(item)) for key, item in _items(holder)] == [(key, id(item)) for key, item in items]:
        return
    holder.clear()
    if isinstance(holder, MutableMapping):
        for key, item in items:
            holder[key] = item
    else:
        (holder.update if isinstance(holder, set) else holder.extend)(item for _, item in items)


def _registered(module: Any) -> list[tuple[str, Any]]:
    return [*module.named_buffers("self"), *module.named_parameters("self")]


def _contents(module: Any) -> tuple[dict[str, _Entry], list[Any]]:
    """Each value by its name, and everything that holds values."""
    entries = {name: _Entry(name, tensor) for name, tensor in _registered(module)}
    holders: list[Any] = []
    level = [_Entry(name, part) for name, part in module.named_modules(prefix="self")]
    seen: set[int] = set()
    for _ in range(_DEPTH + 1):
        parents, level = level, []
        for parent in parents:
            for holder in [] if id(parent.value) in seen else _holders(parent.value):
                seen.add(id(parent.value))
                holders.append(holder)
                # A module's buffers and parameters go by the names of attributes.
                prefix = parent.name.removesuffix("._buffers").removesuffix("._parameters")
                level += [_Entry(f"{prefix}.{key}", item, holder, key) for key, item in _items(holder)]
        entries |= {entry.name: entry for entry in level}
    return entries, holders


def _is_data(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return value.layout == torch.strided and not torch.nn.parameter.is_lazy(value)
    return isinstance(value, int | float | str | None)


def _data(entries: dict[str, _Entry]) -> dict[str, Any]:
    return {name: entry.value for name, entry in entries.items() if _is_data(entry.value)}


def _write_count(tensor: Any) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


class ModuleState:
    """Remembers them as they are now."""

    def __init__(self, module: Any) -> None:
        self._module = module
        self._entries, holders = _contents(module)
        self._holders = [(holder, _items(holder)) for holder in holders if not isinstance(holder, tuple)]
        self._data = _data(self._entries)
        self._tensors = {name: value for name, value in self._data.items() if isinstance(value, torch.Tensor)}
        self._copies = {tensor: tensor.clone() for tensor in set(self._tensors.values())}
        self._write_counts = {tensor: _write_count(tensor) for tensor in self._copies}
        self.registered = {name for name, _ in _registered(module)}
        """The names of the buffers and parameters."""

    def name_of(self, value: Any, *key: Any) -> str | None:
        """Of a value that the module holds, or of its entry or attribute with that key."""
        for name, entry in self._entries.items():
            if key and entry.holder is value:
                return f"{name.removesuffix(f'.{entry.key}')}.{key[0]}"
            if entry.value is value or (key and getattr(entry.value, "__dict__", None) is value):
                return ".".join(map(str, [name.removesuffix("._buffers").removesuffix("._parameters"), *key]))
        return None

    def changed(self) -> list[str]:
        """The names of what has another value now, or is new."""
        then = self._data | {name: self._copies[tensor] for name, tensor in self._tensors.items()}
        now = _data(_contents(self._module)[0])
        return [name for name in then | now if not is_same(then.get(name), now.get(name))]

    def written(self) -> list[str]:
        """The names of the tensors that were written to, even with the values that they had."""
        return [
            name
            for name, tensor in self._tensors.items()
            # A write through `.data` or NumPy is not counted.
            if _write_count(tensor) != self._write_counts[tensor] or not is_same(tensor, self._copies[tensor])
        ]

    def replaced(self) -> dict[str, Any]:
        """The tensors whose names now stand for something else, even if it is equal."""
        now = _data(_contents(self._module)[0])
        return {name: tensor for name, tensor in self._tensors.items() if now.get(name) is not tensor}

    def substitute(self, name: str, stand_in: Any) -> bool:
        """For the number of this name, or the list, deque or set that has gained it. False if there is neither."""
        while name and name not in self._entries:
            name = name.rpartition(".")[0]
        entry = self._entries.get(name, _Entry(name, None))
        if isinstance(entry.value, int | float | list | deque | set) and isinstance(
            entry.holder, MutableMapping | list
        ):
            entry.holder[entry.key] = stand_in
            return True
        return False

    def restore(self) -> None:
        for holder, items in self._holders:
            _refill(holder, items)
        for tensor, saved in self._copies.items():
            if not is_same(tensor, saved):
                tensor.data.resize_as_(saved).copy_(saved)
            self._write_counts[tensor] = _write_count(tensor)
