import numpy as np
import pytest
from harness import (
    assert_same,
    check,
    check_cases,
    check_node,
    check_refusal,
    floats,
    ints,
    normal,
    parse,
    reference,
    run_node,
    single_node,
)
from onnx import AttributeProto

SHAPES = [(3, 5, 2), (1, 1, 1), (0, 2, 3), (2, 17, 0)]


@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("Transpose", {}),
        ("Transpose", {"perm": [1, 2, 0]}),
        ("Flatten", {"axis": 0}),
        ("Flatten", {"axis": -1}),
        ("Shape", {"start": -9, "end": -1}),
        ("Shape", {"start": 2, "end": 1}),
        ("Size", {}),
        ("Squeeze", {}),
        ("Unsqueeze", {"opset": 11, "axes": [-1, 1]}),
        ("Trilu", {"upper": 0}),
    ],
)
def test_one_input(op_type, attributes):
    check_cases(op_type, [[normal(*shape)] for shape in SHAPES], **attributes)


@pytest.mark.parametrize(
    ("op_type", "cases"),
    [
        ("Reshape", [((2, 3, 4), [0, -1]), ((2, 3, 4), [-1, 0, 2, 2]), ((1, 1, 1), []), ((0, 3, 4), [-1, 6])]),
        ("Squeeze", [((1, 3, 1), [-1]), ((1, 0, 1), [2, 0]), ((1, 1, 1), [0, 1, 2])]),
        ("Unsqueeze", [((2, 3), [-1, 0]), ((0, 3), [1]), ((2, 1), [4, 2, 0])]),
        ("Expand", [((3, 1), [2, 1, 5]), ((3, 1), [0]), ((1, 4), []), ((0, 1), [1, 7])]),
        ("Tile", [((2, 3), [2, 3]), ((2, 3), [1, 0]), ((0, 1), [4, 19])]),
        ("CenterCropPad", [((5, 4), [2, 7]), ((1, 8), [4, 3]), ((3, 3), [3, 0])]),
    ],
)
def test_lists_of_any_value_and_length(op_type, cases):
    check_cases(op_type, [[normal(*shape), ints(*values)] for shape, values in cases], vary_lengths=True)


def test_reshape_may_take_zero_as_a_size():
    check_cases("Reshape", [[normal(2, 0), ints(0, 7)], [normal(2, 3), ints(-1, 2)]], allowzero=1)


@pytest.mark.parametrize("constant", [(), (1,)])
def test_reshape_infers_the_same_size_for_an_empty_batch(constant):
    """ONNX Runtime refuses this. The sizes are those that it gives for any other batch."""
    check_cases("Reshape", [[normal(2, 3, 4), ints(0, -1, 2)], [normal(4, 3, 4), ints(-1, 0, 2)]])
    assert run_node("Reshape", normal(0, 3, 4), ints(0, -1, 2), constant=constant)[0].shape == (0, 6, 2)
    assert run_node("Reshape", normal(4, 0, 4), ints(-1, 0, 2), constant=constant)[0].shape == (8, 0, 2)


def test_constant_of_shape():
    check_cases("ConstantOfShape", [[ints(2, 3)], [ints()], [ints(4, 0, 1)]], vary_lengths=True)


def test_no_axes_to_squeeze_mean_all():
    model, feed = single_node("Squeeze", [normal(1, 3, 1)], opset=11)
    model.graph.node[0].attribute.add(name="axes", type=AttributeProto.INTS)
    check(model, feed)
    check_cases("Squeeze", [[normal(1, 3, 1), ints()], [normal(2, 1, 1), ints()]])


def test_concat_with_empty_parts():
    sizes = [(2, 3, 0, 17), (2, 0, 0, 0), (0, 1, 2, 3)]
    check_cases("Concat", [[normal(rows, width) for width in widths] for rows, *widths in sizes], axis=-1)


def test_concat_passes_over_the_other_sizes_of_an_empty_part():
    check_cases("Concat", [[normal(2, 3)] * 3, [normal(2, 3), normal(0, 5), normal(1, 3)]], axis=0)
    check_node("Concat", normal(0, 0), normal(2, 3), axis=0, constant=[0])
    check_refusal("must agree on axis 1", "Concat", normal(2, 3), normal(1, 5), axis=0)
    check_refusal("must agree on axis 0", "Concat", normal(2, 3), normal(0, 5), axis=1)


def test_concat_takes_the_scan_of_a_loop_without_trips():
    """The width of such a scan is never found. Mask R-CNN has this, for a class without detections."""
    model = parse(
        """(int64 n, float[k] x, int64[?, ?] rest) => (y) {
        found = Loop(n, "") <body = b (int64 i, bool c) => (c, int64[?] row) {
            places = NonZero(x)
            row = Squeeze(places, zero)
        }>
        y = Concat<axis = 0>(found, rest)
    }""",
        zero=ints(0),
    )
    check(model, *({"n": np.array(n), "x": floats(1, 0, 1), "rest": np.ones((3, 2), np.int64)} for n in (0, 2)))


@pytest.mark.parametrize(
    ("op_type", "attributes"), [("DepthToSpace", {"mode": "CRD"}), ("DepthToSpace", {}), ("SpaceToDepth", {})]
)
def test_blocks(op_type, attributes):
    check_cases(op_type, [[normal(2, 8, 2, 6)], [normal(1, 4, 4, 2)], [normal(0, 4, 2, 2)]], blocksize=2, **attributes)


@pytest.mark.parametrize("dtype", [np.int64, np.int16, np.float32])
def test_range(dtype):
    bounds = [(2, 9, 3), (5, -6, -2), (3, 3, 1), (4, 0, 1)]
    check_cases("Range", [[dtype(number) for number in three] for three in bounds])


def test_a_range_that_ends_at_the_largest_integer():
    start, limit = np.int64(2**63 - 6), np.int64(2**63 - 1)
    assert_same(run_node("Range", start, limit, np.int64(2), constant=[1, 2]), [start + ints(0, 2, 4)])


def test_diagonals():
    check_cases("Trilu", [[normal(2, 3, 4), np.int64(k)] for k in (1, -2, 9, -(2**40))])
    check_cases("EyeLike", [[normal(3, 5)], [normal(4, 1)], [normal(0, 2)]], k=-1, dtype=7, oracle=reference)


@pytest.mark.parametrize(
    ("message", "op_type", "operand", "attributes"),
    [
        ("has 6 elements, not 8", "Reshape", ints(2, 4), {}),
        ("at most one size of -1", "Reshape", ints(-1, -1), {}),
        ("found -2", "Reshape", ints(-2, 3), {}),
        ("to be of type i64", "Reshape", floats(6), {}),
        ("size 1, found 3", "Squeeze", ints(1), {}),
        ("axis 0 twice", "Unsqueeze", ints(0, -4), {}),
        ("cannot broadcast", "Expand", ints(2, 2), {}),
        ("found -1", "Tile", ints(1, -1), {}),
        ("sizes 2 and 4", "Concat", normal(4, 3), {"axis": 1}),
        ("attribute axes is not supported", "Unsqueeze", ints(0), {"axes": [1]}),
    ],
)
def test_refusals(message, op_type, operand, attributes):
    check_refusal(message, op_type, normal(2, 3), operand, **attributes)
