import concurrent.futures
import copy
import pickle

import numpy as np
import pytest
from example_models import ramp
from numpy.testing import assert_array_equal

import pliant

# `total` is a running sum, and `seen` grows by each x.
TALLY = """(float[1, 2] x, float[1, 2] total, float[past, 2] seen)
        => (float[1, 2] new_total, float[2] largest, float[more, 2] new_seen) <int64[1] rows = {0}> {
    new_total = Add(total, x)
    new_seen = Concat<axis = 0>(seen, x)
    largest = ReduceMax<keepdims = 0>(new_seen, rows)
}"""
PAIRS = {"new_total": "total", "new_seen": "seen"}
ROWS = np.random.default_rng(0).integers(-99, 99, (20, 1, 2)).astype(np.float32)


@pytest.fixture
def model(write_model):
    return pliant.load(write_model(TALLY))


def feed(stream, rows):
    return np.array([stream.run({"x": x})[0] for x in rows])


def test_state_starts_as_zeros_and_passes_from_run_to_run(model):
    stream = model.stream(PAIRS)
    assert [port.name for port in stream.inputs + stream.outputs] == ["x", "largest"]
    for _ in range(2):
        assert stream.state == {"total": None, "seen": None}
        assert_array_equal(feed(stream, ROWS), np.maximum.accumulate(ROWS[:, 0]))
        stream.state["total"][...] = 0  # It is a copy.
        assert_array_equal(stream.state["total"], ROWS.sum(axis=0))
        assert_array_equal(stream.state["seen"], ROWS[:, 0])
        stream.reset()


def test_initial_state_is_copied_and_comes_back_with_reset(model):
    first = np.float32([[1000, 2000]])
    stream = model.stream(PAIRS, initial={"total": first})
    first[...] = 0
    feed(stream, ROWS)
    stream.reset()
    stream.run([ramp(1, 2)])
    assert stream.state["total"].tolist() == [[1000, 2001]]


def test_forks_and_saved_states_go_their_own_way(model, write_model):
    stream, restored = model.stream(PAIRS), pliant.load(write_model(TALLY)).stream(PAIRS)
    feed(stream, ROWS[:5])
    restored.restore(bytearray(stream.save()))
    branches = [stream, stream.fork(), copy.deepcopy(stream), restored]
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        list(threads.map(feed, branches, [ROWS[5 + i :] for i in range(4)]))
    for i, branch in enumerate(branches):
        assert_array_equal(branch.state["seen"], np.concatenate([*ROWS[:5], *ROWS[5 + i :]]))


def test_failures_leave_the_state_as_it_was(model):
    stream, cancelled = model.stream(PAIRS), pliant.Cancellation()
    earlier = stream.save()
    feed(stream, ROWS[:3])
    cancelled.cancel()
    for error, message, action in [
        (pliant.InputError, '"x".*float64', lambda: stream.run([np.ones((1, 2))])),
        (pliant.InputError, 'no input named "total"', lambda: stream.run({"x": ROWS[0], "total": ROWS[0]})),
        (pliant.CancelledError, "cancelled", lambda: stream.run([ROWS[0]], cancel=cancelled)),
        (pliant.Error, "state", lambda: stream.restore(earlier[:-1])),
        (pliant.UsageError, "bytes, not str", lambda: stream.restore("state")),
        (pliant.UsageError, "cannot be pickled", lambda: pickle.dumps(stream)),
    ]:
        with pytest.raises(error, match=message):
            action()
    assert_array_equal(stream.state["seen"], ROWS[:3, 0])


def test_senseless_state_is_refused(model):
    for message, state, initial in [
        ("a stream needs state", None, None),
        ('no output named "total"', {"total": "new_total"}, None),
        ("must be a dict", ["total"], None),
        ('"x" is not part of the stream', PAIRS, {"x": ROWS[0]}),
        (r'"total": expected f32\[1, 2\], found f32\[3\]', PAIRS, {"total": ramp(3)}),
    ]:
        with pytest.raises(pliant.Error, match=message):
            model.stream(state, initial=initial)


def test_a_running_stream_refuses_a_second_call(write_model):
    graph = "(float[1] x) => (float[1] y) { y = com.example.Meddle(x) }"
    stream = pliant.load(write_model(graph), functions={"Meddle": lambda x: meddle()}).stream({"y": "x"})
    for meddle in [stream.reset, stream.save, stream.fork, lambda: stream.run([])]:  # noqa: B007
        with pytest.raises(pliant.RunError, match="in the middle of another call"):
            stream.run([])
