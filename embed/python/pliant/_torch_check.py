"""Compares a model with the module that it was made from."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree

from pliant._errors import Error
from pliant._model import Model
from pliant._torch_examples import Example, children

_DRAWS = 8


class Failure(str):
    """A difference that is no wrong result: the model refuses the inputs."""


def _by_field(name: str, expected: Any, found: Mapping[str, Any]) -> Any:
    """A list of tuples or dicts whose length varies is an output for each field."""
    is_by_item = any(port.startswith(f"{name}.0.") for port in found)
    if not isinstance(expected, list) or not expected or name in found or is_by_item:
        return expected
    return {key: [item[key] for item in expected] for key, _ in children(expected[0])} or expected


def _pairs(name: str, expected: Any, found: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    expected = _by_field(name, expected, found)
    if isinstance(found.get(name), list) and len(found[name]) == len(children(expected)):
        yield from ((f"{name}.{i}", item, found[name][i]) for i, item in children(expected))
    elif name in found or isinstance(expected, torch.Tensor):
        yield name, expected, found.get(name)
    else:
        for key, child in children(expected):
            yield from _pairs(f"{name}.{key}", child, found)


def _as_array(value: Any) -> Any:
    return np.asarray(value.double() if isinstance(value, torch.Tensor) else value, np.float64)


def _difference(expected: Any, found: Any, tolerance: float) -> str | None:
    if expected is None or found is None or isinstance(found, list):
        return None if expected is found else "is not what PyTorch gives"
    wanted, got = _as_array(expected), _as_array(found)
    if wanted.shape != got.shape:
        return f"has the shape {got.shape}, and {wanted.shape} in PyTorch"
    if isinstance(expected, torch.Tensor) and expected.is_floating_point():
        tolerance = max(tolerance, 16 * torch.finfo(expected.dtype).eps)
    allowed = tolerance * np.abs(wanted[np.isfinite(wanted)]).max(initial=1e-3) if found.dtype.kind not in "biu" else 0
    wrong = ~np.isclose(got, wanted, rtol=0, atol=allowed, equal_nan=True)
    return f"has {got[wrong][0]} where PyTorch has {wanted[wrong][0]}" if wrong.any() else None


def first_difference(model: Model, example: Example, tolerance: float) -> str | None:
    shapes = ", ".join(f"{name} {list(tensor.shape)}" for name, tensor in example.tensors().items())
    values = example.values()
    inputs = {port.name: values[port.name] for port in model.inputs if values.get(port.name) is not None}
    for port in model.inputs:
        if port.name in inputs and not port.is_sequence and not isinstance(inputs[port.name], torch.Tensor):
            inputs[port.name] = np.asarray(inputs[port.name], port.dtype)
    expected = example.run()
    try:
        found = dict(zip((port.name for port in model.outputs), model.run(inputs), strict=True))
    except Error as error:
        return Failure(f"with {shapes}, the model fails: {error}")

    for name, wanted, got in _pairs("output", expected, found):
        if difference := _difference(wanted, got, tolerance):
            is_random = any(not _is_same(expected, example.run()) for _ in range(_DRAWS))
            return None if is_random else f"with {shapes}, {name} {difference}"
    return None


def _is_same(first: Any, second: Any) -> bool:
    pairs = zip(_pytree.tree_leaves(first), _pytree.tree_leaves(second), strict=False)
    return all(
        np.array_equal(_as_array(a), _as_array(b), equal_nan=True)
        for a, b in pairs
        if isinstance(a, torch.Tensor | int | float)
    )


def keeps_state(example: Example) -> bool:
    with torch.random.fork_rng(devices=[]):
        first = example.run()
    return not _is_same(first, example.run(times=2))


def changed_inputs(example: Example) -> list[str]:
    """Those that the module writes to, and does not return."""
    used = example.resized({})
    args, kwargs = used.call()
    returned = _pytree.tree_leaves(example.module(*args, **kwargs))
    example.state.restore()
    before = example.tensors()
    return [
        name
        for name, tensor in used.tensors().items()
        if not _is_same(tensor, before[name]) and not any(tensor is result for result in returned)
    ]
