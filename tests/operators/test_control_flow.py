import numpy as np
import pytest
from harness import assert_same, check, load, normal, parse, reference

import pliant

YES, NO = np.array(True), np.array(False)


def test_branches_may_differ_in_size_and_in_rank():
    model = parse("""(bool c, float[n, m] x) => (y, z) {
        y, w = If(c) <
            then_branch = a () => (p, q) { p = Concat<axis=0>(x, x)  q = ReduceSum<keepdims=0>(x) },
            else_branch = b () => (p, q) { p = Neg(x)  q = Identity(x) }>
        z = Add(w, w)
    }""")
    check(model, *({"c": c, "x": normal(n, 3)} for c in (YES, NO) for n in (0, 1, 4)))


def test_a_branch_that_cannot_run_fails_only_when_taken():
    compiled = load(
        parse("""(bool c, float[2, 3] x) => (y) {
        y = If(c) <then_branch = a () => (p) { p = Neg(x) }, else_branch = b () => (q) { q = MatMul(x, x) }>
    }""")
    )
    x = normal(2, 3)
    with pytest.raises(pliant.Error, match=r"\(MatMul\).*inner sizes are 3 and 2"):
        compiled.run([NO, x])
    assert_same(compiled.run([YES, x]), [-x])


COUNTING = """(int64 n, bool go, float[k] x, float limit) => (total, each) {{
    total, each = Loop({}, {}, x) <body = b (int64 i, bool c, float[k] s) => (bool more, float[k] t, float[k] u) {{
        f = Cast<to=1>(i)
        t = Add(s, f)
        u = Mul(t, t)
        more = Less(f, limit)
    }}>
}}"""


def counting_feed(n, go=YES, limit=1000):
    return {"n": np.array(n), "go": go, "x": normal(5), "limit": np.array(limit, np.float32)}


@pytest.mark.parametrize("controls", [("n", "go"), ('""', "go"), ("n", '""'), ('""', '""')])
def test_loop_ends_on_its_count_or_condition(controls):
    """With a count and no condition input, this is what ONNX Script writes for `for ... break`."""
    check(parse(COUNTING.format(*controls)), *(counting_feed(n, limit=limit) for n in (1, 7) for limit in (0, 3, 70)))


@pytest.mark.parametrize("condition", ["Identity(c)", "Constant<value = bool {1}>()", "Identity(yes)"])
def test_loop_whose_condition_stays_true_is_counted(condition):
    graph = f"""(float[k] x) => (y) {{
        n = Size(x)
        y = Loop(n, "") <body = b (int64 i, bool c) => (bool more, float u) {{ more = {condition}  u = Gather(x, i) }}>
    }}"""
    assert check(parse(graph, yes=YES), {"x": normal(3)}).outputs[0].shape == ("k",)


ENDLESS = """(bool go, float[3] x) => (y) {{
    y = Loop({}) <body = b (int64 i, bool c) => (c, float[3] u) {{ u = Neg(x) }}>
}}"""


@pytest.mark.parametrize("controls", ['"", ""', '"", yes', "most, yes"])
def test_endless_loop_with_a_scan_is_refused(controls):
    with pytest.raises(pliant.ModelError, match=r"\(Loop\).*never ends"):
        load(parse(ENDLESS.format(controls), yes=YES, most=np.iinfo(np.int64).max))


def test_endless_loop_with_a_scan_fails_only_when_entered():
    compiled = check(parse(ENDLESS.format('"", go')), {"go": NO, "x": normal(3)})
    with pytest.raises(pliant.RunError, match=r"\(Loop\).*never ends"):
        compiled.run([YES, normal(3)])


def test_loop_that_ends_on_a_growing_size_is_not_endless():
    graph = """(float[1] x) => (y, sizes) {
        y, sizes = Loop("", "", x) <body = b (int64 i, bool c, float[] s) => (bool more, float[] t, int64 size) {
            t = Concat<axis=0>(s, s)
            size = Size(t)
            more = Less(size, most)
        }>
    }"""
    check(parse(graph, most=9), {"x": normal(1)})


@pytest.mark.parametrize("feed", [counting_feed(0), counting_feed(-3), counting_feed(4, go=NO)])
def test_loop_that_never_runs(feed):
    assert_same(load(parse(COUNTING.format("n", "go"))).run(feed), [feed["x"], np.zeros((0, 5), np.float32)])


def test_endless_loop_stops_at_its_deadline():
    compiled = load(parse(COUNTING.format('""', "go").replace("(total, each)", "(total)")))
    with pytest.raises(pliant.TimeoutError):
        compiled.run(counting_feed(0, limit=np.inf), timeout=0.01)
    assert_same(compiled.run(counting_feed(0, limit=2)), [normal(5) + 3])


