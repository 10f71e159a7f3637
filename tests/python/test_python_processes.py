"""Models in other processes, by fork and by pickle."""

import concurrent.futures
import copy
import functools
import multiprocessing
import pickle
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from example_models import DENSE, DENSE_WEIGHTS, NEGATE, ramp
from numpy.testing import assert_allclose, assert_array_equal

import pliant
from pliant import _compiling

CALLS_OTHERS = "(float[n] x) => (float[n] y) { t = com.example.Root(x) y = com.example.Negate(t) }"


def test_the_child_of_a_busy_process_runs_its_model_on_threads_of_its_own(write_model):
    model = pliant.load(write_model(DENSE, w=DENSE_WEIGHTS), threads=2)
    x = np.random.default_rng(0).standard_normal((50_000, 8), dtype=np.float32)
    expected, cancellation = np.tanh(x @ DENSE_WEIGHTS), pliant.Cancellation()

    def keep_running():
        while True:
            model.run([x], cancel=cancellation)

    def in_child():
        for rows in (len(x), 37):
            assert_allclose(model.run([x[:rows]])[0], expected[:rows], atol=1e-5)
        assert len(list(Path("/proc/self/task").iterdir())) == 2

    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        running = thread.submit(keep_running)
        children = [multiprocessing.get_context("fork").Process(target=in_child, daemon=True) for _ in range(4)]
        for child in children:
            child.start()
            child.join(60)
        cancellation.cancel()
    assert [child.exitcode for child in children] == [0] * 4
    assert isinstance(running.exception(), pliant.CancelledError)


def test_a_pickle_runs_without_its_file_or_the_compiler(write_model):
    path = write_model(DENSE, w=DENSE_WEIGHTS)
    x = ramp(3, 8) / 50
    sent = pickle.dumps((pliant.load(path), x))
    path.unlink()
    script = """
import pickle, sys
model, x = pickle.load(sys.stdin.buffer)
pickle.dump((model.run([x]), model), sys.stdout.buffer)
assert "pliant._compiler" not in sys.modules
"""
    (y,), returned = pickle.loads(subprocess.check_output([sys.executable, "-c", script], input=sent))
    assert_allclose([y, *returned.run([x])], [np.tanh(x @ DENSE_WEIGHTS)] * 2, atol=1e-6)


def test_a_pickle_keeps_the_options_and_the_code_for_every_cpu(write_model, cli, tmp_path):
    path = write_model(NEGATE)
    model = pickle.loads(pickle.dumps(pliant.load(path, memory_limit=1000)))
    with pytest.raises(pliant.LimitError):
        model.run([ramp(1000)])
    model.save(tmp_path / "unpickled.pliant")
    cli("compile", path, "-o", "command.pliant")
    assert (tmp_path / "unpickled.pliant").read_bytes() == (tmp_path / "command.pliant").read_bytes()
    assert copy.deepcopy(model) is model


@pytest.mark.parametrize("unranked", [[], ["x"]])
def test_a_pickle_brings_its_libraries_and_host_functions(write_model, unranked):
    graph = CALLS_OTHERS.replace("{ t", "<float[n] t> { t")
    paths = [write_model(graph, unranked=unranked), write_model(NEGATE, "Negate.onnx")]
    sent = pickle.dumps(pliant.load(paths[0], link=paths[1:], functions={"Root": np.sqrt}))
    with pytest.raises(pliant.UsageError, match='host function "Root" cannot'):
        pickle.dumps(pliant.load(paths[0], link=paths[1:], functions={"Root": lambda x: x}))
    for path in paths:
        path.unlink()
    assert_array_equal(pickle.loads(sent).run([np.float32([4, 9])])[0], [-2, -3])


def in_forked_child(work):
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(60)
    child.kill()
    return child.exitcode


