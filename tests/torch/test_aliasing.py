"""In-place operators, and which tensors see them."""

import pytest
import torch
from routes import ALL, Function, check, compiled, randn

import pliant


def assigns_rows(x):
    y = x.clone()
    y[0] = y[-1] * 2
    y[1].mul_(3)
    y[:, 1::2] += 1
    return y


def writes_through_a_chain_of_views(x):
    y = x + 1
    before = y[1:]
    y.t()[2].unsqueeze(0)[:, 1:].fill_(7)
    y.view(-1)[1::3].neg_()
    y.diagonal(1).zero_()
    return before, y, before.sum()


def writes_to_parts(x):
    y = x * 1
    left, right = y.chunk(2, 1)
    left.sigmoid_()
    right.copy_(left)
    y.detach().add_(1)
    return y, left


def keeps_copies_apart(x):
    y = x.exp()
    copies = y.clone(), y[torch.tensor([0, 1])], y.double(), y + 0
    same = y.contiguous(), y.float(), y.reshape(-1), y.flatten()
    y.clamp_(max=1.0)
    return copies, same


def writes_by_index_and_mask(x):
    y = torch.zeros_like(x)
    y[x > 0] = 1.0
    y[1:][torch.tensor([1, 0]), torch.tensor([-1, 2])] = x[0, :2]
    y[:, torch.tensor([0, 0, 3])] += 2
    y.narrow(1, 1, 2).masked_fill_(x[:, :2] < 0, 5)
    y.index_add_(0, torch.tensor([0, 0]), x[:2])
    return y


def changes_its_input(x):
    x[0] += 1
    return x.relu_() * 2


def changes_shape_in_place(x):
    y = x + 1
    other = y
    y.unsqueeze_(0).transpose_(1, 2)
    return other, y


def stores_in_the_type_of_the_target(x):
    y = torch.zeros_like(x, dtype=torch.int32)
    y[:] = x * 10
    y += torch.arange(4)
    return y


FUNCTIONS = [
    assigns_rows,
    writes_through_a_chain_of_views,
    writes_to_parts,
    keeps_copies_apart,
    writes_by_index_and_mask,
    changes_its_input,
    changes_shape_in_place,
    stores_in_the_type_of_the_target,
]


@pytest.mark.parametrize("route", ALL)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_aliasing(function, route):
    check(function if route == "script" else Function(function), route, randn((6, 4), (9, 4), (7, 4)))


def writes_through_an_earlier_view_in_a_loop(x):
    table = torch.zeros_like(x)
    column = table[:, 0]
    for i in range(1, x.size(0)):
        if x[i, 1] > 0:
            table[i] = table[i - 1] + x[i]
        column[i] += 1
    return table, column


def changes_the_items_of_a_list(x):
    y = x.clone()
    for row in y.unbind(0):
        row.sub_(row.mean())
    return y


@pytest.mark.parametrize("function", [writes_through_an_earlier_view_in_a_loop, changes_the_items_of_a_list])
def test_aliasing_in_loops(function):
    check(function, "script", randn((6, 4), (1, 2), (50, 3)))


def aliases_on_one_path(x):
    y = x + 1
    chosen = y if x.sum() > 0 else y * 2
    chosen.add_(1)
    return y


def test_an_alias_that_depends_on_data_is_refused():
    with pytest.raises(pliant.UnsupportedError, match="may share memory"):
        compiled(aliases_on_one_path, "script", [()], shapes={"x": (None,)})