def test_carried_values_swap_grow_and_pass_through():
    model = parse("""(int64 n, float[k] x, float[k] y) => (p, q, r, s) {
        p, q, r, s = Loop(n, "", x, y, x, y) <
            body = g (int64 i, bool c, float[] a, float[] b, float[] all, float[] same) =>
                     (bool c2, float[] a2, float[] b2, float[] all2, float[] same2) {
                c2 = Identity(c)
                a2 = Identity(b)
                b2 = Add(a, same)
                all2 = Concat<axis=0>(all, b2)
                same2 = Identity(same)
            }>
    }""")
    check(model, *({"n": np.array(n), "x": normal(k), "y": normal(k, seed=1)} for n in (0, 1, 2, 9) for k in (0, 21)))


def test_nested_loops_see_outer_values():
    model = parse("""(int64 n, float[k] x) => (y, rows) {
        y, rows = Loop(n, "", x) <body = outer (int64 i, bool c, float[k] a) => (bool c2, float[k] b, float[k] d) {
            c2 = Identity(c)
            b = Loop(i, "", a) <body = inner (int64 j, bool e, float[k] s) => (bool e2, float[k] t) {
                e2 = Identity(e)
                m = Mul(s, x)
                t = Tanh(m)
            }>
            d = Sub(b, a)
        }>
    }""")
    check(model, *({"n": np.array(n), "x": normal(9)} for n in (1, 2, 5)))


@pytest.mark.parametrize(
    "attributes",
    [
        "",
        ", scan_input_axes=[1, 0], scan_input_directions=[1, 0]",
        ", scan_input_axes=[-1, -2], scan_output_axes=[-1, 0], scan_output_directions=[1, 1]",
    ],
)
def test_scan_axes_and_directions(attributes):
    model = parse(f"""(float[n] h, float[n, n] x, float[n, n] w) => (last, y, z) {{
        last, y, z = Scan(h, x, w) <num_scan_inputs=2 {attributes},
            body = b (float[n] s, float[n] u, float[n] v) => (float[n] t, float[n] o, float p) {{
                m = Mul(u, v)
                t = Add(s, m)
                o = Sub(t, u)
                p = ReduceMax<keepdims=0>(t)
            }}>
    }}""")
    check(model, *({"h": normal(n), "x": normal(n, n), "w": normal(n, n, seed=1)} for n in (1, 6)))


def test_scan_of_opset_8_has_a_batch_axis_and_lengths():
    model = parse(
        """(int64[b] lengths, float[b, k] h, float[b, n, k] x) => (last, y) {
        last, y = Scan(lengths, h, x) <num_scan_inputs=1, directions=[1],
            body = g (float[k] s, float[k] u) => (float[k] t, float[k] o) { t = Add(s, u)  o = Neg(t) }>
    }""",
        opset=8,
    )
    check(model, {"lengths": np.array([4, 1, 3]), "h": normal(3, 2), "x": normal(3, 4, 2)})


def test_scanned_inputs_must_have_one_length():
    model = parse("""(float[n] x, float[m] w) => (y) {
        y = Scan(x, w) <num_scan_inputs=2, body = b (float u, float v) => (float o) { o = Add(u, v) }>
    }""")
    compiled = check(model, {"x": normal(3), "w": normal(3, seed=1)}, oracle=reference)
    with pytest.raises(pliant.Error, match="one length, but have 3 and 4"):
        compiled.run([normal(3), normal(4)])


def test_a_loop_that_cannot_run_fails_only_when_entered():
    graph = """(int64 n, float[3] x) => (y, each) {
        y, each = Loop(n, "", x) <body = g (int64 i, bool c, s) => (c, t, float[2] u) {
            u = Slice(x, zero, zero, zero, zero)
            t = Neg(s)
        }>
    }"""
    compiled, x = load(parse(graph, zero=np.array([0]))), normal(3)
    assert_same(compiled.run([np.array(0), x]), [x, normal(0, 2)])
    with pytest.raises(pliant.Error, match=r"\(Slice\).*step other than 0"):
        compiled.run([np.array(1), x])


def test_inner_names_hide_outer_ones_only_inside():
    compiled = load(
        parse("""(int64 n, float[k] x) => (y, t) {
        y = Loop(n, "", x) <body = g (int64 i, bool c, x) => (c, t) <float n = {3}> { t = Mul(x, n) }>
        t = Sub(y, x)
    }""")
    )
    assert_same(compiled.run([np.array(2), normal(4)]), [normal(4) * 9, normal(4) * 8])
