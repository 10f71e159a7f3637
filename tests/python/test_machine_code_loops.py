"""A loop that is machine code fails, stops and shows itself as its bytecode would."""

import json
import os
import re
import threading

import numpy as np
import pytest

import pliant

# Follows a chain of indices until it meets a 0, and gives those that it visited.
CHASE = """(int64[n] next, int64 steps, int64 start) => (int64 last, int64[?] path) <int64 zero = {0}, bool yes = {1}> {
    [chase] last, path = Loop(steps, yes, start) <body = g (int64 t, bool go, int64 at) => (more, to, seen) {
        [follow] to = Gather(next, at)
        seen = Identity(to)
        more = Greater(to, zero)
    }>
}"""
SPIN = """(int64 outer, int64 inner, float[4] x) => (float[4] y) {
    [outside] y = Loop(outer, "", x) <body = g (int64 t, bool go, float[4] a) => (go, b) {
        b = Loop(inner, "", a) <body = g (int64 u, bool on, float[4] c) => (on, d) { d = Cos(c) }>
    }>
}"""
FOREVER = 2**62


@pytest.fixture
def load(write_model, cli):
    def load_with_machine_code(graph, **options):
        path = write_model(graph)
        assert [loop["is_machine_code"] for loop in json.loads(cli("explain", path, "--json"))["loops"]] == [True]
        return pliant.load(path, **options)

    return load_with_machine_code


def test_a_bad_index_names_its_node_and_spares_the_model(load):
    model = load(CHASE)
    with pytest.raises(pliant.Error, match=r'"follow" \(Gather\).*index 7 is out of range for an axis of size 4'):
        model.run([np.array([0, 2, 3, 7]), FOREVER, 1])
    assert model.run([np.array([0, 2, 3, 0]), FOREVER, 1])[1].tolist() == [2, 3, 0]


def test_a_bad_index_among_many_names_its_node(load):
    model = load("""(int64[5] next, int64 steps) => (int64[5] y) {
        y = Loop(steps, "", next) <body = g (int64 t, bool go, int64[5] a) => (go, c) {
            [jump] b = Gather(a, a)
            c = Add(b, t)
        }>
    }""")
    with pytest.raises(pliant.Error, match=r'"jump" \(Gather\).*index 6 is out of range for an axis of size 5'):
        model.run([np.zeros(5, np.int64), 9])


def test_a_scan_that_grows_meets_the_memory_limit(load):
    model = load(CHASE, memory_limit=2**20)
    with pytest.raises(pliant.Error, match="limit"):
        model.run([np.array([0, 2, 1]), FOREVER, 1])
    assert model.run([np.array([0, 2, 1]), 5000, 1])[1].tolist() == [2, 1] * 2500


@pytest.mark.parametrize("trips", [(FOREVER, 0), (FOREVER, 3), (3, FOREVER)])
def test_a_deadline_and_a_cancellation_stop_it(load, trips):
    model, x, cancellation = load(SPIN), np.zeros(4, np.float32), pliant.Cancellation()
    with pytest.raises(pliant.Error, match="time limit"):
        model.run([*trips, x], timeout=0.01)
    threading.Timer(0.01, cancellation.cancel).start()
    with pytest.raises(pliant.CancelledError):
        model.run([*trips, x], cancel=cancellation)
    np.testing.assert_allclose(model.run([2, 1, x])[0], np.cos(np.cos(x)), rtol=1e-6)


def test_a_deadline_stops_steps_whose_cost_is_not_estimated(load):
    model = load("""(float[b, m, 4] x, float[b, 4, 4] w, int64 n) => (float[b, m, 4] y) {
        y = Loop(n, "", x) <body = g (int64 t, bool go, float[b, m, 4] a) => (go, c) { c = MatMul(a, w) }>
    }""")
    with pytest.raises(pliant.Error, match="time limit"):
        model.run([np.ones((10**6, 0, 4), "f"), np.ones((10**6, 4, 4), "f"), FOREVER], timeout=0.01)


