"""Matmul, softmax and matmul become one node, which streams its scores and skips the keys that a mask hides."""

import re

import numpy as np
import onnx
import pytest
from harness import assert_same, ints, load, normal, onnx_runtime, parse, single_node

import pliant

LOWEST = np.finfo(np.float32).min
CONSTANTS = {"zero": np.int64(0), "one": np.int64(1), "last": ints(-1), "nothing": np.float32(0)}
HEADS = "float[b, h, m, d] q, float[b, h, n, d] k, float[b, h, n, w] v"
PRODUCTS = "turned = Transpose<perm = [0, 1, 3, 2]>(k)  products = MatMul(q, turned)"
WEIGHING = "weights = Softmax(scores)  y = MatMul(weights, v)"
# How far each key lies behind each query. The queries are the last positions.
BEHIND = """q_shape = Shape(q)  m = Gather(q_shape, length)  k_shape = Shape(k)  n = Gather(k_shape, length)
    first = Sub(n, m)  queries = Range(first, n, one)  keys = Range(zero, n, one)
    column = Unsqueeze(queries, last)  behind = Sub(column, keys)"""
WINDOW = f"{BEHIND}  is_past = GreaterOrEqual(behind, zero)  is_near = Less(behind, size)  mask = And(is_past, is_near)"
MASKING = {
    "select": "scores = Where(mask, products, hidden)",
    "add": "bias = Where(mask, nothing, hidden)  scores = Add(products, bias)",
}


def graph(inputs, nodes, outputs="y", **constants):
    return parse(f"({inputs}) => ({outputs}) {{ {nodes} }}", length=np.int64(-2), **CONSTANTS, **constants)


def masked(form, hidden, mask="bool[b, 1, m, n] mask"):
    return graph(f"{HEADS}, {mask}", f"{PRODUCTS}  {MASKING[form]}  {WEIGHING}", hidden=np.float32(hidden))


def windowed(form, hidden, size):
    nodes = f"{PRODUCTS}  {WINDOW}  {MASKING[form]}  {WEIGHING}"
    return graph(HEADS, nodes, hidden=np.float32(hidden), size=np.int64(size))


def heads(b, h, m, n, d=8, w=8):
    return [normal(b, h, m, d), normal(b, h, n, d, seed=1), normal(b, h, n, w, seed=2)]


def products(q, k):
    return q.astype(np.float64) @ k.mT


def softmax(x):
    with np.errstate(invalid="ignore"):
        powers = np.exp(x - x.max(-1, keepdims=True, initial=-np.inf))
    return powers / powers.sum(-1, keepdims=True)


def attend(scores, v):
    return (softmax(scores) @ v).astype(np.float32)


def behind(m, n):
    return np.arange(n - m, n)[:, None] - np.arange(n)


@pytest.fixture
def compiled(tmp_path, cli):
    """Compiles a model, which must have that many attention nodes."""

    def compile_model(model, nodes=1, **options):
        onnx.save(model, tmp_path / "model.onnx")
        assert cli("inspect", "model.onnx", "--ir").count("= attention ") == nodes
        return pliant.load(tmp_path / "model.onnx", **options)

    return compile_model


@pytest.mark.parametrize(("keys", "values"), [("n, d", "n, w"), ("d, n", "n, w"), ("d, n", "w, n")])
def test_sizes_around_every_block_in_each_layout(compiled, keys, values):
    turn = "Transpose<perm = [0, 1, 3, 2]>"
    to_keys, to_values = turn if keys == "n, d" else "Identity", turn if values == "w, n" else "Identity"
    nodes = f"turned = {to_keys}(k)  v = {to_values}(given)  scores = MatMul(q, turned)  {WEIGHING}"
    model = compiled(graph(f"float[b, h, m, d] q, float[b, h, {keys}] k, float[b, h, {values}] given", nodes))
    sizes = [(1, 2, m, n, 8, 8) for m in (1, 4, 5, 25) for n in (1, 15, 16, 17, 65, 512, 513)]
    sizes += [(2, 1, m, 257, d, w) for m in (3, 24) for d, w in [(1, 1), (7, 3), (12, 33), (64, 64), (20, 130)]]
    sizes += [(1, 1, 385, 300, 64, 64), *(tuple(0 if i == empty else 3 for i in range(6)) for empty in range(6))]
    for size in sizes:
        q, k, v = heads(*size)
        q /= 4
        given = [q, k if keys == "n, d" else k.mT, v.mT if values == "w, n" else v]
        assert_same(model.run(given), [attend(products(q, k), v)])


