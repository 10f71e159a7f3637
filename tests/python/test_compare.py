"""`pliant compare`. Where a test needs a difference, it takes one that docs/operators.md lists."""

import re

import numpy as np
import pytest
from example_models import DENSE, DENSE_WEIGHTS, ramp

import pliant
from pliant.compare._agreement import agreement
from pliant.compare._inputs import feed_for

pytestmark = pytest.mark.unsanitized

# Clip of an infinity differs. The first one reaches no output, and the branch reads a value from outside.
CLIPS = """(float[n] x, bool flag) => (float[n] same, float[n] y) <float zero = {0}> {
    huge = Div(x, zero)
    unused = Clip(huge, zero)
    same = Neg(x)
    size = Abs(huge)
    [culprit] clipped = Clip(size, zero)
    y = If(flag) <
        then_branch = a () => (float[n] p) { p = Neg(clipped) },
        else_branch = b () => (float[n] q) { q = Sqrt(clipped) }>
}"""


def test_a_model_that_agrees_gets_its_costs(cli, write_model):
    output = cli("compare", write_model(DENSE, w=DENSE_WEIGHTS), "--dim", "batch=3", "--threads", 1, "--seconds", 0.01)
    assert "random input x  float32[3, 8]" in output
    assert re.search(r"^agrees +y +float32\[3, ", output, re.MULTILINE)
    for label in ("run, on 1 thread", "start, from the cache", "start, compiling", "memory, from the cache"):
        assert re.search(rf"^{label} +[\d.]+ \w+ +[\d.]+ \w+ +[\d.]+$", output, re.MULTILINE)


def test_the_first_node_that_differs_is_named(cli, write_model, tmp_path):
    np.savez(tmp_path / "inputs.npz", x=[1.0, -2.0], flag=True)
    output = cli("compare", write_model(CLIPS), "-i", "inputs.npz", "--seconds", 0.01, status=1)
    assert "agrees   same  float32[2]  equal" in output
    assert "differs  y  float32[2]  2 of 2 elements differ; at [0] Pliant gives -inf" in output
    assert (
        'the first to differ is node "culprit" (Clip)\n  its input size: equal\n  its output clipped: 2 of 2' in output
    )


def test_a_failure_names_its_runtime(cli, write_model):
    path = write_model("(float[n] a, float[m] b) => (float[] y) { [sum] y = Add(a, b) }")
    output = cli("compare", path, "--dim", "n=2", "--dim", "m=3", status=1)
    assert re.search(r'Pliant failed: node "sum" \(Add\).*ONNX Runtime failed: .*both fail', output, re.DOTALL)
    path = write_model('(string[n] a) => (bool[n] y) { y = RegexFullMatch<pattern = "\\\\pL">(a) }')
    assert re.search(r"Pliant failed: .*ONNX Runtime runs the model", cli("compare", path, status=1), re.DOTALL)
    assert "cannot read absent.onnx" in cli("compare", "absent.onnx", status=1)


@pytest.mark.parametrize(
    ("found", "expected", "holds"),
    [
        (np.float32([1, np.nan, np.inf]), np.float32([1, np.nan, np.inf]), True),
        (np.float32([100, 1e-4]), np.float32([100, 0]), True),
        (np.float32([1e-8]), np.float32([2e-8]), False),
        (np.float32([1, -3e38]), np.float32([2, -3e38]), False),
        (np.float32([1, np.nan]), np.float32([1, 1]), False),
        (np.float32([1, 1]), np.float32([1, np.inf]), False),
        (np.array(1, "f"), np.array(0, "f"), False),
        (np.int64([10**9]), np.int64([10**9 + 1]), False),
        (np.array("a", object), np.array("b", object), False),
        (ramp(2), ramp(1, 2), False),
        (ramp(2), ramp(2).astype("d"), False),
        ([ramp(2), ramp(2)], [ramp(2), -ramp(2) - 1], False),
        ([{"a": 0.5, "b": 0.25}], [{"b": 0.25, "a": 0.5}], True),
        ({"a": 0.5}, {"b": 0.5}, False),
        (None, ramp(0), False),
        (None, None, True),
    ],
)
def test_what_counts_as_agreement(found, expected, holds):
    assert agreement(found, expected, 1e-3).holds == holds


PORTS = [pliant.Port("x", np.dtype("f"), ("n", None)), pliant.Port("ids", np.dtype("i1"), ("n", 2))]


def test_sizes_come_from_the_given_inputs_and_from_dim(tmp_path):
    np.save(tmp_path / "a=b.npy", np.ones((5, 2), int))
    feed = feed_for(PORTS, [f"ids={tmp_path}/a=b.npy"], ["x:1=3"])
    assert [(feed[name].dtype, feed[name].shape) for name in ("x", "ids")] == [("f", (5, 3)), ("i1", (5, 2))]


@pytest.mark.parametrize(
    ("files", "dims", "message"),
    [
        (["z=big.npy"], [], 'no input named "z"'),
        (["big.npy"], [], "expected NAME=FILE"),
        (["ids=big.npy"], [], "expected int8, found int64"),
        (["x=absent.npy"], [], "cannot read absent.npy"),
        (["x=junk.pb"], [], "cannot read junk.pb"),
        (["x=big.npy"], ["n=4"], "disagrees"),
        ([], ["m=4"], r"among \['n', 'x:1'\]"),
        ([], ["n=-1"], "expected NAME=SIZE"),
    ],
)
def test_bad_inputs_are_named(tmp_path, monkeypatch, files, dims, message):
    monkeypatch.chdir(tmp_path)
    np.save("big.npy", [[1, 300]])
    (tmp_path / "junk.pb").write_bytes(b"\xff" * 9)
    with pytest.raises(pliant.Error, match=message):
        feed_for(PORTS, files, dims)
