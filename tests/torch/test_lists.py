"""Python lists whose length is known only at run time."""

from typing import Optional

import numpy as np
import pytest
import torch
from routes import compiled, edited, save
from torch import Tensor

import pliant


def cases():
    torch.manual_seed(0)
    return [torch.randn(shape) for shape in ((6, 4), (1, 3), (2, 1), (45, 5))]


def assert_equal(found, expected):
    if isinstance(expected, tuple) or (isinstance(expected, list) and isinstance(found, list)):
        assert len(found) == len(expected)
        for got, wanted in zip(found, expected, strict=True):
            assert_equal(got, wanted)
    else:
        assert found.shape == np.shape(expected)
        np.testing.assert_allclose(found, np.asarray(expected), rtol=1e-5, atol=1e-5)


def edits_numbers(x):
    stack: list[int] = []
    levels = [0.0] * x.size(0)
    tops: list[float] = []
    for i in range(x.size(0)):
        for j in range(x.size(1)):
            if x[i, j] > 0:
                stack.append(i * j)
            elif len(stack) > 1:
                stack[0] = stack.pop() + stack[-1]
        other = (7 * i) % len(levels)
        levels[i], levels[other] = levels[other] + float(x[i, 0]), levels[i]
        tops.insert(i // 2, levels[0])
    del tops[len(tops) // 2]
    return stack, levels, tops, stack[::-2] + stack[-100::-1] + stack[1:3] * 2


def keeps_copies_apart(x):
    start: list[int] = (x[:, 0] * 10).long().tolist()
    first, second, saved = list(start), list(start), list(start)
    total = 0
    for i in range(x.size(0)):
        before = list(first)
        first.pop()
        first.append(i)
        first[0] = -i
        second.append(before[-1] + before[0])
        if x[i, 0] > 0:
            saved = list(second)
        second[i] += 1
        fresh = [1] * x.size(1)
        for j in range(i % 3):
            fresh[0] += j + 1
            fresh.append(j)
        total += sum(fresh)
    return start, first, second, saved, total


def replaces_a_list_on_one_path(x):
    items = [1]
    if x[0, 0] > 0:
        for i in range(x.size(0)):
            items = [i] * len(items)
        items.append(2)
    else:
        items.append(3)
    return items, len(items)


def searches_numbers(x):
    digits: list[int] = (x[:, 0] * 3).long().tolist()
    reals: list[float] = x[:, 0].double().tolist()
    last = digits[-1]
    found = [digits.index(last), digits.count(last), min(digits), max(digits), sum(digits)]
    tests = [2 in digits, digits == digits[::-1], digits != digits[:-1], any(digits), all(digits)]
    digits.remove(last)
    reals.sort(reverse=True)
    return found, tests, digits, sorted(digits), reals, max(reals)


def collapses_repeats(x):
    results: list[list[int]] = []
    for row in x:
        path: list[int] = row.long().tolist()
        labels: list[int] = []
        previous = 0
        for token in path:
            if token != previous and token != 0:
                labels.append(token)
            previous = token
        results.append(labels)
    return results, [(len(labels), labels[::-1]) for labels in results][-1][1]


def splits_into_groups(x):
    groups: list[list[int]] = []
    group: list[int] = []
    for i in range(x.size(0)):
        if x[i, 0] > 0:
            groups.append(group)
            group = []
        group.append(i)
    groups.append(group)
    return groups, len(groups)


def extends_hypotheses(x):
    alive = [[0]]
    finished: list[tuple[float, list[int]]] = []
    for row in x:
        longer: list[list[int]] = []
        for k in range(3):
            path = alive[(k + int(row.argmax())) % len(alive)] + [k]
            if k > 0 and bool(row[0] * k > 1):
                finished.append((float(row[0]), path))
            else:
                longer.append(path)
        alive = longer
    return torch.tensor(alive), [score for score, _ in finished], [path for _, path in finished]


def nests_tensors(x):
    levels: list[list[list[tuple[Tensor, int]]]] = []
    for i in range(x.size(0)):
        level = [[(x[: k + 1, :j] + i, k) for k in range(j)] for j in range(i % 4)]
        levels.append(level)
    sums = [x.sum()]
    for level in levels:
        for parts in level:
            sums += [part.sum() * (k + part.size(1)) for part, k in parts]
    return torch.stack(sums), [len(level) for level in levels]


def changes_inner_lists(x):
    buckets = [torch.jit.annotate(list[int], []) for _ in range(3)]
    paths = [[i] for i in range(x.size(1))]
    for i in range(x.size(0)):
        buckets[int(x[i].argmax()) % 3].append(i)
        for path in paths:
            if x[i, path[0]] > 0:
                path.append(i)
    return [bucket[:] for bucket in buckets][1], len(buckets[0]), paths


def fills_a_table(x):
    n, m = x.shape
    table = [[0.0] * (m + 1) for _ in range(n + 1)]
    for i in range(1, n + 1):
        above, row = table[i - 1], table[i]
        for j in range(1, m + 1):
            row[j] = max(above[j], row[j - 1]) + float(x[i - 1, j - 1])
        table[0][i % m] += 1.0
    cube = [[[0] * m for _ in range(m)] for _ in range(n)]
    for i in range(n):
        cube[i][i % m].append(i)
    rows: list[list[float]] = x.double().tolist()
    rows[-1][0] = 5.0
    return torch.tensor(table), [[sum(line) + len(line) for line in plane] for plane in cube], rows


def keeps_hold_of_rows(x):
    table: list[list[int]] = []
    for i in range(x.size(0)):
        row = [i]
        table.append(row)
        for j in range(i % 3):
            row.insert(j, j)
    first, last = table[0], table[-1]
    last.append(7)
    first[0] = 8
    return table, first, last


def writes_to_items(x):
    totals = [torch.zeros(x.size(1)) for _ in range(x.size(1))]
    for row in x:
        totals[int(row.argmax())].add_(row)
    for total in totals:
        total[0] = 1.0
    return torch.stack(totals), totals


def stacks_steps(x):
    state = x[0]
    states, kept, ragged = [state], [x[:1]], [x[:0]]
    for i in range(x.size(0)):
        state = state.tanh() + x[i]
        states.append(state + states[-1] * 0.5)
        if state[0] > 0:
            kept.append(state[None])
        ragged.append(x[:i])
    return torch.stack(states, 1), torch.cat(states[::-1]), torch.cat(kept, 1), torch.cat(ragged), kept


def fills_in_later(x):
    slots: list[Optional[Tensor]] = [torch.jit.annotate(Optional[Tensor], None)] * x.size(0)  # noqa: UP045
    for i in range(x.size(0)):
        if x[i, 0] > 0:
            slots[-1 - i] = x[i]
    return torch.stack([x[0] if slot is None else slot for slot in slots]), len(slots)


@pytest.mark.parametrize(
    "function",
    [
        edits_numbers,
        keeps_copies_apart,
        replaces_a_list_on_one_path,
        searches_numbers,
        collapses_repeats,
        splits_into_groups,
        extends_hypotheses,
        nests_tensors,
        changes_inner_lists,
        fills_a_table,
        keeps_hold_of_rows,
        writes_to_items,
        stacks_steps,
        fills_in_later,
    ],
)
def test_function(function):
    model = compiled(function, "script", cases())
    for x in cases():
        assert_equal(model.run([x]), function(x))


def rewritten(function, path, old, new):
    """For Python that TorchScript's types do not allow."""

    def change(code):
        assert old in code
        return code.replace(old, new)

    return pliant.load(edited(save(function, "script", [()], path), "__torch__.py", change), shapes={"x": ("n",)})


def halves_costs(x):
    costs = [3.0]
    for _ in range(x.size(0)):
        costs.append(costs[-1] / 2)
    return costs


@pytest.mark.parametrize(("first", "expected"), [(b"[3]", [3, 1.5, 0.75]), (b"[True]", [1, 0.5, 0.25])])
def test_numbers_of_different_types_share_a_list(first, expected, tmp_path):
    model = rewritten(halves_costs, tmp_path / "model.pt", b"[3.]", first)
    assert model.run([torch.ones(2)])[0].tolist() == expected


def orders_runs(x):
    runs = [(float(x[i]), list(range(i))) for i in range(x.size(0))]
    order = x.argsort()
    return runs[int(order[0]) :], order


def test_take_picks_items_by_position(tmp_path):
    model = rewritten(
        orders_runs, tmp_path / "model.pt", b"slice(runs, int(torch.select(order, 0, 0)))", b"_take(runs, order)"
    )
    keys, runs, _ = model.run([torch.tensor([2.0, 3.0, 1.0])])
    assert (keys.tolist(), [run.tolist() for run in runs]) == ([1, 2, 3], [[0, 1], [], [0]])


def accumulates(x):
    steps = []
    for i in range(x.size(0)):
        steps.append(x[i] * i)  # noqa: PERF401
    return torch.stack(steps, 1)


def test_a_stack_of_steps_keeps_its_sizes():
    model = compiled(accumulates, "script", [()], shapes={"x": ("time", "width")})
    assert list(model.outputs[0].shape) == ["width", "time"]


def repeats_a_row(x):
    table = [[0] * x.size(1)] * x.size(0)
    table[0][0] = 1
    return table


def appends_one_row_again_and_again(x):
    row = [0]
    table = [[1]]
    for _ in range(x.size(0)):
        table.append(row)  # noqa: PERF401
    table[-1].append(1)
    return table


def changes_a_row_that_it_stored(x):
    row = [0]
    table = [[1]]
    for i in range(x.size(0)):
        row.append(i)
        table.append(row)
    return table


def moves_a_row_that_it_took(x):
    table = [[i] for i in range(x.size(0))]
    row = table[0]
    table.reverse()
    row.append(1)
    return table


def changes_a_row_of_a_copy(x):
    table = [[i] for i in range(x.size(0))]
    other = list(table)
    other[0].append(1)
    return table


def may_have_stored_a_row(x):
    table = [[i] for i in range(x.size(0))]
    row = [0]
    if x.sum() > 0:
        table.append(row)
    row.append(1)
    return table


def may_keep_filling_a_stored_group(x):
    groups = [[0]]
    group = [1]
    for i in range(x.size(0)):
        group.append(i)
        if x[i, 0] > 0:
            groups.append(group)
        if x[i, 1] > 0:
            group = [2]
    return groups


def stores_a_group_in_a_dict(x):
    records = [{"group": [0]}]
    group = [1]
    for i in range(x.size(0)):
        group.append(i)
        records.append({"group": group})
    return records


def writes_to_a_repeated_tensor(x):
    items = [x + 1] * x.size(0)
    items[0].zero_()
    return items


@pytest.mark.parametrize(
    "function",
    [
        repeats_a_row,
        appends_one_row_again_and_again,
        changes_a_row_that_it_stored,
        moves_a_row_that_it_took,
        changes_a_row_of_a_copy,
        may_have_stored_a_row,
        may_keep_filling_a_stored_group,
        stores_a_group_in_a_dict,
        writes_to_a_repeated_tensor,
    ],
)
def test_a_change_to_an_item_that_may_be_shared_is_refused(function):
    with pytest.raises(pliant.UnsupportedError, match="may share memory"):
        compiled(function, "script", [()], shapes={"x": ("n", "m")})


def finds_a_seven(x):
    digits: list[int] = x.tolist()
    return digits.index(7)


def test_a_missing_item_fails_the_run():
    model = compiled(finds_a_seven, "script", [()])
    assert model.run([np.array([3, 7, 7])]) == [1]
    for digits in ([3, 1], []):
        with pytest.raises(pliant.RunError, match="not in the list"):
            model.run([np.array(digits, np.int64)])
