"""Optimized code, the unoptimized evaluator and ONNX Runtime must agree on random graphs, at many sizes.

For a long run, give pytest a range such as --seeds 0:2000; docs/operators.md has the whole command.
A failure prints the shortest beginning of the graph that fails, and leaves it in the test's folder as model.onnx.
"""

from random import Random

import numpy as np
import onnx
import pytest
from control_steps import random_model
from peer_process import PeerProcess
from sizes import choices_of_symbols

import pliant

# Of the largest element of an output, or of 1 if that is more.
TOLERANCE = 1e-4


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(*map(int, metafunc.config.getoption("seeds").split(":"))))


@pytest.fixture(scope="module")
def peer():
    process = PeerProcess()
    yield process
    process.close()


def difference(names, actual, expected):
    for name, a, e in zip(names, actual, expected, strict=True):
        if (a.dtype, a.shape) != (e.dtype, e.shape):
            return f"{name} is {a.dtype}{list(a.shape)}, not {e.dtype}{list(e.shape)}"
        wrong = np.argwhere(~(np.abs(a - e) <= TOLERANCE * np.abs(e).max(initial=1)))
        if len(wrong):
            at = tuple(wrong[0].tolist())
            return f"{name}{list(at)} is {a[at]}, not {e[at]}; {len(wrong)} of {list(e.shape)} differ"
    return None


def faults(seed, steps, path, peer):
    graph, model = random_model(seed, steps)
    onnx.save(model, path)
    names = [output.name for output in model.graph.output]
    plain = pliant.load(path, threads=1, optimize=False)
    optimized = pliant.load(path, threads=1)
    threaded = pliant.load(path, threads=2)
    choices, refusals = choices_of_symbols(Random(seed)), []
    for symbols in choices:
        feed = graph.feed(symbols)
        before = [array.copy() for array in feed.values()]
        expected, actual = plain.run(feed, timeout=60), optimized.run(feed, timeout=60)
        if cause := difference(names, actual, expected):
            yield f"optimized against unoptimized, at {symbols}: {cause}"
        if not all(map(np.array_equal, threaded.run(feed, timeout=60), actual)):
            yield f"two threads give other bits than one, at {symbols}"
        if not all(map(np.array_equal, feed.values(), before)):
            yield f"a run changed its inputs, at {symbols}"
        try:
            theirs = peer.run(model, feed)
        except RuntimeError as error:
            # It refuses, or crashes on, some empty tensors. Pliant may not, as every graph is valid.
            refusals.append(error)
            continue
        if cause := difference(names, expected, theirs):
            yield f"unoptimized against ONNX Runtime, at {symbols}: {cause}"
    if len(refusals) == len(choices):
        yield f"ONNX Runtime ran it at no size: {refusals[0]}"


def first_fault(seed, steps, path, peer):
    try:
        return next(faults(seed, steps, path, peer), None)
    except pliant.Error as error:
        return f"{type(error).__name__}: {error}"


def as_text(path):
    model = onnx.load(path)
    for constant in model.graph.initializer:
        if np.prod(constant.dims) > 8:
            constant.ClearField("raw_data")
    return onnx.printer.to_text(model)


def test_random_graph(seed, tmp_path, peer):
    path, steps = tmp_path / "model.onnx", (2 + seed % 11) * (3 if seed % 7 == 0 else 1)
    if first_fault(seed, steps, path, peer):
        shortest = next(
            filter(None, (first_fault(seed, fewer, path, peer) for fewer in range(1, steps + 1))), "not again"
        )
        pytest.fail(f"{shortest}\n{path}\n{as_text(path)}", pytrace=False)
