"""Arguments that are usually constants, given as values that are known only at run time."""

import math

import pytest
import torch
import torch.nn.functional as F
from routes import Function, check, compiled

import pliant


def tensors_of_mixed_numbers(x):
    angle = x.sum().item()
    c, s = math.cos(angle), math.sin(angle)
    return (
        torch.tensor([angle, 0, True]),
        torch.tensor([[c, -s, 0], [s, c, 0], [0, 0, 1]]),
        torch.tensor([len(x), angle > 0]),
        torch.tensor([angle, len(x) + 2**60 + 1], dtype=torch.int64) - 2**60 * torch.arange(2),
        torch.tensor([x[0, 0], 1, 0.5]),
    )


def stacks_of_lists(x):
    numbers, rows, blocks, ragged, mixed = [], [], [], [], [x[:2]]
    for i in range(len(x)):
        numbers.append(x[i, 0])
        rows.append(x[i] * i)
        mixed.append(x[i])
        blocks.append(x[:2] + i)
        ragged.append(x[: i + 1, 0])
    stackers = torch.vstack, torch.hstack, torch.dstack, torch.column_stack
    stacks = [stack(parts) for stack in stackers for parts in (numbers, rows, blocks)]
    return *stacks, torch.hstack(ragged), torch.vstack(mixed), torch.nn.utils.rnn.pad_sequence(ragged)


def pooling(x):
    image, kernel = x[None, None], (x.size(0) // 2, x.size(1) // 2)
    return (
        F.avg_pool2d(image, image.shape[2:]),
        F.max_pool1d(x, x.size(-1)),
        F.max_pool2d(image, kernel),
        *F.max_pool2d(image, 2, kernel, padding=1, dilation=2, ceil_mode=True, return_indices=True),
        F.avg_pool1d(x, kernel[1]),
        F.avg_pool2d(image, kernel, padding=1, ceil_mode=True),
        F.avg_pool2d(image, kernel, padding=1, ceil_mode=True, count_include_pad=False),
        F.avg_pool2d(image, 3, ceil_mode=True, divisor_override=2),
    )


def cross_entropy(x):
    labels, weight, smoothing = torch.arange(len(x)) % 3, x[0].abs(), x[0, 0].sigmoid().item()
    losses = [
        F.cross_entropy(x, target, weight, reduction=reduction, label_smoothing=smoothing, **options)
        for target, options in [(labels, {"ignore_index": len(x) % 3}), (x.flip(0).softmax(1), {})]
        for reduction in ("none", "mean", "sum")
    ]
    return (
        *losses,
        F.cross_entropy(x, labels, label_smoothing=0.1),
        F.cross_entropy(x[0], labels[1], reduction="none", label_smoothing=0.1),
        F.cross_entropy(x[0], x[1].softmax(0), reduction="none"),
        F.nll_loss(x, labels, ignore_index=len(x) % 3),
    )


def activations(x):
    t = x[0, 0].sigmoid().item()
    return (
        *(function(x, t) for function in (F.elu, F.celu, F.softplus, F.softshrink, F.hardshrink)),
        F.softplus(x, 2, t),
        x.sigmoid().logit(t / 2),
        F.scaled_dot_product_attention(x[None], x[None], x[None], scale=t),
        (x * 30).round(decimals=len(x) % 3 - 1),
        torch.tensor([round(len(x) * 25, -1), round(-len(x) * 25, -2), round(len(x), 1)]),
    )


def norms(x):
    t = x[0, 0].sigmoid().item()
    return (
        F.layer_norm(x, x.shape[1:], x[0], x[1], t),
        F.rms_norm(x, x.shape[1:], eps=t),
        F.batch_norm(x, x[0], x[1].abs(), eps=t),
        F.instance_norm(x[None], eps=t),
        F.group_norm(x[None, :4], 2, x[0, :4], x[1, :4], t),
        F.group_norm(x[None], len(x)),
        F.cosine_similarity(x, x + 1, eps=t * 4),
        F.pairwise_distance(x, -x, t + 1, t),
        torch.linalg.vector_norm(x, len(x) % 3, 1),
        torch.linalg.vector_norm(x, (t - 0.5) * math.inf, 1),
    )


def margins(x):
    t, y = x[0, 0].sigmoid().item(), x.flip(0)
    return (
        F.huber_loss(x, y, delta=t),
        F.smooth_l1_loss(x, y, beta=t),
        F.margin_ranking_loss(x, y, x.sign(), t),
        F.hinge_embedding_loss(x, y.sign(), t),
        F.cosine_embedding_loss(x, y, x[:, 0].sign(), t),
        F.triplet_margin_loss(x, y, -x, t),
        F.poisson_nll_loss(x.abs(), y.abs(), log_input=False, eps=t),
    )


EXPERTS = torch.linspace(-1, 1, 3 * 8 * 4).view(3, 8, 4)


def slopes(x):
    coordinates = (x[0].abs() + 1).cumsum(0)
    return (
        *torch.gradient(x, spacing=[2.0, 1 / len(x)], edge_order=2),
        *(torch.gradient(x, spacing=[coordinates], dim=[1], edge_order=order)[0] for order in (1, 2)),
    )


def experts(x):
    choices = (x[:, 0] > 0) * 2.0
    offsets = torch.histc(choices, 3, 0, 2).cumsum(0, dtype=torch.int32)
    return F.grouped_mm(x[:, :4].contiguous(), EXPERTS.mT, offs=offsets)


@pytest.mark.parametrize(
    "function",
    [tensors_of_mixed_numbers, stacks_of_lists, pooling, cross_entropy, activations, norms, margins, slopes, experts],
)
def test_from_python(function):
    check(Function(function), "python", [torch.randn(shape) for shape in [(6, 5), (4, 9), (11, 7)]], 2e-5)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: F.max_pool1d(x[None], 2, len(x) - 3), "stride of at least 1, found 0"),
        (lambda x: F.avg_pool1d(x[None], 7 - len(x)), "at least one window"),
        (lambda x: F.cross_entropy(x, x, label_smoothing=4 / len(x)), "at most 1"),
    ],
)
def test_what_pytorch_refuses_fails_the_run(function, message):
    model = compiled(Function(function), "python", [torch.ones(5), torch.ones(6)])
    with pytest.raises(pliant.RunError, match=message):
        model.run([torch.ones(3)])
