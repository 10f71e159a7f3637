"""Seeded random forests against ONNX Runtime, and forests that are invalid or damaged."""

from collections import defaultdict

import numpy as np
import pytest
from harness import assert_same, check, check_refusal, floats, load, normal, onnx_runtime, run_node, single_node
from onnx import numpy_helper

import pliant

ML = {"domain": "ai.onnx.ml"}
ORDERS = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT"]
MODES = [*ORDERS, "BRANCH_EQ", "BRANCH_NEQ"]
FEATURES = 5
# Thresholds and features are both drawn from these, so that they are often equal.
NUMBERS = np.array([-np.inf, -2.5, -1, -0.0, 0, 1e-40, 0.1, 1, 2, 3, np.inf, np.nan])


class Trees:
    """The attributes of a TreeEnsembleRegressor, or with the prefix "class" of a TreeEnsembleClassifier."""

    def __init__(self, prefix="target"):
        self.prefix, self.lists, self.tree = prefix, defaultdict(list), 0

    def add(self, prefix, **fields):
        for name, value in fields.items():
            self.lists[f"{prefix}_{name}"].append(value)

    def node(self, shape):
        """A leaf is {target: weight}, and a split (feature, mode, value, NaN passes, if true, if false)."""
        number = len(self.lists["nodes_modes"])
        feature, mode, value, passes, *children = (0, "LEAF", 0, 0) if isinstance(shape, dict) else shape
        self.add("nodes", treeids=self.tree, nodeids=number, featureids=feature, modes=str(mode), values=float(value))
        self.add("nodes", missing_value_tracks_true=passes, truenodeids=0, falsenodeids=0)
        for side, child in zip(("true", "false"), children, strict=False):
            self.lists[f"nodes_{side}nodeids"][number] = self.node(child)
        for target, weight in ({} if children else shape).items():
            self.add(self.prefix, treeids=self.tree, nodeids=number, ids=int(target), weights=float(weight))
        return number

    def of(self, shapes):
        for shape in shapes:
            self.node(shape)
            self.tree += 1
        return {**self.lists, **ML}


def random_trees(leaf, count=11, depth=9, modes=MODES, prefix="target", seed=0):
    rng = np.random.default_rng(seed)

    def grow(levels):
        if levels == 0 or rng.random() < 0.25:
            return leaf(rng)
        split = rng.integers(FEATURES), rng.choice(modes), rng.choice(NUMBERS), rng.integers(2)
        return (*split, grow(levels - 1), grow(levels - 1))

    return Trees(prefix).of([grow(depth) for _ in range(count)])


def some_targets(rng):
    return {target: rng.normal() for target in rng.choice(4, rng.integers(1, 3), replace=False)}


def rows(count, dtype="f"):
    return np.random.default_rng(count).choice([*NUMBERS, 0.5, -7], (count, FEATURES)).astype(dtype)


def check_trees(op_type, attributes, *batches, **options):
    model, _ = single_node(op_type, batches[:1], outputs=1 + op_type.endswith("Classifier"), **attributes, **options)
    return check(model, *({"x0": batch} for batch in batches))


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize("dtype", ["f", "d"])
def test_regressor(dtype, aggregate):
    batches, options = (rows(203, dtype), rows(1, dtype)), {"aggregate_function": aggregate}
    check_trees("TreeEnsembleRegressor", random_trees(some_targets), *batches, n_targets=5, **options)
    trees = random_trees(lambda rng: dict(enumerate(rng.normal(size=2))))
    check_trees("TreeEnsembleRegressor", trees, *batches, n_targets=2, base_values=[1.0, 2.0], **options)


def test_a_target_without_a_vote_has_its_base_value():
    trees = Trees().of([{1: 0.5}])
    (found,) = run_node("TreeEnsembleRegressor", floats([0]), n_targets=2, base_values=[1.0, 2.0], **trees)
    assert found.tolist() == [[1, 2.5]]


