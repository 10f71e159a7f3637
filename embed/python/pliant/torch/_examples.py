"""A module's example inputs, and the same inputs at other sizes and with other values."""

import copy
import dataclasses
import inspect
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch.utils import _pytree

from pliant._errors import UsageError
from pliant._model import Model
from pliant._port import GivenShape, Port
from pliant.torch._deadline import deadline
from pliant.torch._patches import plain_attention
from pliant.torch._state import ModuleState

Axis = tuple[str, int]
"""Of the input with this name."""


def as_real(value: Any) -> Any:
    """A model takes and gives a complex tensor as pairs."""
    return torch.view_as_real(value.resolve_conj()) if isinstance(value, torch.Tensor) and value.is_complex() else value


def children(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        return list(value.items())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return list(enumerate(value)) if isinstance(value, list | tuple) else []


def rebuilt_with(value: Any, parts: list[Any]) -> Any:
    """A copy with other children."""
    if isinstance(value, tuple):
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)
    result = copy.copy(value)
    for (key, _), part in zip(children(value), parts, strict=True):
        result.__setitem__(key, part) if isinstance(value, Mapping | list) else object.__setattr__(result, key, part)
    return result


def map_leaves(kinds: Any, change: Callable[[Any], Any], tree: Any) -> Any:
    """Of those types. It goes into what PyTorch knows as containers, and into dataclasses."""

    def visit(leaf: Any) -> Any:
        if children(leaf):
            return rebuilt_with(leaf, [map_leaves(kinds, change, child) for _, child in children(leaf)])
        return change(leaf) if isinstance(leaf, kinds) else leaf

    return _pytree.tree_map(visit, tree)


