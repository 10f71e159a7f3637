"""Watches the calls that a module makes to PyTorch, for what no route records."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.utils.weak import WeakIdKeyDictionary

from pliant.torch._examples import Example, walk

Place = tuple[str, int]

SHAPE_READS = {"__len__", "dim", "ndim", "ndimension", "shape", "size"}
_SIZED_BY_DATA = {
    *("argwhere", "bincount", "masked_select", "nms", "nonzero", "repeat_interleave", "unique", "unique_consecutive"),
    *("__index__", "__int__", "item", "tolist", "arange", "narrow"),
}
_DISPATCHING_MODULES = ("torch.overrides", "torch._tensor", "pliant.torch._trace", __name__)


def calling_place() -> Place:
    caller = sys._getframe()
    while caller.f_back and caller.f_globals.get("__name__") in _DISPATCHING_MODULES:
        caller = caller.f_back
    return caller.f_code.co_filename, caller.f_lineno


def as_lines(places: list[Place]) -> list[str]:
    return list(dict.fromkeys(f"{Path(file).name}:{line}" for file, line in places))


def tensors_in(value: Any) -> list[Any]:
    return [part for _, part in walk("", value) if isinstance(part, torch.Tensor)]


def name_of(function: Any) -> str:
    """Of a function, a method or a property."""
    name = getattr(function, "__name__", "")
    return str(getattr(function.__self__, "__name__", "") if name == "__get__" else name)


class Call(NamedTuple):
    name: str
    arguments: tuple[Any, ...]
    """With those given by keyword at the end."""
    result: Any


class Watching(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Reports each call when it has returned."""

    def __init__(self, report: Callable[[Call], None]) -> None:
        super().__init__()
        self._report = report

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        # torch.cond and its kind compile their bodies, and this method with them.
        if not torch.compiler.is_dynamo_compiling():
            self._report(Call(name_of(function), (*args, *(kwargs or {}).values()), result))
        return result


def _is_sized_by_data(call: Call) -> bool:
    if call.name == "__getitem__":
        parts = [part for _, part in walk("", call.arguments[1])]
        bounds = [(part.start, part.stop) for part in parts if isinstance(part, slice)]
        return bool(tensors_in(bounds)) or any(x.dtype in (torch.bool, torch.uint8) for x in tensors_in(parts))
    is_nonzero = call.name == "where" and len(call.arguments) == 1
    return is_nonzero or (call.name in _SIZED_BY_DATA and bool(tensors_in(call.arguments)))


class _Ranks:
    """Follows the tensors that come from a `squeeze` of an axis whose size may or may not be 1."""

    def __init__(self, has_dynamic_axes: bool) -> None:
        self.places: list[Place] = []
        self._has_dynamic_axes = has_dynamic_axes
        self._has_sizes_from_data = False
        self._unsteady = WeakIdKeyDictionary()

    def _may_vary(self, squeeze: Call) -> bool:
        if self._has_sizes_from_data:
            return True
        axes = [axis for _, axis in walk("", squeeze.arguments) if isinstance(axis, int)]
        removed = tensors_in(squeeze.arguments)[0].dim() - squeeze.result.dim()
        return self._has_dynamic_axes and (not axes or removed < len(axes))

    def follow(self, call: Call) -> None:
        self._has_sizes_from_data |= _is_sized_by_data(call)
        is_unsteady = any(operand in self._unsteady for operand in tensors_in(call.arguments))
        if is_unsteady and call.name in SHAPE_READS:
            self.places.append(calling_place())
        if call.name in ("squeeze", "squeeze_"):
            is_unsteady = is_unsteady or self._may_vary(call)
        sets_rank = call.name in ("ravel", "reshape", "view") and not isinstance(call.arguments[-1], torch.dtype)
        if is_unsteady and not sets_rank:
            for tensor in tensors_in(call.result):
                self._unsteady[tensor] = True


def reads_of_varying_ranks(example: Example) -> list[Place]:
    """Where the module reads a shape whose rank depends on sizes or data. Export and trace take it for a constant."""
    places = []
    for trial in filter(Example.runs, [example.without_ones(), example.at_other_size()]):
        ranks, copy = _Ranks(bool(example.groups)), trial.resized({})
        try:
            with Watching(ranks.follow):
                copy.call_module()
        finally:
            example.state.restore()
        places += ranks.places
    return places
