"""What only torch.export writes: its control flow, assertions and constraints."""

import numpy as np
import pytest
import torch
from routes import Function, assert_same, check, compiled, randn
from torch import nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan

import pliant


def chooses(x):
    return torch.cond(x.sum() > 0, lambda x: (x.sin(), x + 1), lambda x: (x.cos(), x * 2), (x,))


def halves(x):
    return torch.while_loop(lambda n, x: x.abs().max() > 0.01, lambda n, x: (n + 1, x / 2), (torch.tensor(0), x))


def scans(x):
    return scan(lambda h, row: ((h * 0.5 + row).tanh(), h.sum()), x[0] * 0, x)


def maps(x):
    return map_rows(lambda row, first: row.softmax(0) + first, x, x[0] * 2)


def sizes_from_data(x):
    count = (x > 0).sum().item()
    torch._check(count >= 0)
    return x.new_ones(count), x[x > 0], x.size(0) // 2 + 1, x * x.size(1) ** -0.5


def without_gradients(x):
    with torch.enable_grad():
        y = x + 1
    return y, {"rows": x.size(0), "none": None}


@pytest.mark.parametrize("function", [chooses, halves, scans, maps, sizes_from_data, without_gradients])
def test_function(function):
    check(Function(function), "export", [*randn((5, 4), (2, 3), (30, 7)), torch.ones(3, 2), -torch.ones(3, 2)])


def test_assertions_are_kept():
    def bounded(x):
        count = x.sum().item()
        torch._check(count >= 0)
        torch._check(count <= 5)
        return torch.ones(count)

    model = check(Function(bounded), "export", [torch.tensor([1, 2])])
    with pytest.raises(pliant.RunError, match="<= 5"):
        model.run([np.array([3, 4])])


@pytest.mark.parametrize(
    ("condition", "rows"),
    [(lambda n, m: n - m > 0, 2), (lambda n, m: n // 8 != 1, 12), (lambda n, m: (n + 3) // 4 * 4 - n > 0, 12)],
)
def test_a_branch_on_sizes_is_guarded(condition, rows):
    module = Function(lambda x, y: x + y.sum() if condition(x.size(0), y.size(0)) else x - y.sum())
    model = check(module, "export", [tuple(randn(21, 3)), tuple(randn(34, 4))])
    with pytest.raises(pliant.RunError, match="was exported for"):
        model.run(randn(rows, 3))


def load(module, example, dynamic_shapes, folder):
    torch.export.save(torch.export.export(module, example, dynamic_shapes=dynamic_shapes), folder / "model.pt2")
    return pliant.load(folder / "model.pt2")


class Pairs(nn.Module):
    def forward(self, x, y):
        return x + y[1:].view(-1, 2).sum(1)


def test_ranges_and_derived_sizes_are_checked(tmp_path):
    size = torch.export.Dim("size", min=3, max=8)
    model = load(Pairs(), tuple(randn(4, 9)), ({0: size}, {0: 2 * size + 1}), tmp_path)
    inputs = randn(7, 15)
    assert_same(model.run(inputs), Pairs()(*inputs))
    for sizes, message in [
        ((2, 5), "at least 3, found 2"),
        ((9, 19), "at most 8, found 9"),
        ((4, 11), "to be 9, found 11"),
    ]:
        with pytest.raises(pliant.RunError, match=message):
            model.run(randn(*sizes))


def test_a_fixed_axis_says_how_to_free_it(tmp_path):
    model = load(nn.ReLU(), tuple(randn(4)), None, tmp_path)
    with pytest.raises(pliant.RunError, match=r"it was exported for axis 0 .* export it again with that axis dynamic"):
        pliant.load(tmp_path / "model.pt2", shapes={model.inputs[0].name: ("n",)}).run(randn(5))


def test_a_branch_on_a_size_is_guarded():
    model = check(Function(lambda x: x + 1 if x.size(0) % 3 == 0 else x), "export", randn(6, 9, 3))
    with pytest.raises(pliant.RunError, match="exported for inputs with"):
        model.run(randn(7))


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("unsaved", torch.randn(2, 3).t(), persistent=False)
        self.plain = torch.randn(2)

    def forward(self, batch, times=1, mask=None):
        return {"sum": (batch["a"][0] + batch["b"]) * times, "both": [self.unsaved, self.plain]}


def test_nested_and_constant_inputs(tmp_path):
    a, b = randn(3, 3)
    model = load(Nested(), ({"a": [a], "b": b}, 3, None), None, tmp_path)
    assert [port.name for port in model.inputs] == ["batch.a.0", "batch.b", "times", "mask"]
    assert [port.name for port in model.outputs] == ["output.sum", "output.both.0", "output.both.1"]
    assert_same(model.run([a, b])[0], (a + b) * 3)
    with pytest.raises(pliant.RunError, match='one value of input "times"'):
        model.run([a, b, np.int64(4)])


def test_a_constant_input_may_be_nan(tmp_path):
    module = Function(lambda x, filler: x.masked_fill(x < 0, filler))
    (x,) = randn(5)
    model = load(module, (x, float("nan")), None, tmp_path)
    assert_same(model.run([x]), module(x, float("nan")))
    with pytest.raises(pliant.RunError, match="one value of input"):
        model.run([x, np.float64(1)])


@pytest.mark.parametrize("is_returned", [True, False])
def test_a_write_to_an_input_after_decomposition(is_returned, tmp_path):
    module = Function(lambda x: (x.add_(1) * 2, x if is_returned else None))
    torch.export.save(torch.export.export(module, tuple(randn(3))).run_decompositions({}), tmp_path / "model.pt2")
    if is_returned:
        assert_same(pliant.load(tmp_path / "model.pt2").run([torch.ones(3)]), module(torch.ones(3)))
    else:
        with pytest.raises(pliant.UnsupportedError, match='writes to its input "inputs_0"'):
            pliant.load(tmp_path / "model.pt2")


def test_constants_and_strided_buffers():
    module = Nested()
    check(nn.Sequential(Function(lambda x: {"a": [x], "b": x}), module), "export", randn(3, 5, 1))


def test_a_frozen_length_is_refused_at_other_lengths():
    model = compiled(nn.GRU(2, 3), "export", randn((4, 2, 2)))
    with pytest.raises(pliant.InputError, match="found"):
        model.run(randn((5, 2, 2)))
