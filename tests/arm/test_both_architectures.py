"""What is the same on x86 and on Arm."""

from pathlib import Path

import numpy as np
import pytest
from emulator import CPUS, in_order
from saved_calls import read_calls
from test_saved_executables import EXECUTABLES, assert_same, named

import pliant

GRU = Path(__file__).parents[1] / "bench/models/gru.onnx"


@pytest.mark.parametrize("cpu", CPUS)
def test_integer_matmuls_are_exact(write_model, arm_runtime, cpu):
    rng = np.random.default_rng(0)
    for depth, columns in [(4, 1), (23, 19), (200, 70), (3100, 17)]:
        w = rng.choice(np.array([-128, -127, -1, 0, 3, 127], np.int8), (depth, columns))
        graph = f"(uint8[n, {depth}] x) => (int32[n, {columns}] y) {{ y = MatMulInteger(x, w) }}"
        model = pliant.load(write_model(graph, w=w))
        for rows in (1, 2, 5, 7, 18, 23, 150):
            x = rng.choice(np.array([0, 1, 127, 128, 255], np.uint8), (rows, depth))
            np.testing.assert_array_equal(arm_runtime(cpu).run(model, [x])[0], x.astype(np.int32) @ w, strict=True)


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("weights", [None, "f16", "bf16", "int8", "int4"])
def test_a_matmul_has_the_same_bits(write_model, arm_runtime, cpu, weights):
    rng = np.random.default_rng(0)
    w = rng.standard_normal((200, 90), np.float32)
    model = pliant.load(write_model("(float[n, 200] x) => (float[n, 90] y) { y = MatMul(x, w) }", w=w), weights=weights)
    for rows in (1, 2, 3, 6, 31):
        feed = [rng.standard_normal((rows, 200), np.float32)]
        assert arm_runtime(cpu).run(model, feed)[0].tobytes() == model.run(feed)[0].tobytes()


def test_a_stream_moves_to_arm_and_back(arm):
    x = np.random.default_rng(0).random((9, 1, 100), np.float32)
    model = pliant.load(GRU, stateful=True)
    model.save(arm.path, targets=["x86-64", "aarch64"])
    here, back = model.stream(), model.stream()
    (first,) = here.run([x[:3]])
    (second,), state = arm.call(arm.path, [x[3:6]], here.save())
    back.restore(state)
    (third,) = back.run([x[6:]])
    np.testing.assert_allclose(np.concatenate([first, second, third]), pliant.load(GRU).run([x])[0], atol=1e-5)


@pytest.mark.parametrize("adds_code", [False, True])
@pytest.mark.parametrize("path", EXECUTABLES, ids=named)
def test_what_an_earlier_build_saved_on_x86_gives_its_results(arm, path, adds_code):
    model, calls, saved = pliant.load(path), read_calls(path.with_suffix(".npz")), path.with_suffix(".state")
    if any(port.key_dtype for port in (*model.inputs, *model.outputs)):
        pytest.skip("the emulator's messages have no maps")
    if adds_code:
        model.save(path := arm.path, targets=["aarch64"])
    state, ports = (saved.read_bytes(), model.stream().inputs) if saved.exists() else (None, model.inputs)
    for call in calls[1 if state else 0 :]:
        outputs, after = arm.call(path, in_order(ports, call.inputs), state)
        assert_same(outputs, list(call.outputs.values()))
        state = state and after