@pytest.mark.parametrize("kind", ["model", "session"])
def test_a_fork_waits_for_a_compilation_and_its_child_compiles_too(write_model, monkeypatch, kind):
    monkeypatch.setenv("PLIANT_CACHE_LIMIT", "0")
    path = write_model(NEGATE, unranked=["x", "y"])
    run = pliant.load(path).run if kind == "model" else functools.partial(pliant.InferenceSession(path).run, None)
    compiler, has_begun, has_ended = _compiling.compiler, threading.Event(), threading.Event()

    def slow_compiler():
        has_begun.set()
        time.sleep(0.1)
        has_ended.set()
        return compiler()

    def in_child():
        assert has_ended.is_set()
        for x in (ramp(2), ramp(2, 3)):
            assert_array_equal(run({"x": x})[0], -x)

    monkeypatch.setattr(_compiling, "compiler", slow_compiler)
    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        running = [threads.submit(run, {"x": x}) for x in (ramp(2), ramp(1, 1, 1))]
        assert has_begun.wait(60)
        assert in_forked_child(in_child) == 0
    assert_array_equal(running[0].result()[0], -ramp(2))


def test_a_fork_during_the_first_import_of_the_compiler_leaves_a_child_that_can_compile(write_model):
    script = """
import os, signal, sys, threading, pliant
thread = threading.Thread(target=pliant.load, args=sys.argv[1:], kwargs={"cache": False})
thread.start()
while not pliant._forks._working and thread.is_alive():
    pass
if os.fork() == 0:
    signal.alarm(60)
    os._exit(len(pliant.load(sys.argv[1], cache=False).inputs) != 1)
sys.exit(os.wait()[1] != 0)
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", script, write_model(NEGATE)], check=True)


def test_ctrl_c_while_a_fork_waits_arrives_after_the_fork():
    script = """
import os, signal, sys, threading, time
from pliant._forks import delaying_forks
import logging  # Its hooks run after Pliant's.
main, has_begun, was_interrupted, has_ended = threading.get_ident(), *(threading.Event() for _ in range(3))
def interrupt(*_):
    was_interrupted.set()
    raise KeyboardInterrupt
def work():
    with delaying_forks():
        has_begun.set()
        while sys._current_frames()[main].f_code.co_name != "_await_other_threads":
            time.sleep(0.001)
        while not was_interrupted.is_set():
            signal.pthread_kill(main, signal.SIGINT)
            was_interrupted.wait(1)
        time.sleep(0.05)
        has_ended.set()
signal.signal(signal.SIGINT, interrupt)
threading.Thread(target=work).start()
has_begun.wait()
try:
    if os.fork() == 0:
        signal.alarm(60)
        signal.signal(signal.SIGINT, lambda *_: os._exit(1))
        os.fork()
        os._exit(not has_ended.is_set())
except KeyboardInterrupt:
    assert os.wait()[1] == 0
    os.fork() or os._exit(0)
else:
    sys.exit("the interrupt was lost")
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True)


def test_an_unpickled_unranked_model_ignores_a_later_file(write_model):
    sent = pickle.dumps(pliant.load(write_model(NEGATE, unranked=["x", "y"])))
    write_model(NEGATE.replace("Neg", "Abs"), unranked=["x", "y"])
    model = pickle.loads(sent)
    for x in [ramp(2), ramp(2, 3)]:
        assert_array_equal(model.run([x])[0], -x)


def test_an_unpickled_unranked_model_remembers_its_latest_run(write_model, tmp_path):
    model = pliant.load(write_model(NEGATE, unranked=["x", "y"]))
    for shape in [(2,), (2, 3, 4), (2, 3)]:
        model.run([ramp(*shape)])
    received = pickle.loads(pickle.dumps(model))
    assert received.outputs == model.outputs
    received.save(tmp_path / "saved.pliant")
    assert len(pliant.load(tmp_path / "saved.pliant").inputs[0].shape) == 2
    stream = received.stream({"y": "x"}, initial={"x": ramp(2, 3)})
    stream.run({})
    assert_array_equal(stream.state["x"], -ramp(2, 3))


def test_a_session_can_be_copied_and_that_of_an_executable_pickled(write_model, tmp_path):
    path = write_model(NEGATE)
    pliant.load(path).save(tmp_path / "model.pliant")
    sessions = [pliant.InferenceSession(each) for each in (path, tmp_path / "model.pliant")]
    (tmp_path / "model.pliant").unlink()
    for session in [*map(copy.copy, sessions), *copy.deepcopy(sessions), pickle.loads(pickle.dumps(sessions[1]))]:
        assert_array_equal(session.run(["y"], {"x": ramp(3)})[0], -ramp(3))
    with pytest.raises(pliant.UsageError, match="cannot be pickled"):
        pickle.dumps(sessions[0])
