import numpy as np
import pytest
from harness import check, check_cases, check_node, check_refusal, integers, ints, load, normal, parse, reference

KINDS = ["Sum", "Prod", "Min", "Max", "Mean", "SumSquare", "L1", "L2", "LogSum", "LogSumExp"]


@pytest.mark.parametrize("kind", KINDS)
def test_axes_at_run_time(kind):
    cases = [[abs(normal(3, 1, 9)), ints(*axes)] for axes in [(0, -1), (1, 0), (2, 1)]]
    check_cases(f"Reduce{kind}", cases, keepdims=KINDS.index(kind) % 2)


@pytest.mark.parametrize("kind", ["Sum", "Prod", "Max", "L2", "LogSumExp"])
def test_empty_axes_give_the_identity(kind):
    check_cases(f"Reduce{kind}", [[normal(2, 0), ints(1)], [normal(0, 3), ints(1)]])


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(("rows", "columns", "axis"), [(400_001, 3, 0), (100_003, 19, 0), (1, 6_000_007, 1)])
def test_a_long_sum_keeps_its_precision(rows, columns, axis, optimize):
    model = parse(
        f"(float[m, n] x) => (float[?] y) <int64[1] axis = {{{axis}}}> {{ y = ReduceSum<keepdims = 0>(x, axis) }}"
    )
    x = np.full((rows, columns), 0.1, np.float32)
    np.testing.assert_allclose(load(model, optimize=optimize).run([x])[0], x.sum(axis, np.float64), rtol=3e-5)


@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize("noop", [0, 1])
def test_axes_of_any_number(keepdims, noop):
    cases = [[normal(3, 5), ints(*axes)] for axes in [(), (-1,), (1, 0)]]
    check_cases("ReduceSumSquare", cases, vary_lengths=True, keepdims=keepdims, noop_with_empty_axes=noop)


@pytest.mark.parametrize("op_type", ["ArgMin", "ArgMax"])
@pytest.mark.parametrize("last", [0, 1])
def test_ties(op_type, last):
    check_cases(op_type, [[normal(3, n).round()] for n in (37, 1)], axis=-1, keepdims=0, select_last_index=last)


@pytest.mark.parametrize("op_type", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("opset", [11, 13])
def test_softmax_flattens_before_opset_13(op_type, opset):
    check_cases(op_type, [[normal(2, 3, 5) * 50], [normal(1, 1, 1)], [normal(0, 2, 2)]], axis=1, opset=opset)


@pytest.mark.parametrize("op_type", ["CumSum", "CumProd"])
@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 0), (1, 1)])
def test_running_totals(op_type, exclusive, reverse):
    cases = [[normal(3, 5), np.int64(axis)] for axis in (0, -1)]
    check_cases(op_type, cases, opset=26, exclusive=exclusive, reverse=reverse, oracle=reference)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_losses(reduction):
    cases = [[normal(n, 4, 3), integers(0, 4, n, 3), abs(normal(4))] for n in (5, 2)]
    check_cases("SoftmaxCrossEntropyLoss", cases, reduction=reduction, ignore_index=1)


def test_refusals():
    check_refusal("labels to be from 0 to 2, found -1", "SoftmaxCrossEntropyLoss", normal(2, 3), np.array([-1, 0]))
    check_refusal("axis -3 is out of range", "ReduceSum", normal(2, 3), ints(-3))
    check_refusal("at least one element", "ArgMax", normal(0, 3))
    check_refusal("attribute axes is not supported", "ReduceSum", normal(2, 3), ints(0), axes=[1])


def test_the_mean_of_no_elements():
    check_node("ReduceMean", normal(0, 3), ints(0), constant=[1])


def test_a_value_outlives_an_empty_reduction_that_uses_it():
    model = parse("""(float[n] terms, float[k] x) => (y) {
        least = ReduceMin<keepdims=0>(x)  shifted = Add(terms, least)  total = ReduceSum<keepdims=0>(shifted)
        y = Add(total, least)
    }""")
    fixed = parse("""(float[n] terms, float x) => (y) {
        twice = Add(x, x)  shifted = Add(terms, twice)  total = ReduceSum<keepdims=0>(shifted)  y = Add(total, x)
    }""")
    check(model, *({"terms": normal(n), "x": normal(3)} for n in (0, 4)))
    check(fixed, *({"terms": normal(n), "x": np.array(3, np.float32)} for n in (0, 4)))
