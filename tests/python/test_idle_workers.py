"""What the threads of a pool do between runs."""

import time
from pathlib import Path

import numpy as np
from example_models import DENSE, DENSE_WEIGHTS

import pliant


def threads():
    return set(Path("/proc/self/task").iterdir())


def is_asleep(thread):
    return "\nState:\tS" in (thread / "status").read_text()


def test_a_worker_sleeps_after_each_run(write_model):
    """A thread that spins or yields is never in that state. How soon it gets there depends on the machine's load."""
    model, x = pliant.load(write_model(DENSE, w=DENSE_WEIGHTS), threads=2), np.ones((50_000, 8), np.float32)
    others = threads()
    for _ in range(3):
        model.run([x])
        (worker,) = threads() - others
        assert any(is_asleep(worker) or time.sleep(0.001) for _ in range(60_000))
