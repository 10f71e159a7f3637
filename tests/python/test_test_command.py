"""pliant test: it must pass what is right and, above all, fail what is not."""

import json
import re

import ml_dtypes
import numpy as np
import onnx
import pytest
from example_models import NARROW_FLOATS, NARROW_INTEGERS, NEGATE, PASS_CONTAINERS, SUBTRACT, ramp
from onnx.numpy_helper import from_array, from_list, from_optional


def write_data(model_path, inputs, outputs, number=0):
    folder = model_path.parent / f"test_data_set_{number}"
    folder.mkdir()
    for kind, values in {"input": inputs, "output": outputs}.items():
        for index, value in enumerate(values):
            message = from_array(value) if isinstance(value, np.ndarray) else value
            (folder / f"{kind}_{index}.pb").write_bytes(message.SerializeToString())


def floats(*values):
    return np.array(values, np.float32)


def test_finds_folders_recursively_and_reports_each_failure_on_a_line(write_model, cli):
    right = write_model(NEGATE, "a/deep/right/model.onnx")
    write_data(right, [ramp(2)], [-ramp(2)])
    write_data(right, [ramp(9)], [-ramp(9)], number=1)
    wrong = write_model(NEGATE, "a/wrong/model.onnx")
    write_data(wrong, [ramp(2)], [-ramp(2)])
    write_data(wrong, [ramp(3)], [floats(0, -1, 5)], number=1)
    write_data(write_model(NEGATE, "b/starved/model.onnx"), [], [ramp(1)])
    write_model(NEGATE, "b/without_data/model.onnx")

    assert cli("test", "a/deep") == "1 passed, 0 failed\n"
    lines = cli("test", "a", "b", status=1).splitlines()
    assert (
        lines[0] == 'FAILED a/wrong: test_data_set_1: output "y": 1 of 3 elements differ; at [2], expected 5, found -2'
    )
    assert lines[1].startswith('FAILED b/starved: test_data_set_0: input "x" is missing')
    assert lines[2:] == ["FAILED b/without_data: it has no test_data_set folder", "1 passed, 3 failed"]


def test_finding_no_test_is_a_failure(cli):
    assert "found no test" in cli("test", ".", status=1)
    assert "not a folder" in cli("test", "absent", status=1)


def test_inputs_match_by_name_or_else_by_position_without_defaults(write_model, cli):
    a, b = ramp(2, 3), np.ones((2, 3), np.float32)
    path = write_model(SUBTRACT, "names/model.onnx")
    write_data(path, [from_array(b, "b"), from_array(a, "a")], [a - b])
    write_data(path, [from_array(a, "strange"), b], [a - b], number=1)
    write_data(path, [b, from_array(a, "a")], [a - b], number=2)
    path = write_model("(float[2, 3] a, float[2, 3] b) => (float[2, 3] y) { y = Sub(a, b) }", "default/model.onnx", a=a)
    write_data(path, [b], [a - b])
    write_data(path, [b, from_array(2 * a, "a")], [2 * a - b], number=1)
    assert cli("test", ".") == "2 passed, 0 failed\n"


def test_ranks_come_from_the_data(write_model, cli):
    path = write_model(NEGATE, unranked=["x", "y"])
    for number, x in enumerate([ramp(2, 3), ramp(4), ramp(1, 1)]):
        write_data(path, [x], [-x], number)
    assert cli("test", ".") == "1 passed, 0 failed\n"


