"""torch.linalg against PyTorch, at sizes that are known only at run time."""

import pytest
import torch
from routes import Function, assert_same, check, compiled
from torch import linalg

import pliant


def positive(x):
    return x @ x.mT + torch.eye(x.size(-1), dtype=x.dtype)


def systems(a, b):
    spd = positive(a)
    lower = linalg.cholesky(spd)
    return (
        linalg.solve(a, b),
        linalg.solve(a, b[0, :, 0]),
        linalg.solve(a[0], b),
        linalg.solve(a, b[:1].mT, left=False),
        *linalg.solve_ex(a, b),
        linalg.inv(a),
        linalg.cholesky(spd.tril()),
        *linalg.cholesky_ex(spd.triu(), upper=True),
        torch.cholesky_solve(b, lower[0]),
        torch.cholesky_solve(b, lower.mT, upper=True),
        torch.cholesky_inverse(lower),
        linalg.solve_triangular(spd, b, upper=True),
        linalg.solve_triangular(a / 9, b.mT, upper=False, left=False, unitriangular=True),
        *torch.triangular_solve(b, spd[0], transpose=True),
        linalg.det(a / 3),
        *linalg.slogdet(a),
        a.logdet(),
        *(linalg.matrix_power(a / 4, n) for n in (0, 5)),
        spd.matrix_power(-2),
        torch.cat([a / 9, 3 * (a - a.mT)]).matrix_exp(),
    )


def well_conditioned(batch, n, dtype):
    """Orthogonal matrices need pivoting as much as any."""
    return linalg.qr(torch.randn(batch, n, n, dtype=dtype)).Q.contiguous() * (1 + torch.rand(n, dtype=dtype))


@pytest.mark.filterwarnings("ignore:torch.triangular_solve is deprecated")
@pytest.mark.parametrize(
    ("route", "dtype", "tolerance"), [("export", torch.float32, 2e-5), ("trace", torch.float64, 1e-12)]
)
def test_systems(route, dtype, tolerance):
    sizes = [(2, 5, 3), (3, 2, 2), (2, 37, 21), (2, 150, 127)] + [(1, 1, 1), (2, 0, 2), (2, 4, 1)] * (route == "trace")
    cases = [(well_conditioned(b, n, dtype), torch.randn(b, n, k, dtype=dtype)) for b, n, k in sizes]
    check(Function(systems), route, cases, tolerance)


def decompositions(x):
    """Vectors have no fixed sign, so they are compared through what they give."""
    u, s, vh = linalg.svd(x, full_matrices=False)
    whole = linalg.svd(x)
    values, vectors = linalg.eigh((x @ x.mT - 2).triu(), UPLO="U")
    return (
        s,
        u * s[:, None] @ vh,
        u.mT @ u,
        whole.U @ whole.U.mT,
        whole.Vh @ whole.Vh.mT,
        values,
        vectors * values[:, None] @ vectors.mT,
        vectors.mT @ vectors,
        linalg.pinv(x, rtol=1e-9),
        linalg.matrix_rank(x),
        linalg.lstsq(x, x[..., :2] + 1, rcond=1e-9, driver="gelsd").solution,
        *(linalg.matrix_norm(x, order) for order in ("fro", "nuc", 1, -1, 2, -2, torch.inf, -torch.inf)),
        linalg.norm(x, 1, dim=(2, 0), keepdim=True),
        linalg.norm(x[0], torch.inf),
        torch.norm(x[0], "nuc"),
    )


def test_decompositions():
    shapes = [(2, 5, 3), (1, 3, 8), (3, 1, 1), (1, 20, 20)]
    cases = [torch.randn(shape, dtype=torch.float64) for shape in shapes]
    cases += [cases[0][..., :1] @ cases[0][:, :1], torch.zeros(1, 3, 2, dtype=torch.float64)]
    check(Function(decompositions), "trace", cases, 1e-11)


def test_qr_has_lapacks_signs():
    def factors(x):
        return *linalg.qr(x), *linalg.qr(x, mode="complete"), linalg.cond(x)

    check(Function(factors), "trace", [torch.randn(shape) for shape in [(2, 9, 3), (1, 3, 8), (3, 1, 1)]], 2e-5)


def test_an_exponent_may_be_known_only_at_run_time():
    def power(x: torch.Tensor, n: int):
        return linalg.matrix_power(x, n)

    check(power, "script", [(well_conditioned(2, 3, torch.float32), n) for n in (3, 0, -2)])


SINGULAR = torch.tensor([[[2.0, 1], [1, 2]], [[1, 2], [2, 4]], [[0, 0], [0, 1]]])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: linalg.solve(x, x), "singular: its pivot 2 is zero"),
        (lambda x: linalg.inv_ex(x, check_errors=True)[0], "singular"),
        (lambda x: linalg.cholesky(x), "not positive definite: its leading minor of order 2"),
        (lambda x: linalg.svdvals(1 / x), "finite numbers"),
    ],
)
def test_a_matrix_that_pytorch_refuses_fails_the_run(function, message):
    model = compiled(Function(function), "trace", [SINGULAR[:1]])
    with pytest.raises(pliant.RunError, match=message):
        model.run([SINGULAR])


def test_failures_may_be_results():
    def reports(x):
        return linalg.inv_ex(x).info, linalg.cholesky_ex(x).info, linalg.det(x), *linalg.slogdet(x)

    check(Function(reports), "trace", [SINGULAR])


def test_a_decomposed_program_checks_its_own_failures(tmp_path):
    def solved(x):
        return linalg.solve(x, x + 1), linalg.cholesky(x), linalg.det(x), linalg.slogdet(x)[1], linalg.eigvalsh(x)

    good = positive(torch.randn(3, 2, 2))
    torch.export.save(torch.export.export(Function(solved), (good,)).run_decompositions(), tmp_path / "model.pt2")
    model = pliant.load(tmp_path / "model.pt2")
    assert_same(model.run([good]), solved(good))
    with pytest.raises(pliant.RunError, match="singular"):
        model.run([SINGULAR])
