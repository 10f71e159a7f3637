"""Loops. Python makes their trips for as long as it can, and the rest become a loop of the model."""

import dataclasses
import types
from collections.abc import Callable
from typing import Any

from pliant.torch.staging.branches import (
    Block,
    Scope,
    branch,
    condition_for,
    refuse_unless_it_fails_runs,
    refusing_limits,
    replaced,
    resume,
)
from pliant.torch.staging.carrying import Carried
from pliant.torch.staging.heap import Slot
from pliant.torch.staging.refusals import Interruption, Refusal, place
from pliant.torch.staging.staging import current
from pliant.torch.staging.values import Choice, Marker, Number

_FEW_TRIPS, _FEW_CALLS = 16, 1000
"""A loop within both limits is unrolled."""
_MOST_UNROLLED_BY_CHOICE = 128
"""Up to so many trips are unrolled if the counter picks from a Python list, such as a ModuleList."""
_MOST_TRIPS, _MOST_TRIPS_WITH_CALLS = 1 << 22, 1 << 13
_MOST_PEELED, _MOST_WIDENINGS = 2, 40


class Trips:
    """The trips of a `for` or a `while`. Trip numbers may be known only at run time."""

    name: str
    is_counted = False
    """Whether `remaining` alone says when it ends."""

    def has(self, number: Any) -> Any:
        """Whether that trip is made. It is asked once for each, in order."""
        raise NotImplementedError

    def make(self, number: Any) -> Any:
        raise NotImplementedError

    def can_stage(self) -> bool:
        return True

    def remaining(self, number: int) -> Any:
        """None if it is not known beforehand."""
        return None


class _Again(Interruption):
    """The loop is to be staged once more."""


class _Peel(Interruption):
    """One more trip is to be made before the loop, since it changes the kind of a value, as from None to a tensor."""


@dataclasses.dataclass(eq=False)
class Unroll(Interruption):
    """A loop that need not be staged is better not."""

    loop: Any


def prefer_known(number: Any) -> None:
    """For an index whose value is worth some unrolling."""
    loops = current().known_loops
    if isinstance(number, Number) and number.is_countable and loops:
        raise Unroll(loops[-1])


class _StagedLoop:
    def __init__(self, trips: Trips, first: int, scope: Scope, may_peel: bool, is_optional: bool) -> None:
        self._staging, self._trips, self._first, self._scope = current(), trips, first, scope
        self._may_peel, self._is_optional = may_peel, is_optional
        self._heap, self._source = self._staging.heap, place(trips.name)
        self._ending = types.CellType(None)
        self._cells = (self._ending, *scope.cells().values())
        self._variables = set(map(id, self._cells))
        self._carried, self._start = Carried(), self._heap.next_serial()
        self._count = trips.remaining(first) if trips.is_counted else None
        self._initial: list[Any] = []

    def run(self, enters: Any) -> Any:
        """Returns how the loop ends."""
        staging = self._staging
        for _ in range(_MOST_WIDENINGS):
            self._initial = self._carried.leaves()
            count, goes_on, initial = staging.operand(
                (self._count, self._count is not None or enters, (*self._initial,))
            )
            try:
                with refusing_limits():
                    leaves = staging.stage.loop(count, goes_on, initial, self._source, self._body)
            except _Again:
                continue
            self._carried.assign(staging.wrap(leaves, self._source), self._source, self._variables)
            ending = staging.peek(self._ending.cell_contents)
            if self._count is None and enters is True and isinstance(ending, Choice):
                return staging.choose([x for x in ending.alternatives if x[1] is not None], ending.source)
            return replaced(ending, None, Marker.FINISHED)
        raise Refusal(
            "the values that this loop changes take a new form on every trip", "Keep them in tensors or lists."
        )

    def _body(self, counter: Any, leaves: Any) -> tuple[Any, Any]:
        staging, region = self._staging, self._heap.open(self._cells)
        with self._heap.inside(region):
            counter, leaves = staging.wrap((counter, leaves), self._source)
            for first, value in [(0, counter), *zip(self._initial, leaves, strict=True)]:
                if isinstance(value, Number):
                    value.is_countable = self._is_optional and type(first) is int
            self._carried.assign(leaves, self._source, self._variables)
            goes_on = self._make_trip(staging.call("add", counter, self._first) if self._first else counter)
        slots = [Slot(id(self._ending), None, self._ending), *self._scope.needed_slots(region)]
        is_wider = self._carried.widen(slots, self._start)
        with self._heap.inside(region):
            is_wider |= self._carried.widen(slots, self._start)
        if is_wider:
            matter = self._scope.cell_ids(self._scope.needed_in_later_trips)
            changed = (slot.holder_id for slot in self._carried.changed_in_kind)
            raise _Peel if self._may_peel and any(x in matter or x not in self._variables for x in changed) else _Again
        with self._heap.inside(region):
            return staging.operand(tuple(self._carried.leaves())), staging.operand(goes_on)

    def _make_trip(self, number: Any) -> Any:
        staging, trips = self._staging, self._trips
        ending = replaced(trips.make(number), Marker.CONTINUE, None)
        if self._count is None:
            ending = resume(ending, lambda: _finished_unless(trips.has(staging.call("add", number, 1))), self._scope)
        elif not _is_same_number(self._count, trips.remaining(self._first)):
            self._count = None  # The body changes the list that the loop goes over.
            raise _Again
        self._ending.cell_contents = ending
        return condition_for(ending, lambda each: each is None)


