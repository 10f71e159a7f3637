"""Sequences and optionals."""

import numpy as np
import pytest
from harness import assert_same, check, check_cases, ints, load, normal, parse

import pliant

ITEMS = [normal(2, 3), normal(0, 3), normal(1, 3)]


def test_editing_leaves_the_original_sequence():
    model = parse("""(seq(float[]) s, int64 i, float[n] x) => (longer, shorter, item, count, s) {
        longer = SequenceInsert(s, x, i)
        shorter = SequenceErase(s, i)
        item = SequenceAt(longer, i)
        count = SequenceLength(s)
    }""")
    compiled = check(model, *({"s": ITEMS, "i": np.array(i), "x": normal(4)} for i in (0, 2, -1, -3)))
    with pytest.raises(pliant.Error, match="position 3 is out of range for a sequence of 3"):
        compiled.run([ITEMS, np.array(3), normal(4)])


def test_split_to_sequence():
    check_cases("SplitToSequence", [[normal(5, 2), np.int64(size)] for size in (2, 9)])
    check_cases("SplitToSequence", [[normal(5, 2), ints(1, 0, 4)], [normal(3, 1), ints(3)]], vary_lengths=True)
    check_cases("SplitToSequence", [[normal(2, n)] for n in (3, 0)], axis=-1, keepdims=0)


@pytest.mark.parametrize(("attributes", "items"), [("axis=0", ITEMS), ("axis=-1, new_axis=1", ITEMS[:1] * 3)])
def test_concat_from_sequence(attributes, items):
    model = parse(f"(seq(float[?, 3]) s) => (y) {{ y = ConcatFromSequence<{attributes}>(s) }}")
    compiled = check(model, {"s": items}, {"s": items[:1]})
    with pytest.raises(pliant.Error, match="at least one tensor"):
        compiled.run([[]])


def test_sequence_map():
    model = parse("""(seq(float[?, 3]) s, float[3] x) => (y, z) {
        y, z = SequenceMap(s, x) <body = g (float[] a, float[] b) => (float[] p, int64[] q) {
            p = Mul(a, b)
            q = Shape(a)
        }>
    }""")
    check(model, {"s": ITEMS, "x": normal(3)}, {"s": [], "x": normal(3)})


def test_optional_input_and_output():
    compiled = load(
        parse("""(optional(float[n]) o, float[n] x) => (y, o) {
        has = OptionalHasElement(o)
        y = If(has) <then_branch = a () => (p) { p = OptionalGetElement(o) }, else_branch = b () => (x) {}>
    }""")
    )
    x = normal(2)
    assert_same(compiled.run([None, x]), [x, None])
    assert_same(compiled.run([-x, x]), [-x, -x])


def test_a_carried_optional_comes_out_as_the_body_gives_it():
    compiled = load(
        parse("""(int64 n, optional(seq(float[?, 3])) o, float[k, 3] x) => (count) {
        last = Loop(n, "", o) <body = g (int64 i, bool c, s) => (c, t) {
            has = OptionalHasElement(s)
            old = If(has) <then_branch = a () => (p) { p = OptionalGetElement(s) },
                           else_branch = b () => (p) { p = SequenceEmpty() }>
            t = SequenceInsert(old, x)
        }>
        count = SequenceLength(last)
    }""")
    )
    assert compiled.run([np.array(2), None, ITEMS[0]]) == [2]
    assert compiled.run([np.array(0), ITEMS, ITEMS[0]]) == [3]


def test_an_output_that_is_declared_plain_is_no_optional():
    compiled = load(parse("(optional(float[n]) o) => (float[n] y) { y = Identity(o) }"))
    assert not compiled.outputs[0].is_optional
    assert_same(compiled.run([normal(2)]), [normal(2)])
    with pytest.raises(pliant.Error, match="found an empty one"):
        compiled.run([None])
