"""A function that calls itself on a run-time condition becomes a function of the model."""

import inspect
import types
from collections.abc import Callable
from typing import Any

import torch

from pliant import _compiler
from pliant.torch.staging import forms, layouts
from pliant.torch.staging.branches import raising, refusing_limits
from pliant.torch.staging.carrying import Carried
from pliant.torch.staging.heap import Region
from pliant.torch.staging.refusals import Interruption, Refusal, place
from pliant.torch.staging.staging import Function, Restart, current
from pliant.torch.staging.values import Staged

_MOST_DEFINITIONS = 100

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class _Unknown(Exception):
    """What a call gives is not known yet, so its path is left out until the next definition."""


class _Unshared(Interruption):
    """Calls pass different objects for an argument."""


def _by_key(arguments: Arguments) -> dict[Any, Any]:
    return dict(enumerate(arguments[0])) | dict(sorted(arguments[1].items()))


def _signature(value: Any, depth: int = 3) -> Any:
    """Calls with other modules, functions or objects from outside the program are no recursion, whatever their code."""
    if isinstance(value, types.FunctionType):
        return value.__code__
    if isinstance(value, types.MethodType):
        return _signature(value.__func__), _signature(value.__self__)
    if isinstance(value, tuple | dict) and depth > 0 and (isinstance(value, tuple) or current().heap.serial_of(value)):
        parts = [_signature(each, depth - 1) for each in (value.values() if isinstance(value, dict) else value)]
        return tuple(filter(None, parts))
    is_object = isinstance(value, (torch.nn.Module, *layouts.CONTAINERS)) or layouts.is_plain_object(value)
    return id(value) if is_object and not current().heap.serial_of(value) else None


def _bound(function: types.FunctionType, arguments: Arguments) -> Arguments:
    """In one form, however the call spells them."""
    bound = inspect.signature(function, follow_wrapped=False).bind(*arguments[0], **arguments[1])
    bound.apply_defaults()
    return bound.args, bound.kwargs


def _key(function: types.FunctionType, arguments: Arguments) -> Any:
    closure = tuple(layouts.contents_of(cell).get(None) for cell in function.__closure__ or ())
    args, kwargs = _bound(function, arguments)
    return function.__code__, _signature((*args, *kwargs.values(), *closure))


