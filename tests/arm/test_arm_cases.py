"""ONNX's own cases, and those of `--cases`, compiled here and run on Arm."""

import json

import numpy as np
import onnx
import pytest
from emulator import in_order
from onnx import numpy_helper
from test_conformance import DATA, OTHER_DRAW, REFUSED, SETS

import pliant

QUICK_STRIDE = 7


def pytest_generate_tests(metafunc):
    folders = [DATA / name for name in SETS] + metafunc.config.option.cases
    left_out = {DATA / case for case in [*REFUSED, *OTHER_DRAW]}
    cases = [path.parent for folder in folders for path in sorted(folder.rglob("model.onnx"))]
    cases = [case for case in cases if case not in left_out][:: QUICK_STRIDE if metafunc.config.option.quick else 1]
    metafunc.parametrize("case", cases, ids=lambda case: case.name)


def read_value(path, port):
    if port.is_optional:
        message = onnx.OptionalProto.FromString(path.read_bytes())
        return message.name, numpy_helper.to_optional(message)
    if port.is_sequence:
        message = onnx.SequenceProto.FromString(path.read_bytes())
        return message.name, numpy_helper.to_list(message)
    message = onnx.load_tensor(path)
    return message.name, numpy_helper.to_array(message)


def read_feed(data_set, ports):
    required = [port for port in ports if not port.has_default]
    feed = {}
    for i in range(len(list(data_set.glob("input_*.pb")))):
        port = required[i] if i < len(required) else ports[i]
        name, value = read_value(data_set / f"input_{i}.pb", port)
        feed[name if any(name == other.name for other in ports) else port.name] = value
    return feed


def expect_close(actual, expected, tolerance):
    if expected is None or isinstance(expected, list):
        assert type(actual) is type(expected)
        for pair in zip(actual or [], expected or [], strict=True):
            expect_close(*pair, tolerance)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if "float" in expected.dtype.name:
        np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), **tolerance)
    else:
        assert actual.tolist() == expected.tolist()


@pytest.mark.filterwarnings("ignore:invalid value")
def test_case(case, arm_runtime):
    tolerance = {"rtol": 1e-3, "atol": 1e-5}  # That of `pliant test`.
    if (case / "data.json").exists():
        tolerance |= {
            key: value for key, value in json.loads((case / "data.json").read_text()).items() if key in tolerance
        }
    model, data_sets = pliant.load(case / "model.onnx", cache=False), sorted(case.glob("test_data_set*"))
    assert data_sets
    for data_set in data_sets:
        feed = read_feed(data_set, model.inputs)
        model.run(feed)
        expected = [read_value(data_set / f"output_{i}.pb", port)[1] for i, port in enumerate(model.outputs)]
        model.save(path := arm_runtime("cortex-a72").path, targets=["aarch64"])
        for cpu in ("cortex-a72", "neoverse-v1"):
            expect_close(arm_runtime(cpu).call(path, in_order(model.inputs, feed))[0], expected, tolerance)