SPELLINGS = {
    "scaled queries and keys": f"""a = Mul(q, half)  c = Div(k, two)  turned = Transpose<perm = [0, 1, 3, 2]>(c)
        scores = MatMul(a, turned)  {WEIGHING}""",
    "einsum": """scores = Einsum<equation = "bhid,bhjd->ijbh">(q, k)  weights = Softmax<axis = 1>(scores)
        y = Einsum<equation = "ijbh,bhjd->bihd">(weights, v)""",
    "softmax by hand": f"""{PRODUCTS}  top = ReduceMax(products, last)  shifted = Sub(products, top)  e = Exp(shifted)
        total = ReduceSum(e, last)  weights = Div(e, total)  y = MatMul(weights, v)""",
    "soft cap and ALiBi": f"""{PRODUCTS}  {BEHIND}  small = Div(products, two)  bent = Tanh(small)
        capped = Mul(bent, two)  far = Cast<to = 1>(behind)  bias = Mul(far, slopes)  scores = Sub(capped, bias)
        {WEIGHING}""",
    "the largest score subtracted first": f"""{PRODUCTS}  top = ReduceMax(products, last)  scores = Sub(products, top)
        {WEIGHING}""",
    "masked again after the softmax": f"""{PRODUCTS}  {BEHIND}  is_hidden = Less(behind, one)
        scores = Where(is_hidden, lowest, products)  weights = Softmax(scores)
        kept = Where(is_hidden, nothing, weights)  y = MatMul(kept, v)""",
    "joined heads": f"""{PRODUCTS}  weights = Softmax(products)  each = MatMul(weights, v)
        rows = Transpose<perm = [0, 2, 1, 3]>(each)  y = Reshape(rows, joined)""",
}
OTHER_CHAINS = {
    "softmax over the queries": f"{PRODUCTS}  weights = Softmax<axis = 2>(products)  y = MatMul(weights, v)",
    "turned weights": f"""{PRODUCTS}  weights = Softmax(products)  back = Transpose<perm = [0, 1, 3, 2]>(weights)
        y = MatMul(back, q)""",
    "another mask after the softmax": f"""{PRODUCTS}  {BEHIND}  is_hidden = Less(behind, zero)
        scores = Where(is_hidden, lowest, products)  weights = Softmax(scores)  is_dropped = Less(behind, one)
        kept = Where(is_dropped, nothing, weights)  y = MatMul(kept, v)""",
    "weights with a second use": f"""{PRODUCTS}  weights = Softmax(products)  mixed = MatMul(weights, v)
        top = ReduceMax(weights, last)  y = Add(mixed, top)""",
    "the total of other powers": f"""{PRODUCTS}  top = ReduceMax(products, last)  shifted = Sub(products, top)
        e = Exp(shifted)  squares = Mul(e, e)  total = ReduceSum(squares, last)  weights = Div(e, total)
        y = MatMul(weights, v)""",
}


@pytest.mark.parametrize("name", SPELLINGS | OTHER_CHAINS)
def test_spellings(compiled, name):
    constants = {"half": np.float32(0.5), "two": np.float32(2), "joined": ints(0, 0, -1), "lowest": LOWEST}
    slopes = np.array([0.25, 0.125, 0.0625], np.float32).reshape(3, 1, 1)
    source = graph(HEADS.replace(" h,", " 3,"), (SPELLINGS | OTHER_CHAINS)[name], slopes=slopes, **constants)
    model, oracle = compiled(source, int(name in SPELLINGS)), onnx_runtime(source)
    for size in (2, 3, 30, 70), (1, 3, 1, 40), (1, 3, 9, 9):
        feed = dict(zip("qkv", heads(*size), strict=True))
        assert_same(model.run(feed), oracle.run(None, feed))


@pytest.mark.parametrize("batch", [(), (3,), (2, 3, 2)])
def test_other_ranks_with_sizes_that_broadcast_at_run_time(compiled, batch):
    unknown = "?, " * len(batch)
    inputs = f"float[{unknown}m, 8] q, float[{unknown}8, n] k, float[{unknown}n, 4] v"
    model = compiled(graph(inputs, f"scores = MatMul(q, k)  {WEIGHING}"))
    ones = (1,) * len(batch)
    for of_q, of_k, of_v in (batch, batch, batch), (ones, batch, ones), (batch, ones, ones), (ones, ones, batch):
        q, k, v = normal(*of_q, 5, 8), normal(*of_k, 8, 40), normal(*of_v, 40, 4)
        assert_same(model.run([q, k, v]), [attend(products(q, k.mT), v)])


