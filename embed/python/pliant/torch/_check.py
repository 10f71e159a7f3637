"""Compares a model with the module that it was made from."""

import dataclasses
import random
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils import _pytree

from pliant._errors import Error
from pliant._model import Model
from pliant.torch._examples import Example, as_real, children

_DRAWS = 20
"""That so many draws from one distribution all lie above so many others has a chance of 1 in 10^11."""
_CALLS = 3


class Failure(str):
    """A difference that is no wrong result: the model refuses the inputs."""


def _by_field(name: str, expected: Any, found: Mapping[str, Any]) -> Any:
    """A list of tuples or dicts whose length varies is an output for each field."""
    is_by_item = any(port.startswith(f"{name}.0.") for port in found)
    if not isinstance(expected, list) or not expected or name in found or is_by_item:
        return expected
    return {key: [item[key] for item in expected] for key, _ in children(expected[0])} or expected


def _has_fields(name: str, expected: Any, found: Mapping[str, Any]) -> bool:
    return any(port.startswith(f"{name}.{key}") for key, _ in children(expected) for port in found)


def _pairs(name: str, expected: Any, found: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    expected = _by_field(name, expected, found)
    if isinstance(found.get(name), list) and len(found[name]) == len(children(expected)):
        yield from ((f"{name}.{i}", item, found[name][i]) for i, item in children(expected))
    elif name in found or isinstance(expected, torch.Tensor):
        yield name, expected, found.get(name)
    elif children(expected) and (not dataclasses.is_dataclass(expected) or _has_fields(name, expected, found)):
        for key, child in children(expected):
            yield from _pairs(f"{name}.{key}", child, found)
    else:  # Such as a dataclass that torch.export has numbered the fields of.
        ports = [port for port in found if port.startswith(f"{name}.")]
        leaves = zip(ports, _pytree.tree_leaves(expected), strict=False)
        yield from ((port, leaf, found[port]) for port, leaf in leaves if isinstance(leaf, torch.Tensor))


def _as_array(value: Any) -> NDArray[np.float64]:
    return np.asarray(value.double() if isinstance(value, torch.Tensor) else value, np.float64)


def _allowed_error(expected: Any, found: Any, tolerance: float) -> float:
    if isinstance(expected, torch.Tensor) and expected.is_floating_point():
        tolerance = max(tolerance, 16 * torch.finfo(expected.dtype).eps)
    wanted = _as_array(expected)
    return 0 if found.dtype.kind in "biu" else tolerance * float(np.abs(wanted[np.isfinite(wanted)]).max(initial=1e-3))


def _difference(draws: list[tuple[Any, Any]], tolerance: float) -> str | None:
    """Each draw has PyTorch's value of one output and the model's. Where PyTorch's vary, the model's must overlap."""
    expected, found = draws[0]
    if any(wanted is None or got is None or isinstance(got, list) for wanted, got in draws):
        is_steady = len({type(wanted) for wanted, _ in draws}) == 1
        return None if not is_steady or any(wanted is got for wanted, got in draws) else "is not what PyTorch gives"
    if isinstance(expected, torch.Tensor) and f"torch.{found.dtype}" != str(expected.dtype):
        return f"has the type {found.dtype}, and {expected.dtype} in PyTorch"
    theirs, ours = ([_as_array(draw[side]) for draw in draws] for side in (0, 1))
    their_shapes, our_shapes = ({array.shape for array in side} for side in (theirs, ours))
    if len(their_shapes) == 1 and not their_shapes & our_shapes:
        return f"has the shape {ours[0].shape}, and {theirs[0].shape} in PyTorch"
    if len(their_shapes | our_shapes) > 1:
        return None
    wanted, got, allowed = np.stack(theirs), np.stack(ours), _allowed_error(expected, found, tolerance)
    is_steady = np.isclose(wanted, wanted[0], rtol=0, atol=0, equal_nan=True).all(0)
    is_met = np.isclose(got, wanted[0], rtol=0, atol=allowed, equal_nan=True).any(0)
    is_apart = (got.min(0) > wanted.max(0) + allowed) | (got.max(0) < wanted.min(0) - allowed)
    wrong = np.where(is_steady, ~is_met, is_apart | (np.isnan(got).all(0) & ~np.isnan(wanted).any(0)))
    return f"has {ours[0][wrong][0]} where PyTorch has {theirs[0][wrong][0]}" if wrong.any() else None


def _state_of_generators() -> tuple[Any, ...]:
    return torch.get_rng_state().numpy().tobytes(), random.getstate()


def first_difference(model: Model, example: Example, tolerance: float) -> str | None:
    shapes = ", ".join(f"{name} {list(tensor.shape)}" for name, tensor in example.tensors().items())
    inputs = example.feed(model)
    # For a stateful model that looks ahead, the example is a whole signal.
    inputs |= {
        port.name: True for port in model.inputs if port.name.rstrip("_") == "state.end" and port.name not in inputs
    }

    draws: dict[str, list[tuple[Any, Any]]] = {}
    generator = _state_of_generators()
    for count in range(1, _DRAWS + 1):
        expected = example.run()
        try:
            found = dict(
                zip((port.name for port in model.outputs), model.run(inputs, timeout=example.patience), strict=True)
            )
        except Error as error:
            return Failure(f"with {shapes}, the model fails: {error}")
        for name, wanted, got in _pairs("output", expected, found):
            draws.setdefault(name, []).append((as_real(wanted), got))
        if count not in (1, _DRAWS):
            continue
        # An output that only some draws have is part of a list of random length.
        differences = ((name, _difference(each, tolerance)) for name, each in draws.items() if len(each) == count)
        first = next((f"with {shapes}, {name} {difference}" for name, difference in differences if difference), None)
        if first is None or generator == _state_of_generators():
            break
    return first


def first_difference_in_stream(model: Model, example: Example, tolerance: float) -> str | None:
    """For a module that keeps state: a few calls in a row."""
    stream, generator = model.stream(), _state_of_generators()
    try:
        for count in range(1, _CALLS + 1):
            expected, outputs = example.resized({}).call_module(), stream.run(example.feed(model))
            found = dict(zip((port.name for port in stream.outputs), outputs, strict=True))
            if generator != _state_of_generators():
                break
            for name, wanted, got in _pairs("output", expected, found):
                if difference := _difference([(as_real(wanted), got)], tolerance):
                    return f"in call {count}, {name} {difference}"
    finally:
        example.state.restore()
    return None
