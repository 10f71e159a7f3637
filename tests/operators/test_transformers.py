"""Attention, and the com.microsoft operators that optimized exports contain."""

import numpy as np
import pytest
from harness import (
    assert_same,
    check_cases,
    check_node,
    check_refusal,
    integers,
    normal,
    onnx_runtime,
    run_node,
    single_node,
)

MICROSOFT = {"domain": "com.microsoft"}
SIZES = [(2, 3, 4), (1, 1, 9), (3, 5, 0)]  # Batch, new positions, past positions.


def padding_mask(batch, length):
    return (np.arange(length) <= integers(0, length, batch, 1)).astype(np.int32)


@pytest.mark.parametrize("attributes", [{"is_causal": 1}, {"scale": 0.3, "softcap": 2.0}])
def test_grouped_attention_with_a_cache(attributes):
    def inputs(b, n, past):
        cache = [normal(b, 2, past, 4), normal(b, 2, past, 3)]
        return [normal(b, n, 16), normal(b, n, 8), normal(b, n, 6), normal(n, n + past), *cache]

    cases = [inputs(*sizes) for sizes in SIZES]
    check_cases("Attention", cases, opset=23, outputs=3, q_num_heads=4, kv_num_heads=2, **attributes)


def left_padding(length, *pads):
    return np.arange(length) >= np.array(pads)[:, None]


@pytest.mark.parametrize(
    ("dtype", "hidden"),
    [(np.float32, None), (np.float32, -np.inf), (np.float32, np.finfo(np.float32).min), (np.float16, -65504)],
)
def test_a_query_that_may_attend_to_nothing_gives_zeros(dtype, hidden):
    q, k, v = (normal(3, 2, 4, 8, seed=i).astype(dtype) for i in range(3))
    mask = np.broadcast_to(left_padding(4, 0, 2, 4)[:, None, None], (3, 1, 4, 4)).copy()
    mask = mask if hidden is None else np.where(mask, 0, hidden).astype(dtype)
    options = {"opset": 23, "is_causal": 1, "outputs": 4, "qk_matmul_output_mode": 3}
    tolerance = {"rtol": 2e-3, "atol": 2e-3} if dtype == np.float16 else {}
    y, _, _, weights = check_node("Attention", q, k, v, mask, **options, **tolerance).run([q, k, v, mask])
    assert not any(part.any() for part in (y[1, :, :2], y[2], weights[1, :, :2], weights[2]))


@pytest.mark.parametrize("is_causal", [0, 1])
def test_a_cache_with_too_few_keys_gives_zeros(is_causal):
    q, k, v = normal(2, 1, 3, 4), normal(2, 1, 5, 4), normal(2, 1, 5, 2)
    check_node("Attention", q, k, v, None, None, None, np.array([0, 2]), is_causal=is_causal, opset=24)


def test_a_nan_among_the_scores_is_not_taken_for_a_mask():
    q, k = np.full((1, 1, 2, 4), np.nan, np.float32), normal(1, 1, 3, 4)
    check_node("Attention", q, k, k, opset=23)


@pytest.mark.parametrize("penalty", [-50.0, float(np.finfo(np.float32).min)])
@pytest.mark.parametrize("unidirectional", [0, 1])
def test_fused_attention_with_finite_penalties_on_a_whole_row(penalty, unidirectional):
    inputs = [*(normal(3, 4, 8, seed=i) for i in range(3)), None, left_padding(4, 0, 2, 4).astype(np.int32)]
    options = {"num_heads": 2, "unidirectional": unidirectional, "mask_filter_value": penalty}
    check_node("MultiHeadAttention", *inputs, **options, **MICROSOFT)


def test_fused_attention_with_infinite_penalties_on_a_whole_row_gives_zeros():
    """As the PyTorch code that it was fused from does. ONNX Runtime gives NaN."""
    q, k, v = (normal(1, 2, 4, seed=i) for i in range(3))
    bias = np.array([[[[-np.inf, -np.inf], [-np.inf, 0]]]], np.float32)
    (y,) = run_node("MultiHeadAttention", q, k, v, None, None, bias, num_heads=1, **MICROSOFT)
    assert_same(y[0], np.stack([np.zeros(4, np.float32), v[0, 1]]))