@pytest.mark.parametrize("axis", [1, 2], ids=["tiled", "interleaved"])
def test_repeated_heads_are_not_copied(compiled, axis):
    repeat = "{0}1 = Unsqueeze(few_{0}, axis)  {0}2 = Expand({0}1, times)  {0} = Reshape({0}2, all)"
    source = graph(
        "float[1, 32, m, 8] q, float[1, 2, n, 8] few_k, float[1, 2, n, 8] few_v",
        f"{repeat.format('k')}  {repeat.format('v')}  {PRODUCTS}  scores = Identity(products)  {WEIGHING}",
        axis=ints(axis),
        times=np.insert(ints(1, 1, 1, 1), axis, 16),
        all=ints(1, 32, -1, 8),
    )
    model = compiled(source, threads=1, memory_limit=2 << 20)  # 4000 repeated keys would take 4 MiB.
    shared = np.arange(32) % 2 if axis == 1 else np.arange(32) // 16
    for m, n in (1, 4000), (5, 70), (30, 17):
        q, (_, k, v) = normal(1, 32, m, 8), heads(1, 2, m, n)
        assert_same(model.run([q, k, v]), [attend(products(q, k[:, shared]), v[:, shared])])


def test_a_half_precision_cache_is_read_as_it_is(compiled, cli):
    inputs = "float16[1, 2, m, d] q, float16[1, 2, m, d] new, float16[1, 2, n, d] past"
    nodes = f"""added = Add(new, new)  k = Concat<axis = 2>(past, added)  {PRODUCTS}  wide = Cast<to = 1>(products)
        exact = Softmax(wide)  weights = Cast<to = 10>(exact)  y = MatMul(weights, k)"""
    model = compiled(graph(inputs, nodes, "y, k"))
    assert not re.search(r"f32\[[^]]*\bn\b", cli("inspect", "model.onnx", "--ir"))
    for m, n, d in (1, 700, 16), (30, 50, 11):
        q, new, past = (normal(1, 2, size, d, seed=seed).astype(np.float16) for seed, size in enumerate((m, m, n)))
        k = np.concatenate([past, new + new], 2)
        assert_same(model.run([q, new, past]), [attend(products(q, k), k).astype(np.float16), k])


