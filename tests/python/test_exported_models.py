"""Whole models, node for node as PyTorch exports them, compiled to a file once and run at several shapes."""

import numpy as np
import pytest
from harness import assert_same, normal, onnx_runtime, parse

import pliant


@pytest.fixture
def through_file(tmp_path, cli):
    def compile_and_check(model, *shapes):
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        cli("compile", "model.onnx", "-o", "model.pliant")
        compiled, peer = pliant.load(tmp_path / "model.pliant"), onnx_runtime(model)
        for shape in shapes:
            feed = {"x": normal(*shape)}
            assert_same(compiled.run(feed), peer.run(None, feed))
        return compiled

    return compile_and_check


def recurrent_layer(kind, x, y, features, hidden):
    """The nodes and weights of a layer that starts from zeros, whose shape it takes from `x`."""
    gates = hidden * {"GRU": 3, "LSTM": 4}[kind]
    shapes = {f"{y}_w": (1, gates, features), f"{y}_r": (1, gates, hidden), f"{y}_b": (1, 2 * gates)}
    weights = {name: normal(*shape, seed=i) / np.float32(hidden**0.5) for i, (name, shape) in enumerate(shapes.items())}
    options, states = (", linear_before_reset = 1", 1) if kind == "GRU" else ("", 2)
    nodes = f"""
        {y}_shape = Shape({x})
        {y}_batch = Gather({y}_shape, second)
        {y}_size = Concat<axis = 0>(second, {y}_batch, {y}_hidden)
        {y}_zeros = ConstantOfShape<value = float[1] {{0}}>({y}_size)
        {y}_all = {kind}<hidden_size = {hidden}{options}>({x}, {y}_w, {y}_r, {y}_b, ""{f", {y}_zeros" * states})
        {y} = Squeeze({y}_all, second)"""
    return nodes, weights | {f"{y}_hidden": [hidden], "second": [1]}


def test_a_gru_of_500_steps_is_a_short_loop(through_file, cli):
    nodes, weights = recurrent_layer("GRU", "x", "y", 100, 200)
    model = parse(f"(float[seq, batch, 100] x) => (float[?, ?, ?] y) {{ {nodes} }}", 17, **weights)
    through_file(model, (500, 3, 100), (1, 1, 100), (37, 5, 100))
    lines = cli("inspect", "model.pliant", "--bytecode").splitlines()
    assert any("loop" in line.split() for line in lines)
    assert len(lines) <= 80


@pytest.mark.parametrize("kind", ["GRU", "LSTM"])
def test_a_forecaster_has_its_output_shape_inferred(through_file, kind):
    first, first_weights = recurrent_layer(kind, "steps", "low", 14, 10)
    second, second_weights = recurrent_layer(kind, "low", "high", 10, 10)
    graph = f"""(float[batch, seq, 14] x) => (float[?, ?, ?] y) {{
        steps = Transpose<perm = [1, 0, 2]>(x)
        {first}
        {second}
        by_batch = Transpose<perm = [1, 0, 2]>(high)
        last = Gather<axis = 1>(by_batch, minus_one)
        hidden = Gemm<transB = 1>(last, w0, b0)
        positive = Exp(hidden)
        head = Gemm<transB = 1>(positive, w1, b1)
        flat = Exp(head)
        shape = Shape(x)
        batch = Gather(shape, zero)
        batches = Unsqueeze(batch, front)
        target = Concat<axis = 0>(batches, rest)
        y = Reshape(flat, target)
    }}"""
    dense = {"w0": normal(10, 10) / 4, "b0": normal(10) / 4, "w1": normal(56, 10) / 4, "b1": normal(56) / 4}
    numbers = {"minus_one": -1, "zero": 0, "front": [0], "rest": [4, 14]}
    model = parse(graph, 17, **first_weights | second_weights | dense | numbers)
    assert through_file(model, (1, 10, 14), (7, 3, 14), (2, 61, 14)).outputs[0].shape == ("batch", 4, 14)


@pytest.mark.parametrize("stacked", [False, True])
def test_the_four_phases_of_an_image(through_file, stacked):
    phases = {f"y{row}{column}": (row, column) for column in (0, 1) for row in (0, 1)}
    nodes = "".join(
        f"{y}_rows = Slice(x, at{row}, end, down, two)\n{y} = Slice({y}_rows, at{column}, end, across, two)\n"
        for y, (row, column) in phases.items()
    )
    if stacked:
        nodes += f"y = Concat<axis = 1>({', '.join(phases)})"
    outputs = ", ".join(f"float[?, ?, ?, ?] {y}" for y in (["y"] if stacked else phases))
    numbers = {"at0": [0], "at1": [1], "end": [2**63 - 1], "down": [2], "across": [3], "two": [2]}
    model = parse(f"(float[batch, 128, height, width] x) => ({outputs}) {{ {nodes} }}", 17, **numbers)
    through_file(model, (1, 128, 32, 32), (1, 128, 2, 70), (2, 128, 6, 2) if stacked else (2, 128, 5, 3))
