"""Regions of torch.autocast have PyTorch's types, and its rounding."""

import numpy as np
import pytest
import torch
from routes import Function, check, compiled
from torch import nn
from torch.nn import functional


class Regions(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 8)
        for parameter in self.parameters():
            parameter.data = torch.randint(-30, 30, parameter.shape) / 16

    def forward(self, x):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            coarse = self.linear(x)
            scaled = coarse * 0.3
            with torch.autocast("cpu", dtype=torch.bfloat16, enabled=False):
                inner = self.linear(x)
            with torch.autocast("cpu", dtype=torch.float16):
                half = x @ x.t()
            joined = torch.cat([coarse, x])
            loss = functional.mse_loss(coarse, scaled)
            wide = x.double() @ x.double().t()
        return coarse.float(), scaled.float(), inner, half.float(), joined, loss, wide, self.linear(x)


def sums_are_exact(rows):
    """So every order of summation rounds to the same halves."""
    return torch.randint(-1000, 1000, (rows, 8)) / 64


@pytest.mark.parametrize("route", ["export", "script"])
def test_regions(route):
    check(Regions(), route, [sums_are_exact(rows) for rows in (3, 10)])


def test_each_operator_has_pytorchs_type():
    def operators(x):
        with torch.autocast("cpu", dtype=torch.float16):
            low = functional.conv1d(x[None], x[:2, :, None].mT.expand(2, 3, 8)[:, :, :2])[0]
            return (
                low,
                torch.einsum("ij,kj->ik", x, x),
                torch.einsum("ij,ij->ij", x, x),
                torch.addmm(x[:, :3], x, x.t()),
                functional.scaled_dot_product_attention(x[None], x[None], x[None]),
                functional.layer_norm(low, [7], x[0, :7]),
                functional.pad(low, (1, 1), "reflect"),
                low.softmax(1),
                low.prod(0),
                torch.linalg.inv(low[:, :2] + 9 * torch.eye(2).half()),
            )

    x = torch.rand(3, 8)
    for found, expected in zip(compiled(Function(operators), "export", [x]).run([x]), operators(x), strict=True):
        np.testing.assert_allclose(found, expected.numpy(), rtol=1e-2, atol=1e-2, strict=True)