class _Procedure:
    def __init__(self, function: types.FunctionType, run: Callable[..., Any]) -> None:
        self.function, self._run, self._source = function, run, place(function.__name__)
        self._staging = current()
        self._caller, self._start = self._staging.function, self._staging.heap.next_serial()
        self._arguments: forms.Form | None = None
        self._result: forms.Form | None = None
        self._carried = Carried()
        self._captured: dict[int, Staged] = {}
        """The values of the caller's that it uses, which become further arguments."""
        self._shared: dict[Any, Any] = {}
        """The objects that every call passes, such as a list of results. They are changed as if from a closure."""
        self._used: set[int] = set()
        self._region: Region | None = None
        self._is_settled = False
        self._procedure = _compiler.Procedure(function.__name__)

    def first_call(self, arguments: Arguments) -> Any:
        given = _by_key(arguments)
        self._shared = {key: x for key, x in given.items() if layouts.taken_apart(x) and not isinstance(x, tuple)}
        while True:
            try:
                return self._defined_and_called(arguments)
            except _Unshared:
                self._arguments, self._result, self._carried, self._is_settled = None, None, Carried(), False

    def _defined_and_called(self, arguments: Arguments) -> Any:
        staging = self._staging
        for _ in range(_MOST_DEFINITIONS):
            leaves = self._argument_leaves(arguments)
            if not self._is_settled:
                self._procedure, self._is_settled = _compiler.Procedure(self.function.__name__), True
            with refusing_limits():
                if self._procedure.define(staging.stage, staging.operand(leaves), self._define):
                    if self._used == self._captured.keys():
                        return self.call(arguments)
                    # An argument counts as captured until a call passes another value for it.
                    self._captured = {key: value for key, value in self._captured.items() if key in self._used}
                    self._is_settled = False
        raise Refusal(
            f"{self.function.__name__} never returns, or its arguments or results take a new form in every call",
            "Pass numbers, tensors, and lists and tuples of them.",
        )

    def _widened(self, form: forms.Form | None, found: forms.Form) -> forms.Form:
        joiner = forms.Joiner(self._start)
        wider = joiner.join(form, found) if form else joiner.generalized(found)
        self._is_settled &= wider is form
        return wider

    def _carried_leaves(self) -> list[Any]:
        changed = self._staging.heap.changed_so_far(self._region) if self._region else []
        self._is_settled &= not self._carried.widen(changed, self._start)
        return self._carried.leaves()

    def _argument_leaves(self, arguments: Arguments) -> tuple[Any, ...]:
        values = _by_key(arguments)
        if others := [key for key, value in self._shared.items() if values.get(key) is not value]:
            self._shared = {key: value for key, value in self._shared.items() if key not in others}
            raise _Unshared
        found = forms.describe([tuple(each for each in values.items() if each[0] not in self._shared)])
        self._arguments = self._widened(self._arguments, found[0])
        return (*self._captured.values(), *forms.leaves_of([self._arguments], found), *self._carried_leaves())

    def call(self, arguments: Arguments) -> Any:
        staging, leaves = self._staging, self._argument_leaves(arguments)
        used = set(self._used)
        captured = staging.operand(leaves[: len(self._captured)])
        self._used = used  # To pass a value on is no use of it.
        operands = (*captured, *staging.operand(leaves[len(captured) :]))
        with refusing_limits():
            results = self._procedure.call(staging.stage, operands, self._source) if self._is_settled else None
        if results is None or self._result is None:
            raise raising(_Unknown())
        remaining = iter(staging.wrap(results, self._source))
        (result,) = forms.rebuilt([self._result], remaining, self._source)
        self._carried.assign(remaining, self._source)
        return result

    def _define(self, stage: _compiler.Stage, parameters: tuple[Any, ...]) -> Any:
        staging = self._staging
        own, self._used = dict(zip(self._captured, parameters, strict=False)), set()
        count = len(own)

        def capture(value: Staged) -> Any:
            self._used.add(id(value))
            if id(value) not in own:
                self._captured[id(value)], self._is_settled = value, False
                inner, staging.function = staging.function, self._caller
                try:
                    own[id(value)] = self._procedure.stand_in(stage, self._caller.stage, staging.operand(value))
                finally:
                    staging.function = inner
            return own[id(value)]

        staging.function, self._region = Function(stage, self._start, capture), staging.heap.open()
        try:
            with staging.heap.inside(self._region):
                return self._body(iter(staging.wrap(parameters[count:], self._source)))
        except _Unknown:
            return None
        finally:
            staging.function, self._region = self._caller, None

    def _body(self, leaves: Any) -> Any:
        assert self._arguments
        values = dict(*forms.rebuilt([self._arguments], leaves, self._source)) | self._shared
        args = [values.pop(position) for position in range(sum(isinstance(key, int) for key in values))]
        self._carried.assign(leaves, self._source)
        found = forms.describe([self._run(*args, **values)])
        self._result = self._widened(self._result, found[0])
        results = (*forms.leaves_of([self._result], found), *self._carried_leaves())
        operands = self._staging.operand(results)
        return operands if self._is_settled else None


def call_watching(function: types.FunctionType, run: Callable[..., Any], arguments: Arguments) -> Any:
    """Calls `run`, which is the rewritten `function`, unless that is known to be recursive."""
    staging, code = current(), function.__code__
    if staging.plan.is_recursive(code) and (key := _key(function, arguments)) in staging.plan.recursive:
        active = staging.procedures.get(key)
        if active and all(
            a is b for a, b in zip(active.function.__closure__ or (), function.__closure__ or (), strict=True)
        ):
            return active.call(_bound(function, arguments))
        staging.procedures[key] = procedure = _Procedure(function, run)
        try:
            return procedure.first_call(_bound(function, arguments))
        finally:
            staging.procedures[key] = active

    calls, region = staging.calls.setdefault(code, []), staging.heap.region
    for outer_function, outer_arguments, outer_region in calls:
        if outer_region is not region and _key(outer_function, outer_arguments) == (key := _key(function, arguments)):
            staging.plan.recursive.add(key)
            raise Restart
    calls.append((function, arguments, region))
    try:
        return run(*arguments[0], **arguments[1])
    finally:
        calls.pop()
