"""Stopping a run from outside it."""

import concurrent.futures
import subprocess
import sys

import pytest
from example_models import COUNT, FOREVER, ramp

import pliant


def test_another_thread_cancels_the_runs_that_watch_it(write_model):
    model, cancellation = pliant.load(write_model(COUNT)), pliant.Cancellation()
    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        runs = [threads.submit(model.run, [FOREVER, ramp(1)], timeout=60, cancel=cancellation) for _ in range(2)]
        assert not concurrent.futures.wait(runs, timeout=0.05).done
        cancellation.cancel()
        assert [type(run.exception()) for run in runs] == [pliant.CancelledError] * 2
    assert cancellation.is_cancelled
    cancellation.reset()
    assert model.run([1000, ramp(1)], cancel=cancellation)[0] == 1000


def test_ctrl_c_stops_a_run_and_spares_the_model(write_model):
    script = """
import os, signal, sys, threading, numpy, pliant
signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background starts with it ignored.
model, x = pliant.load(sys.argv[1]), numpy.zeros(1, "f4")
threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    model.run([2**62, x])
except KeyboardInterrupt:
    print(model.run([1000, x])[0])
"""
    output = subprocess.check_output([sys.executable, "-c", script, write_model(COUNT)], text=True, timeout=60)
    assert output == "[1000.]\n"


def test_ctrl_c_stops_a_compile(write_model, long_model):
    """The last node is invalid, so a compile that goes on to it ends with another error."""
    script = """
import signal, sys, pliant
signal.signal(signal.SIGALRM, signal.default_int_handler)
pliant.load(sys.argv[2])
signal.setitimer(signal.ITIMER_REAL, 0.2)
try:
    pliant.load(sys.argv[1])
except KeyboardInterrupt as interruption:
    print(interruption.__context__, pliant.load(sys.argv[2]).inputs[0].name)
"""
    command = [sys.executable, "-c", script, long_model, write_model(COUNT)]
    assert subprocess.check_output(command, text=True, timeout=120).split()[0] == "None"


@pytest.mark.parametrize("node", ["Neg(x)", "com.example.Wait(x)"])
def test_python_exits_cleanly_while_daemon_threads_run(write_model, node):
    script = """
import sys, threading, time, numpy, pliant
model = pliant.load(sys.argv[1], functions={"Wait": lambda x: time.sleep(0.001) or x})
def work():
    while True:
        model.run([numpy.zeros(10_000, "f4")])
for _ in range(4):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.05)
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.05)  # So that the threads do ask for the GIL while Python exits.
sys.slow = Slow()
"""
    path = write_model(f"(float[n] x) => (float[n] y) {{ y = {node} }}")
    result = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
