"""Unrolled loops must come back as loops, and give ONNX Runtime's results whether they do or not."""

import random
import re
import resource
import subprocess

import numpy as np
import onnx
import pytest
from harness import check
from onnx import helper, numpy_helper
from tracing import WIDTH, Trace, feeds


def plain(g):
    return [g.stack(g.layer(g.rows()))]


def last_state_only(g):
    return g.layer(g.rows())[-1:]


def split_and_batch_first(g):
    parts = g.Split("x", num_outputs=g.steps, results=g.steps)
    return [g.stack(g.layer([g.Squeeze(part, [0]) for part in parts]), axis=1)]


def sliced_and_joined_sideways(g):
    rows = [g.Squeeze(g.Slice("x", [t], [t + 1], [0]), [0]) for t in range(g.steps)]
    return [g.Concat(*g.layer(rows), axis=1)]


def backwards(g):
    return [g.stack(g.layer(g.rows()[::-1])[::-1])]


def stacked(g):
    return [g.stack(g.layer(g.layer(g.layer(g.rows()))))]


def stacked_bidirectional(g):
    return [g.stack(g.bidirectional(g.bidirectional(g.rows()), width=2 * WIDTH))]


def head_on_each_step(g):
    w = g.weights(WIDTH, 3)
    return [g.stack([g.Softmax(g.MatMul(h, w)) for h in g.layer(g.rows())])]


def summed_loss(g):
    states, total = g.layer(g.rows()), np.float32(0)
    for t, h in enumerate(states):
        total = g.Add(total, g.ReduceSum(g.Abs(g.Sub(h, g.Gather("x", t))), keepdims=0))
    return [total, states[3]]


def slices_of_a_constant(g):
    table = g.weights(g.steps, WIDTH)
    return [g.stack(g.layer([g.Add(row, g.Gather(table, t)) for t, row in enumerate(g.rows())]))]


def one_cell_twice(g):
    cell, ends = g.lstm(), []
    for source in ("x", g.Neg("x")):
        state = ("h0", "h0")
        for row in g.rows(source):
            state = cell(row, state)
        ends += state
    return ends


def writes_into_a_table(g):
    table = g.Neg("x")
    for t, h in enumerate(g.layer(g.rows())):
        table = g.ScatterND(table, [[t]], g.Unsqueeze(g.Tanh(g.Add(h, g.Gather(table, t))), [0]))
    return [table]


def no_weights(g):
    angle, speed = g.Gather("x", 0), "h0"
    for _ in range(g.steps):
        speed = g.Sub(speed, g.Mul(np.float32(0.1), g.Sin(angle)))
        angle = g.Add(angle, g.Mul(np.float32(0.1), speed))
    return [angle, speed]


REGULAR = [
    *(plain, last_state_only, split_and_batch_first, sliced_and_joined_sideways, backwards, stacked),
    *(stacked_bidirectional, head_on_each_step, summed_loss, slices_of_a_constant, one_cell_twice),
    *(writes_into_a_table, no_weights),
]


def one_row_out_of_turn(g):
    rows = g.rows()
    rows[g.steps // 2] = rows[1]
    return [g.stack(g.layer(rows))]


def rows_in_no_order(g):
    return [g.stack(g.layer(random.Random(0).sample(g.rows(), g.steps)))]


def results_in_no_order(g):
    return [g.stack(random.Random(0).sample(g.layer(g.rows()), g.steps))]


def one_step_with_other_weights(g):
    usual, other, state = g.lstm(), g.lstm(), ("h0", "h0")
    for t, row in enumerate(g.rows()):
        state = (other if t == 11 else usual)(row, state)
    return list(state)


def a_factor_for_each_step(g):
    return [g.stack(g.layer([g.Mul(row, np.float32(t / 9)) for t, row in enumerate(g.rows())]))]


def two_steps_back(g):
    w, states = g.weights(WIDTH, WIDTH), ["h0", g.Neg("h0")]
    for row in g.rows():
        states.append(g.Tanh(g.Add(g.Add(row, g.MatMul(states[-1], w)), states[-2])))
    return [g.stack(states)]


def later_steps_use_an_early_one(g):
    cell, state, first = g.lstm(), ("h0", "h0"), "h0"
    for t, row in enumerate(g.rows()):
        state = cell(g.Add(row, first), state)
        first = g.Neg(state[0]) if t == 2 else first
    return list(state)


IRREGULAR = [
    *(one_row_out_of_turn, rows_in_no_order, results_in_no_order, one_step_with_other_weights),
    *(a_factor_for_each_step, two_steps_back, later_steps_use_an_early_one),
]


def traced(build, steps, **options):
    g = Trace(steps, **options)
    return g.model(build(g))


def shuffled(model):
    """The same nodes, in a random one of their valid orders."""
    waiting, choice = list(model.graph.node), random.Random(1).choice
    unmade = {name for node in waiting for name in node.output}
    order = []
    while waiting:
        order.append(waiting.pop(choice([i for i, node in enumerate(waiting) if unmade.isdisjoint(node.input)])))
        unmade -= set(order[-1].output)
    graph = helper.make_graph(order, "trace", model.graph.input, model.graph.output, model.graph.initializer)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=10)


