"""Small models with the size arithmetic that exporters write. Formulas that are not simplified grow with each layer."""

import numpy as np
import pytest
from harness import check, normal, parse

import pliant

NUMBERS = {"zero": [0], "one": [1], "two": [2], "five": [5], "end": [np.iinfo(np.int64).max], "axes": [0, 1]}

# Pads or crops a table of 9 to 2n - 1, which fails if n is 0.
RELATIVE_POSITIONS = """
    margin = Sub(n, five)
    margins = Concat<axis = 0>(margin, margin)
    padded = Pad(table, margins)
    twice = Mul(n, two)
    width = Sub(twice, one)
    positions = Slice(padded, zero, width)
"""


def test_relative_attention_keeps_the_size_of_its_input():
    """As in VITS: scores by relative position are skewed into scores by absolute position."""
    graph = f"""(float[n, 1] x) => (float[?, ?] y) {{
        n = Shape<end = 1>(x)
        {RELATIVE_POSITIONS}
        relative = Mul(x, positions)
        one_column = Concat<axis = 0>(zero, zero, zero, one)
        wider = Pad(relative, one_column)
        count = Mul(n, twice)
        flat = Reshape(wider, count)
        last = Sub(n, one)
        tail = Concat<axis = 0>(zero, last)
        longer = Pad(flat, tail)
        rows = Add(n, one)
        shape = Concat<axis = 0>(rows, width)
        skewed = Reshape(longer, shape)
        starts = Concat<axis = 0>(zero, last)
        ends = Concat<axis = 0>(n, end)
        absolute = Slice(skewed, starts, ends, axes)
        y = Add(absolute, x)
    }}"""
    model = check(parse(graph, table=normal(9), **NUMBERS), *({"x": normal(n, 1)} for n in (1, 2, 5, 12)))
    assert model.outputs[0].shape == ("n", "n")
    with pytest.raises(pliant.RunError, match="cannot pad"):
        model.run({"x": normal(0, 1)})


def test_a_size_that_one_branch_needs_may_be_zero_outside_it():
    graph = f"""(float[n] x, bool relative) => (float[?] y, float[?] head) {{
        n = Shape(x)
        y = If(relative) <
            then_branch = used () => (float[?] positions) {{ {RELATIVE_POSITIONS} }},
            else_branch = unused () => (float[?] same) {{ same = Identity(x) }}>
        head = Slice(x, zero, one)
    }}"""
    feeds = [{"x": normal(n), "relative": np.array(relative)} for n, relative in [(0, False), (1, True), (7, True)]]
    check(parse(graph, table=normal(9), **NUMBERS), *feeds)


def test_positions_cut_from_a_table_keep_the_length_of_the_text():
    """As in BERT."""
    graph = """(float[n] x) => (float[?] y) {
        n = Shape(x)
        positions = Slice(table, zero, n)
        y = Add(x, positions)
    }"""
    model = check(parse(graph, table=normal(9), zero=[0]), *({"x": normal(n)} for n in (0, 1, 2, 9)))
    assert model.outputs[0].shape == ("n",)
    with pytest.raises(pliant.RunError, match="cannot broadcast"):
        model.run({"x": normal(10)})
