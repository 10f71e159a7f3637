"""Plain Python, on values that are known only at run time, gives what it gives in eager PyTorch."""

import collections
import dataclasses
import functools
import heapq
import itertools
import math
import operator
from typing import NamedTuple

import numpy as np
import pytest
import torch
from python_cases import VECTORS, Cases, check
from routes import assert_same
from torch import nn

import pliant

case = Cases()


@case
def returns_from_nested_loops(x):
    for i, a in enumerate(x):
        for j in range(i):
            if a + x[j] > 5:
                return i, j
            if x[j] < 0:
                break
        else:
            continue
    return -1, -1


@case
def while_with_else_and_continue(x):
    i, total = 0, 0.0
    while i < len(x):
        i += 1
        if x[i - 1] < 0:
            continue
        if total > 5:
            break
        total += x[i - 1].item()
    else:
        total = -total
    return total, i


@case
def short_circuits(x):
    n = len(x)
    guarded = (n > 2 and x[2] > 0) or not n % 2
    return bool(guarded), (n - 1) or 7, 1 < n <= 4 != n - 2, x[0] if n == 1 else x[1]


@case
def assignment_expressions(x):
    if (n := int(x.argmax())) > 0:
        return n + sum(y for v in x.tolist() if (y := int(v)) > 0)
    return n


@case
def comprehensions(x):
    pairs = [(a, b) for a in x.tolist() if a > 0 for b in range(int(a))]
    return [b for _, b in pairs], any(a > 5 for a, _ in pairs), all(v > -1 for v in x), next((a for a, _ in pairs), 0.0)


@case
def none_on_the_first_trip(x):
    previous, best, changes = None, None, 0
    for i, value in enumerate(x):
        if i > 0:
            changes += int(value > previous)
        if value > 1 and (best is None or value < best[0]):
            best = value, i
        previous = value
    return changes, -1 if best is None else best[1]


@case
def a_sum_that_starts_as_an_int(x):
    total = 0
    for value in x[x > 0]:
        total = total + value * torch.ones(2)
    return torch.as_tensor(total, dtype=torch.float32).sum()


@case
def strings_and_functions_chosen_at_run_time(x):
    mode, steps = "up", []
    for value in x:
        change = torch.neg if mode == "down" else torch.exp
        steps.append(change(value))
        mode = {True: "down", False: "up"}[bool(value > 1)]
    return torch.stack(steps), len(mode)


@case
def closures_and_nonlocal(x):
    count = 0

    def note(value):
        nonlocal count
        if value > 1:
            count += 1
        return value * count

    return (
        torch.stack(list(map(note, x))),
        count,
        functools.reduce(operator.mul, filter(lambda v: v > 0, x.tolist()), 1.0),
    )


