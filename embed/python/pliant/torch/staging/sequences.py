"""What a `for` can go over."""

import collections
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, Self

import torch

from pliant.torch.staging import lists
from pliant.torch.staging.loops import Trips
from pliant.torch.staging.refusals import Refusal, is_users_code
from pliant.torch.staging.staging import current
from pliant.torch.staging.tables import Members
from pliant.torch.staging.values import List, Number, Unusable

_LONGEST_ITERATOR = 1 << 13
_OPERATORS = {"add": int.__add__, "sub": int.__sub__, "mul": int.__mul__, "lt": int.__lt__, "min": min, "max": max}


def compute(name: str, a: Any, b: Any) -> Any:
    """On ints that may be known only at run time."""
    is_known = not isinstance(a, Number) and not isinstance(b, Number)
    return _OPERATORS[name](a, b) if is_known else current().call(name, a, b)  # type: ignore[operator]


class Indexed:
    """Items that can be had by their position: those of a range, a tensor or a list, or a zip or enumerate of such."""

    def __init__(
        self, lengths: Callable[[], list[Any]], item: Callable[[Any], Any], can_stage: Callable[[], bool] = lambda: True
    ) -> None:
        self.lengths, self.item, self.can_stage = lengths, item, can_stage

    def length(self) -> Any:
        """None if it has no end."""
        lengths = self.lengths()
        return functools.reduce(functools.partial(compute, "min"), lengths) if lengths else None

    def has(self, position: Any) -> Any:
        return current().all_of([compute("lt", position, length) for length in self.lengths()])

    def __iter__(self) -> Iterator[Any]:
        for position in itertools.count():
            has_item = current().decide(self.has(position))
            if isinstance(has_item, Number):
                length = self.length()
                raise Refusal(
                    f"this needs the number of items, and that is {length.summary()}, which is known only at run time",
                    "Go over them with `for`, outside of any generator function, or make them a list.",
                )
            if not has_item:
                return
            yield self.item(position)

    def reversed(self) -> Self:
        length = self.length()
        last = compute("sub", length, 1)
        return type(self)(lambda: [length], lambda position: self.item(compute("sub", last, position)), self.can_stage)


class Range(Indexed):
    """As Python's."""


class Cursor:
    """An iterator over such items. `next` moves its position, which may be known only at run time."""

    def __init__(self, items: Any) -> None:
        self.items, self.position = items, 0

    def rest(self) -> Any:
        items, start = indexed(current().concrete(self.items)), self.position
        assert items
        if type(start) is int and start == 0:
            return self.items
        return Indexed(
            lambda: [compute("sub", length, start) for length in items.lengths()],
            lambda position: items.item(compute("add", position, start)),
            items.can_stage,
        )

    def __iter__(self) -> Iterator[Any]:
        return iterate(self)

    def __next__(self) -> Any:
        return current().invoke(next, self)


class Generator(Cursor):
    """A generator expression. Its `loops` hand each item to a callback, until that gives true."""

    def __init__(self, loops: Callable[[Any, Callable[[Any], Any]], None], source: Any) -> None:
        self.loops, self.source = loops, source

    def rest(self) -> Any:
        items = current().heap.born([])
        self.loops(self.source, items.append)
        return current().concrete(items)


def use_up(iterator: Any) -> None:
    reason = "this goes on with an iterator that has been used already; make it a list, and keep the position in an int"
    current().heap.forward(iterator, Unusable(reason))


def progression(start: Any, step: Any, count: Any) -> Range:
    def item(position: Any) -> Any:
        offset = position if type(step) is int and step == 1 else compute("mul", position, step)
        return offset if type(start) is int and start == 0 else compute("add", start, offset)

    return Range(lambda: [] if count is None else [count], item)