def test_thresholds_of_f64_are_not_rounded():
    trees = Trees().of([(0, mode, 0, 0, {0: 2.0**i}, {0: 0.0}) for i, mode in enumerate(MODES)])
    trees["nodes_values_as_tensor"] = numpy_helper.from_array(np.full(len(trees.pop("nodes_values")), 0.1))
    x = np.array([[0.1], [np.nextafter(0.1, 1)], [np.nextafter(0.1, 0)], [np.float32(0.1)]])
    check_trees("TreeEnsembleRegressor", trees, x, n_targets=1)
    assert run_node("TreeEnsembleRegressor", floats([0.1]), n_targets=1, **trees)[0] == 4 + 8 + 32


def test_integer_features_and_no_rows():
    trees = random_trees(lambda rng: {0: rng.normal()}, modes=ORDERS, prefix="class")
    x = np.random.default_rng(0).integers(-3, 4, (20, FEATURES))
    model = check_trees("TreeEnsembleClassifier", trees, x, classlabels_int64s=[4, 8])
    assert [output.shape for output in model.run([x[:0]])] == [(0,), (0, 2)]


@pytest.mark.parametrize("categories", [6, 200])
def test_chains_of_equalities_are_sets(categories):
    rng = np.random.default_rng(categories)

    def grow(levels):
        if levels == 0:
            return {0: rng.normal()}
        feature, passed, chain = rng.integers(2), grow(levels - 1), grow(levels - 1)
        for member in rng.choice(categories, min(categories // 2, 9), replace=False):
            chain = (feature, "BRANCH_EQ", member + 40, 0, passed, chain)
        return chain

    x = rng.choice([*range(35, 45 + categories), np.nan, 41.5], (1500, 2)).astype("f")
    check_trees("TreeEnsembleRegressor", Trees().of([grow(2) for _ in range(9)]), x, n_targets=1)


def test_tree_ensemble_with_a_large_set():
    members, x = np.arange(0, 300, 3, dtype="f"), np.append(np.arange(-2, 302), np.nan).astype("f")[:, None]
    tensors = {"nodes_splits": floats(0), "nodes_modes": np.uint8([6]), "leaf_weights": floats(1, 0)}
    tensors["membership_values"] = np.append(members, floats(np.nan))
    lists = {name: [0] for name in ("nodes_featureids", "nodes_truenodeids", "tree_roots")}
    lists |= {name: [1] for name in ("nodes_falsenodeids", "nodes_trueleafs", "nodes_falseleafs")}
    lists |= {name: numpy_helper.from_array(tensor) for name, tensor in tensors.items()}
    options = {"leaf_targetids": [0, 0], "n_targets": 1, "other_opsets": {"ai.onnx.ml": 5}, **lists, **ML}
    (found,) = run_node("TreeEnsemble", x, nodes_missing_value_tracks_true=[1], **options)
    assert_same(found, (np.isin(x, members) | np.isnan(x)).astype("f"))


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX"])
@pytest.mark.parametrize(
    ("column", "least", "base"), [(0, 0, None), (0, -0.1, [0.05]), (0, -0.1, [0.05, 0.2]), (1, 0, None)]
)
def test_two_classes_with_one_score(column, least, base, transform):
    trees = random_trees(lambda rng: {column: rng.uniform(least, 0.1)}, depth=3, prefix="class")
    options = {"classlabels_strings": ["no", "yes"], "base_values": base, "post_transform": transform}
    check_trees("TreeEnsembleClassifier", trees, rows(40), **options)


def test_two_classes_with_a_score_each_choose_the_greater():
    trees = Trees("class").of([(0, "BRANCH_LEQ", 0, 0, {0: 0.75, 1: 0.25}, {0: 0.25, 1: 0.75})])
    found = run_node("TreeEnsembleClassifier", floats([-1], [1]), outputs=2, classlabels_int64s=[10, 20], **trees)
    assert [output.tolist() for output in found] == [[10, 20], [[0.75, 0.25], [0.25, 0.75]]]


@pytest.mark.parametrize(("transform", "base"), [("NONE", None), ("SOFTMAX_ZERO", None), ("SOFTMAX", [0.5, 0, -1, 2])])
def test_a_class_without_a_vote_does_not_win(transform, base):
    trees = random_trees(lambda rng: {rng.integers(4): -rng.random()}, count=3, prefix="class", seed=3)
    options = {"classlabels_int64s": [7, 5, 3, 1], "base_values": base, "post_transform": transform}
    check_trees("TreeEnsembleClassifier", trees, rows(60), **options)


def test_a_rows_bits_depend_on_neither_batch_nor_threads():
    x = rows(3001)
    model, feed = single_node("TreeEnsembleRegressor", [x], n_targets=4, **random_trees(some_targets, count=29))
    alone, shared = load(model, threads=1), load(model, threads=3)
    (expected,) = onnx_runtime(model).run(None, feed)
    for found in (*alone.run(feed), *shared.run(feed), np.vstack([alone.run([row[None]])[0] for row in x])):
        np.testing.assert_array_equal(found, expected)


def ladder(rungs):
    """A tree that a row of zeros goes all the way down."""
    count = rungs + 1
    nodes = {"treeids": [0] * count, "nodeids": range(count), "featureids": [0] * count, "values": [1.0] * count}
    nodes |= {"modes": ["BRANCH_LEQ"] * rungs + ["LEAF"], "truenodeids": [*range(1, count), 0]}
    nodes |= {"falsenodeids": [rungs] * count}
    votes = {"target_treeids": [0], "target_nodeids": [rungs], "target_ids": [0], "target_weights": [3.0]}
    return {f"nodes_{name}": list(items) for name, items in nodes.items()} | votes | {"n_targets": 1, **ML}


def test_a_very_deep_tree_compiles_and_its_run_can_be_stopped():
    model = load(single_node("TreeEnsembleRegressor", [floats([0])], **ladder(30_000))[0])
    with pytest.raises(pliant.Error, match="time"):
        model.run([np.zeros((4_000_000, 1), "f")], timeout=0.05)
    assert model.run([floats([0])])[0] == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [1, 0, 0]}, "a cycle"),
        ({"nodes_truenodeids": [1, 7, 0]}, "tree 0 has no node with the id 7"),
        ({"nodes_nodeids": [0, 2, 2]}, "two nodes with the id 2"),
        ({"nodes_featureids": [0, -1, 0]}, "a feature from 0"),
        ({"nodes_featureids": [0, 2, 0]}, "read feature 2, but the input has 2"),
        ({"nodes_values": [1.0]}, "expected 3 nodes_values, found 1"),
        ({"nodes_modes": ["BRANCH_LEQ", "OTHER", "LEAF"]}, "OTHER"),
        ({"target_ids": [1]}, "a target from 0 to 0, found 1"),
        ({"n_targets": 2**40}, "past the limit"),
        ({"base_values": [1.0, 2.0]}, "expected 1 base_values, found 2"),
    ],
)
def test_invalid_trees_are_refused(change, message):
    check_refusal(message, "TreeEnsembleRegressor", normal(1, 2), **ladder(2) | change)