def test_a_few_elements_of_a_long_local(load):
    model = load("""(float[200] x, int64 n) => (float[200] y) <int64[1] one = {1}, int64[1] zero = {0}> {
        y = Loop(n, "", x) <body = g (int64 t, bool go, float[200] a) => (go, c) {
            b = Gather(a, one)  d = Neg(b)  c = ScatterElements(a, zero, d)
        }>
    }""")
    assert model.run([np.arange(200, dtype="f"), 3])[0].tolist() == [-1, *range(1, 200)]


@pytest.mark.parametrize(("outer", "inner", "length"), [(1, 1, 2), (1, 0, 1), (0, 1, 1)])
def test_a_list_that_nested_branches_give_twice(tmp_path, outer, inner, length):
    (tmp_path / "twice.pir").write_text("""func @main(%x: f32[2], %c: i64[2]) -> ("p", "q") {
      outer = read %c, 0
      inner = read %c, 1
      %s: sequence<f32[2]> = list %x
      %p: sequence<f32[2]>, %q: sequence<f32[2]> = if le(1, outer) {
        %u: sequence<f32[2]>, %v: sequence<f32[2]> = if le(1, inner) {
          %t: sequence<f32[2]> = list_insert %s, %x, 0
          yield %t, %t
        } else {
          yield %s, %s
        }
        yield %v, %u
      } else {
        yield %s, %s
      }
      return %p, %q
    }""")
    x = np.float32([1, 2])
    np.testing.assert_equal(pliant.load(tmp_path / "twice.pir").run([x, np.array([outer, inner])]), [[x] * length] * 2)


def test_the_profile_shows_the_loop_once(write_model, cli):
    model = write_model("""(float[t, 4] x, float[4] first) => (float[4] y) {
        [steps] y = Scan(first, x) <num_scan_inputs = 1, body = g (a, row) => (c) { b = Add(a, row)  c = Cos(b) }>
    }""")
    assert re.search(r'% .* 1 +loop\d* +node "steps" \(Scan\)', cli("bench", model, "--dim", "t=1000", "--profile"))


def test_explain_says_which_loops_are_machine_code(write_model, cli):
    model = write_model("""(float[t, 4] x, float[4] first, float[300, 300] large, int64 n) => (y, z) {
        [small] y = Scan(first, x) <num_scan_inputs = 1, body = g (a, row) => (c) { b = Add(a, row)  c = Cos(b) }>
        [large] z = Loop(n, "", large) <body = g (int64 t, bool go, float[300, 300] d) => (go, e) { e = MatMul(d, d) }>
    }""")
    small = 'loops\n  node "small" (Scan): machine code\n'
    assert small + '  node "large" (Loop): bytecode, since its kernels are so large' in cli("explain", model)
    cli("compile", model, "-o", "model.pliant")
    assert small + "requirements" in cli("explain", "model.pliant")


def test_a_saved_loop_runs_with_its_code_and_without(write_model, cli, tmp_path, lesser_isa):
    cli("compile", write_model(CHASE), "-o", "model.pliant")
    np.savez(tmp_path / "in.npz", next=[0, 3, 0, 2], steps=9, start=1)
    cli("run", "model.pliant", "-i", "in.npz", "-o", "out.npz", env=os.environ | {"PLIANT_ISA": lesser_isa})
    assert np.load(tmp_path / "out.npz")["path"].tolist() == [3, 2, 0]


def test_a_library_keeps_its_loop_when_it_is_linked(write_model, tmp_path):
    (tmp_path / "library.pir").write_text("""export func @main(%x: f32[3], %w: f32[3]) -> ("y") as "Settle" {
      %bias: f32[3] = constant [0.1, 0.2, 0.3]
      %y: f32[3] = loop 50, %x do(t, %v: f32[3]) {
        %next: f32[3] = map cos(%v[i0] * %w[i0] + %bias[i0])
        yield %next
      }
      return %y
    }""")
    graph = "(float[3] x) => (float[3] y) <float[3] w = {1, 0.5, 0.25}> { s = Sin(x)  y = com.example.Settle(s, w) }"
    x = np.float32([1, 2, 3])
    expected = np.sin(x)
    for _ in range(50):
        expected = np.cos(expected * [1, 0.5, 0.25] + [0.1, 0.2, 0.3])
    (y,) = pliant.load(write_model(graph), link=[tmp_path / "library.pir"]).run([x])
    np.testing.assert_allclose(y, expected, rtol=1e-5)
