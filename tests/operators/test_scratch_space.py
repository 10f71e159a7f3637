"""Searches need little memory, and what the library's kernels do need counts against a run's limit."""

import numpy as np
import pytest
from harness import assert_same, ints, load, normal, single_node

import pliant

COUNT = 300_000
LIMIT = 1 << 16


def run(limit, op_type, *inputs, **options):
    model, feed = single_node(op_type, inputs, **options)
    return load(model, memory_limit=limit).run(feed)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u2", "i4", "i8", "u8"])
def test_a_few_of_many_take_little_memory(dtype):
    x = np.zeros((COUNT, 2), dtype)
    x[[7, 100_000, 5], 0], x[[9, 8], 1] = [3, 100, 3], [1, 2]
    places = np.array([[100_000, 8], [5, 9], [7, 0]])
    assert_same(run(LIMIT, "TopK", x, ints(3), axis=0, outputs=2), [np.take_along_axis(x, places, 0), places])
    assert_same(run(LIMIT, "NonZero", x), [np.array(np.nonzero(x))])


@pytest.mark.parametrize(
    ("op_type", "inputs", "results_take", "options"),
    [
        ("TopK", [normal(COUNT), ints(COUNT)], 12 * COUNT, {"outputs": 2}),
        ("NonMaxSuppression", [normal(1, 1, 4).repeat(COUNT, 1), normal(1, 1, COUNT), ints(1)], 16 * COUNT, {}),
        ("DFT", [normal(1, 2**15 + 1, 1)], 48 * 2**15, {}),
        ("Det", [np.eye(200)], 8, {}),
    ],
)
def test_scratch_space_counts(op_type, inputs, results_take, options):
    with pytest.raises(pliant.LimitError, match=rf"\({op_type}\).*memory limit"):
        run(results_take + LIMIT, op_type, *inputs, **options)
