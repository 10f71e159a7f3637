"""The operators of ai.onnx.ml that prepare features, and its linear models and support vector machines."""

import numpy as np
import pytest
from harness import check_cases, check_node, check_refusal, floats, integers, ints, normal, strings

ML = {"domain": "ai.onnx.ml"}
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
ROWS = [[normal(9, 3)], [normal(1, 3)]]


def numbers(count, seed=1):
    return normal(count, seed=seed).tolist()


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_scaler_and_normalizer(dtype):
    x = (np.vstack([normal(5, 3), np.zeros(3), [-1, -2, -3]]) * 3).astype(dtype)
    check_node("Scaler", x, offset=numbers(3), scale=numbers(3, 2), rtol=0, atol=0, **ML)
    check_node("Scaler", x[0], offset=[1.5], scale=[-2.0], **ML)
    for norm in ("MAX", "L1", "L2"):
        check_node("Normalizer", x, norm=norm, **ML)
    check_node("Normalizer", x[0], **ML)


def test_imputer():
    x = floats([1, np.nan, 0], [np.nan, 2, 1])
    check_node("Imputer", x, imputed_value_floats=[7.0, 8.0, 9.0], replaced_value_float=np.nan, **ML)
    check_node("Imputer", x, imputed_value_floats=[7.0], replaced_value_float=1.0, **ML)
    check_node("Imputer", ints([2**60, 2**60 + 1]), imputed_value_int64s=[5, 6], replaced_value_int64=2**60, **ML)
    check_refusal("2 numbers, but the input has 3", "Imputer", x, imputed_value_floats=[7.0, 8.0], **ML)


def test_categories():
    table = {"cats_strings": ["a", "b", "a"], "cats_int64s": [4, 4, 6], **ML}
    check_node("CategoryMapper", strings(["a", "c"], ["b", ""]), default_int64=-5, **table)
    check_node("CategoryMapper", ints(6, 4, 1), **table)
    check_node("OneHotEncoder", strings(["a", "c"], ["b", ""]), cats_strings=["b", "a"], **ML)
    check_node("OneHotEncoder", floats(1.7, -0.5, np.nan, 2), cats_int64s=[0, 1, 2, 2], **ML)
    check_node("OneHotEncoder", ints([3], [1]), cats_int64s=[1, 3], zeros=0, **ML)
    check_refusal("known categories", "OneHotEncoder", ints(2), cats_int64s=[1, 3], zeros=0, **ML)


def test_feature_vectorizer_cuts_and_fills_up():
    check_node("FeatureVectorizer", normal(4, 2), normal(4, 3), normal(4, 2, 2), inputdimensions=[2, 5, 3], **ML)
    check_node("FeatureVectorizer", integers(0, 9, 2), inputdimensions=[3], **ML)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("columns", [1, 3])
def test_linear_models(columns, transform):
    model = {"coefficients": numbers(3 * columns), "intercepts": numbers(columns, 2), "post_transform": transform, **ML}
    labels = {"classlabels_ints": [5, 2]} if columns == 1 else {"classlabels_strings": ["x", "z", "y"]}
    check_cases("LinearRegressor", ROWS, targets=columns, **model)
    check_cases("LinearClassifier", ROWS, outputs=2, **labels, **model)


def test_probit():
    x = np.linspace(0.01, 0.99, 30, dtype="f")[:, None]
    check_node("LinearRegressor", x, coefficients=[1.0], post_transform="PROBIT", atol=1e-4, **ML)


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
def test_svm_regressor(kernel):
    model = {"kernel_type": kernel, "kernel_params": [0.4, 0.5, 3.0], "coefficients": numbers(5), "rho": [0.2], **ML}
    check_cases("SVMRegressor", ROWS, n_supports=5, support_vectors=numbers(15), one_class=kernel == "RBF", **model)


@pytest.mark.parametrize(("has_probabilities", "transform"), [(True, "NONE"), *((False, t) for t in TRANSFORMS[:3])])
@pytest.mark.parametrize("counts", [[2, 3], [3, 1, 2, 4]])
def test_svm_classifier(counts, has_probabilities, transform):
    classes, total = len(counts), sum(counts)
    pairs = classes * (classes - 1) // 2
    platt = {"prob_a": numbers(pairs, 4), "prob_b": numbers(pairs, 5)} if has_probabilities else {}
    model = {"support_vectors": numbers(3 * total), "coefficients": numbers((classes - 1) * total), **platt, **ML}
    model |= {"kernel_type": "RBF", "kernel_params": [0.3, 0.0, 0.0], "rho": (normal(pairs) / 9).tolist()}
    labels = {"classlabels_ints": [9, 4, 7, 1][:classes], "vectors_per_class": counts}
    check_cases("SVMClassifier", ROWS, outputs=2, post_transform=transform, **labels, **model)


@pytest.mark.parametrize("classes", [2, 3])
def test_svms_without_support_vectors(classes):
    model = {"kernel_params": [0.0, 0.0, 0.0], "rho": [0.1], **ML}
    labels = {"classlabels_strings": ["p", "q", "r"][:classes]}
    check_cases("SVMClassifier", ROWS, outputs=2, coefficients=numbers(3 * classes), **labels, **model)
    check_cases("SVMRegressor", ROWS, coefficients=numbers(3), **model)


def test_weights_that_do_not_fit_are_refused():
    x = normal(2, 3)
    check_refusal("to hold 2 vectors, found 5", "LinearRegressor", x, coefficients=numbers(5), targets=2, **ML)
    check_refusal("the input", "LinearRegressor", x, coefficients=numbers(4), **ML)
    svm = {"support_vectors": numbers(6), "vectors_per_class": [1, 1], "classlabels_ints": [0, 1], "rho": [0.0], **ML}
    check_refusal("expected 2 coefficients, found 1", "SVMClassifier", x, coefficients=[1.0], outputs=2, **svm)
