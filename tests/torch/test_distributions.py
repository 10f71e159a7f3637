"""torch.distributions: densities against PyTorch's, and draws against a sample of PyTorch's."""

import os

import numpy as np
import pytest
import torch
from routes import Function, check, compiled
from torch import distributions as d

import pliant

COUNT = 20_000


def distributions(x):
    """`x` has three elements between 0 and 1."""
    return [
        d.Normal(x, 2 * x),
        d.LogNormal(x, x),
        d.Uniform(-x, x),
        d.Bernoulli(x),
        d.Categorical(x),
        d.OneHotCategorical(logits=x),
        d.Multinomial(7, x),
        d.Exponential(x),
        d.Laplace(x, x),
        d.Cauchy(x, x),
        d.Gumbel(x, x),
        d.Gamma(4 * x, x),
        d.Beta(3 * x, 2 - x),
        d.Dirichlet(3 * x),
        d.Chi2(5 * x),
        d.StudentT(5 * x),
        d.Poisson(300 * x**4),
        d.Binomial((300 * x**2).round(), x),
        d.NegativeBinomial(9 * x, x),
        d.Geometric(x),
        d.MultivariateNormal(x, x.diag() + 0.3),
        d.MixtureSameFamily(d.Categorical(x), d.Normal(9 * x, x)),
        d.Independent(d.Normal(x, x), 1),
    ]


X = torch.tensor([0.2, 0.5, 0.9])


def assert_alike(found, expected, name):
    """Kolmogorov and Smirnov's test, which equal distributions fail less than once in 10^13 times."""
    assert (found.dtype, found.shape) == (expected.numpy().dtype, expected.shape), name
    for ours, theirs in zip(found.reshape(COUNT, -1).T, expected.reshape(COUNT, -1).T.numpy(), strict=True):
        points = np.concatenate([ours, theirs])
        below = [np.searchsorted(np.sort(sample), points, "right") / COUNT for sample in (ours, theirs)]
        assert abs(below[0] - below[1]).max() < 0.04, name


def check_draws(draw, route):
    found = compiled(Function(draw), route, [X]).run([X])
    for position, (ours, theirs) in enumerate(zip(found, draw(X), strict=True)):
        assert_alike(ours, theirs, f"output {position}")


def test_samples(monkeypatch):
    # A trace cannot be saved with the autograd function that wraps this operator.
    monkeypatch.setattr(d.dirichlet._Dirichlet, "apply", torch._sample_dirichlet)
    check_draws(lambda x: tuple(each.sample((COUNT,)) for each in distributions(x)), "trace")


def test_draws_of_tensors():
    def draw(x):
        def blank(dtype=torch.float32):
            return x.new_empty(COUNT, 3, dtype=dtype)

        return (
            blank().uniform_(-1, to=3),
            blank().geometric_(0.3),
            blank().log_normal_(0.5, 0.25),
            blank().bernoulli_(x),
            blank().random_(),
            blank(torch.uint8).random_(),
            blank(torch.int64).random_() % 4,
            blank(torch.int32).random_(7),
            torch.randint_like(blank(), 5),
            torch.randint(low=2, high=6, size=(COUNT,)),
            torch.normal(2.0, 3.0, (COUNT,)),
            torch.randperm(COUNT).diff(prepend=torch.zeros(1, dtype=torch.int64)),
            torch.poisson(blank(torch.float64).fill_(1e9)),
            torch.binomial(blank(torch.float64).fill_(1e6), x.double().expand(COUNT, 3)),
            d.MultivariateNormal(x, x.diag() + 0.3, validate_args=False).rsample((COUNT,)).sum(1),
        )

    check_draws(draw, "export")


def test_the_tests_that_validation_makes():
    def tests(x):
        return torch._is_all_true(x > 0), torch._is_any_true(x < 0)

    check(Function(tests), "trace", [X, X - 0.3])


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_the_child_of_a_fork_draws_other_numbers():
    model = compiled(Function(lambda x: torch.rand_like(x.double())), "trace", [X], threads=1)
    model.run([X])
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writer, model.run([X.numpy()])[0].tobytes())
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        theirs = np.frombuffer(pipe.read())
    os.waitpid(child, 0)
    assert len(theirs) == 3 and (theirs != model.run([X])[0]).all()


def test_densities_and_entropies():
    values = [each.sample((4,)) for each in distributions(X)]
    without_entropy = d.NegativeBinomial | d.MixtureSameFamily | d.Poisson | d.Binomial | d.Multinomial

    def measures(x):
        found = [each.log_prob(value) for each, value in zip(distributions(x), values, strict=True)]
        return *found, *(each.entropy() for each in distributions(x) if not isinstance(each, without_entropy))

    check(Function(measures), "trace", [X, X + 0.01], 2e-4)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 2e-6), (torch.float64, 1e-12)])
def test_special_functions(dtype, error):
    def functions(x):
        special = torch.special
        return x.lgamma(), x.digamma(), x.erfinv(), special.ndtri(x), special.log_ndtr(x), special.entr(x)

    sizes = torch.cat([torch.logspace(-30, 18, 200), torch.linspace(0.13, 40.1, 300), 1 - torch.logspace(-7, -1, 30)])
    x = torch.cat([sizes, -sizes[:130], -sizes[200:500], torch.tensor([0, 1, 2, -1, torch.inf, torch.nan])]).to(dtype)
    found = compiled(Function(functions), "trace", [x]).run([x])
    for position, (ours, exact) in enumerate(zip(found, functions(x.double()), strict=True)):
        # The first two have zeros, beside which only the absolute error is small.
        least = error if position < 2 else torch.finfo(dtype).tiny
        np.testing.assert_allclose(ours, exact.to(dtype), rtol=error, atol=least, err_msg=f"output {position}")


@pytest.mark.parametrize(
    ("function", "message"),
    [(torch.poisson, "rate of at least 0"), (torch.bernoulli, "from 0 to 1"), (torch.normal, "deviation")],
)
def test_a_parameter_out_of_range_fails_the_run(function, message):
    model = compiled(Function(lambda x: function(*[x] * (2 if function is torch.normal else 1))), "trace", [X])
    with pytest.raises(pliant.RunError, match=message):
        model.run([-X])
