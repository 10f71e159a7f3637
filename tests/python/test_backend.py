import re
import unittest
import warnings

import numpy as np
import onnx
import onnx.backend.test
import pytest
from example_models import ramp
from numpy.testing import assert_array_equal
from onnx.helper import make_node

import pliant
import pliant.backend

# One case for each way in which the runner passes values. test_conformance.py has all of them.
CASES = [
    "add_bcast",
    "cast_FLOAT_to_BFLOAT16",
    "identity_opt",
    "loop13_seq",
    "lstm_defaults",
    "optional_has_element_empty_optional_input",
    "range_float_type_positive_delta",
    "sequence_model1",
    "string_concat",
    "Linear",
    "operator_addmm",
]


def test_the_runner_of_onnx_drives_pliant():
    with warnings.catch_warnings(action="ignore"):
        suite = onnx.backend.test.BackendTest(pliant.backend).test_suite
    chosen = [case for case in suite if re.search(rf"\.test_({'|'.join(CASES)})_cpu$", case.id())]
    result = unittest.TestSuite(chosen).run(unittest.TestResult())
    assert (result.testsRun, result.errors, result.failures, result.skipped) == (len(CASES), [], [], [])


def test_a_prepared_model_takes_inputs_in_each_form(write_model):
    graph = "(float[2] b, float[n] x) => (float[2] y) { y = Sub(x, b) }"
    model = onnx.load(write_model(graph, unranked=["x"], b=ramp(2)))
    prepared, x = pliant.backend.prepare(model, threads=1), ramp(3, 2)
    for inputs in (x, [x], {"x": x}, [None, x]):
        assert_array_equal(prepared.run(inputs)["y"], x - ramp(2))
    assert_array_equal(pliant.backend.run_model(model, [-ramp(2), x])[0], x + ramp(2))


def test_one_node_runs_at_the_opset_asked_for():
    x = ramp(2, 2, 2)
    softmax = make_node("Softmax", ["x"], ["y"], axis=1)
    for options, axes in [({}, 1), ({"opset_version": 11}, (1, 2))]:
        (y,) = pliant.backend.run_node(softmax, [x], **options)
        np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(axes, keepdims=True), rtol=1e-5)
    clip = make_node("Clip", ["x", "", "most"], ["y"])
    assert_array_equal(pliant.backend.run_node(clip, {"x": x, "most": np.float32(3)}).y, np.minimum(x, 3))
    join = make_node("ConcatFromSequence", ["items"], ["y"], axis=0)
    assert_array_equal(pliant.backend.run_node(join, [[ramp(1), ramp(2)]]).y, [0, 0, 1])


def test_refusals():
    negate = make_node("Neg", ["x"], ["y"])
    assert not pliant.backend.supports_device("CUDA")
    with pytest.raises(pliant.UsageError, match='found "CUDA"'):
        pliant.backend.run_node(negate, [ramp(2)], "CUDA")
    with pytest.raises(pliant.InputError, match=r"\['x'\], found 2"):
        pliant.backend.run_node(negate, [ramp(2), ramp(2)])
    with pytest.raises(pliant.InputError, match='"x": expected an array'):
        pliant.backend.run_node(negate, [1.5])
