"""What the process holds, by the system's own count. Each test has a process of its own."""

import subprocess
import sys
import textwrap

import numpy as np
import pytest
from example_models import DENSE

pytestmark = pytest.mark.unsanitized  # They measure memory.

MIB = 1 << 20
PRELUDE = """
import resource, sys, numpy as np, pliant
def held(field):
    return 1024 * int(dict(line.split(":", 1) for line in open("/proc/self/status"))[field].split()[0])
# If a limit fails to hold, the test fails before the machine does.
resource.setrlimit(resource.RLIMIT_DATA, (held("VmData") + 2**30,) * 2)
"""


@pytest.fixture
def measure(cli, tmp_path):
    """Compiles a model to model.pliant, and gives the numbers that a script prints."""

    def run(source, script):
        cli("compile", source, "-o", "model.pliant")
        command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
        return [int(word) for word in subprocess.check_output(command, cwd=tmp_path, timeout=120).split()]

    return run


def loop(kind, first, step):
    """Makes `after` from `before`, `trips` times. It might end sooner, so its memory cannot be asked for at once."""
    return f"""(int64 trips, float[1] x) => ({kind} y) <bool yes = {{1}}> {{
        first = {first}
        y = Loop(trips, yes, first) <body = step (int64 i, bool go, {kind} before) => (bool again, {kind} after) {{
            again = Less(i, trips)
            {step}
        }}>
    }}"""


LIST = ("seq(float[1])", "SequenceEmpty()")
GROWING = {
    "appended": loop("float[?]", "Identity(x)", "after = Concat<axis = 0>(before, x)"),
    "doubled": loop("float[?]", "Identity(x)", "after = Concat<axis = 0>(before, before)"),
    "one tensor listed": loop(*LIST, "after = SequenceInsert(before, x)"),
    "new tensors listed": loop(*LIST, "n = Cast<to = 1>(i) new = Add(x, n) after = SequenceInsert(before, new)"),
    "strings": loop("string[1]", "Cast<to = 8>(x)", "after = StringConcat(before, before)"),
    "scanned": """(int64 trips, float[1] x) => (float[?, 1] y) <bool yes = {1}> {
        y = Loop(trips, yes) <body = step (int64 i, bool go) => (bool again, float[1] row) {
            again = Less(i, trips)
            row = Neg(x)
        }>
    }""",
}
RECURSION = """func @down(%k: i64[], %x: f32[1]) {
  k = read %k
  %y: f32[1] = if eq(k, 0) {
    yield %x
  } else {
    %less: i64[] = scalars k - 1
    %rest: f32[1] = call @down(%less, %x)
    %sum: f32[1] = map %rest[i0] + %x[i0]
    yield %sum
  }
  return %y
}"""
PAST_THE_LIMIT = """
    model = pliant.load("model.pliant", threads=1, memory_limit=2**25)
    small = model.run([3, x])
    before = held("VmRSS")
    try:
        model.run([trips, x], timeout=60)
    except pliant.LimitError as error:
        assert "memory limit of 33554432" in str(error), error
        print(held("VmHWM") - before)
    np.testing.assert_equal(model.run([3, x]), small)
"""


@pytest.mark.parametrize("name", GROWING)
def test_a_loop_that_grows_is_stopped_within_the_limit(write_model, measure, name):
    (peak,) = measure(write_model(GROWING[name]), f"    trips, x = 2**62, np.ones(1, 'f4'){PAST_THE_LIMIT}")
    assert peak < 34 * MIB


def test_strings_are_counted_as_they_are_made(write_model, measure):
    graph = """(int64 trips, string[1] x) => (string[?] y) <int64 zero = {0}, int64 one = {1}> {
        numbers = Range(zero, trips, one)
        texts = Cast<to = 8>(numbers)
        y = StringConcat(texts, x)
    }"""
    (peak,) = measure(write_model(graph), f"    trips, x = 40_000, ['a' * 10_000]{PAST_THE_LIMIT}")
    assert peak < 34 * MIB


@pytest.mark.parametrize(
    ("graph", "x"),
    [
        (GROWING["one tensor listed"].replace("[1]", "[n]"), "np.ones(2**18, 'f4')"),
        (
            "(int64 trips, string[1] x) => (string[?] y) <int64[1] one = {1}> { n = Mul(trips, one) y = Expand(x, n) }",
            "['a' * 2**20]",
        ),
    ],
    ids=["tensors", "strings"],
)
def test_outputs_that_repeat_a_value_count_each_copy(write_model, measure, graph, x):
    (peak,) = measure(write_model(graph), f"    trips, x = 200, {x}{PAST_THE_LIMIT}")
    assert peak < 34 * MIB


def test_recursion_is_stopped_within_the_limit(measure, tmp_path):
    (tmp_path / "deep.pir").write_text(RECURSION)
    (peak,) = measure("deep.pir", f"    trips, x = 2**62, np.ones(1, 'f4'){PAST_THE_LIMIT}")
    assert peak < 34 * MIB


def test_two_thousand_shapes_leave_little_behind(write_model, measure):
    graph = """(float[seq, batch, 8] x) => (float[?, ?, ?, ?] y) {
        states = GRU<hidden_size = 16>(x, w, r)
        turned = Transpose<perm = [0, 1, 3, 2]>(states)
        scores = MatMul(states, turned)
        y = Softmax(scores)
    }"""
    path = write_model(graph, w=np.ones((1, 48, 8), np.float32), r=np.ones((1, 48, 16), np.float32))
    script = """
        model, x = pliant.load("model.pliant"), np.ones(40 * 50 * 8, "f4")
        model.run([x[:8].reshape(1, 1, 8)])
        before = held("VmRSS")
        for seq, batch in np.ndindex(40, 50):
            seq, batch = seq + 1, batch + 1
            (y,) = model.run([x[: seq * batch * 8].reshape(seq, batch, 8)])
            assert y.shape == (seq, 1, batch, batch) and abs(y * batch - 1).max() < 1e-4
        print(held("VmRSS") - before)
    """
    assert measure(path, script)[0] < 10 * MIB


def test_idle_memory_goes_back_to_the_system(write_model, measure):
    graph = "(float[n, 1] x) => (float[n, 1] y) { wide = MatMul(x, w) t = Transpose(w) y = MatMul(wide, t) }"
    script = """
        model, x = pliant.load("model.pliant", threads=1), np.ones((4096, 1), "f4")
        for _ in range(2):  # The second time, malloc no longer gives such a block a mapping of its own.
            assert (model.run([x])[0] == 1024).all()
            busy = held("VmRSS")
            model.release_memory()
            print(busy - held("VmRSS"))
    """
    assert min(measure(write_model(graph, w=np.ones((1, 1024), np.float32)), script)) > 15 * MIB


def test_weights_stay_in_the_copy_that_processes_share(write_model, measure):
    graph = DENSE.replace("8]", "2048]").replace("20]", "2048]")
    script = """
        before = held("RssAnon"), held("RssFile") + held("RssShmem")
        model = pliant.load("model.pliant", threads=1)
        assert np.allclose(model.run([np.ones((3, 2048), "f4")])[0], np.tanh(1))
        print(held("RssAnon") - before[0], held("RssFile") + held("RssShmem") - before[1])
    """
    private, mapped = measure(write_model(graph, w=np.full((2048, 2048), 1 / 2048, np.float32)), script)
    assert private < 4 * MIB and mapped >= 16 * MIB