def walk(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    yield name, value
    for key, child in children(value):
        yield from walk(f"{name}.{key}", child)


@dataclasses.dataclass(frozen=True)
class Group:
    """Axes that have one size, and another size that the module accepts for them."""

    name: str
    axes: tuple[Axis, ...]
    other_size: int
    is_named: bool
    """By the user."""

    @classmethod
    def of(cls, axes: Sequence[Axis], label: str | None, other_size: int) -> Self:
        return cls(label or f"{axes[0][0]}_{axes[0][1]}".replace(".", "_"), tuple(axes), other_size, bool(label))


@dataclasses.dataclass(frozen=True)
class Example:
    module: Any
    arguments: dict[str, Any]
    """By the names of the parameters of `forward`."""
    positional: int
    state: ModuleState
    groups: tuple[Group, ...] = ()
    seconds: float = 0
    """That the module takes on the user's own example."""

    @classmethod
    def of(cls, module: Any, given: Any) -> Self:
        values = [] if isinstance(given, Mapping) else list(given) if isinstance(given, list | tuple) else [given]
        names = _parameter_names(module, len(values))
        if len(values) > len(names):
            raise UsageError(f"forward takes {len(names)} arguments, and example_inputs has {len(values)}")
        arguments = dict(given) if isinstance(given, Mapping) else dict(zip(names, values, strict=False))
        # Copies, as one tensor given twice would be exported as one input. A model's inputs count as contiguous.
        copies = map_leaves(
            (torch.Tensor, np.ndarray),
            lambda x: torch.asarray(x, copy=True, requires_grad=False).clone(memory_format=torch.contiguous_format),
            arguments,
        )
        example, start = cls(module, copies, len(values), ModuleState(module)), time.perf_counter()
        example.run()
        return dataclasses.replace(example, seconds=time.perf_counter() - start)

    @property
    def name(self) -> str:
        return str(getattr(self.module, "program_name", type(self.module).__name__))

    @property
    def patience(self) -> float:
        """Seconds after which a run counts as endless. Made-up inputs may never end a loop that waits to converge."""
        return 5 + 50 * self.seconds

    def values(self) -> dict[str, Any]:
        """Each argument and each part of one, by the name that a model gives it."""
        return {name: value for argument in self.arguments.items() for name, value in walk(*argument)}

    def tensors(self) -> dict[str, Any]:
        return {name: value for name, value in self.values().items() if isinstance(value, torch.Tensor)}

    def numbers(self) -> list[int | float]:
        return [value for value in self.values().values() if type(value) in (int, float)]

    def dynamic_axes(self) -> list[Axis]:
        return [axis for group in self.groups for axis in group.axes]

    def call(self, arguments: Mapping[str, Any] | None = None) -> tuple[tuple[Any, ...], dict[str, Any]]:
        items = list((self.arguments | dict(arguments or {})).items())
        return tuple(value for _, value in items[: self.positional]), dict(items[self.positional :])

    def feed(self, model: Model) -> dict[str, Any]:
        """The inputs of a model that is made from the module."""
        values = self.values()
        inputs = {port.name: as_real(values[port.name]) for port in model.inputs if values.get(port.name) is not None}
        for port in model.inputs:
            if port.name in inputs and not port.is_sequence and not isinstance(inputs[port.name], torch.Tensor):
                inputs[port.name] = np.asarray(inputs[port.name], port.dtype)
        return inputs

    def call_module(self) -> Any:
        """On these very arguments, and with whatever that does to them and to the module."""
        args, kwargs = self.call()
        with plain_attention():
            return self.module(*args, **kwargs)

    def run(self) -> Any:
        """The module and the arguments are left as they were."""
        try:
            return map_leaves(torch.Tensor, torch.clone, self.resized({}).call_module())
        finally:
            self.state.restore()

    def runs(self) -> bool:
        try:
            with deadline(self.patience):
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
                    positions = torch.arange(sizes[name, axis]) % old
                    tensor = tensor.index_select(axis, positions.sort().values if _is_sorted(tensor) else positions)
                elif (name, axis) in sizes:
                    tensor = tensor.new_zeros(*tensor.shape[:axis], sizes[name, axis], *tensor.shape[axis + 1 :])
            return tensor.clone()

        return dataclasses.replace(self, arguments=map_leaves(torch.Tensor, resize, self.arguments))

    def at_other_size(self) -> Self:
        return self.resized({axis: group.other_size for group in self.groups for axis in group.axes})

    def at_size_one(self) -> list[Self]:
        """For each group, with any that have kept pace with it, and then for all at once."""
        by_sizes: dict[tuple[int, int], list[Axis]] = {}
        for group in self.groups:
            by_sizes.setdefault((self.size(group.axes[0]), group.other_size), []).extend(group.axes)
        choices = [*by_sizes.values(), *([self.dynamic_axes()] if len(by_sizes) > 1 else [])]
        return [self.resized(dict.fromkeys(axes, 1)) for axes in choices]

    def with_other_numbers(self) -> Self:
        def change(number: Any) -> Any:
            if type(number) not in (int, float):
                return number
            return number + 1 if type(number) is int else 1.25 * number + 0.125 * (number == 0)

        changed = map_leaves(int | float, change, self.arguments)
        return dataclasses.replace(self, arguments=changed)

    def with_other_data(self) -> Self:
        """As far as the module takes it. Floats stay near their values, and other elements only change places."""

        def shake(tensor: Any) -> Any:
            if not tensor.is_floating_point():
                return tensor
            is_blank = tensor.numel() > 1 and bool((tensor == tensor.flatten()[0]).all())
            return torch.randn_like(tensor) if is_blank else tensor * (1 - torch.rand_like(tensor) / 2)

        def mirror(tensor: Any) -> Any:
            return tensor if tensor.is_floating_point() else tensor.flip(list(range(tensor.dim())))

        shaken = map_leaves(torch.Tensor, shake, self.arguments)
        choices = map_leaves(torch.Tensor, mirror, shaken), shaken
        return next(filter(Example.runs, (dataclasses.replace(self, arguments=each) for each in choices)), self)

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
        axes = [f"{name}[{axis}]" for name, axis in self.dynamic_axes()]
        return f"the dynamic axes {', '.join(axes)}" if axes else "fixed shapes"

    def shapes(self, ports: Sequence[Port]) -> dict[str, GivenShape]:
        names = {axis: group.name for group in self.groups for axis in group.axes}
        tensors, shapes = self.tensors(), dict[str, GivenShape]()
        for port in ports:
            if port.name in tensors:
                tensor = tensors[port.name]
                # Only an exported program knows that the pairs are complex numbers. The others refuse the type.
                tensor = as_real(tensor) if port.shape is not None else tensor
                shapes[port.name] = (tensor.dtype, [names.get((port.name, i), n) for i, n in enumerate(tensor.shape)])
            elif port.shape is None and isinstance(number := self.values().get(port.name), int | float):
                # TorchScript takes an argument without an annotation for a tensor.
                shapes[port.name] = (np.asarray(number).dtype, [])
            elif port.is_sequence and (item := tensors.get(f"{port.name}.0")) is not None:
                shapes[port.name] = (item.dtype, [None] * item.dim())
        return shapes


def _is_sorted(tensor: Any) -> bool:
    """As offsets must be."""
    return tensor.dim() == 1 and tensor.dtype in (torch.int32, torch.int64) and bool((tensor.diff() >= 0).all())


def _parameter_names(module: Any, count: int) -> list[str]:
    if isinstance(module, torch.jit.ScriptModule):
        return [argument.name for argument in module.forward.schema.arguments[1:]]
    names: list[str] = []
    for parameter in inspect.signature(module.forward).parameters.values():
        if parameter.kind == parameter.VAR_POSITIONAL:
            return names + [f"{parameter.name}_{i}" for i in range(count - len(names))]
        names.append(parameter.name)
    return names