def _is_same_number(a: Any, b: Any) -> bool:
    if isinstance(a, Number) and isinstance(b, Number):
        return bool(current().operand(a).is_same(current().operand(b)))
    return type(a) is type(b) and a == b


def _finished_unless(goes_on: Any) -> Any:
    staging = current()
    return staging.choose([(goes_on, None), (staging.negated(goes_on), Marker.FINISHED)], place("a loop"))


class _Driver:
    """Each method returns how the loop ends: by BREAK, FINISHED or a return, or None if it goes on."""

    def __init__(self, trips: Trips, scope: Scope) -> None:
        self._staging, self._trips = current(), trips
        everything = scope.needed_after + scope.needed_in_later_trips
        self._scope = scope._replace(needed_after=everything, needed_on_break=scope.needed_after)
        self._first_call = self._staging.call_count
        self._peeled = self._trips_with_calls = 0
        self._unrolls_until = 0 if self._staging.plan.stages_known_loops else _MOST_TRIPS
        self._has_unrolled = False

    def run(self, number: int = 0, ending: Any = None) -> Any:
        staging = self._staging
        while ending is None or condition_for(ending, lambda each: each is None) is not False:
            calls = staging.call_count
            ending = resume(ending, lambda: self._step(number, is_uncertain=ending is not None), self._scope)  # noqa: B023
            number += 1
            self._trips_with_calls += staging.call_count > calls
            if number > _MOST_TRIPS or self._trips_with_calls > _MOST_TRIPS_WITH_CALLS:
                raise Refusal(
                    f"this loop cannot become a loop of the model, and is still being unrolled after {number} trips",
                    "Loop over a range, a tensor or a list of numbers or tensors.",
                )
        return ending

    def _step(self, number: int, is_uncertain: bool) -> Any:
        """One trip, or all that remain."""
        enters = self._staging.decide(self._trips.has(number))
        if enters is False:
            return Marker.FINISHED
        if self._trips.can_stage():
            remaining = self._trips.remaining(number)
            is_optional = enters is True and not isinstance(remaining, Number)
            if not is_optional or self._is_worth_staging(number, remaining, is_uncertain):
                try:
                    return self._staged(number, enters, remaining, is_optional)
                except _Peel:
                    self._peeled += 1
                except Unroll as unroll:
                    if unroll.loop is not self:
                        raise
                    self._has_unrolled = True
                    self._unrolls_until = number + (_MOST_UNROLLED_BY_CHOICE if remaining is None else remaining)
                if not is_optional:
                    return branch(enters, lambda: self.run(number + 1, self._trip(number)), _finished, self._scope)
        return branch(enters, lambda: self._trip(number), _finished, self._scope)

    def _trip(self, number: int) -> Any:
        return replaced(self._trips.make(number), Marker.CONTINUE, None)

    def _is_worth_staging(self, number: int, remaining: int | None, is_uncertain: bool) -> bool:
        calls = self._staging.call_count - self._first_call
        if remaining is None and is_uncertain and not self._has_unrolled:
            return True
        if number < max(self._unrolls_until, 1) or calls == 0 or (remaining is not None and remaining <= 2):
            return False
        total = number + (remaining or 0)
        return is_uncertain or total > _FEW_TRIPS or calls * total > _FEW_CALLS * number

    def _staged(self, number: int, enters: Any, remaining: Any, is_optional: bool) -> Any:
        staging = self._staging
        may_peel = self._peeled < _MOST_PEELED
        loop = _StagedLoop(self._trips, number, self._scope, may_peel, is_optional)
        may_unroll = is_optional and not self._has_unrolled
        prefers_known = may_unroll and (remaining or 0) <= _MOST_UNROLLED_BY_CHOICE
        staging.known_loops += [self] * prefers_known
        try:
            ending = loop.run(enters)
        except Refusal:
            if may_unroll and (remaining or 0) <= _MOST_TRIPS_WITH_CALLS:
                raise Unroll(self) from None
            raise
        except Exception as error:
            # Then the first of these trips fails, if it is made.
            refuse_unless_it_fails_runs(error)
            if may_peel:
                raise _Peel from None
            raise
        finally:
            del staging.known_loops[len(staging.known_loops) - prefers_known :]
        staging.plan.has_staged_known_loop |= is_optional
        return ending


def _finished() -> Marker:
    return Marker.FINISHED


def run_loop(trips: Trips, otherwise: Block | None, scope: Scope) -> Any:
    """Returns how the whole statement ends."""
    return after_loop(_Driver(trips, scope).run(), otherwise, scope)


def after_loop(ending: Any, otherwise: Block | None, scope: Scope) -> Any:
    leaving = replaced(replaced(ending, Marker.FINISHED, None), Marker.BREAK, None)
    if otherwise is None:
        return leaving
    has_finished = condition_for(ending, lambda each: each is Marker.FINISHED)
    return branch(has_finished, otherwise, lambda: leaving, scope)


class WhileTrips(Trips):
    name = "while"

    def __init__(self, test: Block, body: Callable[[], Any]) -> None:
        self._test, self._body = test, body

    def has(self, number: Any) -> Any:
        return self._test()

    def make(self, number: Any) -> Any:
        return self._body()
