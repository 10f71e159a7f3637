"""Between the program's arguments and result, and the model's inputs and outputs."""

import dataclasses
import inspect
import typing
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import torch

from pliant._errors import UnsupportedError
from pliant.torch._examples import Example, children, rebuilt_with
from pliant.torch.staging import element_types, forms, tensors
from pliant.torch.staging.branches import condition_for, deciding
from pliant.torch.staging.refusals import Refusal
from pliant.torch.staging.staging import current
from pliant.torch.staging.values import Choice, List, Number, Staged, Tensor


class Input(NamedTuple):
    name: str
    dtype: Any
    shape: list[int | str]
    """A size that varies is its name, or "" if it has none."""
    convert: Callable[[Any], Any] = lambda tensor: tensor
    default: Any = None
    is_sequence: bool = False


def add_inputs(inputs: list[Input], callers: int) -> list[Any]:
    """Gives the Python value of each. The first `callers` of them are the caller's own."""
    staging = current()
    ports = [
        (x.name, element_types.code_of(x.dtype.to_real()), [*x.shape, *[2] * x.dtype.is_complex], x.is_sequence)
        for x in inputs
    ]
    values = []
    for position, (each, handle) in enumerate(zip(inputs, staging.stage.add_inputs(ports, callers), strict=True)):
        if each.default is not None:
            staging.stage.set_default(position, staging.operand(each.default))
        value = staging.wrap(handle, f"the input {each.name}")
        values.append(each.convert(staging.call("view_as_complex", value) if each.dtype.is_complex else value))
        if isinstance(values[-1], Staged):
            values[-1].source = f"the input {each.name}"
    return values


def as_number(tensor: Any) -> Any:
    return current().call("item", tensor)


class Arguments:
    """The numbers with the `fixed` names keep the example's values, and the model refuses others."""

    def __init__(self, example: Example, fixed: Collection[str]) -> None:
        self._example, self._fixed = example, fixed
        self._axes = {axis: group.name for group in example.groups for axis in group.axes}
        self._parameters = inspect.signature(example.module.forward).parameters
        self.inputs: list[Input] = []
        for name, value in example.arguments.items():
            self._declare(name, value)

    def _declare(self, name: str, value: Any) -> None:
        kinds = set(map(type, value)) if isinstance(value, list) else set()
        if isinstance(value, torch.Tensor):
            self.inputs.append(
                Input(name, value.dtype, [self._axes.get((name, i), n) for i, n in enumerate(value.shape)])
            )
        elif type(value) in element_types.OF_NUMBERS:
            self.inputs.append(self._number(name, value))
        elif len(kinds) == 1 and (kind := kinds.pop()) in element_types.OF_NUMBERS and f"{name}.0" not in self._fixed:
            self.inputs.append(Input(name, element_types.OF_NUMBERS[kind], [""], lambda x: current().call("tolist", x)))
        elif self._is_sequence(name, value):
            self.inputs.append(Input(name, value[0].dtype, [""] * value[0].dim(), is_sequence=True))
        else:
            for key, child in children(value):
                self._declare(f"{name}.{key}", child)

    def _is_sequence(self, name: str, value: Any) -> bool:
        annotation = self._parameters[name].annotation if name in self._parameters else None
        is_declared = typing.get_origin(annotation) is list or str(annotation).lower().startswith("list[")
        is_alike = isinstance(value, list) and all(isinstance(each, torch.Tensor) for each in value)
        return is_declared and is_alike and len({(each.dtype, each.dim()) for each in value}) == 1

    def _number(self, name: str, value: Any) -> Input:
        dtype = element_types.OF_NUMBERS[type(value)]
        if name not in self._fixed:
            declared = self._parameters[name].default if name in self._parameters else None
            default = declared if type(declared) in element_types.OF_NUMBERS else value
            return Input(name, dtype, [], as_number, default)

        def checked(tensor: Any) -> Any:
            error = ValueError(f"the model was compiled for one value of input {name!r}, which is {value}")
            current().require(current().call("eq", as_number(tensor), value), error)
            return value

        return Input(name, dtype, [], checked, value)

    def call(self, values: list[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        by_name = {each.name: value for each, value in zip(self.inputs, values, strict=True)}

        def staged(name: str, value: Any) -> Any:
            if name in by_name or not children(value):
                return by_name.get(name, value)
            result = rebuilt_with(value, [staged(f"{name}.{key}", child) for key, child in children(value)])
            return result if isinstance(result, tuple) else current().heap.born(result)

        return self._example.call({name: staged(name, value) for name, value in self._example.arguments.items()})


def _is_blank(value: Any) -> bool:
    """A number or an empty tensor, as a program returns when it has found nothing."""
    count = tensors.call("numel", None, (value,), {}) if isinstance(value, torch.Tensor) else 0
    return not isinstance(count, Number) and count == 0


@deciding
def _as_one_tensor(choice: Any, dtype: Any) -> Any:
    value = current().concrete(choice)
    tensor = (
        current().call("to", value, dtype) if isinstance(value, torch.Tensor) else tensors.constant_of(value, dtype)
    )
    return current().made(Tensor(dtype, None), tensor.source, tensor.handle)  # So that all ranks are of one kind.


def _chosen_output(choice: Choice, name: str) -> Any:
    staging = current()
    present = staging.choose([each for each in choice.alternatives if each[1] is not None], choice.source)
    if isinstance(present, Choice):
        values = [value for _, value in present.alternatives]
        types = {tensors.type_of(value) for value in values if not _is_blank(value)}
        if len(types) != 1 or not all(isinstance(value, torch.Tensor | Number | int | float) for value in values):
            raise Refusal(
                f"the type of {name} is known only at run time: it is {choice.summary()}",
                "Return the same types on every path, or None.",
            )
        present = _as_one_tensor(present, types.pop())
    is_present = condition_for(choice, lambda each: each is not None)
    return (
        _output(present, name)
        if is_present is True
        else staging.stage.maybe(staging.operand(is_present), _output(present, name))
    )


def _output(value: Any, name: str) -> Any:
    staging = current()
    value = staging.resolve(value)
    if isinstance(value, Choice):
        return _chosen_output(value, name)
    if isinstance(value, List):
        return staging.operand(value)
    if isinstance(value, Mapping) or dataclasses.is_dataclass(value):
        entries = ((str(key), _output(child, f"{name}.{key}")) for key, child in children(value))
        return staging.stage.dict(tuple(each for entry in entries for each in entry))
    if isinstance(value, list | tuple):
        items = [_output(item, f"{name}.{position}") for position, item in enumerate(value)]
        is_array = isinstance(value, list) and all(
            isinstance(staging.peek(item), Number | int | float) for item in value
        )
        return items if is_array else tuple(items)
    if value is not None and forms.describe([value])[0].kind not in (forms.Kind.NUMBER, forms.Kind.TENSOR):
        raise Refusal(
            f"{name} is a {type(value).__name__}, which a model cannot return",
            "Return tensors and numbers, or tuples, lists, dicts and dataclasses of them.",
        )
    return staging.operand(value)


def add_result(result: Any) -> None:
    try:
        current().stage.add_result((_output(result, "output"),))
    except UnsupportedError as error:
        raise Refusal(f"in the result, {error}", lines=current().last_write) from error