def indexed(source: Any) -> Indexed | None:
    """None for what only Python can go over."""
    staging = current()
    if isinstance(source, Indexed):
        return source
    if isinstance(source, range):
        return progression(source.start, source.step, len(source))
    if isinstance(source, torch.Tensor):
        count = staging.call("len", source)
        return Indexed(lambda: [count], lambda position: staging.call("select", source, 0, position))
    if type(source) in (list, collections.deque, List):
        # Any trip may change the list, or turn it into a run-time one.
        return Indexed(
            lambda: [lists.length(staging.resolve(source))],
            lambda position: lists.item_at(source, position),
            lambda: isinstance(staging.forwarded(source), List),
        )
    return None


def refuse_shared_iterator(iterator: Any) -> None:
    heap = current().heap
    if not isinstance(iterator, Iterator) or isinstance(iterator, Cursor):
        return
    if not heap.serial_of(iterator) and is_users_code():
        raise Refusal("this advances an iterator that lasts from call to call", "Keep its position in an int.")
    if heap.serial_of(iterator) < heap.region.start and current().is_conditional:
        raise Refusal(
            "this advances an iterator inside a branch or a loop that depends on run-time values",
            "Make it a list, and keep the position in an int.",
        )


def source_of(value: Any) -> Any:
    """What a `for` goes over in the end, after any `__iter__` that is written in Python."""
    value = current().concrete(value)
    method = getattr(type(value), "__iter__", None)
    if hasattr(method, "__code__") and not isinstance(value, torch.Tensor | List | Indexed | Cursor):
        value = current().concrete(current().invoke(method, value))
    if isinstance(value, Cursor):
        use_up(value)
        return current().concrete(value.rest())
    if isinstance(value, Members):
        return current().concrete(current().invoke(sorted, value))  # Python's order is open, and this for small ints.
    if not hasattr(method, "__code__"):
        refuse_shared_iterator(value)
    return value


def iterate(value: Any) -> Iterator[Any]:
    """The number of items must be known."""
    source = source_of(value)
    items: Any = indexed(source) if isinstance(source, torch.Tensor | List) else source
    return iter(items)


def is_worth_indexing(source: Any) -> bool:
    return isinstance(source, Indexed | range | torch.Tensor | List)


def _read_whole(source: Any) -> list[Any]:
    items = list(itertools.islice(source, _LONGEST_ITERATOR + 1))
    if len(items) > _LONGEST_ITERATOR:
        raise Refusal(f"this zips an iterator of more than {_LONGEST_ITERATOR} items", "Index a tensor or a list.")
    if isinstance(source, Iterator):
        use_up(source)
    return items


def zipped(sources: list[Any]) -> Indexed:
    members = [indexed(each) or indexed(_read_whole(each)) for each in sources]
    parts = [each for each in members if each]
    return Indexed(
        lambda: [length for each in parts for length in each.lengths()],
        lambda position: tuple(each.item(position) for each in parts),
        lambda: all(each.can_stage() for each in parts),
    )


class IndexedTrips(Trips):
    name = "for"

    def __init__(self, items: Indexed, body: Callable[[Any], Any]) -> None:
        self._items, self._body = items, body
        self.is_counted = bool(items.lengths())

    def has(self, number: Any) -> Any:
        return self._items.has(number)

    def make(self, number: Any) -> Any:
        return self._body(self._items.item(number))

    def can_stage(self) -> bool:
        return self._items.can_stage()

    def remaining(self, number: int) -> Any:
        length = self._items.length()
        return compute("sub", length, number) if number and length is not None else length


class IteratorTrips(Trips):
    name = "for"

    def __init__(self, iterator: Iterator[Any], body: Callable[[Any], Any]) -> None:
        self._iterator, self._body = iterator, body
        self._next: list[Any] = []
        self._region = current().heap.region

    def has(self, number: Any) -> Any:
        if current().heap.region is not self._region:
            use_up(self._iterator)  # How far it gets is known only at run time.
        self._next = list(itertools.islice(self._iterator, 1))
        return bool(self._next)

    def make(self, number: Any) -> Any:
        return self._body(self._next[0])

    def can_stage(self) -> bool:
        return False
