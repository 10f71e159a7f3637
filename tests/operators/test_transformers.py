"""Attention, and the com.microsoft operators that optimized exports contain."""

import numpy as np
import pytest
from harness import assert_same, check_cases, check_node, check_refusal, integers, normal, run_node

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