def masks_of_every_kind(m, n):
    keys, back = np.arange(n), behind(m, n)
    stray = back >= n - 20
    stray[m // 2, -1] = True  # Neither the first query of a block nor the last sees this key.
    kinds = [back >= 0, (back >= 0) & (back < 20), keys < 40, keys >= n - 40, (keys < 5) | (keys > n - 5), keys < 0]
    kinds += [stray | (keys == 0), (keys < 40) & (np.arange(m)[:, None] != m // 2)]
    return np.stack([np.broadcast_to(kind, (m, n)) for kind in kinds])


@pytest.mark.parametrize("hidden", [-np.inf, LOWEST, -1e4])
def test_masks_of_every_kind_in_a_batch_and_among_heads(compiled, hidden):
    """A row that sees nothing is NaN if that means -infinity. Otherwise it weighs the hidden keys."""
    by_item, by_head = (compiled(masked("add", hidden, f"bool[{axes}, m, n] mask")) for axes in ("b, 1", "1, h"))
    for m, n in (1, 100), (3, 600), (60, 130):
        masks = masks_of_every_kind(m, n)
        for model, mask in (by_item, masks[:, None]), (by_head, masks[None]):
            q, k, v = heads(8, 8, m, n)
            q, k = np.rint(q * 2) / 2, np.rint(k)  # Adding -1e4 does not round their products.
            assert_same(model.run([q, k, v, mask]), [attend(products(q, k) + np.where(mask, 0, hidden), v)])


@pytest.mark.parametrize("m", [1, 30])
def test_a_key_can_outweigh_a_finite_mask(m):
    model, mask = load(masked("add", -1e4)), np.broadcast_to(np.arange(200) < 40, (1, 1, m, 200))
    # A hidden key has a huge product, or all the others have very low ones.
    for keys, value in (slice(150, 151), 2000), (slice(0, 40), -2000):
        q, (_, k, v) = np.ones((1, 1, m, 8), np.float32), heads(1, 1, m, 200)
        k = np.rint(k)
        k[:, :, keys] = value
        assert_same(model.run([q, k, v, mask]), [attend(products(q, k) + np.where(mask, 0, -1e4), v)])


def test_a_scale_of_either_sign_at_run_time_applies_to_the_mask_too(compiled):
    nodes = f"{PRODUCTS}  biased = Add(products, bias)  scores = Mul(biased, scale)  {WEIGHING}"
    model = compiled(graph(f"{HEADS}, float[n] bias, float scale", nodes))
    (q, k, v), bias = heads(1, 2, 30, 200), np.where(np.arange(200) < 199, 0, -1e9).astype(np.float32)
    for scale in np.float32([0.5, 0, -0.5]):
        assert_same(model.run([q, k, v, bias, scale]), [attend((products(q, k) + bias) * scale, v)])


@pytest.mark.parametrize("guarded", [False, True])
def test_nan_and_infinity_stay_in_their_rows(compiled, guarded):
    guard = "bad = IsNaN(plain)  weights = Where(bad, nothing, plain)" if guarded else "weights = Identity(plain)"
    nodes = f"{PRODUCTS}  scores = Add(products, bias)  plain = Softmax(scores)  {guard}  y = MatMul(weights, v)"
    model = compiled(graph(f"{HEADS}, float[m, n] bias", nodes))
    (q, k, v), bias = heads(1, 1, 7, 600), np.zeros((7, 600), np.float32)
    bias[0, 0] = bias[1, -1] = np.nan
    bias[2, 300] = np.inf
    bias[3] = bias[4, :550] = -np.inf
    expected = attend(products(q, k) + bias, v)
    assert np.isnan(expected[0, 0, :, 0]).tolist() == [True] * 4 + [False] * 3
    assert_same(model.run([q, k, v, bias]), [np.nan_to_num(expected) if guarded else expected])


@pytest.mark.parametrize(("form", "hidden"), [("select", -np.inf), ("add", LOWEST), ("add", -1e4)])
def test_hidden_keys_are_skipped(compiled, form, hidden):
    """A value that was read would spoil the result, even with a weight of 0."""
    padded, window = compiled(masked(form, hidden, "bool[b, 1, 1, n] mask")), compiled(windowed(form, hidden, 20))
    keys = np.arange(400)
    mask = np.stack([keys < 70, keys >= 330])[:, None, None]
    # One query is not worth the bound on its products that a mask of -1e4 needs.
    for m in (30,) if hidden == -1e4 else (1, 30):
        q, k, v = heads(2, 2, m, 400)
        spoilt = v.copy()
        spoilt[0, :, 128:] = spoilt[1, :, :256] = np.nan
        assert_same(padded.run([q, k, spoilt, mask]), [attend(np.where(mask, products(q, k), -np.inf), v)])

    q, k, v = heads(1, 2, 400, 400)
    expected = attend(np.where((behind(400, 400) >= 0) & (behind(400, 400) < 20), products(q, k), -np.inf), v)
    v[:, :, [0, -1]] = np.nan
    assert_same(window.run([q, k, v])[0][:, :, 100:300], expected[:, :, 100:300])


def test_neither_scores_nor_a_mask_made_from_positions_are_held(compiled):
    # Even as bools, the mask would take 15 MiB.
    model = compiled(windowed("add", -np.inf, 50), threads=1, memory_limit=2 << 20)
    q, k, v = heads(1, 1, 4000, 4000)
    mask = (behind(5, 4000) >= 0) & (behind(5, 4000) < 50)
    assert_same(model.run([q, k, v])[0][:, :, -5:], attend(np.where(mask, products(q[:, :, -5:], k), -np.inf), v))


def test_the_bits_depend_on_neither_threads_nor_batch_nor_saving(tmp_path):
    source = masked("add", LOWEST)
    one = load(source, threads=1)
    one.save(tmp_path / "saved.pliant")
    two = pliant.load(tmp_path / "saved.pliant", threads=2)
    for m, n in (1, 2000), (100, 600):
        (q, k, v), mask = heads(8, 3, m, n, 16, 16), masks_of_every_kind(m, n)[:, None]
        (y,) = one.run([q, k, v, mask])
        assert_same(y, attend(products(q, k) + np.where(mask, 0, LOWEST), v))
        assert_same(two.run([q, k, v, mask]), [y], 0, 0)
        for item in np.arange(8)[:, None]:
            assert_same(two.run([q[item, -1:], k[item, -1:], v[item, -1:], mask[item]]), [y[item, -1:]], 0, 0)


def test_a_loop_attends_to_the_cache_that_it_extends(compiled):
    nodes = f"""y, all_k, all_v = Loop<body = step(int64 i, bool going, float[2, 2, 1, 8] q,
            float[2, 2, ?, 8] old_k, float[2, 2, ?, 8] old_v) => (bool still, float[2, 2, 1, 8] next,
            float[2, 2, ?, 8] k, float[2, 2, ?, 8] v) {{
        still = Identity(going)  k = Concat<axis = 2>(old_k, q)  v = Concat<axis = 2>(old_v, q)
        {PRODUCTS}  weights = Softmax(products)  next = MatMul(weights, v)
    }}>(steps, "", start, past_k, past_v)"""
    inputs = "float[2, 2, 1, 8] start, float[2, 2, n, 8] past_k, float[2, 2, n, 8] past_v, int64 steps"
    q, k, v = heads(2, 2, 1, 30)
    found = compiled(graph(inputs, nodes)).run([q, k, v, np.int64(6)])
    for _ in range(6):
        k, v = np.concatenate([k, q], 2), np.concatenate([v, q], 2)
        q = attend(products(q, k), v)
    assert_same(found, [q])


def operators():
    q, (_, k, v) = normal(2, 4, 50, 8), heads(2, 2, 50, 70)
    x, lengths = [normal(2, 70, 16, seed=seed) for seed in range(3)], np.array([20, 70], np.int32)
    fused = {"domain": "com.microsoft", "num_heads": 2}
    grouped = [*x, None, None, lengths - 1, np.int32(70)]
    return {
        "Attention": single_node("Attention", [q, k, v], opset=23, is_causal=1, softcap=2.0),
        "Microsoft's Attention": single_node("Attention", [x[0], normal(16, 48) / 4, normal(48), lengths], **fused),
        "MultiHeadAttention": single_node("MultiHeadAttention", [*x, normal(48), lengths], unidirectional=1, **fused),
        "GroupQueryAttention": single_node("GroupQueryAttention", grouped, outputs=3, kv_num_heads=2, **fused),
    }


@pytest.mark.parametrize("name", operators())
def test_the_operators_of_attention_become_the_node(compiled, name):
    source, feed = operators()[name]
    assert_same(compiled(source).run(feed), onnx_runtime(source).run(None, feed))


TEXT = """func @main(%q: f32[1, 1, h, m, 8], %k: f32[1, 1, h, n, 8], %v: f32[1, 1, h, n, 4], %sinks: f32[1, 1, h],
           %bias: f32[m, n]) {
  %y: f32[1, 1, m, h, 4] = attention %q, %k, %v, %sinks, 2, 0, 1 scoring %y * 0.5 + %bias[i3, i4]
  return %y
}"""


def test_the_node_as_text_with_sinks(tmp_path, cli):
    (tmp_path / "written.pir").write_text(TEXT)
    (tmp_path / "printed.pir").write_text(cli("inspect", "written.pir", "--ir"))
    (q, k, v), sinks, bias = heads(1, 3, 5, 40, 8, 4), normal(1, 3) + 3, normal(5, 40)
    scores = np.concatenate([products(q, k) * 0.5 + bias, np.broadcast_to(sinks[..., None, None], (1, 3, 5, 1))], -1)
    expected = (softmax(scores)[..., :-1] @ v).astype(np.float32).swapaxes(1, 2)
    found = pliant.load(tmp_path / "printed.pir").run([q[None], k[None], v[None], sinks[None], bias])
    assert_same(found, [expected[None]])


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("2, 0, 1", "4, 0, 1", "expected numbers up to"),
        ("2, 0, 1", "2, m, 1", "expected numbers up to"),
        ("2, 0, 1", "2, 0, 0", "expected queries, keys, values"),
        ("%sinks, 2", "%bias, 2", r"expected f32\[1, 1, h\]"),
        ("%k, %v", "%v, %v", r"expected f32\[1, 1, h, n, 8\]"),
        ("%bias[i3, i4]", "reduce_sum(i5 < n, %bias[i3, i5])", "cannot have a reduction"),
    ],
)
def test_malformed_text_is_refused(tmp_path, right, wrong, message):
    (tmp_path / "wrong.pir").write_text(TEXT.replace(right, wrong))
    with pytest.raises(pliant.Error, match=message):
        pliant.load(tmp_path / "wrong.pir")
