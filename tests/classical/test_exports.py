"""What skl2onnx and onnxmltools export gives ONNX Runtime's results."""

import numpy as np
import pytest
from boosters import lightgbm_model, table, xgboost_model
from harness import assert_same, onnx_runtime
from skl2onnx import to_onnx
from skl2onnx.common.data_types import DictionaryType, FloatTensorType, StringTensorType
from sklearn import (
    calibration,
    compose,
    ensemble,
    feature_extraction,
    impute,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.pipeline import make_pipeline

import pliant

RNG = np.random.default_rng(0)
X, NEW = (RNG.standard_normal((rows, 6), np.float32) for rows in (300, 101))
Y = X[:, 0] + X[:, 1] * X[:, 2]
LABELS = {2: np.where(Y > 0, 7, 3), 3: np.array(["mid", "low", "high"])[np.digitize(Y, [-0.5, 0.5])]}

CLASSIFIERS = [
    tree.DecisionTreeClassifier(),
    ensemble.RandomForestClassifier(20),
    ensemble.ExtraTreesClassifier(10),
    ensemble.GradientBoostingClassifier(n_estimators=10),
    ensemble.AdaBoostClassifier(n_estimators=5),
    ensemble.BaggingClassifier(n_estimators=3),
    linear_model.LogisticRegression(),
    linear_model.SGDClassifier(loss="log_loss"),
    linear_model.RidgeClassifier(),
    svm.SVC(),
    svm.SVC(probability=True),
    svm.NuSVC(kernel="poly"),
    naive_bayes.GaussianNB(),
    neighbors.KNeighborsClassifier(),
    neural_network.MLPClassifier(8, max_iter=20),
    calibration.CalibratedClassifierCV(linear_model.LogisticRegression(), cv=2),
    multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
]
OTHERS = [
    ensemble.RandomForestRegressor(10),
    ensemble.GradientBoostingRegressor(n_estimators=10),
    ensemble.IsolationForest(n_estimators=3),
    linear_model.Ridge(),
    svm.LinearSVR(),
    svm.SVR(),
    svm.OneClassSVM(),
    preprocessing.Normalizer("l1"),
    preprocessing.RobustScaler(),
    preprocessing.Binarizer(),
    preprocessing.KBinsDiscretizer(3, encode="onehot-dense"),
]

pytestmark = pytest.mark.filterwarnings("ignore")


def as_arrays(output):
    """A list of dicts becomes its keys and its values."""
    if not isinstance(output, list):
        return output
    return [np.array([list(row) for row in output]), np.array([list(row.values()) for row in output])]


def check_export(model, *feeds):
    expected, session = onnx_runtime(model), pliant.InferenceSession(model.SerializeToString())
    assert [port.type for port in session.get_outputs()] == [port.type for port in expected.get_outputs()]
    for feed in feeds:
        assert_same(*([as_arrays(output) for output in engine.run(None, feed)] for engine in (session, expected)))


def seeded(estimator):
    return estimator.set_params(**{name: 0 for name in estimator.get_params() if name.endswith("random_state")})


@pytest.mark.parametrize("classes", LABELS)
@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=repr)
def test_classifier(estimator, classes):
    pipeline = make_pipeline(preprocessing.StandardScaler(), seeded(estimator)).fit(X, LABELS[classes])
    check_export(to_onnx(pipeline, X[:1]), {"X": NEW}, {"X": NEW[:1]})


@pytest.mark.parametrize("estimator", OTHERS, ids=repr)
def test_other_estimator(estimator):
    model = to_onnx(seeded(estimator).fit(X, Y), X[:1], target_opset={"": 18, "ai.onnx.ml": 3})
    check_export(model, {"X": NEW}, {"X": NEW[:1]})


def test_a_pipeline_with_strings_and_missing_values():
    cities = RNG.choice(["Oslo", "Kyiv", "Lima"], (len(X), 1)).astype(object)
    numbers = np.where(RNG.random((len(X), 2)) < 0.1, np.nan, X[:, :2]).astype("f")
    columns = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), [0]),
        (preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), [0]),
        (make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler()), [1, 2]),
    )
    pipeline = make_pipeline(columns, seeded(ensemble.RandomForestClassifier(10)))
    pipeline.fit(np.hstack([cities, numbers]), LABELS[3])
    types = [("city", StringTensorType([None, 1])), ("numbers", FloatTensorType([None, 2]))]
    cities[0] = "Accra"
    check_export(to_onnx(pipeline, initial_types=types), {"city": cities, "numbers": numbers})


def test_a_pipeline_from_dicts():
    records = [{f"f{i}": float(value) for i, value in enumerate(row) if value > -0.5} for row in X]
    pipeline = make_pipeline(feature_extraction.DictVectorizer(), linear_model.LogisticRegression())
    types = [("X", DictionaryType(StringTensorType([1]), FloatTensorType([1])))]
    check_export(to_onnx(pipeline.fit(records, LABELS[3]), initial_types=types), *({"X": row} for row in records[:5]))


def test_a_pipeline_from_text():
    texts = np.array([" ".join(RNG.choice(["red", "green", "blue", "sky", "sea"], 4)) for _ in X], object)
    pipeline = make_pipeline(feature_extraction.text.TfidfVectorizer(), linear_model.LogisticRegression())
    options = {feature_extraction.text.TfidfVectorizer: {"locale": "C"}}
    model = to_onnx(pipeline.fit(texts, LABELS[2]), initial_types=[("X", StringTensorType([None]))], options=options)
    check_export(model, {"X": texts[:20]})


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize(
    ("export", "options"),
    [
        (lightgbm_model, {"zipmap": True}),
        (lightgbm_model, {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}),
        (xgboost_model, {}),
        (xgboost_model, {"feature_types": None, "enable_categorical": False}),
    ],
)
def test_booster(export, options, classes):
    x, _ = table(500)
    check_export(export(12, classes, 1500, **options), {"X": x}, {"X": x[:1]})