@pytest.fixture
def ir_of(tmp_path):
    def inspect(model):
        onnx.save(model, tmp_path / "model.onnx")
        return subprocess.check_output(["pliant", "inspect", tmp_path / "model.onnx", "--ir"], text=True)

    return inspect


@pytest.mark.parametrize("build", REGULAR)
def test_more_steps_make_no_more_code(build, ir_of):
    short, long = traced(build, 26), traced(build, 61)
    assert "= loop" in ir_of(short)
    assert ir_of(long).count("\n") == ir_of(short).count("\n")
    check(long, *feeds(61, (1, 3, 0) if build is plain else (1, 3)))


@pytest.mark.parametrize("build", [plain, stacked, stacked_bidirectional])
def test_the_order_of_the_nodes_does_not_matter(build, ir_of):
    model = traced(build, 16)
    mixed = shuffled(model)
    assert ir_of(mixed).count("= loop") == ir_of(model).count("= loop") > 0
    check(mixed, *feeds(16))


def test_each_layer_is_a_loop_of_its_own(ir_of):
    assert ir_of(traced(stacked, 20)).count("= loop") == 3


def test_a_first_step_that_was_folded_stays_in_front(ir_of):
    model = traced(lambda g: [g.stack(g.layer(g.rows(), start=np.zeros((2, WIDTH), np.float32)))], 30, batch=2)
    assert "= loop 29" in ir_of(model)
    check(model, *feeds(30, [2]))


def test_a_length_that_was_left_open_is_checked_once(ir_of):
    model = traced(plain, 30, declared_steps="length")
    assert ir_of(model).count(" check ") == 1
    compiled = check(model, *feeds(30), *feeds(33))
    with pytest.raises(Exception, match=r"Gather.*29.*size 20"):
        compiled.run(feeds(20)[0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_constant_for_each_step_makes_no_more_kernels(dtype, tmp_path):
    def decaying(g):
        w, (h, *rows) = g.weights(WIDTH, WIDTH), g.rows()
        for t, row in enumerate(rows):
            wide = g.Cast(g.Tanh(g.Add(row, g.MatMul(h, w))), to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
            h = g.Cast(g.Mul(wide, dtype(1 / (t + 3) - 1)), to=onnx.TensorProto.FLOAT)
        return [h]

    counts = []
    for steps in 20, 60:
        check(traced(decaying, steps), *feeds(steps))
        onnx.save(traced(decaying, steps), tmp_path / "model.onnx")
        listing = subprocess.check_output(["pliant", "inspect", tmp_path / "model.onnx", "--bytecode"], text=True)
        counts.append(len(set(re.findall(r"fused\d+", listing))))
    assert 0 < counts[0] == counts[1]


@pytest.mark.parametrize("build", IRREGULAR)
def test_steps_that_differ_keep_their_differences(build):
    check(traced(build, 30), *feeds(30))


@pytest.mark.unsanitized  # It measures the stack.
@pytest.mark.parametrize("skipped", ["", "recover_loops"])
def test_a_deep_graph_needs_no_deep_stack(skipped, tmp_path, monkeypatch, ir_of):
    monkeypatch.setenv("PLIANT_SKIP_PASSES", skipped)
    assert ("= loop" in ir_of(traced(plain, 20))) == (not skipped)
    model, feed = traced(plain, 1500), feeds(1500)[1]
    onnx.save(model, tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", **feed)
    subprocess.run(
        ["pliant", "run", "model.onnx", "-i", "in.npz", "-o", "out.npz"],
        cwd=tmp_path,
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, 256 << 10)),
    )
    w, r, bias = (numpy_helper.to_array(c) for c in model.graph.initializer if c.data_type == 1)
    h = c = feed["h0"]
    for row in feed["x"]:
        i, f, g, o = np.split(row @ w + bias + h @ r, 4, axis=1)
        c = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
        h = np.tanh(c) / (1 + np.exp(-o))
    (states,) = np.load(tmp_path / "out.npz").values()
    np.testing.assert_allclose(states[-1], h, atol=1e-5)
