"""TorchScript's statements and values. Each function is compared with itself as plain Python."""

from enum import Enum
from typing import NamedTuple

import numpy as np
import pytest
import torch
from models import Masked
from routes import assert_same, check, compiled, feed, randn
from torch import Tensor, nn

import pliant


def branches_on_data(x):
    if x.sum() > 0:
        return x * 2
    if x.size(0) > 3:
        return x[1:]
    return -x


def loops_until_small(x):
    steps = 0
    while x.abs().max() > 0.01:
        x = x / 2
        steps += 1
    return x, steps


def skips_and_stops(x):
    total = torch.zeros_like(x[0])
    for i in range(x.size(0)):
        if i % 3 == 1:
            continue
        if bool(total.sum() > 4):
            break
        total = total + x[i].abs()
    return total


def returns_from_a_loop(x):
    for i in range(x.size(0)):
        for j in range(x.size(1) - 1, -1, -2):
            if x[i, j] > 0.8:
                return i, j, x[i, j]
    return -1, -1, x.min()


def grows_a_tensor(x):
    kept = torch.empty(0)
    for row in x:
        if row[0] > 0:
            kept = torch.cat([kept, row.unsqueeze(0)])
    return kept


def changes_rank(x):
    y = x.sum(0) if x.size(0) % 2 == 0 else x
    return y.unsqueeze(-1).softmax(0), y.dim(), list(x[:1].squeeze().shape[-1:]) == [4]


def starts_from_none(x):
    best: Tensor | None = None
    for row in x.unbind(0):
        best = row if best is None else torch.maximum(best, row)
    assert best is not None
    return best


def works_a_stack(x):
    stack: list[tuple[Tensor, int]] = []
    for i, row in enumerate(x):
        if len(stack) > 0 and bool(row.sum() > 0):
            top, depth = stack.pop()
            stack.append((top + row, depth + i))
        else:
            stack.append((row, 1))
    return torch.stack([item for item, _ in stack]), sum([depth for _, depth in stack])


def edits_lists(x):
    rows = list(x.split(2))
    rows[0] = rows[-1] * 2
    rows.insert(1, x[:1])
    rows.reverse()
    rows += rows[::2]
    return rows[1:] + [x] * 2


def counts_in_python(x):
    n = x.size(0)
    sizes = [n // 2, -n // 2, n % 3, -n % 3, max(n, 4), min([n, 7, 5]), abs(2 - n), int(n / 3), int(n**0.5)]
    return torch.tensor(sizes), n / 4, float(x[0, 0]) * 2.5, 3 in sizes, any([size < -2 for size in sizes])  # noqa: C419


def reads_a_list_of_numbers(x):
    counts: list[int] = (x[:, 0] > 0).long().tolist()
    counts.append(x.size(0) - sum(counts))
    return torch.stack([part.sum() for part in x.split(counts)])


def fills_a_dict(x):
    table = {"low": x.min(), "high": x.max()}
    if x.size(0) > 2:
        table["low"] = table["low"] - 1
    table["span"] = table["high"] - table.get("low", x)
    return table


class State(NamedTuple):
    total: Tensor
    steps: int


def carries_a_named_tuple(x):
    state = State(x[0], 0)
    for t in range(1, len(x)):
        state = State(state.total * 0.5 + x[t], state.steps + 1)
    return state.total, state.steps


@torch.jit.script
class Counter:
    def __init__(self, start: Tensor):
        self.total = start

    def add(self, x: Tensor):
        self.total = self.total + x


def uses_a_class(x):
    counter = Counter(x[0])
    with torch.no_grad():
        for row in x:
            counter.add(row)
    return counter.total


def turns_integers_into_floats(x):
    total = torch.tensor(0)
    for row in x:
        total = total + row.sum()
    return total


def masks_with_infinity(x):
    return x.masked_fill(x < x.mean(-1, keepdim=True), float("-inf")).softmax(-1)


def builds_dicts(x):
    table = dict([(f"{flag}", x * int(flag)) for flag in [True, False]])  # noqa: C404
    return table["True"], table["False"]


FUNCTIONS = [
    builds_dicts,
    branches_on_data,
    loops_until_small,
    skips_and_stops,
    returns_from_a_loop,
    grows_a_tensor,
    changes_rank,
    starts_from_none,
    works_a_stack,
    edits_lists,
    counts_in_python,
    reads_a_list_of_numbers,
    fills_a_dict,
    carries_a_named_tuple,
    uses_a_class,
    turns_integers_into_floats,
    masks_with_infinity,
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_function(function):
    check(function, "script", randn((5, 4), (1, 4), (2, 3), (8, 7), (40, 2), (3, 1)))


class Mode(Enum):
    ADD = 1
    MULTIPLY = 2


class Stacked(nn.Module):
    __constants__ = ("scale",)

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(4, 4) for _ in range(3)])
        self.heads = nn.ModuleDict({"a": nn.Tanh(), "b": nn.Sequential(nn.Dropout(), nn.ReLU(inplace=True))})
        self.layers[2].weight = self.layers[0].weight
        self.register_buffer("strided", torch.randn(8, 6)[1::2, 2:].t())
        self.scale, self.mode, self.sizes, self.label = 0.5, Mode.MULTIPLY, [1, 3], "a"

    def forward(self, x):
        for layer in self.layers:
            x = layer(x) @ self.strided
        for name, head in self.heads.items():
            x = head(x) + (1.0 if name == self.label else 2.0)
        return (x * self.scale if self.mode == Mode.MULTIPLY else x).split(self.sizes, -1)


