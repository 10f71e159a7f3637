"""Iterators, the standard library's algorithms, and objects that are reached in several ways."""

import bisect
import collections
import dataclasses
import functools
import heapq
import itertools
import math
import operator

import numpy as np
import pytest
import torch
from python_cases import VECTORS, Cases, check

case = Cases()


@case
def generators_make_no_item_after_a_break(x):
    calls = 0

    def noted(value):
        nonlocal calls
        calls += 1
        return value

    for value in (noted(v) for v in x):
        if value > 1:
            break
    squares = (i * i * len(x) for i in itertools.count())
    for square in squares:
        if square > 30:
            return calls, square
    return None


@case
def a_generator_reads_its_variables_late(x):
    scale = 1.0
    scaled = (v * scale for v in x.tolist())
    if x[0] > 0:
        scale = 10.0
    return sum(scaled)


def rising_runs(values):
    start = 0
    for end in range(1, len(values)):
        if values[end] < values[end - 1]:
            yield values[start:end]
            start = end
    yield from [values[start:]]


@case
def a_generator_function_that_branches(x):
    return torch.stack([run.sum() for run in rising_runs(x)])


@case
def iterators_keep_their_positions(x):
    counter, items, heap = itertools.count(5), iter(x.tolist()), []
    first = next(items)
    for value, sign in zip(items, itertools.cycle([1, -1]), strict=False):
        if value > 0:
            heapq.heappush(heap, (sign * value, next(counter)))
    return first, next(counter), [order for _, order in sorted(heap)], next(iter(x[5:].tolist()), -1.0)


@case
def the_standard_librarys_algorithms(x):
    values, ordered = x.tolist(), [0.0, 2.0]
    for value in values:
        if value > 1:
            bisect.insort(ordered, value)
    lows, highs = zip(*[(v - 1, v + 1) for v in values], strict=True)
    gaps = [b - a for a, b in itertools.pairwise([0.0, *itertools.accumulate(values)])]
    products = sum((a * b for a, b in itertools.combinations(values, 2)), 0.0)
    runs = [len(list(run)) for _, run in itertools.groupby(values, lambda v: v > 1)]
    counts = math.comb(len(x), 2), math.factorial(len(x)), math.isqrt(len(x)), len(x).bit_length()
    return ordered, max(lows) + min(highs), gaps, products, runs, list(counts), float(np.sqrt(len(x)))


@case
def sets_and_counters(x):
    whole = x.long().abs().tolist()
    left, order = set(range(len(x))), []
    while left:
        order.append(min(left, key=lambda i: x[i]))
        left -= {order[-1]}
    common = collections.Counter(whole) & collections.Counter(whole[1:])
    return order, sum(common.values()), set(whole) == {2}, sorted(set(whole) | {1}), sum(v * v for v in set(whole))


@dataclasses.dataclass(order=True)
class Guess:
    score: float
    path: list = dataclasses.field(compare=False)


@case
def objects_that_compare(x):
    guesses = [Guess(x[0].item(), [0]), Guess(x[-1].item() / 2, [1])]
    return sorted(guesses)[0].path, max(guesses, key=operator.attrgetter("score")).score


class Body:
    def __init__(self, mass):
        self.mass = mass


@case
def objects_keep_their_identity(x):
    bodies = [Body(mass) for mass in x.tolist()]
    heaviest = max(bodies, key=lambda body: body.mass)
    pairs = sum(1 for a in bodies for b in bodies if a is not b)
    bodies.remove(heaviest)
    return pairs, len(bodies), heaviest in bodies


@case
def dicts_that_change_inside_a_list(x):
    blocks = []
    for value in x.tolist():
        blocks.append({"sum": value, "count": 1})
        while len(blocks) > 1 and blocks[-2]["sum"] > blocks[-1]["sum"]:
            last = blocks.pop()
            blocks[-1]["sum"] += last["sum"]
            blocks[-1]["count"] += last["count"]
    return [block["sum"] / block["count"] for block in blocks]


@case
def keywords_that_a_branch_chooses(x):
    options = {}
    if x[0] > 0:
        options["keepdim"] = True
    return x.sum(0, **options).dim()


@dataclasses.dataclass
class Tree:
    value: float
    left: "Tree | None" = None
    right: "Tree | None" = None


@case
def a_tree_from_recursion(x):
    def grow(values, depth=0):
        if len(values) == 1:
            return Tree(values.item() + depth)
        return Tree(0.0, grow(values[::2], depth + 1), grow(values[1::2], depth=depth + 1))

    def total(tree):
        return tree.value if tree.left is None else total(tree.left) - 2 * total(tree.right)

    return total(grow(x))


@case
def recursion_that_fills_its_arguments(x):
    def visit(i, seen, found):
        if i < len(x) and i not in seen:
            seen.add(i)
            found.append(x[i].item())
            visit(i + 2, seen, found)
            visit(i + 3, seen, found)

    visit(0, set(), found := [])
    return found


@case
def recursion_that_returns_what_it_writes_to(x):
    def smooth(level, source):
        level += source
        if len(level) > 1:
            level[::2] += smooth(torch.zeros_like(source[::2]), source[::2])
        return level

    level = torch.zeros_like(x)
    while level.abs().max() < 40:
        level = smooth(level, x)
    return level


@case
def recursion_with_a_cache(x):
    @functools.cache
    def ways(n):
        return 1 if n < 2 else ways(n - 1) + ways(n - 2)

    return ways(10 * len(x))


@case
def a_tensor_is_changed_stored_and_replaced(x):
    level, levels = torch.zeros(2), []
    for value in x:
        level += value
        levels.append(level)
        level = level / 2
    return torch.stack(levels)


@pytest.mark.parametrize("function", case, ids=lambda function: function.__name__)
def test_a_function_gives_what_python_gives(function):
    check(function, VECTORS)
