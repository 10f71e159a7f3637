"""Branches on run-time values. Both arms are run, and what they change becomes the results of the branch."""

import contextlib
import functools
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, ParamSpec

from pliant._errors import Error, LimitError, ModelError, UnsupportedError
from pliant.torch.staging import forms, messages
from pliant.torch.staging.heap import Region, Slot, without_overlaps
from pliant.torch.staging.refusals import Refusal, lines_of, place
from pliant.torch.staging.staging import Undecided, current
from pliant.torch.staging.values import Choice, Marker, Number, Return

Block = Callable[[], Any]
_Parameters = ParamSpec("_Parameters")


class Scope(NamedTuple):
    """The variables that a block assigns."""

    closure: Any = None
    """A function that refers to them."""
    needed_after: tuple[str, ...] = ()
    needed_in_later_trips: tuple[str, ...] = ()
    needed_on_break: tuple[str, ...] = ()
    needed_on_return: tuple[str, ...] = ()

    def cells(self) -> dict[str, types.CellType]:
        if not self.closure:
            return {}
        return dict(zip(self.closure.__code__.co_freevars, self.closure.__closure__ or (), strict=True))

    def cell_ids(self, names: tuple[str, ...]) -> set[int]:
        return {id(cell) for name, cell in self.cells().items() if name in names}

    def dead_after(self, ending: Any) -> set[int]:
        """The cells that are not read again. A path that leaves a loop then does not blur what the next trip gets."""
        endings = [each for _, each in ending.alternatives] if isinstance(ending, Choice) else [ending]
        breaks = [each for each in endings if type(each) is not Return]
        if not all(each is Marker.BREAK or each is Marker.FINISHED for each in breaks):
            return set()
        needed = self.needed_on_break if breaks else self.needed_on_return
        return {id(cell) for name, cell in self.cells().items() if name not in needed}

    def needed_slots(self, region: Region) -> list[Slot]:
        needed = self.cell_ids(self.needed_after + self.needed_in_later_trips)
        slots = current().heap.changed_slots(region)
        return [slot for slot in slots if slot.holder_id in needed or slot.holder_id not in region.variables]


NO_VARIABLES = Scope()


def raising(error: Any) -> Any:
    error = current().resolve(error)
    error = error() if isinstance(error, type) else error
    if isinstance(error, Exception):
        error.__dict__["_is_raised_on_purpose"] = True
    return error


@contextlib.contextmanager
def catching(kinds: Callable[[], Any]) -> Iterator[None]:
    handlers = current().handlers
    handlers.append((current().heap.region, kinds))
    try:
        yield
    finally:
        handlers.pop()


def refuse_unless_it_fails_runs(error: Exception, is_speculative: bool = False) -> None:
    """An error on a path that only some runs take becomes their failure, unless it may come from staging itself."""
    is_on_purpose = "_is_raised_on_purpose" in vars(error)
    text = f"{type(error).__name__}: {messages.without_holes(str(error))}"
    # `if step > 0: use(previous)` is also run for the first trip, on which `previous` is None.
    is_from_program = isinstance(error, ModelError | LookupError | ArithmeticError | NameError | ValueError)
    if not (
        is_on_purpose or is_from_program or "NoneType" in text or (is_speculative and not isinstance(error, Error))
    ):
        raise Refusal(text, lines=lines_of(error)) from error
    if not isinstance(error, Error):
        current().refuse_if_caught(error, lines_of(error))


@contextlib.contextmanager
def refusing_limits() -> Iterator[None]:
    try:
        yield
    except (UnsupportedError, LimitError) as error:
        raise Refusal(str(error)) from error


