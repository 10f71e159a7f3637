"""Tries PyTorch's routes in turn, and keeps the first model that agrees with the module."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pliant import _compiler
from pliant._errors import Error, UnsupportedError, UsageError
from pliant._model import Model, load
from pliant._torch import FrozenTraceWarning
from pliant._torch_check import Failure, changed_inputs, first_difference, keeps_state
from pliant._torch_examples import Example, find_axes
from pliant._torch_routes import ROUTES, Doubts, RouteError, for_inference, save

Converted = tuple[Model, list[Warning]]


def convert(
    module: Any, inputs: Any, dynamic: Any, route: str | None, tolerance: float, options: Mapping[str, Any]
) -> Converted:
    if route is not None and route not in ROUTES:
        raise UsageError(f"route must be one of {', '.join(ROUTES)}, not {route!r}")
    with for_inference(module), tempfile.TemporaryDirectory() as folder:
        example, path = Example.of(module, inputs), Path(folder, type(module).__name__)
        if keeps_state(example):
            raise UnsupportedError(
                f"{path.name} gives another result when it is called again, and a compiled model keeps no state; "
                "take the state as an input and return it"
            )
        example, routes = find_axes(example, dynamic), [route] if route else list(ROUTES)
        try:
            model, notes = _best(example, routes, path, tolerance, options)
        except UnsupportedError:
            # A module may put up with sizes that differ, where what PyTorch saves of it does not.
            tied = example.tied()
            if tied.groups == example.groups or not tied.at_other_size().runs():
                raise
            model, notes = _best(tied, routes, path, tolerance, options)
        for name in changed_inputs(example):
            notes.append(UserWarning(f"the module changes its input {name!r}, and the model does not; return it too"))
        return model, notes


def _best(example: Example, routes: list[str], path: Path, tolerance: float, options: Mapping[str, Any]) -> Converted:
    """A model that refuses some sizes is taken only if no route gives one that accepts them."""
    doubts = Doubts([(group.axes[0], 1) for group in example.groups])
    failures: list[str] = []
    narrower: Converted | None = None
    for route in routes:
        try:
            save(example.without_ones(), route, path, doubts)
            model = load(path, shapes=example.shapes(_compiler.declared_inputs(path)), **options)
            refusal = _check(model, example, doubts, route == "trace", tolerance)
        except UsageError:
            raise
        except (Error, RouteError) as error:
            failures.append(f"\n  {route}: {str(error).replace(f'{path.parent}/', '')}")
            continue
        message = f"tracing may have frozen a loop or a branch{_where(doubts)}: other inputs take the example's path"
        notes: list[Warning] = [FrozenTraceWarning(message)] if doubts.frozen_lines else []
        if refusal is None and not (notes and narrower):
            return model, notes
        narrower = narrower or (model, [*notes, UserWarning(f"not every size is accepted: {refusal}")])
    if narrower:
        return narrower
    raise UnsupportedError(f"cannot compile {path.name} with {example.describe_axes()}:{''.join(failures)}")


def _where(doubts: Doubts) -> str:
    return f" at {', '.join(dict.fromkeys(doubts.frozen_lines))}" if doubts.frozen_lines else ""


def _check(model: Model, example: Example, doubts: Doubts, is_traced: bool, tolerance: float) -> str | None:
    """Gives the model's refusal of a doubtful size, if there is one."""
    if difference := first_difference(model, example, tolerance):
        raise RouteError(difference)
    other, refusal = example.at_other_size(), None
    for trial in (other, *(example.with_size(axis, size) for axis, size in doubts.sizes)):
        difference = first_difference(model, trial, tolerance) if trial is other or trial.runs() else None
        if isinstance(difference, Failure) and trial is not other:
            refusal = refusal or difference
        elif difference and is_traced:
            raise RouteError(
                f"tracing has frozen a loop or a branch{_where(doubts)}: {difference}; let the module be scripted, use "
                "torch.cond or torch.while_loop, or name fewer axes in `dynamic`"
            )
        elif difference:
            raise RouteError(difference)
    return refusal