@pytest.mark.parametrize(
    ("found", "expected", "cause"),
    [
        (floats(1000, 0, np.nan, np.inf), floats(1000.9, 9e-6, np.nan, np.inf), None),
        (floats(1000), floats(1001.1), "1 of 1 elements differ"),
        (floats(0), floats(2e-5), "1 of 1 elements differ"),
        (floats(np.nan, 1, 1, np.inf), floats(1, np.nan, np.inf, -np.inf), "4 of 4 elements differ"),
        (np.array([2**62]), np.array([2**62 + 1]), f"expected {2**62 + 1}, found {2**62}"),
        (np.array([True]), np.array([False]), "expected false, found true"),
        (np.array(["é", "b"], object), np.array(["é", "c"], object), 'at [1], expected "c", found "b"'),
        (floats(1), np.array([1.0]), "expected f64[1], found f32[1]"),
        (floats(1), floats([1]), "expected f32[1, 1], found f32[1]"),
    ],
)
def test_values_are_compared(write_identity, cli, found, expected, cause):
    write_data(write_identity(found.dtype, ["n"]), [found], [expected])
    assert (cause or "1 passed") in cli("test", ".", status=1 if cause else 0)


def test_every_output_must_have_its_expected_value(write_model, cli):
    write_data(write_model(NEGATE), [ramp(2)], [])
    assert "expected 0 outputs, found 1" in cli("test", ".", status=1)


def test_data_json_sets_the_tolerance(write_identity, cli, tmp_path):
    write_data(write_identity(np.dtype(np.float32), [1]), [floats(100)], [floats(101)])
    for settings, status in [({"rtol": 0.1}, 0), ({"atol": 2}, 0), ({"model_name": "identity"}, 1)]:
        (tmp_path / "data.json").write_text(json.dumps(settings))
        cli("test", ".", status=status)
    (tmp_path / "data.json").write_text("{")
    assert "data.json" in cli("test", ".", status=1)


@pytest.mark.parametrize("dtype", [np.dtype(np.float16), *NARROW_FLOATS, *NARROW_INTEGERS], ids=str)
def test_narrow_values_are_read_as_ml_dtypes_reads_them(write_identity, cli, dtype):
    bits = (ml_dtypes.iinfo if dtype in NARROW_INTEGERS else ml_dtypes.finfo)(dtype).bits
    top = 2 ** (bits - 1)
    patterns = sorted({0, 1, 2, top // 2, top * 31 // 32, top - 2, top - 1, top, top + 1, 2 * top - 1})
    values = np.array(patterns, f"u{dtype.itemsize}").view(dtype)
    for index in range(len(values)):
        value = values[index : index + 1]
        other = np.array([1 if value.astype(np.float64) < 0.5 else 0], np.float32).astype(dtype)
        if dtype == ml_dtypes.float8_e8m0fnu and other.astype(np.float64) != 1:  # It has no zero.
            other = floats(0.25).astype(dtype)
        write_data(write_identity(dtype, [1], f"{index}/model.onnx"), [value], [other])
    write_data(write_identity(dtype, ["n"], "same/model.onnx"), [values], [values])

    report = cli("test", ".", status=1)
    assert report.endswith(f"1 passed, {len(values)} failed\n")
    np.testing.assert_array_equal(np.array(re.findall(r"found (\S+)", report), np.float32), values.astype(np.float32))


def test_sequences_and_optionals_are_compared(write_model, cli):
    items, full, empty = from_list([ramp(1), ramp(3)]), from_optional(ramp(2)), onnx.OptionalProto()
    empty.elem_type = onnx.OptionalProto.TENSOR
    cases = {
        "right": ([items, full], [items, full]),
        "right_when_empty": ([items, empty], [items, empty]),
        "wrong_item": ([items, full], [from_list([ramp(1), -ramp(3)]), full]),
        "wrong_length": ([items, full], [from_list([ramp(1)]), full]),
        "wrong_presence": ([items, empty], [items, full]),
    }
    for name, (inputs, outputs) in cases.items():
        write_data(write_model(PASS_CONTAINERS, f"{name}/model.onnx"), inputs, outputs)
    item, length, presence, total = cli("test", ".", status=1).splitlines()
    assert "item 1: 2 of 3 elements differ" in item
    assert "expected a sequence of 1 tensors, found a sequence of 2 tensors" in length
    assert "expected f32[2], found none" in presence
    assert total == "2 passed, 3 failed"
