"""Integer matmuls, and attention that is not one node, go by blocks of rows. These sizes reach each kind of block."""

import numpy as np
import pytest

import pliant

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True, initial=-np.inf))
    return powers / powers.sum(-1, keepdims=True)


def load_blocked(cli, path, **options):
    assert "choose_blocks" in cli("inspect", path, "--ir")
    return pliant.load(path, **options)


@pytest.mark.parametrize("threads", [1, 2])
def test_what_surrounds_an_integer_matmul_follows_its_rows(write_model, cli, threads):
    w, positions = RNG.integers(-128, 128, (64, 1024), np.int8), RNG.integers(-9, 9, (2000, 1024), np.int32)
    path = write_model(
        """(float[batch, seq, 64] x) => (int32[batch, 4, seq, 256] heads, int32[batch, seq] most, int32 least)
        <float scale = {0.03125}, uint8 zero = {120}, int64[1] first = {0}, int64[1] last = {-1},
         int64[4] split = {0, 0, 4, 256}> {
            codes = QuantizeLinear(x, scale, zero)
            sums = MatMulInteger(codes, w, zero)
            seq = Shape<start = 1, end = 2>(x)
            used = Slice(positions, first, seq)
            placed = Add(sums, used)
            parts = Reshape(placed, split)
            turned = Transpose<perm = [0, 2, 1, 3]>(parts)
            heads = Abs(turned)
            least = ReduceMin<keepdims = 0>(placed)
            most = ReduceMax<keepdims = 0>(placed, last)
        }""",
        w=w,
        positions=positions,
    )
    model = load_blocked(cli, path, threads=threads)
    for batch, seq in (1, 1), (3, 7), (1, 1999), (11, 131):
        x = normal(batch, seq, 64)
        placed = ((np.clip(np.rint(x * 32) + 120, 0, 255) - 120) @ w.astype(np.float64)) + positions[:seq]
        heads, most, least = model.run([x])
        np.testing.assert_array_equal(heads, abs(placed).reshape(batch, seq, 4, 256).transpose(0, 2, 1, 3))
        np.testing.assert_array_equal(most, placed.max(-1))
        assert least == placed.min()


# With its mask after the softmax, it does not become the node `attention`.
ATTENTION = """(float[b, h, m, 8] q, float[b, h, 8, n] k, float[b, h, n, 4] v, float[b, 1, m, n] mask)
=> (float[b, h, m, 4] y) <float root = {2.828427}> {
    scores = MatMul(q, k)
    scaled = Div(scores, root)
    weights = Softmax(scaled)
    masked = Mul(weights, mask)
    y = MatMul(masked, v)
}"""


@pytest.mark.parametrize("threads", [1, 2])
def test_attention_is_the_same_in_blocks_of_any_kind(write_model, cli, threads):
    model = load_blocked(cli, write_model(ATTENTION), threads=threads)
    sizes = [(2, 3, 5, 7), (2, 2, 1001, 700), (3, 12, 190, 190), (90, 12, 33, 33), (5000, 4, 8, 8), (0, 2, 3, 3)]
    for b, h, m, n in [*sizes, (2, 2, 0, 3), (1, 2, 3, 0)]:
        q, k, v, mask = normal(b, h, m, 8), normal(b, h, 8, n), normal(b, h, n, 4), normal(b, 1, m, n)
        (y,) = model.run([q, k, v, mask])
        np.testing.assert_allclose(y, softmax(q @ k / 2.828427) * mask @ v, rtol=1e-4, atol=1e-5)
        if y.size:
            (alone,) = model.run([q[-1:, -1:, -1:], k[-1:, -1:], v[-1:, -1:], mask[-1:, :, -1:]])
            np.testing.assert_array_equal(alone, y[-1:, -1:, -1:])


def test_attention_does_not_hold_all_of_its_scores(write_model):
    model = pliant.load(write_model(ATTENTION.replace("[b, 1, m, n]", "[n]")), threads=1, memory_limit=8 << 20)
    q, k, v, mask = normal(1, 1, 4000, 8), normal(1, 1, 8, 4000), normal(1, 1, 4000, 4), normal(4000)
    (y,) = model.run([q, k, v, mask])
    np.testing.assert_allclose(y[..., -5:, :], softmax(q[..., -5:, :] @ k / 2.828427) * mask @ v, rtol=1e-4, atol=1e-5)


def test_a_softmax_across_the_rows_is_not_cut_into_blocks(write_model):
    model = pliant.load(write_model(ATTENTION.replace("Softmax(", "Softmax<axis = 2>(")))
    q, k, v, mask = normal(1, 2, 900, 8), normal(1, 2, 8, 900), normal(1, 2, 900, 4), normal(1, 1, 900, 900)
    expected = softmax((q @ k / 2.828427).mT).mT * mask @ v
    np.testing.assert_allclose(model.run([q, k, v, mask])[0], expected, rtol=1e-4, atol=1e-5)
