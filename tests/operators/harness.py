"""Builds small models, and holds Pliant's results against those of ONNX Runtime or of onnx's reference."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import pliant

OTHER_OPSETS = {"com.microsoft": 1, "ai.onnx.ml": 3}


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def integers(low, high, *shape, dtype=np.int64):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def strings(*values):
    return np.array(values, object)


def opsets(opset, others=None):
    return [helper.make_opsetid(domain, v) for domain, v in {"": opset, **OTHER_OPSETS, **(others or {})}.items()]


def parse(graph, opset=21, **initializers):
    """A model from `(inputs) => (outputs) { nodes }` in ONNX's text form. Arrays become initializers."""
    proto = onnx.parser.parse_graph(f"graph {graph}")
    proto.initializer.extend(numpy_helper.from_array(np.asarray(a), name) for name, a in initializers.items())
    return helper.make_model(proto, opset_imports=opsets(opset), ir_version=10)


def single_node(op_type, inputs, *, constant=(), outputs=1, opset=21, domain="", other_opsets=None, **attributes):
    """A model of one node, and its feed. Every size is symbolic, but for the inputs at the positions in `constant`
    and for short integer vectors, such as axes, whose length may decide a rank. None leaves an input out."""
    names = ["" if array is None else f"x{i}" for i, array in enumerate(inputs)]
    results = [f"y{i}" for i in range(outputs)]
    node = helper.make_node(op_type, names, results, domain=domain, **attributes)
    graph = helper.make_graph([node], "graph", [], [onnx.ValueInfoProto(name=name) for name in results])
    feed = {}
    for i, (name, given) in enumerate(zip(names, inputs, strict=True)):
        if given is None:
            continue
        array = np.asarray(given)
        if i in constant:
            graph.initializer.append(numpy_helper.from_array(array, name))
            continue
        feed[name] = array
        is_list = array.dtype == np.int64 and array.ndim == 1 and array.size <= 16
        shape = array.shape if is_list else [None] * array.ndim
        graph.input.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape))
    return helper.make_model(graph, opset_imports=opsets(opset, other_opsets), ir_version=10), feed


def load(model, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        onnx.save(model, path)
        return pliant.load(path, **options)


def onnx_runtime(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


reference = ReferenceEvaluator


def assert_same(actual, expected, rtol=1e-4, atol=1e-5):
    if expected is None:
        assert actual is None
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected)
        for a, e in zip(actual, expected, strict=True):
            assert_same(a, e, rtol, atol)
    elif np.asarray(expected).dtype.kind in "fV":
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), rtol, atol)
    else:
        np.testing.assert_array_equal(actual, expected, strict=np.asarray(expected).dtype.kind != "U")


def check(model, *feeds, oracle=onnx_runtime, **tolerance):
    """Compiles once, and compares the results of every feed with the oracle's. Gives the compiled model."""
    compiled, expected = load(model), oracle(model)
    for feed in feeds:
        assert_same(compiled.run(feed), expected.run(None, feed), **tolerance)
    return compiled


def check_node(op_type, *inputs, oracle=onnx_runtime, rtol=1e-4, atol=1e-5, **options):
    """`check` for `single_node`."""
    return check(*single_node(op_type, inputs, **options), oracle=oracle, rtol=rtol, atol=atol)


def check_session(op_type, *inputs, **options):
    """`check_node` through `pliant.InferenceSession`."""
    model, feed = single_node(op_type, inputs, **options)
    assert_same(pliant.InferenceSession(model.SerializeToString()).run(None, feed), onnx_runtime(model).run(None, feed))


def run_node(op_type, *inputs, **options):
    model, feed = single_node(op_type, inputs, **options)
    return load(model).run(feed)


def check_cases(op_type, cases, *, oracle=onnx_runtime, rtol=1e-4, atol=1e-5, vary_lengths=False, **options):
    """One compilation serves all the lists of inputs in `cases`. Then the first has its later inputs as constants."""
    model, first = single_node(op_type, cases[0], **options)
    if vary_lengths:
        for port in model.graph.input:
            for size in port.type.tensor_type.shape.dim:
                size.Clear()
    feeds = [{f"x{i}": np.asarray(x) for i, x in enumerate(case) if f"x{i}" in first} for case in cases]
    check(model, *feeds, oracle=oracle, rtol=rtol, atol=atol)
    if len(first) > 1:
        check_node(op_type, *cases[0], constant=range(1, len(cases[0])), oracle=oracle, rtol=rtol, atol=atol, **options)


def check_refusal(message, op_type, *inputs, **options):
    """The node is refused whether its later inputs are constants or not."""
    for constant in ((), range(1, len(inputs))):
        with pytest.raises(pliant.Error, match=rf"(?s)\({op_type}\).*{message}"):
            run_node(op_type, *inputs, constant=constant, **options)