@pytest.mark.parametrize("unidirectional", [0, 1])
def test_fused_attention(unidirectional):
    options = {"num_heads": 2, "unidirectional": unidirectional, **MICROSOFT}
    weights = [normal(5, 24) / 2, normal(24)]
    cases = [[normal(b, n, 5), *weights, padding_mask(b, n + p), normal(2, b, 2, p, 4)] for b, n, p in SIZES]
    check_cases("Attention", cases, outputs=2, **options)

    def inputs(b, n, past):
        cache = [normal(b, 2, past, 4, seed=i) for i in range(2)]
        return [*(normal(b, n, 8, seed=i) for i in range(3)), normal(24), padding_mask(b, n + past), None, *cache]

    check_cases("MultiHeadAttention", [inputs(*sizes) for sizes in SIZES], outputs=3, **options)


def test_multi_head_attention_with_packed_inputs():
    """ONNX Runtime takes these only apart on a CPU."""
    packed, bias, options = normal(2, 5, 2, 3, 4), normal(24), {"num_heads": 2, **MICROSOFT}
    q, k, v = (packed[:, :, :, part].reshape(2, 5, 8) for part in range(3))
    model, feed = single_node("MultiHeadAttention", [q, k, v, bias], **options)
    expected = onnx_runtime(model).run(None, feed)
    assert_same(run_node("MultiHeadAttention", packed, None, None, bias, **options), expected)
    assert_same(run_node("MultiHeadAttention", q, packed[:, :, :, 1:], None, bias, **options), expected)


def test_unidirectional_attention_with_more_or_fewer_keys_than_queries():
    cases = [[normal(2, n, 8), normal(2, keys, 8), normal(2, keys, 8, seed=1)] for n, keys in [(3, 6), (1, 4), (4, 2)]]
    check_cases("MultiHeadAttention", cases, num_heads=2, unidirectional=1, **MICROSOFT)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(interleaved):
    tables = [normal(9, 2), normal(9, 2, seed=1)]
    pairs = [(normal(b, n, 12), integers(0, 9, b, n)) for b, n, _ in SIZES]
    options = {"interleaved": interleaved, "num_heads": 2, "rotary_embedding_dim": 4}
    check_cases("RotaryEmbedding", [[x, *tables, positions] for x, positions in pairs], opset=23, **options)
    check_cases("RotaryEmbedding", [[x, positions, *tables] for x, positions in pairs], **options, **MICROSOFT)


@pytest.mark.parametrize(("op_type", "vectors"), [("Gelu", 0), ("QuickGelu", 0), ("FastGelu", 1), ("BiasGelu", 1)])
def test_activations(op_type, vectors):
    check_cases(op_type, [[normal(b, n, 7), *[normal(7)] * vectors] for b, n, _ in SIZES], **MICROSOFT)


@pytest.mark.parametrize(
    ("op_type", "vectors"), [("SkipLayerNormalization", 3), ("SkipSimplifiedLayerNormalization", 2)]
)
def test_skip_normalization(op_type, vectors):
    parameters = [normal(7, seed=i) for i in range(vectors)]
    check_cases(op_type, [[normal(b, n, 7), normal(1, n, 7, seed=1), *parameters] for b, n, _ in SIZES], **MICROSOFT)


def test_fused_matmul():
    cases = [[normal(b, 4, n), normal(b, 5, 4)] for b, n, _ in SIZES]
    check_cases("FusedMatMul", cases, transA=1, transB=1, alpha=0.4, **MICROSOFT)


def test_refusals():
    inputs = [normal(1, 2, 5), normal(5, 24)]
    check_refusal("do_rotary", "Attention", *inputs, num_heads=2, do_rotary=1, **MICROSOFT)
    check_refusal("divides into 3 heads", "Attention", *inputs, num_heads=3, **MICROSOFT)


@pytest.mark.parametrize("queries", [1, 2])
def test_causal_queries_are_the_last_in_a_cache_with_room_to_spare(queries):
    q, k, v = normal(2, 1, queries, 4), normal(2, 1, 5, 4), normal(2, 1, 5, 2)
    check_node("Attention", q, k, v, None, None, None, np.array([4, 2]), is_causal=1, opset=24)


def test_a_mask_of_one_key_broadcasts_before_opset_24():
    q, k, v = normal(1, 1, 3, 4), normal(1, 1, 5, 4), normal(1, 1, 5, 2)
    weights = np.exp(q @ k.swapaxes(2, 3) / 2)
    expected = weights / weights.sum(-1, keepdims=True) @ v
    assert_same(run_node("Attention", q, k, v, np.zeros((3, 1), np.float32), opset=23), [expected])
