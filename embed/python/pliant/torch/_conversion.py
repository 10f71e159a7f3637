"""Chooses the route. Of PyTorch's own, it keeps the model that agrees with the module and takes the most inputs."""

import contextlib
import functools
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch

from pliant._errors import Error, UnsupportedError, UsageError
from pliant._model import Model
from pliant.torch._axes import find_axes
from pliant.torch._check import Failure, first_difference
from pliant.torch._effects import reason_for_state, refuse_lost_writes
from pliant.torch._examples import Example
from pliant.torch._export import export
from pliant.torch._from_torch import FrozenTraceWarning
from pliant.torch._functions import as_module
from pliant.torch._routes import FIXED, Candidate, Conversion, RouteError, script
from pliant.torch._staged import staged
from pliant.torch._trace import trace

_ROUTES = ("python", "export", "script", "trace")


class _Attempt(NamedTuple):
    route: str
    make: Callable[[Conversion], Candidate]
    fixes_numbers: bool


def convert(
    program: Any, inputs: Any, dynamic: Any, route: str | None, tolerance: float, options: Mapping[str, Any]
) -> tuple[Model, list[Warning]]:
    if route is not None and route not in _ROUTES:
        raise UsageError(f"route must be one of {', '.join(_ROUTES)}, not {route!r}")
    module = as_module(program)
    with _for_inference(module):
        example = Example.of(module, inputs)
        with _quietly():
            refuse_lost_writes(example)
            choices = find_axes(example, dynamic)
        if route != "python" and (route or isinstance(module, torch.jit.ScriptModule)):
            return _through_files(choices, route, tolerance, options)
        try:
            with _quietly():
                return staged(choices, tolerance, options)
        except UnsupportedError:
            # PyTorch's own routes need no source, and may take the program at fewer sizes.
            with contextlib.suppress(UnsupportedError):
                if route is None:
                    return _through_files(choices, route, tolerance, options)
            raise


def _quietly() -> contextlib.AbstractContextManager[None]:
    """PyTorch's warnings about inputs that are made up for a trial mean nothing to the user."""
    return warnings.catch_warnings(action="ignore")


def _through_files(
    choices: list[Example], route: str | None, tolerance: float, options: Mapping[str, Any]
) -> tuple[Model, list[Warning]]:
    if reason := reason_for_state(choices[0]):
        raise UnsupportedError(
            f"{choices[0].name} {reason}, and a model from one of PyTorch's files keeps no state; use "
            'route="python", or take the state as an input and return it'
        )
    failures = []
    with tempfile.TemporaryDirectory() as folder:
        for choice in choices:
            conversion = Conversion(choice, Path(folder, choice.name), tolerance, options)
            try:
                best = _best(conversion, route)
            except UnsupportedError as failure:
                failures.append(failure)
            else:
                return conversion.with_weights_rounded(best.model), list(_warnings_for(best))
    raise failures[0]


@contextlib.contextmanager
def _for_inference(module: Any) -> Iterator[None]:
    modes = {part: part.training for part in module.modules() if getattr(part, "training", False)}
    try:
        for part in modes:
            part.training = False
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            yield
    finally:
        for part, mode in modes.items():
            part.training = mode


def _warnings_for(candidate: Candidate) -> Iterator[Warning]:
    if candidate.frozen_lines:
        places = ", ".join(candidate.frozen_lines)
        yield FrozenTraceWarning(
            f"tracing may have frozen a loop or a branch at {places}: other inputs take the example's path"
        )
    if candidate.refusal:
        yield UserWarning(f"not every size is accepted: {candidate.refusal}")


def _attempts(example: Example, route: str | None) -> list[_Attempt]:
    attempts = [
        _Attempt("export", functools.partial(export, keeps_integers=True), fixes_numbers=False),
        _Attempt("script", script, fixes_numbers=False),
    ]
    if any(isinstance(number, int) for number in example.numbers()):
        attempts.append(_Attempt("export", functools.partial(export, keeps_integers=False), fixes_numbers=True))
    attempts.append(_Attempt("trace", functools.partial(trace, may_freeze=route == "trace"), fixes_numbers=True))
    return [attempt for attempt in attempts if route in (None, attempt.route)]


def _best(conversion: Conversion, route: str | None) -> Candidate:
    """A model that fixes a number or refuses some sizes is taken only if no route does better."""
    example = conversion.example
    conversion.edges.extend(example.at_size_one())
    failures: dict[str, str] = {}
    best: Candidate | None = None
    for attempt in _attempts(example, route):
        if best and best.shortfall() <= (FIXED * len(example.numbers()) * attempt.fixes_numbers, False):
            continue
        try:
            candidate = attempt.make(conversion)
            _check(candidate, conversion)
        except UsageError:
            raise
        except (Error, RouteError) as error:
            failures[attempt.route] = str(error).replace(f"{conversion.path.parent}/", "")
            continue
        best = min(best or candidate, candidate, key=Candidate.shortfall)
    if best is None:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in failures.items())
        raise UnsupportedError(f"cannot compile {conversion.path.name} with {example.describe_axes()}:{reasons}")
    return best


def _check(candidate: Candidate, conversion: Conversion) -> None:
    """The model must run the example, at its own size and at another. It may refuse the other trials."""
    example = conversion.example
    needed = [example, example.at_other_size()] if example.groups else [example]
    for position, trial in enumerate([*needed, *conversion.edges, *candidate.trials]):
        is_needed = position < len(needed)
        difference = (
            first_difference(candidate.model, trial, conversion.tolerance) if is_needed or trial.runs() else None
        )
        if isinstance(difference, Failure) and not is_needed:
            if any(trial is edge for edge in conversion.edges):
                candidate.refusal = candidate.refusal or difference
        elif difference and candidate.frozen_lines:
            raise RouteError(
                f"tracing has frozen a loop or a branch at {', '.join(candidate.frozen_lines)}: {difference}; let the "
                "module be scripted, use torch.cond or torch.while_loop, or name fewer axes in `dynamic`"
            )
        elif difference:
            raise RouteError(difference)
