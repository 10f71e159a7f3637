import itertools

import numpy as np
import pytest
from harness import (
    assert_same,
    check,
    check_cases,
    check_node,
    check_refusal,
    check_session,
    ints,
    load,
    normal,
    parse,
    reference,
    run_node,
    single_node,
)

MAX, MIN = 2**63 - 1, -(2**63)
BOUNDS = [MIN, MIN + 1, -(2**31), -6, -5, -1, 0, 2, 5, 2**31 - 1, 2**31, 2**48, MAX - 1, MAX]
STEPS = [MIN, -2, -1, 1, 3, MAX]


def sliced(x, start, end, step):
    """Python's rule, but that ONNX holds a backward start within the axis."""
    return x[max(start, -len(x)) : end : step]


def opened(end):
    """ONNX Runtime's reading of an end."""
    return None if end in (2**31 - 1, MAX) else end


@pytest.mark.parametrize("is_computed", [False, True])
def test_every_kind_of_bound_at_run_time(is_computed):
    """An end that the caller gives has the standard's meaning, and one that the model computes has ONNX Runtime's."""
    graph = f"""(float[n] x, int64[1] start, int64[1] end, int64[1] step) => (y) {{
        computed = Max(end, least)
        y = Slice(x, start, {"computed" if is_computed else "end"}, "", step)
    }}"""
    compiled = load(parse(graph, least=ints(MIN)))
    for x in (normal(0), normal(1), normal(5)):
        for start, end, step in itertools.product(BOUNDS, BOUNDS, STEPS):
            (y,) = compiled.run([x, ints(start), ints(end), ints(step)])
            expected = sliced(x, start, opened(end) if is_computed else end, step)
            assert y.tolist() == expected.tolist(), (len(x), start, end, step)


@pytest.mark.parametrize("bounds", [(MAX, MIN, -1), (-1, MIN + 1, -2), (MIN, MAX, MAX), (-2, MAX, 1), (3, MAX, -1)])
def test_constant_extremes(bounds):
    start, end, step = map(ints, bounds)
    compiled = load(single_node("Slice", [normal(5), start, end, None, step], constant=[1, 2, 4])[0])
    for x in (normal(0), normal(1), normal(19)):
        assert_same(compiled.run([x]), [sliced(x, bounds[0], opened(bounds[1]), bounds[2])])


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_the_largest_end_reverses_to_the_first_element(dtype):
    for end in {np.iinfo(dtype).max, 2**31 - 1, 2**31 - 2}:
        inputs = [normal(2, 5), *np.array([[-1], [end], [1], [-2]], dtype)]
        check_node("Slice", *inputs, constant=[1, 2, 3, 4])
        check_session("Slice", *inputs)


def test_an_end_that_is_a_default_is_the_exporters():
    graph = '(float[n] x, int64[1] end) => (y) { y = Slice(x, back, end, "", back) }'
    check(parse(graph, back=ints(-1), end=ints(MAX)), {"x": normal(4)})


def test_slice_axes_at_run_time():
    lists = [([1, -1], [3, -9], [0, -1], [1, -2]), ([2], [0], [1], [-1]), ([0, 0, 1], [9, 9, 9], [2, 1, 0], [2, 3, 1])]
    check_cases("Slice", [[normal(4, 5, 6), *map(np.int32, four)] for four in lists])


def test_split():
    sizes = [ints(2, 0, 3), ints(0, 0, 5), ints(1, 3, 1)]
    check_cases("Split", [[normal(2, 5), split] for split in sizes], axis=-1, outputs=3, vary_lengths=True)
    check_cases("Split", [[normal(n, 2)] for n in (7, 3, 9)], num_outputs=3, outputs=3)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad(mode):
    lists = [([1, 2, 2, 0], [0, -1]), ([0, 2], [1]), ([-1, 1, 1, -1], [1, 0])]
    cases = [[normal(4, 5), ints(*pads), np.float32(7), ints(*axes)] for pads, axes in lists]
    check_cases("Pad", cases, mode=mode, vary_lengths=True)
    check_cases("Pad", [[normal(2, 3), ints(5, 0, 1, 8)]], mode=mode, oracle=reference)


def test_pad_an_empty_tensor():
    assert_same(run_node("Pad", normal(0, 2), ints(1, 0, 1, 1), np.float32(3)), [np.full((2, 3), 3, np.float32)])


def test_refusals():
    x = normal(2, 3)
    check_refusal("step other than 0", "Slice", x, ints(0), ints(1), ints(0), ints(0))
    check_refusal("axis 2 is out of range", "Slice", x, ints(0), ints(1), ints(2))
    check_refusal("add up to 2, found 3", "Split", x, ints(1, 2), outputs=2)
    check_refusal("cannot pad an axis of size 2", "Pad", x, ints(-2, 0, -1, 0))
    check_refusal("keep an element", "Pad", normal(0), ints(1, 1), mode="edge")
    check_refusal("mode to be one of", "Pad", x, ints(0, 0, 0, 0), mode="mirror")
