import numpy as np
import pytest
from harness import assert_same, check_refusal, floats, load, normal, parse, run_node


def test_a_seed_gives_the_numbers_of_numpy():
    (uniform,) = run_node("RandomUniformLike", normal(3, 5), seed=7.0, low=-2.0, high=3.0)
    assert_same(uniform, np.random.RandomState(7).uniform(-2, 3, (3, 5)).astype(np.float32))
    (gaussian,) = run_node("RandomNormal", shape=[7], seed=7.0, mean=1.0, scale=2.0, dtype=11)
    assert_same(gaussian, np.random.RandomState(7).normal(1, 2, 7))


def test_without_a_seed_nodes_trips_and_runs_all_differ():
    compiled = load(
        parse("""(int64 n) => (a, b, each) {
        a = RandomUniform<shape=[1], dtype=11>()
        b = RandomUniform<shape=[1], dtype=11>()
        each = Loop(n, "") <body = g (int64 i, bool c) => (c, t) { t = RandomUniform<shape=[1], dtype=11>() }>
    }""")
    )
    numbers = [number for _ in range(2) for output in compiled.run([np.array(3)]) for number in output.flat]
    assert len(set(numbers)) == 10


@pytest.mark.parametrize("node", ["RandomUniform", "RandomNormal"])
def test_a_seed_fixes_a_sequence_that_goes_on_through_trips_and_runs(node):
    model = parse(f"""(int64 n) => (a, b, each) {{
        a = {node}<shape=[1], dtype=11, seed=5.0>()
        b = {node}<shape=[1], dtype=11, seed=5.0>()
        each = Loop(n, "") <body = g (int64 i, bool c) => (c, t) {{ t = {node}<shape=[1], dtype=11, seed=6.0>() }}>
    }}""")
    first, second = ([compiled.run([np.array(3)]) for _ in range(50)] for compiled in (load(model), load(model)))
    np.testing.assert_equal(first, second)
    assert all(a == b for a, b, _ in first)  # Each node has a generator of its own, as in ONNX Runtime.
    assert len({number for a, _, each in first for number in [*a, *each.flat]}) == 50 * 4


def test_draws_follow_their_probabilities():
    chances = floats(0, 0.25, 0.75)
    (coins,) = run_node("Bernoulli", np.tile(chances, (4000, 1)), seed=1.0)
    np.testing.assert_allclose(coins.mean(0), chances, atol=0.03)
    (classes,) = run_node("Multinomial", floats([-np.inf, 0, np.log(3)]), seed=1.0, sample_size=4000)
    np.testing.assert_allclose(np.bincount(classes[0]) / 4000, chances, atol=0.03)


@pytest.mark.parametrize("is_training", [False, True])
def test_dropout(is_training):
    x = normal(50)
    y, mask = run_node("Dropout", x, np.float32(0.75), np.array(is_training), seed=3, outputs=2)
    assert_same(mask, (np.random.RandomState(3).uniform(size=50) >= 0.75) | (not is_training))
    assert_same(y, x * mask * 4 if is_training else x)


def test_refusals():
    check_refusal("ratio of at least 0 and below 1", "Dropout", normal(2), np.float32(1), np.array(True))