def hashes(x, seed: int):
    return torch.tensor([x.size(0) * 1103515245 * 1103515245 % 1000, seed * x.size(1), seed * seed % x.size(0)])


def test_products_of_ints_wrap_as_in_torchscript():
    cases = [(torch.ones(2, 3), 5), (torch.ones(70, 9), 2**62 + 12345), (torch.ones(9, 7), -(2**62) - 3)]
    model = compiled(hashes, "script", cases)
    for case in cases:
        assert_same(model.run(feed(case)), torch.jit.script(hashes)(*case))


def shifts(x, start: int):
    return torch.arange(start, start + x.size(0))


def test_a_sum_of_ints_is_exact_or_refused():
    model = compiled(shifts, "script", [(torch.ones(2), 5)])
    assert_same(model.run(feed((torch.ones(3), 2**62))), shifts(torch.ones(3), 2**62))
    with pytest.raises(pliant.RunError, match=r"add.*fits an int64"):
        model.run(feed((torch.ones(3), 2**63 - 2)))


def test_module_state():
    check(Stacked(), "script", randn((2, 4), (4,), (3, 1, 4)))


def test_optional_inputs_and_defaults():
    module, x = Masked(), torch.randn(3, 2)
    model = compiled(module, "script", [x])
    assert [port.name for port in model.inputs] == ["x", "mask", "scale", "pair.0", "pair.1"]
    assert_same(model.run({"x": x}), module(x))
    assert_same(model.run({"x": x, "mask": x > 0, "scale": np.float64(3)}), module(x, x > 0, 3.0))
    assert_same(model.run({"x": x, "pair.0": x, "pair.1": x[0]}), module(x, pair=(x, x[0])))


def test_optional_input_is_chosen_at_run_time():
    module, x = Masked(), torch.randn(3, 2)
    model = compiled(module, "script", [x], shapes={"x": ("n", 2), "mask": ("bool", ("n", 2))})
    assert_same(model.run({"x": x}), module(x))
    assert_same(model.run({"x": x, "mask": x > 0}), module(x, x > 0))
    with pytest.raises(pliant.RunError, match=r'"pair\.0" was left out'):
        model.run({"x": x, "pair.0": x, "pair.1": x})


def pads_sequences(sequences: list[Tensor], order: list[int]):
    return nn.utils.rnn.pad_sequence([sequences[i] for i in order], batch_first=True, padding_value=-1.0)


def test_list_inputs():
    sequences = randn((3, 2), (1, 2), (5, 2))
    model = compiled(pads_sequences, "script", [()])
    for order in ([2, 0, 1], [1], [0, -2]):
        assert_same(model.run([sequences, np.array(order)]), pads_sequences(sequences, order))


def asserts(x):
    if x.size(0) > 3:
        raise ValueError(f"{x.size(0)} rows are too many")
    return x


def test_raise_is_a_check_with_its_message_and_line():
    model = check(asserts, "script", randn((3,)))
    line = asserts.__code__.co_firstlineno + 2
    with pytest.raises(pliant.RunError, match=rf"test_script\.py:{line}.*5 rows are too many"):
        model.run([torch.ones(5)])