@case
def lists_that_grow_shrink_and_sort(x):
    stack = []
    for i, value in enumerate(x.tolist()):
        while stack and stack[-1][0] < value - 2:
            stack.pop()
        stack.insert(len(stack) // 2, (value, i))
    first, *rest = sorted(stack, reverse=True)
    rest.sort(key=lambda pair: -pair[1])
    return [first[1], *(i for _, i in rest)], max(stack)[1], min(range(len(x)), key=lambda i: x[i])


@case
def runs_in_lists(x):
    runs, current = [], []
    for value in x.tolist():
        if value < 0:
            runs.append(current)
            current = []
        else:
            current.append(int(value))
    return [sum(run) + len(run) for run in [*runs, current]]


@case
def a_queue_that_grows_while_it_is_walked(x):
    queue, window = [len(x) * 5], collections.deque(maxlen=3)
    for item in queue:
        window.append(item)
        if item > 2:
            queue += [item // 2, item // 3]
    return queue, list(window)


@case
def heaps_sets_and_dicts(x):
    heap, seen, counts = [], set(), collections.defaultdict(int)
    for value in x.tolist():
        heapq.heappush(heap, int(value))
        counts[int(value) % 3] += 1
        seen.add(int(value) // 2)
    return [heapq.heappop(heap) for _ in range(len(heap))], sorted(seen), list(counts.values()), 3 in seen


@case
def scalar_arithmetic(x):
    n, v = len(x), float(x[0])
    whole = (
        -n // 3,
        -n % 3,
        2**n,
        n << 2,
        round(v),
        math.floor(v),
        abs(1 - n),
        divmod(n, 2)[0],
        math.gcd(n, 6),
        True + n,
    )
    return list(whole), [n / 3, math.sqrt(n) * math.exp(v), math.log(n + 1, 2), v**2, max(v, 1.5), round(v / 3, 1)]


@case
def endless_and_long_loops(x):
    for step in itertools.count(1):  # noqa: B007
        x = x / 2
        if x.abs().max() < 0.1:
            break
    for i in range(300):
        x = x * 0.99 + i % 3
    return x, step


class Point(NamedTuple):
    position: torch.Tensor
    speed: float


@dataclasses.dataclass
class Tally:
    total: torch.Tensor
    history: list = dataclasses.field(default_factory=list)

    def __post_init__(self):
        self.__hidden = 1

    @property
    def is_large(self):
        return bool(self.total > 3)

    def __iadd__(self, value):
        self.total, self.__hidden = self.total + value, self.__hidden * 2
        self.history.append(self.__hidden)
        return self


@case
def state_in_objects(x):
    point, tally, named = Point(x[0], 0.0), Tally(torch.zeros(())), {"low": x[0]}
    for value in x:
        point = point._replace(position=point.position + point.speed, speed=float(value))
        if not tally.is_large:
            tally += value
        named["low"] = torch.minimum(named["low"], value)
    return point.position, tally.total, tally.history, named["low"]


class Node:
    def __init__(self, value, parent):
        self.value, self.parent, self.visits = value, parent, 0


@case
def objects_that_refer_to_each_other(x):
    nodes = [Node(0.0, None)]
    for value in x.tolist():
        nodes.append(Node(value, max(nodes, key=lambda node: node.value)))
        node = nodes[-1]
        while node is not None:
            node.visits += 1
            node = node.parent
    return [node.visits for node in nodes], nodes[-1].parent is nodes[0]


def merge_sort(items):
    if len(items) < 2:
        return items
    left, right, merged = merge_sort(items[: len(items) // 2]), merge_sort(items[len(items) // 2 :]), []
    while left and right:
        merged.append((left if left[0] <= right[0] else right)[0])
        left, right = (left[1:], right) if left[0] <= right[0] else (left, right[1:])
    return merged + left + right


def is_even(n):
    return True if n == 0 else is_odd(n - 1)


def is_odd(n):
    return False if n == 0 else is_even(n - 1)


@case
def recursion(x):
    return merge_sort(x.tolist()), is_even(len(x))


@case
def recursion_that_changes_what_is_around_it(x):
    path, depths, longest = [], torch.zeros(len(x), dtype=torch.long), 0

    def visit(low, high):
        nonlocal longest
        if low < high:
            top = low + int(x[low:high].argmax())
            path.append(top)
            depths[top], longest = len(path), max(longest, sum(path))
            visit(low, top)
            visit(top + 1, high)
            path.pop()

    visit(0, len(x))
    return depths, longest


@case
def writes_through_views_and_masks(x):
    table = torch.zeros(len(x), 3)
    for i in reversed(range(len(x))):
        row = table[i]
        row[i % 3] += x[i]
        table[x > x[i], ..., -1] -= 1
    table[None, :, 0][:, ::2] = 5
    return table, table[[0, -1], torch.tensor(1)], x.max(0).indices


@case
def contexts_and_handlers_of_known_errors(x):
    try:
        scale = {}["scale"]
    except KeyError:
        scale = 2
    finally:
        x = x + 1
    with torch.no_grad():
        if x.sum() > 8:
            return x * scale
    return x


@case
def structured_control_flow(x):
    doubled = torch.cond(x.sum() > 4, lambda y: y * 2, lambda y: -y, (x,))
    return torch.while_loop(lambda y: y.abs().max() < 50, lambda y: (y * 3,), (doubled,))[0], torch.vmap(torch.sin)(x)


@pytest.mark.parametrize("function", case, ids=lambda function: function.__name__)
def test_a_function_gives_what_python_gives(function):
    check(function, VECTORS)


class Routed(nn.Module):
    def __init__(self):
        super().__init__()
        self.experts = nn.ModuleList(nn.Linear(1, 1) for _ in range(20))

    def forward(self, x):
        for i in range(len(self.experts)):
            x = self.experts[i](x[:, None])[:, 0]
        return torch.cat([self.experts[int(value * 100) % 20](value[None]) for value in x])


def test_modules_are_chosen_by_known_and_by_run_time_indices():
    check(Routed(), VECTORS)


def test_numbers_lists_and_keywords_are_inputs():
    def program(x, steps: list[int], *, rate=0.5, flip=False):
        for step in steps:
            x = x * rate + step
        return {"y": -x if flip else x, "point": Point(x[0], rate)}

    model = pliant.from_torch(program, {"x": VECTORS[0], "steps": [1, 2], "rate": 2.0, "flip": False}, route="python")
    assert [port.name for port in model.outputs] == ["output.y", "output.point.0", "output.point.1"]
    given = {"x": VECTORS[2], "steps": np.array([3, 1, 4])}
    assert_same(model.run(given), program(VECTORS[2], [3, 1, 4]))
    assert_same(model.run(given | {"flip": np.True_}), program(VECTORS[2], [3, 1, 4], flip=True))


def test_dicts_and_dataclasses_are_inputs_and_outputs():
    def program(batch, tally):
        return Tally(tally.total + batch["a"].sum() * batch["b"][0])

    model = pliant.from_torch(program, ({"a": VECTORS[0], "b": VECTORS[3]}, Tally(torch.ones(()))), route="python")
    found = model.run({"batch.a": VECTORS[2], "batch.b": VECTORS[1], "tally.total": np.float32(3)})
    assert model.outputs[0].name == "output.total" and found[0] == 3 + VECTORS[2].sum() * -2


def test_a_result_may_be_none_or_of_another_rank():
    def program(x):
        return x[x > 3] if x.max() > 3 else None, x if len(x) > 1 else x[0]

    model = check(program, VECTORS)
    assert model.run([VECTORS[1]])[0] is None


def test_a_method_runs_its_module_in_eval_mode():
    class Noisy(nn.Dropout):
        def twice(self, x):
            return self(x) * 2

    module = Noisy()
    assert_same(pliant.from_torch(module.twice, VECTORS[0], route="python").run([VECTORS[2]]), VECTORS[2] * 2)
    assert module.training


def test_a_long_known_loop_is_not_unrolled(tmp_path):
    def iterate(x, count):
        for _ in range(count):
            x = torch.sin(x) + 1
        return x

    sizes = []
    for count in 100, 20000:
        pliant.from_torch(functools.partial(iterate, count=count), VECTORS[0], {}).save(tmp_path / "model.pliant")
        sizes.append((tmp_path / "model.pliant").stat().st_size)
    assert sizes[0] == sizes[1]


def test_recursion_is_as_deep_as_the_data():
    def depth(n):
        return 0 if n == 0 else 1 + depth(n - 1)

    assert pliant.from_torch(depth, (3,)).run([np.int64(5000)]) == [5000]


def test_an_autocast_region_keeps_its_precision():
    def program(x):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            coarse = x[:, None] @ (x[None] / 3)
        return coarse.float(), x[:, None] @ (x[None] / 3)

    check(program, VECTORS)
