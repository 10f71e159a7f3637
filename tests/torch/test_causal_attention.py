"""PyTorch's spellings of causal attention skip the keys that no query sees."""

import pytest
import torch
from routes import Function, assert_same, compiled, feed, randn
from torch.nn import functional


def by_hand(q, k, v):
    future = torch.ones(q.size(2), k.size(2), dtype=torch.bool).triu(1)
    scores = q @ k.repeat_interleave(2, 1).mT * 0.3
    return scores.masked_fill(future, -torch.inf).softmax(-1) @ v.repeat_interleave(2, 1)


def fused(q, k, v):
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)


@pytest.mark.parametrize("route", ["export", "trace"])
@pytest.mark.parametrize("attend", [by_hand, fused])
def test_values_in_the_future_are_not_read(attend, route):
    cases = [tuple(randn((b, 4, m, 16), (b, 2, n, 16), (b, 2, n, 16))) for b, m, n in [(2, 5, 7), (3, 30, 200)]]
    model = compiled(Function(attend), route, cases)
    for q, k, v in cases:
        expected = attend(q, k, v)
        v[:, :, 64:] = torch.nan  # Even a weight of 0 would carry it to the result.
        assert_same(model.run(feed((q, k, v))), expected)
