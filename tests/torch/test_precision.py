"""Functions keep their relative accuracy in the tails, sums theirs at any length, and halves are only storage."""

import math

import numpy as np
import pytest
import torch
from routes import Function, compiled
from torch.nn import functional

NAMES = "exp expm1 exp2 log log1p log2 log10 sqrt rsqrt reciprocal sigmoid tanh erf erfc sin cos tan asin acos atan"
FUNCTIONS = [getattr(torch, name) for name in f"{NAMES} sinh cosh asinh acosh atanh".split()]
FUNCTIONS += [functional.logsigmoid, functional.softplus, functional.silu, functional.mish, functional.elu]
FUNCTIONS += [functional.selu, functional.celu, functional.softsign, torch.special.erfc, torch.special.expit]
FUNCTIONS += [
    lambda x: torch.logaddexp(x, -x.abs() - 20),
    lambda x: torch.hypot(x, x / 3),
    lambda x: torch.atan2(x, x * x),
]


def run(function, *inputs):
    return compiled(Function(function), "trace", [inputs]).run(inputs)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 2e-6), (torch.float64, 1e-14)])
def test_functions_are_accurate_at_every_magnitude(dtype, error):
    sizes = torch.cat([torch.logspace(-18, 18, 400), torch.linspace(0.1, 27, 300), 1 + torch.logspace(-7, -1, 30)])
    x = torch.cat([sizes, -sizes, 2 - sizes[-30:]]).to(dtype)
    results = run(lambda x: tuple(function(x) for function in FUNCTIONS), x)
    for number, (function, found) in enumerate(zip(FUNCTIONS, results, strict=True)):
        expected, name = function(x.double()).to(dtype), f"{number}: {function.__name__}"
        np.testing.assert_allclose(found, expected, rtol=error, atol=100 * torch.finfo(dtype).tiny, err_msg=name)


def test_the_logarithm_of_a_power_is_whole():
    twos, tens = (
        torch.tensor([float(base**n) for n in range(count)], dtype=torch.float64) for base, count in [(2, 99), (10, 22)]
    )
    assert [found.tolist() for found in run(lambda a, b: (a.log2(), b.log10()), twos, tens)] == [
        [*range(99)],
        [*range(22)],
    ]


def test_long_sums_and_scans_are_as_accurate_as_in_pytorch():
    def totals(x):
        return x.cumsum(1), x.sum(), x.sum(1), x.t().contiguous().mean(0), x.var(1), x.logsumexp(1), x.norm(dim=1)

    x = 2 * math.pi / 48000 * (220 + torch.rand(2, 400_000))
    for found, exact, eager in zip(run(totals, x), totals(x.double()), totals(x), strict=True):
        allowed = max(4 * ((eager - exact) / exact).abs().max().item(), 5e-7)
        np.testing.assert_allclose(found, exact, rtol=allowed)


def test_a_half_may_overflow_between_operators_but_not_in_a_conversion():
    def norms(x):
        squares = x.pow(2).t().reshape(-1)
        return x / squares.mean().sqrt(), (x @ x.t()).softmax(-1), squares.float().half().sqrt()

    x = (torch.randn(3, 8) * 800).half()
    normalized, weights, rounded = run(norms, x)
    np.testing.assert_allclose(normalized, norms(x.float())[0], rtol=1e-3)
    np.testing.assert_allclose(weights, norms(x.float())[1], atol=1e-3)
    np.testing.assert_allclose(rounded, norms(x)[2], rtol=1e-3)
    assert np.isinf(rounded).any()
