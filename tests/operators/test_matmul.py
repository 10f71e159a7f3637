import numpy as np
import pytest
from harness import assert_same, check_cases, check_refusal, normal, run_node


@pytest.mark.parametrize(
    "pairs",
    [
        [((7, 19), (19, 33)), ((1, 1), (1, 1)), ((3, 0), (0, 2)), ((0, 4), (4, 2))],
        [((2, 1, 3, 4), (5, 4, 2)), ((1, 3, 1, 4), (1, 4, 17))],
        [((4,), (2, 4, 3)), ((1,), (1, 1, 1))],
        [((2, 3, 4), (4,))],
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_matmul(pairs, dtype):
    check_cases("MatMul", [[(normal(*shape) * 2).astype(dtype) for shape in pair] for pair in pairs], vary_lengths=True)


@pytest.mark.parametrize("attributes", [{}, {"transA": 1, "alpha": 0.5}, {"transB": 1, "beta": -2.0}])
def test_gemm(attributes):
    check_cases("Gemm", [[normal(5, 5), normal(5, 5, seed=1), normal(*c)] for c in [(5, 1), (1, 5)]], **attributes)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bij,bjk->bki", [(2, 3, 4), (2, 4, 5)]),
        ("...j,...j", [(2, 1, 4), (1, 3, 4)]),
        ("iij,jB", [(3, 3, 2), (2, 5)]),
        ("i,j,i->j", [(3,), (4,), (3,)]),
    ],
)
def test_einsum(equation, shapes):
    operands = [normal(*shape) for shape in shapes]
    assert_same(run_node("Einsum", *operands, equation=equation), [np.einsum(equation, *operands)])


def test_determinant():
    check_cases("Det", [[normal(2, n, n)] for n in (4, 1)])


def test_refusals():
    check_refusal("inner sizes are 3 and 2", "MatMul", normal(2, 3), normal(2, 3))
    check_refusal("a term for each of 1 inputs", "Einsum", normal(2), equation="i,i")
    check_refusal("square matrices", "Det", normal(2, 3))
