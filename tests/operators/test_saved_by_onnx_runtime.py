"""Models as ONNX Runtime's optimizer saves them, and the fused operators in those."""

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import (
    assert_same,
    check,
    check_cases,
    check_node,
    check_refusal,
    floats,
    load,
    normal,
    parse,
    run_node,
    single_node,
)

import pliant

MICROSOFT = {"domain": "com.microsoft"}


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        *({"activation": name} for name in ("Relu", "Tanh", "Sigmoid")),
        {"activation": "LeakyRelu", "activation_params": [0.2]},
        {"activation": "Clip", "activation_params": [-0.5, 2.0]},
        {"activation": "HardSigmoid", "activation_params": [0.3, 0.4]},
    ],
)
def test_fused_convolution(attributes):
    cases = [[normal(b, 4, n, 6), normal(6, 2, 3, 3), normal(6), normal(b, 6, n, 4)] for b, n in [(2, 5), (1, 9)]]
    check_cases("FusedConv", cases, group=2, pads=[1, 0, 1, 0], **attributes, **MICROSOFT)


@pytest.mark.parametrize(
    ("activation", "gate"),
    [("Silu", lambda x: 1 / (1 + np.exp(-x))), ("HardSwish", lambda x: (x / 6 + 0.5).clip(0, 1))],
)
def test_fused_convolution_with_a_gate(activation, gate):
    x = normal(1, 1, 5, 5) * 3
    y = run_node("FusedConv", x, np.ones((1, 1, 1, 1), np.float32), activation=activation, **MICROSOFT)
    assert_same(y, [x * gate(x)])


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        *((name, {}) for name in ("Relu", "Tanh", "Sigmoid", "Softplus", "Softsign")),
        *((name, {"alpha": 0.3}) for name in ("LeakyRelu", "Elu", "ThresholdedRelu")),
        *((name, {"alpha": 0.3, "beta": 0.6}) for name in ("HardSigmoid", "ScaledTanh", "ParametricSoftplus")),
        ("Selu", {"alpha": 1.5, "gamma": 1.2}),
    ],
)
def test_fused_gemm(activation, parameters):
    attributes = {"activation": activation, **{f"activation_{name}": x for name, x in parameters.items()}}
    check_node("FusedGemm", normal(3, 5), normal(7, 5), normal(7), transB=1, beta=0.5, **attributes, **MICROSOFT)


def test_the_former_name_of_fused_matmul():
    check_node("TransposeMatMul", normal(2, 4, 3), normal(4, 5), transA=1, alpha=0.4, **MICROSOFT)


def test_refusals():
    image, matrix = normal(1, 1, 3, 3), normal(2, 2)
    check_refusal('activation "Cos"', "FusedConv", image, image, activation="Cos", **MICROSOFT)
    check_refusal("2 activation_params, found 0", "FusedConv", image, image, activation="Clip", **MICROSOFT)
    check_refusal("activation_beta", "FusedGemm", matrix, matrix, activation="Elu", activation_beta=1.0, **MICROSOFT)


def test_a_model_saved_at_the_extended_level(tmp_path):
    graph = """(float[n, 3, h, w] x) => (float[n, 4] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, kernel)  b = Clip(a, low, high)  c = GlobalAveragePool(b)  d = Flatten(c)
        e = Gemm(d, dense, bias)  f = Selu(e)  g = MatMul(f, square)  y = Mul(g, high)
    }"""
    arrays = {"kernel": normal(8, 3, 3, 3), "dense": normal(8, 4), "bias": normal(4), "square": normal(4, 4)}
    model = parse(graph, opset=17, low=floats(0)[0], high=floats(6)[0], **arrays)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    original = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    saved = onnx.load(tmp_path / "saved.onnx")
    assert {"FusedConv", "FusedGemm", "FusedMatMul"} <= {node.op_type for node in saved.graph.node}
    check(saved, {"x": normal(1, 3, 8, 8)}, {"x": normal(2, 3, 5, 13)}, oracle=lambda _: original, atol=1e-4)


@pytest.mark.parametrize("domain", ["com.microsoft.nchwc", "com.ms.internal.nhwc"])
def test_layouts_for_one_machine_are_refused(domain):
    model, _ = single_node("GlobalMaxPool", [normal(1, 8, 2, 2)], domain=domain, other_opsets={domain: 1})
    with pytest.raises(pliant.Error, match=rf"GlobalMaxPool.*{domain}.*at the extended level"):
        load(model)
