"""A loop that follows links between the rows of its tables runs in waves, and gives what it gives in order."""

import numpy as np
import pytest

import pliant

WIDTH = 128
# Trip t reads the rows sources[t], and writes the row targets[t]. A negative kind skips the second matmul.
GRAPH = f"""(float[rows, {WIDTH}] start, int64[trips, 2] sources, int64[trips, 1] targets, int64[trips] kinds)
    => (float[rows, {WIDTH}] table, float[trips, 1, {WIDTH}] made)
    <int64[2] flat = {{1, -1}}, int64[2] one = {{1, 1}}, int64 zero = {{0}}, int64[1] first = {{0}}> {{
    sizes = Shape(kinds)
    count = Gather(sizes, zero)
    table, made = Loop(count, "", start) <body = g (int64 t, bool go, float[rows, {WIDTH}] old) => (go, new, kept) {{
        links = Gather(sources, t)
        [follow] pair = Gather(old, links)
        joined = Reshape(pair, flat)
        mixed = Gemm(joined, w, b)
        hidden = Tanh(mixed)
        kind = Gather(kinds, t)
        plain = Less(kind, zero)
        TEST
        row = If(CONDITION) <then_branch = g () => (same) {{ same = Neg(hidden) }}, else_branch = g () => (deep) {{
            left = Gather(pair, first)
            sums = Gemm(hidden, v, left)
            deep = Tanh(sums)
        }}>
        target = Gather(targets, t)
        place = Reshape(target, one)
        [store] new = ScatterND(old, place, row)
        kept = Identity(row)
    }}>
}}"""
RNG = np.random.default_rng(0)
W, V, B = (RNG.standard_normal(shape, np.float32) / 20 for shape in [(2 * WIDTH, WIDTH), (WIDTH, WIDTH), WIDTH])


def in_order(table, sources, targets, kinds, by_value):
    table, made = table.copy(), np.zeros((len(kinds), 1, WIDTH), np.float32)
    for t, kind in enumerate(kinds):
        pair = table[sources[t]]
        hidden = np.tanh(pair.ravel() @ W + B)
        is_plain = pair.max() < 1 if by_value else kind < 0
        made[t] = table[targets[t]] = -hidden if is_plain else np.tanh(hidden @ V + pair[0])
    return table, made


def links(seed, rows, trips):
    rng = np.random.default_rng(seed)
    start = rng.standard_normal((rows, WIDTH), np.float32)
    return [start, *(rng.integers(-rows, rows, shape) for shape in [(trips, 2), (trips, 1), trips])]


@pytest.fixture
def write(write_model):
    def with_condition(by_value=False):
        test = "top = ReduceMax<keepdims = 0>(pair)  unit = Constant<value_float = 1.0>()  low = Less(top, unit)"
        graph = GRAPH.replace("TEST", test).replace("CONDITION", "low" if by_value else "plain")
        return write_model(graph, w=W, v=V, b=B)

    return with_condition


@pytest.mark.parametrize("by_value", [False, True])
def test_any_links_give_the_result_in_order(write, cli, monkeypatch, by_value):
    path = write(by_value)
    assert "order_in_waves" in cli("inspect", path, "--ir")
    model = pliant.load(path)
    monkeypatch.setenv("PLIANT_SKIP_PASSES", "run_in_waves")
    assert "order_in_waves" not in cli("inspect", path, "--ir")
    plain = pliant.load(path)
    # Few rows are overwritten again and again. Many make long waves, and share slots in the schedule.
    for seed, (rows, trips) in enumerate([(1, 5), (4, 0), (5, 1), (6, 40), (50, 90), (3000, 200), (3000, 8)]):
        inputs = links(seed, rows, trips)
        for ours, unscheduled, expected in zip(
            model.run(inputs), plain.run(inputs), in_order(*inputs, by_value), strict=True
        ):
            np.testing.assert_allclose(ours, expected, atol=1e-4)
            assert ours.tobytes() == unscheduled.tobytes()


@pytest.mark.parametrize(("operand", "node"), [(1, "follow"), (2, "store")])
def test_a_bad_link_names_its_node(write, operand, node):
    model, inputs = pliant.load(write()), links(0, 10, 20)
    inputs[operand][7, 0] = 10
    with pytest.raises(pliant.RunError, match=f'"{node}".*index 10 is out of range for an axis of size 10'):
        model.run(inputs)


# Each trip multiplies the row that it links to, or zeros if it has no children.
OPTIONAL_CHILD = f"""func @main(%start: f32[rows, {WIDTH}], %links: i64[n], %counts: i64[n],
    %w: f32[{WIDTH}, {WIDTH}]) {{
  %packed: f32[{WIDTH // 16}, {WIDTH}, 16] = pack %w
  %end: f32[rows, {WIDTH}] = loop n, %start do(t, %old: f32[rows, {WIDTH}]) {{
    count = read %counts, t
    let k = min(max(count, 0), 1)
    SUM
    %y: f32[1, {WIDTH}] = matmul %x, %packed
    %new: f32[rows, {WIDTH}] = update %old over({WIDTH}) [check_index(t, rows), i0] = %y[0, i0]
    yield %new
  }}
  return %end
}}"""
CHILD = "%old[check_index(%links[t], rows), i1]"
SUMS = {
    "reduction": f"%x: f32[1, {WIDTH}] = map reduce_sum(i2 < k, {CHILD})",
    "map": f"""%found: f32[k, {WIDTH}] = map {CHILD}
               %x: f32[1, {WIDTH}] = map reduce_sum(i2 < k, %found[i2, i1])""",
    "update": f"""%zeros: f32[1, {WIDTH}] = map 0
                  %x: f32[1, {WIDTH}] = update %zeros over(k, {WIDTH}) [i0, i1] = {CHILD}""",
}


@pytest.mark.parametrize("form", SUMS)
def test_a_link_that_is_not_followed_may_be_invalid(tmp_path, form):
    path = tmp_path / "model.pir"
    path.write_text(OPTIONAL_CHILD.replace("SUM", SUMS[form]))
    start = links(0, 4, 0)[0]
    (table,) = pliant.load(path).run([start, np.array([3, 99, 0]), np.array([1, 0, 1]), V])
    np.testing.assert_allclose(table, [start[3] @ V, np.zeros(WIDTH), start[3] @ V @ V, start[3]], atol=1e-5)


def test_a_check_in_a_branch_guards_what_follows(tmp_path, cli):
    guarded = f"""if le(1, count) {{
                      check le(count, n - 1), "no link {{}}", count
                      yield
                  }} else {{
                      yield
                  }}
                  %x: f32[1, {WIDTH}] = map %old[check_index(%links[max(count, 0)], rows), i1]"""
    path = tmp_path / "model.pir"
    path.write_text(OPTIONAL_CHILD.replace("SUM", guarded))
    assert "order_in_waves" in cli("inspect", path, "--ir")
    model, start = pliant.load(path), links(0, 3, 0)[0]
    (table,) = model.run([start, np.array([2, 0]), np.array([0, 1]), V])
    np.testing.assert_allclose(table, [start[2] @ V, start[2] @ V @ V, start[2]], atol=1e-5)
    with pytest.raises(pliant.RunError, match=f"no link {2**40}"):
        model.run([start, np.array([2, 0]), np.array([0, 2**40]), V])