@pytest.mark.parametrize("dtype", ["f", "d"])
def test_any_tables_are_safe_to_walk(dtype, tmp_path):
    """Tables of random words, as damage to weights that are loaded unchecked would leave them."""
    rng, name = np.random.default_rng(0), {"f": "f32", "d": "f64"}[dtype]
    (tmp_path / "walk.pir").write_text(f"""
        func @main(%x: {name}[n, 5], %columns: u32[4, 4], %values: f64[3], %nodes: u32[16, 4], %trees: u32[8, 2],
                   %votes: {name}[6]) {{
          %keys: u32[(n + 7) // 8, 4, 8] = library "forest_keys_{name}"(%x, %columns, %values, n, 4, 5, 4, 3)
          %y: {name}[n, 3] = library "forest_votes_{name}"(%keys, %nodes, %trees, %votes,
                                                           n, 7, 20, 2, 3, 4, 16, 6, 1, 0)
          return %y
        }}""")
    model = pliant.load(tmp_path / "walk.pir")
    for highest in (8, 2**32) * 10:
        columns, nodes, trees = (rng.integers(highest, size=size, dtype="u4") for size in ((4, 4), (16, 4), (8, 2)))
        (scores,) = model.run([rows(19, dtype), columns, np.arange(3.0), nodes, trees, np.ones(6, dtype)])
        assert scores.sum(1).tolist() == [7 * 2] * 19
