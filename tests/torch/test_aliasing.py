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
    return x.relu_() * 2, x.t()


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


def writes_to_a_contiguous_copy(x):
    y = x.t().contiguous()
    y[0] = 0
    return x, y


def writes_to_the_source_of_copies(x):
    y = x + 1
    copies = y.t().contiguous(), y.t().reshape(-1), y[:, 1:].flatten(), y[::2].reshape(-1), y[:, 0].ravel()
    y.mul_(2)
    return y, copies


def writes_to_a_copy_of_a_copy(x):
    y = x + 1
    first = y[:, :2].flatten()
    second = first[::2].contiguous()
    sibling = y.t().contiguous()
    second.neg_()
    return y, first, second, sibling


def reshapes_without_merging(x):
    y = x * 2
    y[:, ::2].t().reshape(-1, 1, x.size(0)).add_(1)
    return y


def results_follow_their_operands(x):
    y = (x.t() + 1).relu()
    z = y.double()
    y.t().contiguous().add_(1)
    z.contiguous().add_(1)
    return y, z


def changes_memory_format(x):
    y = x.repeat(2, 3, 1, 1)
    last = y.to(memory_format=torch.channels_last)
    last.contiguous(memory_format=torch.channels_last).add_(1)
    last.permute(0, 2, 3, 1).flatten().mul_(3)
    last.flatten(1).neg_()
    y.transpose(0, 1)[0].to(memory_format=torch.contiguous_format).sub_(5)
    return y, last


VIEW_OR_COPY = [
    writes_to_a_contiguous_copy,
    writes_to_the_source_of_copies,
    writes_to_a_copy_of_a_copy,
    reshapes_without_merging,
    results_follow_their_operands,
    changes_memory_format,
]


@pytest.mark.parametrize("function", VIEW_OR_COPY)
def test_sizes_decide_between_a_view_and_a_copy(function):
    check(function, "script", randn((3, 4), (1, 4), (5, 1), (1, 1), (2, 2), (7, 3)))


@pytest.mark.parametrize("route", ["export", "trace"])
def test_a_view_or_a_copy_by_the_other_routes(route):
    check(Function(writes_to_a_contiguous_copy), route, randn((3, 4), (7, 2)))


def writes_to_a_copy_in_a_loop(x):
    y = x + 1
    rows = y.t().contiguous()
    for i in range(rows.size(0)):
        rows[i] += y.sum()
        if rows[i, 0] > 0:
            y[0] -= 1
    return y, rows


def asks_if_contiguous(x):
    for _ in range(x.size(0)):
        x = x + 1
    images = x.repeat(2, 2, 1, 1).permute(0, 3, 1, 2)
    views = [x, x.t(), x[:, 1:], x[1:], x[::2], x[:, :1], x[:1].expand(3, -1), x.diagonal(), x.t().reshape(-1), images]
    return [int(view.is_contiguous()) for view in views], images.is_contiguous(memory_format=torch.channels_last)


def test_strides_outlast_branches_and_loops():
    cases = randn((3, 4), (1, 4), (5, 1), (2, 2))
    check(writes_to_a_copy_in_a_loop, "script", cases)
    model = compiled(asks_if_contiguous, "script", cases)
    for x in cases:
        assert [answer.tolist() for answer in model.run([x])] == list(asks_if_contiguous(x))


def fills_its_cache(x, cache):
    cache[0] = x
    return cache.sum(0)


@pytest.mark.parametrize("route", ALL)
def test_a_write_to_an_input_that_is_not_returned_is_refused(route):
    module = fills_its_cache if route == "script" else Function(fills_its_cache)
    with pytest.raises(pliant.UnsupportedError, match=r'writes to its input "\w+"'):
        compiled(module, route, [tuple(randn(3, (2, 3)))]).run(randn(3, (2, 3)))


def clears_a_column(x):
    y = x.t().contiguous()
    y[0] = 0
    return y


def scales_after_a_loop(x):
    for _ in range(x.size(1) - 1):
        x = x.tanh()
    return x.mul_(2)


@pytest.mark.parametrize("function", [clears_a_column, scales_after_a_loop])
def test_only_the_runs_that_would_lose_a_write_fail(function):
    model = check(function, "script", randn((3, 4), (2, 2)))
    with pytest.raises(pliant.RunError, match="only reads"):
        model.run(randn((3, 1)))


def changes_an_item(items: list[torch.Tensor]):
    return items[0].add_(1).sum()


def test_a_write_to_an_item_of_an_input_is_refused():
    with pytest.raises(pliant.UnsupportedError, match="only reads"):
        compiled(changes_an_item, "script", [()], shapes={"items": (3,)})


def aliases_on_one_path(x):
    y = x + 1
    chosen = y if x.sum() > 0 else y * 2
    chosen.add_(1)
    return y


def test_an_alias_that_depends_on_data_is_refused():
    with pytest.raises(pliant.UnsupportedError, match="may share memory"):
        compiled(aliases_on_one_path, "script", [()], shapes={"x": (None,)})
