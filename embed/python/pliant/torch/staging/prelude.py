"""Python's built-in functions and methods, written in Python. They are rewritten like the program's own code."""

from collections.abc import Callable, Iterable
from typing import Any

import torch

from pliant.torch.staging import lists
from pliant.torch.staging.values import Marker

Key = Callable[[Any], Any] | None


def any_item(items: Any) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def all_items(items: Any) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def first_item(items: Any, default: Any = Marker.UNBOUND) -> Any:
    for item in items:
        return item
    return default


def columns(rows: list[Any]) -> list[Any]:
    return [tuple(row[i] for row in rows) for i in range(len(rows[0]))] if rows else []


def for_each(items: Iterable[Any], take: Callable[[Any], Any]) -> None:
    for item in items:
        take(item)


def count_elements(counts: Any, items: Iterable[Any]) -> None:
    for item in items:
        counts[item] = counts.get(item, 0) + 1


def collected(items: Iterable[Any]) -> list[Any]:
    return [item for item in items]  # noqa: C416


def reduced(function: Callable[[Any, Any], Any], items: Any, *initial: Any) -> Any:
    items = list(items)
    total = initial[0] if initial else items[0]
    for position in range(0 if initial else 1, len(items)):
        total = function(total, items[position])
    return total


def total(items: Any, /, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


def product(items: Any, /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


def _extreme(is_least: bool, values: Any, key: Key = None, **others: Any) -> Any:
    items = list(values[0] if len(values) == 1 else values)
    if not items:
        if "default" in others:
            return others["default"]
        raise ValueError("min() or max() of an empty sequence")
    best = items[0]
    best_key = key(best) if key else best
    for position in range(1, len(items)):
        item = items[position]
        item_key = key(item) if key else item
        if item_key < best_key if is_least else item_key > best_key:
            best, best_key = item, item_key
    return best


def least(*values: Any, **options: Any) -> Any:
    return _extreme(True, values, **options)


def greatest(*values: Any, **options: Any) -> Any:
    return _extreme(False, values, **options)


def _merge_order(keys: list[Any], is_reversed: bool) -> list[int]:
    count, width = len(keys), 1
    order = list(range(count))
    while width < count:
        merged = []
        for start in range(0, count, 2 * width):
            middle, end = min(start + width, count), min(start + 2 * width, count)
            left, right = start, middle
            while left < middle and right < end:
                a, b = keys[order[left]], keys[order[right]]
                if a < b if is_reversed else b < a:
                    merged.append(order[right])
                    right += 1
                else:
                    merged.append(order[left])
                    left += 1
            merged += order[left:middle] + order[right:end]
        order, width = merged, 2 * width
    return order


def sorted_by(values: list[Any], keys: list[Any], reverse: bool) -> list[Any]:
    if len(values) < 2:
        return values
    if isinstance(keys[0], torch.Tensor):
        order = torch.stack(keys).flatten().argsort(stable=True, descending=bool(reverse))
    elif isinstance(keys[0], int | float):
        column = torch.tensor(keys, dtype=torch.int64 if isinstance(sum(keys), int) else torch.float64)
        order = column.argsort(stable=True, descending=bool(reverse))
    else:
        order = torch.tensor(_merge_order(lists.copied(keys), reverse))  # type: ignore[arg-type]
    return lists.taken(values, order)  # type: ignore[return-value]


def sort(items: list[Any], *, key: Key = None, reverse: bool = False) -> None:
    items[:] = sorted(items, key=key, reverse=reverse)


def replace_part(items: list[Any], bounds: slice, new: Any) -> None:
    if bounds.step is not None:
        for position, item in zip(list(range(len(items)))[bounds], new, strict=True):
            items[position] = item
        return
    before = items[: 0 if bounds.start is None else bounds.start]
    after = [] if bounds.stop is None else items[len(before) :][max(len(items[: bounds.stop]) - len(before), 0) :]
    whole = list(new) if bounds.start is None and bounds.stop is None else before + list(new) + after
    items.clear()
    items.extend(whole)


def _is_equal(a: Any, b: Any) -> Any:
    """As containers compare their items."""
    return id(a) == id(b) or a == b


def find(items: Any, wanted: Any) -> int:
    for position, item in enumerate(items):
        if _is_equal(item, wanted):
            return position
    return -1


def contains(items: Any, wanted: Any) -> bool:
    return find(items, wanted) >= 0


def index(items: Any, wanted: Any) -> int:
    position = find(items, wanted)
    if position < 0:
        raise ValueError("the item is not in the list")
    return position


def count(items: Any, wanted: Any) -> int:
    return sum(1 for item in items if item == wanted)


def remove(items: Any, wanted: Any) -> None:
    del items[index(items, wanted)]


def trim(items: Any, most: int, end: int) -> None:
    """As a deque with a greatest length does."""
    while len(items) > most:
        del items[end]


def are_equal(first: Any, second: Any) -> bool:
    is_equal = len(first) == len(second)
    for a, b in zip(first, second, strict=False):
        is_equal = is_equal and bool(_is_equal(a, b))
    return is_equal


def is_before(first: Any, second: Any, or_equal: bool) -> Any:
    for a, b in zip(first, second, strict=False):
        if not _is_equal(a, b):
            return bool(a < b)
    return len(first) <= len(second) if or_equal else len(first) < len(second)


def mapped(function: Callable[..., Any], *sources: Any) -> Any:
    return (function(*items) for items in zip(*sources, strict=False))


def filtered(function: Key, items: Any) -> Any:
    return (item for item in items if (function(item) if function else item))
