import numpy as np
import pytest
from harness import check_cases, check_refusal, integers, normal

BYTE = {"dtype": np.uint8}


@pytest.mark.parametrize(
    ("shape", "attributes"), [((), {}), ((3,), {"axis": 0}), ((3, 3), {"axis": -1, "block_size": 3})]
)
@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_whole_axis_and_block(shape, attributes, dtype):
    parameters = [abs(normal(*shape)) + np.float32(0.1), integers(0, 9, *shape, dtype=dtype)]
    check_cases("QuantizeLinear", [[normal(3, 7) * 200, *parameters]], **attributes)
    check_cases("DequantizeLinear", [[integers(0, 255, 3, 7, dtype=dtype), *parameters]], **attributes)


def test_dynamic_quantization():
    check_cases("DynamicQuantizeLinear", [[normal(37)], [abs(normal(5))], [normal(3) * 0]], outputs=3)


def test_integer_matmuls_stay_exact_when_deep():
    zeros = [np.uint8(3), integers(0, 9, 5, **BYTE)]
    cases = [[integers(200, 256, 3, k, **BYTE), integers(200, 256, k, 5, **BYTE), *zeros] for k in (1001, 1)]
    check_cases("MatMulInteger", cases)


def test_quantized_matmuls():
    x, weights = integers(0, 256, 2, 2, 5, 3, **BYTE), integers(0, 256, 4, 2, 3, 3, **BYTE)
    scale, zero = np.float32(0.013), np.uint8(121)
    check_cases("ConvInteger", [[x, weights, zero, zero]], pads=[1, 1, 0, 1])
    for op_type, right in [("QLinearConv", weights), ("QLinearMatMul", weights[0])]:
        check_cases(op_type, [[x, scale, zero, right, scale, zero, np.float32(0.11), zero]])


def test_refusals():
    check_refusal("sizes are 2 and 3", "QuantizeLinear", normal(2, 3), normal(2))
    check_refusal("zero point of type i8", "QuantizeLinear", normal(2), np.float32(1), np.uint8(0), output_dtype=3)
