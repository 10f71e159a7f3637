import numpy as np
import pytest
from harness import assert_same, check_cases, check_refusal, floats, integers, ints, normal, run_node


@pytest.mark.parametrize("axis", [0, -1])
def test_gather(axis):
    shapes = [(2, 3), (1, 1), (0, 4)]
    check_cases("Gather", [[normal(5, 5), integers(-5, 5, *shape)] for shape in shapes], axis=axis)
    check_cases("Gather", [[normal(5, 5), np.int32(index)] for index in (-1, 2)], axis=axis)
    check_cases("GatherElements", [[normal(5, 5), integers(-5, 5, *shape)] for shape in shapes], axis=axis)


def test_gather_nd_with_tuples_of_any_length():
    check_cases("GatherND", [[normal(2, 3, 4), integers(-3, 3, 2, 5, length)] for length in (1, 2)], batch_dims=1)


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "min", "max"])
def test_scatters_apply_repeated_indices_in_order(reduction):
    x, counts = normal(4, 3), (9, 1, 0)
    elements = [[x, integers(-4, 4, n, 2), normal(n, 2)] for n in counts]
    check_cases("ScatterElements", elements, reduction=reduction)
    check_cases("ScatterND", [[x, integers(-4, 4, n, 1), normal(n, 3)] for n in counts], reduction=reduction)


def test_one_hot_counts_from_the_end_since_opset_11():
    inputs = [ints(1, -1, 3, -4), np.int64(3), floats(0, 1)]
    assert_same(run_node("OneHot", *inputs, opset=11), [floats([0, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0])])
    assert_same(run_node("OneHot", *inputs, opset=9), [floats([0, 1, 0], [0, 0, 0], [0, 0, 0], [0, 0, 0])])


def test_sizes_that_depend_on_the_data():
    cases = [[integers(0, high, n, 3, dtype=np.float32)] for n, high in [(7, 2), (2, 1), (1, 3)]]
    check_cases("NonZero", [*cases, [normal(0, 3)]])
    check_cases("Unique", cases, outputs=4, sorted=0)
    check_cases("Unique", cases, outputs=4, axis=0)
    check_cases("Compress", [[normal(2, 9), normal(n) > 0] for n in (9, 4, 0)], axis=1)


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_keeps_ties_in_order(largest):
    check_cases("TopK", [[normal(19, 3).round(), ints(k)] for k in (4, 0, 19)], outputs=2, axis=0, largest=largest)


def test_reverse_sequence():
    check_cases("ReverseSequence", [[normal(4, 3, 2), ints(4, 0, 2)], [normal(1, 3, 5), ints(1, 1, 0)]])


@pytest.mark.parametrize("centred", [0, 1])
def test_non_max_suppression(centred):
    sizes = [(17, 2**62), (17, 2), (0, 3)]
    cases = [[abs(normal(2, n, 4)), normal(2, 3, n), ints(most), floats(0.2), floats(-0.5)] for n, most in sizes]
    check_cases("NonMaxSuppression", cases, center_point_box=centred)


def test_refusals():
    x = normal(2, 3)
    check_refusal("index 2 is out of range", "Gather", x, ints(0, 2))
    check_refusal("index -3 is out of range", "Gather", x, np.int64(-3))
    check_refusal("index 3 is out of range", "ScatterND", x, ints([0, 3]), floats(1))
    check_refusal("at most 3, found 4", "GatherElements", x, ints([0, 0, 0, 0]))
    check_refusal("k from 0 to 3, found 4", "TopK", x, ints(4), outputs=2)
