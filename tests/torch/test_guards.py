"""Each guard of a .pt2 file is checked, or the file is refused."""

import collections
import dataclasses
import json
import math
import re
import shutil

import numpy as np
import pytest
import torch
from routes import Function, assert_same, edited, randn, save
from torch import nn
from torch.export import Dim
from torch.utils import _pytree

import pliant


def is_accepted(model, inputs):
    try:
        model.run(inputs)
    except pliant.RunError as error:
        assert "was exported for" in str(error)
        return False
    return True


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    class Doubles(nn.Module):
        def forward(self, x):
            return x * 2

    return save(Doubles(), "export", [(x,) for x in randn((4, 3), (5, 3))], tmp_path_factory.mktemp("p") / "model.pt2")


@pytest.fixture
def guarded(program, tmp_path):
    def load(guard):
        guards = {"guards_code": [re.sub(r"\bN\b", "L['x'].size()[0]", guard)]}
        path = shutil.copy(program, tmp_path / "model.pt2")
        return pliant.load(edited(path, "model.json", lambda content: json.dumps(json.loads(content) | guards)))

    return load


# Everything that PyTorch's printer of guards can write. N stands for a size.
@pytest.mark.parametrize(
    "guard",
    [
        "N != 1",
        "N != 0",
        "3*N > 1 and N >= 2",
        "not (N == 4) and (N < 3 or N > 9)",
        "N == 0 or (12 % N) == 0",
        "((-7) + N) // 3 + ((-N) % 4) > 0",
        "(N & 3) == 1 or (N | 1) == 7 or (N ^ 5) == 9",
        "max(1, N, 20 + (-2)*N) > min(3*N, 12, 40 + (-1)*N)",
        "abs((-6) + N) > 2",
        "(N if N > 5 else 10 + (-1)*N) > 7",
        "2 ** N > N ** 3",
        "-2 ** 2 + N > 2 ** 1 ** 3",
        "torch._sym_sqrt(torch.sym_float(N)) > 3.0",
        "torch.sym_float(N) ** 0.5 == math.trunc(torch.sym_float(N) ** 0.5)",
        "math.floor(N / 3) == math.ceil(((-1) + N) / 3)",
        "math.ceil(math.log2(torch.sym_float(1 + N))) == math.log2(torch.sym_float(1 + N))",
        "(round(N / 2) % 2) == 0",
        "round(N / 20, 1) > N / 20",
        "math.sin(N) + math.cos(N) > math.tan(N)",
        "math.sinh(N / 9) + math.tanh(N) > math.cosh(N / 9)",
        "math.asin(N / 20) + math.atan(N) > math.acos(N / 20)",
        "-math.inf < 1e-05*N and N < inf and N != math.nan and N > 4",
        "L['x'].stride()[0] + L['x'].storage_offset() < N",
        "L['flat_args'][0].size()[0] > 4",
    ],
)
def test_a_guard_means_what_it_does_in_python(guard, guarded):
    model, inputs = guarded(guard), [torch.zeros(rows, 3) for rows in range(17)]
    names = {"math": math, "torch": torch, "inf": math.inf}
    expected = [eval(guard, names | {"N": len(x), "L": {"x": x, "flat_args": [x]}}) for x in inputs]
    assert len(set(expected)) == 2
    assert [is_accepted(model, [x]) for x in inputs] == expected


@pytest.mark.parametrize(
    ("guard", "reason"),
    [
        ("IsNonOverlappingAndDenseIndicator(N, 1) == 1", "is not supported"),
        ("L['y'].size()[0] > 4", "not an input"),
        ("L['x']._base.size()[1] != 3", "clone"),
        ("s0 > 4", "expected a number"),
        ("N << 1 > 4", "expected an expression"),
    ],
)
def test_a_guard_that_cannot_be_checked_refuses_the_file(guard, reason, guarded):
    with pytest.raises(pliant.UnsupportedError, match=f"cannot check the program's guard.*{reason}"):
        guarded(guard)


Pair = collections.namedtuple("Pair", "first second")
_pytree._register_namedtuple(Pair, serialized_type_name="test_guards.Pair")


@dataclasses.dataclass
class Box:
    content: torch.Tensor


torch.export.register_dataclass(Box, serialized_type_name="test_guards.Box")


class WantsEvenSizes(nn.Module):
    def forward(self, label, pair, table, table_a, box=None, last=None):
        tensors = pair.first, pair.second, table["a"], table[3][0], table_a, box.content, last
        return sum(x.sum() for x in tensors if x.size(0) % 2 == 0)


class Gathers(nn.Module):
    def forward(self, first, *rest):
        return sum(x.sum() for x in (first, *rest) if x.size(0) % 2 == 0)


def nested_call():
    a, b, c, d, e, f, g = randn(*[4] * 7)
    return WantsEvenSizes(), ("text", Pair(a, b), {"a": c, 3: [d]}, e), {"last": f, "box": Box(g)}


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("make", [nested_call, lambda: (Gathers(), tuple(randn(4, 4, 4)), {})], ids=["nested", "rest"])
def test_each_guard_finds_its_input(make, strict, tmp_path):
    module, args, kwargs = make()
    sizes = torch.export.ShapesCollection()
    for tensor in filter(torch.is_tensor, _pytree.tree_leaves((args, kwargs))):
        sizes[tensor] = {0: Dim.AUTO}
    program = torch.export.export(module, args, kwargs, dynamic_shapes=sizes, strict=strict)
    torch.export.save(program, tmp_path / "model.pt2")
    model = pliant.load(tmp_path / "model.pt2")
    count = len(model.inputs)
    assert model.run([torch.ones(6)] * count)[0] == 6 * count
    for odd in range(count):
        assert not is_accepted(model, [torch.ones(6 + (position == odd)) for position in range(count)])


def exported(module, example, sizes, folder, **options):
    torch.export.save(torch.export.export(module, example, dynamic_shapes=sizes, **options), folder / "model.pt2")
    return pliant.load(folder / "model.pt2")


def test_a_strict_export_of_a_convolution(tmp_path):
    module, x = nn.Conv2d(3, 4, 3, 2), torch.randn(1, 3, 20, 15)
    model = exported(module, tuple(randn((2, 3, 9, 9))), (dict.fromkeys((0, 2, 3), Dim.AUTO),), tmp_path, strict=True)
    assert_same(model.run([x]), module(x))


def test_a_branch_on_a_square_root(tmp_path):
    module = Function(lambda x: x * torch.sym_sqrt(x.size(0)) if torch.sym_sqrt(x.size(0)) > 3 else x)
    model, x = exported(module, tuple(randn(16)), (({0: Dim.AUTO},),), tmp_path), torch.randn(10)
    assert_same(model.run([x]), module(x))
    assert not is_accepted(model, randn(9))


def test_a_branch_on_size_one_is_checked_if_export_records_it(tmp_path):
    with torch.fx.experimental._config.patch(backed_size_oblivious=True):
        module = Function(lambda x: x + 1 if x.size(0) == 1 else x - 1)
        model = exported(module, tuple(randn(4)), (({0: Dim.AUTO},),), tmp_path)
    assert [is_accepted(model, randn(size)) for size in range(3)] == [True, False, True]


def test_ranges_from_one(tmp_path):
    module = Function(lambda x, count: x * count)
    model = exported(module, (torch.ones(4), 5), (({0: Dim("size", min=1)}, Dim.DYNAMIC(min=2)),), tmp_path)
    cases = [(1, 2), (0, 2), (1, 1)]
    assert [is_accepted(model, [torch.ones(size), np.int64(count)]) for size, count in cases] == [True, False, False]
