"""What running a module can change in it: attributes, buffers, parameters, and the lists and dicts that it holds."""

import copy
from collections.abc import Iterator
from typing import Any

import torch

_DEPTH = 3
"""Of containers within an attribute. They may hold themselves."""


def is_same(first: Any, second: Any) -> bool:
    """Of two tensors, numbers or strings. NaN is the same as NaN."""
    if not isinstance(first, torch.Tensor) or not isinstance(second, torch.Tensor):
        return type(first) is type(second) and repr(first) == repr(second)
    if (first.dtype, first.shape) != (second.dtype, second.shape):
        return False
    return bool(torch.equal(first, second) or ((first == second) | (first.isnan() & second.isnan())).all())


def _within(name: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    yield name, value
    if depth > 0 and isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _within(f"{name}.{key}", item, depth - 1)


def _registered(module: Any) -> list[tuple[str, Any]]:
    return [*module.named_buffers("self"), *module.named_parameters("self")]


def _contents(module: Any) -> Iterator[tuple[str, Any]]:
    for prefix, part in module.named_modules(prefix="self"):
        yield prefix, vars(part)
        for name, value in vars(part).items():
            yield from _within(f"{prefix}.{name}", value, 0 if name in ("_buffers", "_parameters") else _DEPTH)
    yield from _registered(module)


def _is_data(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return value.layout == torch.strided and not torch.nn.parameter.is_lazy(value)
    return isinstance(value, int | float | str | None)


class ModuleState:
    """Remembers them as they are now."""

    def __init__(self, module: Any) -> None:
        self._module = module
        contents = list(_contents(module))
        self._containers = [(value, copy.copy(value)) for _, value in contents if isinstance(value, dict | list)]
        self._data = {name: value for name, value in contents if _is_data(value)}
        self._tensors = {value: value.clone() for value in self._data.values() if isinstance(value, torch.Tensor)}
        self.registered = {name for name, _ in _registered(module)}
        """The names of the buffers and parameters."""

    def changed(self) -> list[str]:
        """The names of what has another value now, or is new."""
        then = {name: self._tensors[old] if torch.is_tensor(old) else old for name, old in self._data.items()}
        now = {name: value for name, value in _contents(self._module) if _is_data(value)}
        return [name for name in then | now if not is_same(then.get(name), now.get(name))]

    def restore(self) -> None:
        for container, saved in self._containers:
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(saved)
        for tensor, saved in self._tensors.items():
            if not is_same(tensor, saved):
                tensor.data.resize_as_(saved).copy_(saved)
