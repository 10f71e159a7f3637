import numpy as np
import pytest
from harness import assert_same, check, ints, load, normal, parse

import pliant


def on_two_items(nodes):
    """A model in which nothing is known of the ranks of `a` and `b`."""
    graph = f"(seq(float[]) s) => (y) {{ a = SequenceAt(s, first)  b = SequenceAt(s, last)  {nodes} }}"
    return load(parse(graph, first=np.int64(0), last=np.int64(-1)))


def test_operands_of_any_ranks_broadcast():
    compiled = on_two_items("c = Less(a, b)  y = Where(c, a, b)")
    for shapes in [((2, 3), (2, 3)), ((), ()), ((4, 1, 3), (5, 1)), ((), (19,)), ((1, 0), (3, 1)), ((1,) * 8, (2,))]:
        a, b = (np.asarray(normal(*shape, seed=seed)) for seed, shape in enumerate(shapes))
        assert_same(compiled.run([[a, b]]), [np.minimum(a, b)])
    with pytest.raises(pliant.Error, match=r"\(Less\).*on axis -2 the sizes are 2 and 4"):
        compiled.run([[normal(2, 3), normal(4, 1)]])
    with pytest.raises(pliant.Error, match="rank of at most 8 where the model leaves it open, found 9"):
        compiled.run([[normal(*[1] * 9)]])


def test_many_operands_of_one_unknown_rank():
    compiled = on_two_items("c = Neg(a)  d = Identity(b)  y = Concat<axis=-1>(a, b, c, d)")
    for a, b in [(normal(2), normal(3)), (normal(2, 1, 4), normal(2, 1, 0))]:
        assert_same(compiled.run([[a, b]]), [np.concatenate([a, b, -a, b], -1)])
    with pytest.raises(pliant.Error, match="rank 1, found one of rank 2"):
        compiled.run([[normal(2), normal(1, 2)]])


def test_the_shape_of_an_unknown_rank_is_an_operand():
    model = parse("(float[n, m] x) => (y) { q = Squeeze(x)  s = Shape(q)  t = Reshape(x, s)  y = Add(t, q) }")
    check(model, *({"x": normal(*shape)} for shape in [(2, 3), (1, 3), (1, 1)]))


def test_a_carried_value_may_gain_axes():
    model = parse(
        '(int64 n, float[k] x) => (y) { y = Loop(n, "", x) <body = g (int64 i, bool c, s) => (c, t) {'
        "t = Unsqueeze(s, axes) }> }",
        axes=ints(0),
    )
    compiled, x = load(model), normal(2)
    for n in (0, 3):
        assert_same(compiled.run([np.array(n), x]), [x.reshape([1] * n + [2])])


def test_scans_may_have_an_unknown_rank():
    compiled = load(
        parse("""(seq(float[]) s) => (y) {
        n = SequenceLength(s)
        y = Loop(n, "") <body = g (int64 i, bool c) => (c, t) { t = SequenceAt(s, i) }>
    }""")
    )
    for x in (normal(3, 2), normal(2, 1, 4), normal(0)):
        assert_same(compiled.run([list(x)]), [x])
