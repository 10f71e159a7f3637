"""Native functions of the standard library, and PyTorch's higher-order ones, in Python that can be rewritten."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import torch

Key = Callable[[Any], Any] | None


def combined(*sources: Any, repeat: int = 1) -> Any:
    rows: list[Any] = [()]
    for source in [list(source) for source in sources] * repeat:
        rows = [(*row, item) for row in rows for item in source]
    return iter(rows)


def chained(*sources: Any) -> Any:
    return flattened(sources)


def flattened(sources: Any) -> Any:
    return (item for source in sources for item in source)


def selections(is_ordered: bool, repeats: bool, iterable: Any, r: int | None = None) -> Any:
    """Permutations or combinations."""
    items = list(iterable)
    rows: list[Any] = [()]
    for size in range(len(items) if r is None else r):
        longer = []
        for row in rows:
            for i in range(0 if is_ordered or size == 0 else row[-1] + (not repeats), len(items)):
                if not is_ordered or i not in row:
                    longer.append((*row, i))  # noqa: PERF401
        rows = longer
    return (tuple(items[i] for i in row) for row in rows)


def pairs(iterable: Any) -> Any:
    items = list(iterable)
    return zip(items, items[1:], strict=False)  # noqa: RUF007


def accumulated(iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    totals = [] if initial is None else [initial]
    for item in iterable:
        totals.append(item if not totals else func(totals[-1], item) if func else totals[-1] + item)
    return iter(totals)


def sliced(iterable: Any, *bounds: Any) -> Any:
    stop, items = slice(*bounds).stop, list[Any]()
    for item in iterable:
        if stop is not None and len(items) >= stop:
            break
        items.append(item)
    return iter(items[slice(*bounds)])


def padded_pairs(*sources: Any, fillvalue: Any = None) -> Any:
    columns = [list(source) for source in sources]
    return (tuple(x[i] if i < len(x) else fillvalue for x in columns) for i in range(max(map(len, columns))))


def grouped(iterable: Any, key: Key = None) -> Any:
    items = list(iterable)
    keys = [key(item) if key else item for item in items]
    starts = [i for i in range(len(items)) if i == 0 or keys[i] != keys[i - 1]]
    return ((keys[start], items[start:end]) for start, end in zip(starts, [*starts[1:], len(items)], strict=False))


def taken_while(predicate: Callable[[Any], Any], iterable: Any) -> Any:
    items = []
    for item in iterable:
        if not predicate(item):
            break
        items.append(item)
    return iter(items)


def bisected(is_right: bool, a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Key = None) -> int:
    end = len(a) if hi is None else hi
    while lo < end:
        middle = (lo + end) // 2
        item = key(a[middle]) if key else a[middle]
        if not x < item if is_right else item < x:
            lo = middle + 1
        else:
            end = middle
    return lo


def insert_sorted(is_right: bool, a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Key = None) -> None:
    a.insert(bisected(is_right, a, key(x) if key else x, lo, hi, key=key), x)


def heap_push(heap: list[Any], item: Any) -> None:
    position = len(heap)
    heap.append(item)
    _sift_up(heap, position, 0)


def heap_replace(heap: list[Any], item: Any) -> Any:
    first, heap[0] = heap[0], item
    _sift_down(heap, 0)
    return first


def heap_push_pop(heap: list[Any], item: Any) -> Any:
    return heap_replace(heap, item) if heap and heap[0] < item else item


def _sift_up(heap: list[Any], position: int, top: int) -> None:
    item = heap[position]
    while position > top and item < heap[(position - 1) // 2]:
        heap[position] = heap[(position - 1) // 2]
        position = (position - 1) // 2
    heap[position] = item


def _sift_down(heap: list[Any], top: int) -> None:
    """To a leaf and back, which is what decides the order of equal items in Python."""
    position, item = top, heap[top]
    while 2 * position + 1 < len(heap):
        child = 2 * position + 1
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[position] = heap[child]
        position = child
    heap[position] = item
    _sift_up(heap, position, top)


def heap_pop(heap: list[Any]) -> Any:
    last = heap.pop()
    if not heap:
        return last
    first, heap[0] = heap[0], last
    _sift_down(heap, 0)
    return first


def heapify(heap: list[Any]) -> None:
    for position in reversed(range(len(heap) // 2)):
        _sift_down(heap, position)


def greatest_common_divisor(a: int, b: int) -> int:
    while b:
        a, b = b, a % b
    return abs(a)


def bit_length(n: int) -> int:
    return 0 if n == 0 else 1 + sum(abs(n) >> shift > 0 for shift in range(1, 63))


def is_integer(x: float) -> bool:
    return math.isfinite(x) and x % 1 == 0


def memoized(cache: dict[Any, Any], function: Any, args: tuple[Any, ...]) -> Any:
    if args not in cache:
        cache[args] = function(*args)
    return cache[args]


def whole_root(n: int) -> int:
    root = int(math.sqrt(n))
    return root - (root * root > n)


def rotate(items: Any, n: int = 1) -> None:
    for _ in range(n % len(items) if items else 0):
        items.appendleft(items.pop())


def factorial(n: int) -> int:
    if not 0 <= n <= 20:
        raise ValueError(f"expected a factorial that fits 64 bits, found that of {n}")
    return math.prod(range(2, n + 1))


def binomial(n: int, k: int) -> int:
    if n < 0 or k < 0:
        raise ValueError("math.comb takes no negative numbers")
    count = int(k <= n)
    for i in range(min(k, n - k)):
        if count > (2**63 - 1) // (n - i):
            raise OverflowError(f"math.comb({n}, {k}) needs more than 64 bits")
        count = count * (n - i) // (i + 1)
    return count


def distance(p: Any, q: Any) -> float:
    return math.sqrt(sum((float(a) - float(b)) ** 2 for a, b in zip(p, q, strict=True)))


def mean(data: Any) -> Any:
    items = list(data)
    return sum(items) / len(items)


def median(data: Any) -> Any:
    items = sorted(data)
    return items[len(items) // 2] if len(items) % 2 else (items[len(items) // 2 - 1] + items[len(items) // 2]) / 2


def is_close(a: float, b: float, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    return a == b or (math.isfinite(a - b) and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def cond(test: Any, true_fn: Any, false_fn: Any, operands: Any = ()) -> Any:
    return true_fn(*operands) if test else false_fn(*operands)


def while_loop(cond_fn: Any, body_fn: Any, carried_inputs: Any) -> Any:
    while cond_fn(*carried_inputs):
        carried_inputs = body_fn(*carried_inputs)
    return tuple(carried_inputs)


def _stacked(rows: list[Any], axis: Any) -> Any:
    if isinstance(rows[0], torch.Tensor):
        return torch.stack(rows, axis)
    axes = axis if isinstance(axis, tuple) else itertools.repeat(axis)
    return tuple(_stacked([row[i] for row in rows], each) for i, each in zip(range(len(rows[0])), axes, strict=False))


def vmap(func: Any, in_dims: Any = 0, out_dims: Any = 0, **_: Any) -> Any:
    def looped(*args: Any, **kwargs: Any) -> Any:
        pairs = list(zip(args, in_dims if isinstance(in_dims, tuple) else [in_dims] * len(args), strict=True))
        size = next(x.size(axis) for x, axis in pairs if axis is not None)
        rows = [func(*[x if axis is None else x.select(axis, i) for x, axis in pairs], **kwargs) for i in range(size)]
        return _stacked(rows, out_dims)

    return looped


def autograd_function(cls: Any, *args: Any, **kwargs: Any) -> Any:
    if cls.setup_context is not torch.autograd.Function.setup_context:
        return cls.forward(*args, **kwargs)
    context = torch.autograd.function.FunctionCtx()
    context.needs_input_grad = (False,) * len(args)
    return cls.forward(context, *args, **kwargs)
