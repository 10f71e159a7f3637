import numpy as np
import pytest
from harness import assert_same, check_cases, check_node, check_refusal, floats, ints, normal, reference, run_node
from onnx import TensorProto, helper

PAIRS = [((3, 17), (3, 17)), ((3, 1), (1, 17)), ((1, 1), (2, 3)), ((0, 1), (1, 5))]


@pytest.mark.parametrize("op_type", ["Sub", "Div", "Max", "Mean", "Less", "GreaterOrEqual"])
def test_any_symbolic_size_may_broadcast(op_type):
    check_cases(op_type, [[normal(*a), normal(*b, seed=1)] for a, b in PAIRS])


def test_where_broadcasts_all_three():
    check_cases("Where", [[normal(*a) > 0, normal(*b), normal(1)] for a, b in PAIRS])


@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("LeakyRelu", {"alpha": 0.3}),
        ("Elu", {"alpha": 0.3}),
        ("Celu", {"alpha": 2.0}),
        ("Selu", {"alpha": 2.0, "gamma": 0.5}),
        ("HardSigmoid", {"alpha": 0.4, "beta": 0.1}),
        ("ThresholdedRelu", {"alpha": 0.3}),
        ("Shrink", {"lambd": 0.2, "bias": 1.5}),
        ("Gelu", {"approximate": "tanh"}),
        ("Clip", {"opset": 10, "min": -0.5}),
        ("Softplus", {}),
        ("Mish", {}),
    ],
)
def test_activations(op_type, attributes):
    check_cases(op_type, [[normal(19) * 2], [floats(-100, 100)], [normal(0)]], **attributes)


def test_clip_bounds_at_run_time_may_cross():
    check_cases("Clip", [[normal(9), np.float32(low), np.float32(0.5)] for low in (-0.5, 1)])
    check_cases("Clip", [[ints(-5, 7), None, np.int64(3)]])


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
@pytest.mark.parametrize(("op_type", "attributes"), [("Div", {}), ("Mod", {}), ("Mod", {"fmod": 1})])
def test_signs_in_integer_division(op_type, attributes, dtype):
    check_cases(op_type, [[np.array([7, -7, 7, -7, 0], dtype), np.array([2, 2, -2, -2, 3], dtype)]], **attributes)


def test_a_large_odd_exponent_keeps_the_sign():
    check_cases("Pow", [[floats(-1, -1, -2, 1, -0.5), ints(2**24 + 1, 2**24 + 2, 3, 2**24 + 1, -(2**24) - 1)]])


def test_integer_powers_are_exact():
    assert_same(run_node("Pow", ints(3, -1, 2, 0), ints(39, 101, -1, 0)), [ints(3**39, -1, 0, 1)])


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integer_powers_wrap(dtype):
    largest = np.iinfo(dtype).max
    bases, exponents = np.meshgrid(
        np.array([0, 1, -1, 2, -2, 3, -7, 12, largest], dtype),
        np.array([0, 30, 31, 32, 33, 62, 63, 64, 65, 1000, largest // 2 + 1, largest - 1, largest], dtype),
    )
    assert_same(run_node("Pow", bases, exponents), [bases**exponents])


@pytest.mark.parametrize("name", ["FLOAT16", "BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E5M2FNUZ", "FLOAT4E2M1", "INT4"])
def test_narrow_types_are_cast_and_moved(name):
    number = TensorProto.DataType.Value(name)
    x = floats([0, 1.3, -2.6], [5.9, -0.4, 3])
    # ONNX's page on 4-bit integers has casts round to the nearest, where numpy would cut.
    narrow = (np.rint(x) if name == "INT4" else x).astype(helper.tensor_dtype_to_np_dtype(number))
    assert_same(run_node("Cast", x, to=number, opset=23), [narrow])
    assert_same(run_node("Cast", narrow, to=TensorProto.FLOAT, opset=23), [narrow.astype(np.float32)])
    assert_same(run_node("Transpose", narrow, opset=23), [narrow.T])


@pytest.mark.parametrize("to", [TensorProto.UINT8, TensorProto.INT8, TensorProto.UINT16, TensorProto.INT16])
def test_a_float_wraps_around_in_a_small_integer_type(to):
    check_cases("Cast", [[np.float32([-1.5, 2.7, 200, 300, -70000.5])]], to=to)


def test_powers_of_two_past_their_range_are_nan_without_saturation():
    x = np.array([2.0**127, 1.25 * 2.0**127, 0.875 * 2.0**-127, 0, 3])
    (y,) = run_node("Cast", x, to=TensorProto.FLOAT8E8M0, round_mode="nearest", saturate=0, opset=24)
    assert_same(y.astype(np.float32), floats(2.0**127, np.nan, np.nan, np.nan, 4))


def test_half_arithmetic_rounds_once():
    check_node("Mul", normal(37).astype(np.float16), normal(37, seed=1).astype(np.float16), oracle=reference, rtol=0)


def test_refusals():
    check_refusal("sizes are 3 and 2", "Add", normal(3), normal(2))
    check_refusal("f32.*i64", "Add", normal(1), ints(1))
    check_refusal("cannot broadcast", "PRelu", normal(1), normal(2))
    check_refusal("direction is required", "BitShift", np.uint8(1), np.uint8(1))
    check_refusal("attribute alpha is not supported", "Relu", normal(1), alpha=0.1)
    check_refusal("alpha to have type FLOAT, found INT", "Elu", normal(1), alpha=1)
    check_refusal("element type 14", "Cast", normal(1), to=TensorProto.COMPLEX64)
