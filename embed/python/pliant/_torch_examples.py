"""A module's example inputs: which of their axes vary, and the same inputs at other sizes."""

import dataclasses
import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch.utils import _pytree

from pliant._errors import UsageError
from pliant._port import GivenShape, Port
from pliant._torch_state import ModuleState

Axis = tuple[str, int]
"""Of the input with this name."""


def children(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        return list(value.items())
    return list(enumerate(value)) if isinstance(value, list | tuple) else []


def _walk(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    yield name, value
    for key, child in children(value):
        yield from _walk(f"{name}.{key}", child)


@dataclasses.dataclass(frozen=True)
class Group:
    """Axes that have one size, and another size that the module accepts for them."""

    name: str
    axes: tuple[Axis, ...]
    other_size: int
    is_named: bool
    """By the user."""


@dataclasses.dataclass(frozen=True)
class Example:
    module: Any
    arguments: dict[str, Any]
    """By the names of the parameters of `forward`."""
    positional: int
    state: ModuleState
    groups: tuple[Group, ...] = ()

    @classmethod
    def of(cls, module: Any, given: Any) -> Self:
        values = [] if isinstance(given, Mapping) else list(given) if isinstance(given, list | tuple) else [given]
        names = _parameter_names(module, len(values))
        if len(values) > len(names):
            raise UsageError(f"forward takes {len(names)} arguments, and example_inputs has {len(values)}")
        arguments = dict(given) if isinstance(given, Mapping) else dict(zip(names, values, strict=False))
        # Copies, as one tensor given twice would be exported as one input.
        copies = _pytree.tree_map_only(
            (torch.Tensor, np.ndarray), lambda x: torch.asarray(x, copy=True, requires_grad=False), arguments
        )
        return cls(module, copies, len(values), ModuleState(module))

    def values(self) -> dict[str, Any]:
        """Each argument and each part of one, by the name that a model gives it."""
        return {name: value for argument in self.arguments.items() for name, value in _walk(*argument)}

    def tensors(self) -> dict[str, Any]:
        return {name: value for name, value in self.values().items() if isinstance(value, torch.Tensor)}

    def call(self, arguments: Mapping[str, Any] | None = None) -> tuple[tuple[Any, ...], dict[str, Any]]:
        items = list((self.arguments | dict(arguments or {})).items())
        return tuple(value for _, value in items[: self.positional]), dict(items[self.positional :])

    def run(self, times: int = 1) -> Any:
        """The last of so many calls in a row, each with the same random numbers. The module is left as it was."""
        generator = torch.get_rng_state()
        try:
            for _ in range(times):
                torch.set_rng_state(generator)
                args, kwargs = _pytree.tree_map_only(torch.Tensor, torch.clone, self.call())
                result = self.module(*args, **kwargs)
            return _pytree.tree_map_only(torch.Tensor, torch.clone, result)
        finally:
            self.state.restore()

    def runs(self) -> bool:
        try:
            self.run()
        except Exception:
            return False
        return True

    def size(self, axis: Axis) -> int:
        return int(self.tensors()[axis[0]].shape[axis[1]])

    def resized(self, sizes: Mapping[Axis, int]) -> Self:
        """Repeats the elements, so that tokens, lengths and masks stay valid."""
        names = {id(tensor): name for name, tensor in self.tensors().items()}

        def resize(tensor: Any) -> Any:
            name = names[id(tensor)]
            for axis, old in enumerate(tensor.shape):
                if (name, axis) in sizes and old > 0:
                    tensor = tensor.index_select(axis, torch.arange(sizes[name, axis]) % old)
                elif (name, axis) in sizes:
                    tensor = tensor.new_zeros(*tensor.shape[:axis], sizes[name, axis], *tensor.shape[axis + 1 :])
            return tensor.clone()

        return dataclasses.replace(self, arguments=_pytree.tree_map_only(torch.Tensor, resize, self.arguments))

    def at_other_size(self) -> Self:
        return self.resized({axis: group.other_size for group in self.groups for axis in group.axes})

    def with_size(self, axis: Axis, size: int) -> Self:
        return self.resized({other: size for group in self.groups if axis in group.axes for other in group.axes})

    def tied(self) -> Self:
        """With one group for those that have the same position and size, as tokens and their mask do."""
        merged: dict[object, Group] = {}
        for group in self.groups:
            key = group.name if group.is_named else (group.axes[0][1], self.size(group.axes[0]))
            first = merged.get(key)
            merged[key] = dataclasses.replace(first, axes=first.axes + group.axes) if first else group
        return dataclasses.replace(self, groups=tuple(merged.values()))

    def without_ones(self) -> Self:
        """Exporters take a size of 0 or 1 for a constant. These get one that is not among those checked."""
        small = [group for group in self.groups if self.size(group.axes[0]) < 2]
        for extra in (1, 0):
            larger = self.resized({axis: group.other_size + extra for group in small for axis in group.axes})
            if larger.runs():
                return larger
        return self.at_other_size()

    def describe_axes(self) -> str:
        axes = [f"{name}[{axis}]" for group in self.groups for name, axis in group.axes]
        return f"the dynamic axes {', '.join(axes)}" if axes else "fixed shapes"

    def shapes(self, ports: Sequence[Port]) -> dict[str, GivenShape]:
        names = {axis: group.name for group in self.groups for axis in group.axes}
        tensors, shapes = self.tensors(), dict[str, GivenShape]()
        for port in ports:
            if port.name in tensors:
                tensor = tensors[port.name]
                shapes[port.name] = (tensor.dtype, [names.get((port.name, i), n) for i, n in enumerate(tensor.shape)])
            elif port.is_sequence and (item := tensors.get(f"{port.name}.0")) is not None:
                shapes[port.name] = (item.dtype, [None] * item.dim())
        return shapes


def _parameter_names(module: Any, count: int) -> list[str]:
    if isinstance(module, torch.jit.ScriptModule):
        return [argument.name for argument in module.forward.schema.arguments[1:]]
    names: list[str] = []
    for parameter in inspect.signature(module.forward).parameters.values():
        if parameter.kind == parameter.VAR_POSITIONAL:
            return names + [f"{parameter.name}_{i}" for i in range(count - len(names))]
        names.append(parameter.name)
    return names


def _wanted_axes(example: Example, dynamic: Any) -> dict[Axis, str | None]:
    tensors = example.tensors()
    if dynamic is None:
        return {(name, axis): None for name, tensor in tensors.items() for axis in range(tensor.dim())}
    if not isinstance(dynamic, Mapping | list | tuple):
        raise UsageError(
            f'dynamic must be a dict such as {{"x": {{0: "batch"}}}}, or a list by position, not {dynamic!r}'
        )
    wanted: dict[Axis, str | None] = {}
    for name, axes in (
        dynamic.items() if isinstance(dynamic, Mapping) else zip(example.arguments, dynamic, strict=False)
    ):
        if axes and name not in tensors:
            raise UsageError(f"dynamic names {name!r}, and the tensors among the inputs are {', '.join(tensors)}")
        for axis in axes or ():
            rank = tensors[name].dim()
            if not isinstance(axis, int) or not -rank <= axis < rank:
                raise UsageError(f"dynamic has the axis {axis!r} for {name!r}, whose rank is {rank}")
            label = axes[axis] if isinstance(axes, Mapping) else None
            wanted[name, axis % rank] = getattr(label, "__name__", label if isinstance(label, str) else None)
    return wanted


def _grow(example: Example, first: Axis, wanted: Mapping[Axis, str | None]) -> Group | None:
    """The fewest axes that the module lets grow with `first`, while the earlier groups are at their other sizes."""
    size, label = example.size(first), wanted[first]
    alike = [axis for axis in wanted if example.size(axis) == size and (label is None or wanted[axis] == label)]
    across = [axis for axis in alike if axis[1] == first[1]]
    # An axis of size 1 can often grow alone only because the others broadcast to it.
    choices = [alike] if label else [across, [first], alike] if size == 1 else [[first], across, alike]
    grown = example.at_other_size()
    for other_size in (size + 2 + len(example.groups), 2 * size):
        for axes in choices:
            if other_size > size and grown.resized(dict.fromkeys(axes, other_size)).runs():
                for axis in axes[1:] if label is None and size > 1 else []:
                    fewer = [kept for kept in axes if kept != axis]
                    axes = fewer if grown.resized(dict.fromkeys(fewer, other_size)).runs() else axes
                return Group(label or f"{first[0]}_{first[1]}".replace(".", "_"), tuple(axes), other_size, bool(label))
    return None


def find_axes(example: Example, dynamic: Any) -> Example:
    """The example with its groups: those that the user names, or all that the module accepts another size for."""
    wanted = _wanted_axes(example, dynamic)
    while wanted:
        first = next(iter(wanted))
        group = _grow(example, first, wanted)
        if group is None and dynamic is not None:
            raise UsageError(
                f"axis {first[1]} of {first[0]!r} is to be dynamic, but the module fails when it is larger"
            )
        for axis in group.axes if group else [first]:
            del wanted[axis]
        if group:
            example = dataclasses.replace(example, groups=(*example.groups, group))
    return example