class _Fork:
    def __init__(self, condition: Number, blocks: tuple[Block, Block], scope: Scope, is_speculative: bool) -> None:
        self._staging, self._condition, self._blocks, self._scope = current(), condition, blocks, scope
        self._is_speculative = is_speculative
        self._heap = self._staging.heap
        self._regions = [self._heap.open(tuple(scope.cells().values())) for _ in blocks]
        self._results: list[Any] = [None, None]
        self._errors: list[Exception | None] = [None, None]
        self._slots: list[Slot] = []
        self._described: list[list[forms.Form]] = []
        self._forms: list[forms.Form] = []

    def run(self) -> Any:
        staging, source = self._staging, place("if")
        try:
            with refusing_limits():
                leaves = staging.stage.branch(staging.operand(self._condition), source, self._build, self._leaves)
        except ModelError:
            if self._errors[0] is None or self._errors[1] is None:
                raise
            staging.stage.require(
                staging.operand(staging.negated(self._condition)), messages.failure_of(self._errors[0])
            )
            raise self._errors[1] from None
        if any(self._errors):
            kept = self._errors.index(None)
            self._heap.adopt(self._regions[kept])
            return self._results[kept]
        result, *values = forms.rebuilt(self._forms, staging.wrap(leaves, source), source)
        for slot, value in zip(self._slots, values, strict=True):
            self._heap.write(slot, value, slot.holder_id in self._regions[0].variables)
        self._heap.region.assigned |= self._regions[0].assigned & self._regions[1].assigned
        return result

    def _build(self, arm: int) -> Any:
        region = self._regions[arm]
        region.start = self._heap.next_serial()
        region.facts[id(self._condition)] = self._condition, arm == 0
        with self._heap.inside(region):
            try:
                self._results[arm] = self._blocks[arm]()
            except Exception as error:
                refuse_unless_it_fails_runs(error, self._is_speculative)
                self._errors[arm] = error
                return messages.failure_of(error)
        return None

    def _leaves(self, arm: int) -> Any:
        if not self._forms:
            self._slots = without_overlaps([x for region in self._regions for x in self._scope.needed_slots(region)])
            for region, result in zip(self._regions, self._results, strict=True):
                with self._heap.inside(region):
                    dead = self._scope.dead_after(result)
                    values = (Marker.DEAD if x.holder_id in dead else self._heap.read(x) for x in self._slots)
                    self._described.append(forms.describe([result, *values]))
            joiner = forms.Joiner(self._regions[0].start)
            self._forms = [joiner.join(a, b) for a, b in zip(*self._described, strict=True)]
        with self._heap.inside(self._regions[arm]):
            return self._staging.operand(tuple(forms.leaves_of(self._forms, self._described[arm])))


def branch(condition: Any, if_true: Block, if_false: Block, scope: Scope = NO_VARIABLES) -> Any:
    if isinstance(condition, Number):
        condition = current().decide(condition)
    if isinstance(condition, Number):
        return _Fork(condition, (if_true, if_false), scope, is_speculative=False).run()
    return if_true() if condition else if_false()


def split(choice: Choice, block: Block, scope: Scope = NO_VARIABLES) -> Any:
    """Runs the block for each half of the alternatives."""
    staging = current()
    conditions = [condition for condition, _ in choice.alternatives]
    first, second = conditions[: len(conditions) // 2], conditions[len(conditions) // 2 :]

    def without(excluded: list[Any]) -> Any:
        staging.heap.region.facts |= {id(condition): (condition, False) for condition in excluded}
        return block()

    arms = functools.partial(without, second), functools.partial(without, first)
    condition = staging.decide(staging.any_of(first))
    if isinstance(condition, Number):
        return _Fork(condition, arms, scope, is_speculative=True).run()
    return arms[0 if condition else 1]()


def deciding(operation: Callable[_Parameters, Any]) -> Callable[_Parameters, Any]:
    """For an operation that calls `Staging.concrete` on its operands before it changes anything."""

    @functools.wraps(operation)
    def decided(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> Any:
        try:
            return operation(*args, **kwargs)
        except Undecided as undecided:
            choice = undecided.choice
        return split(choice, lambda: decided(*args, **kwargs))

    return decided


def condition_for(value: Any, is_wanted: Callable[[Any], bool]) -> Any:
    """Whether a value, which may be a choice, passes the test."""
    staging = current()
    value = staging.peek(value)
    if not isinstance(value, Choice):
        return is_wanted(value)
    wanted = [condition for condition, each in value.alternatives if is_wanted(each)]
    return len(wanted) == len(value.alternatives) or staging.any_of(wanted)


def replaced(value: Any, old: Any, new: Any) -> Any:
    """The same choice, with `new` wherever it has `old`."""
    staging = current()
    value = staging.peek(value)
    if not isinstance(value, Choice):
        return new if value is old else value
    merged = [condition for condition, each in value.alternatives if each is old or each is new]
    others = [(condition, each) for condition, each in value.alternatives if each is not old and each is not new]
    return staging.choose([*others, (staging.any_of(merged), new)], value.source) if others else new


def resume(ending: Any, rest: Block, scope: Scope = NO_VARIABLES) -> Any:
    """Runs the rest of a block, unless what came before it has ended by `return`, `break` or `continue`."""
    if ending is None:
        return rest()
    staging = current()
    ending = staging.peek(ending)

    def leave() -> Any:
        if not isinstance(ending, Choice):
            return ending
        return staging.choose([each for each in ending.alternatives if each[1] is not None], ending.source)

    return branch(condition_for(ending, lambda each: each is None), rest, leave, scope)
