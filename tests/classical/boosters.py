"""Seeded tables with missing values and categories, and the exports of LightGBM and XGBoost models of them."""

import lightgbm
import numpy as np
import onnx
import onnxmltools
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType

FEATURES = 30
CATEGORIES = {3: 12, 4: 60}  # How many each such feature has.
INPUTS = [("X", FloatTensorType([None, FEATURES]))]


def table(rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The features, of which a tenth are missing, and a noisy function of them."""
    rng = np.random.default_rng([seed, rows])
    x = rng.standard_normal((rows, FEATURES), np.float32)
    y = x[:, 0] * x[:, 1] + x[:, 2] + np.sin(x[:, 5:]).sum(1) / 4 + rng.normal(0, 0.5, rows)
    for feature, count in CATEGORIES.items():
        x[:, feature] = rng.integers(count, size=rows)
        y += np.sin(7 * x[:, feature])
    x[rng.random(x.shape) < 0.1] = np.nan
    return x, y


def training_set(rows: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """With no classes, it is for a regression."""
    x, y = table(rows, seed=1)
    return x, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y


def lightgbm_model(trees: int, classes: int, rows: int = 4000, zipmap: bool = False, **options) -> onnx.ModelProto:
    kind = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
    model = kind(n_estimators=trees, n_jobs=1, verbose=-1, random_state=0, **options)
    model.fit(*training_set(rows, classes), categorical_feature=list(CATEGORIES))
    return onnxmltools.convert_lightgbm(model, initial_types=INPUTS, zipmap=zipmap)


def xgboost_model(trees: int, classes: int, rows: int = 4000, **options) -> onnx.ModelProto:
    kind = xgboost.XGBClassifier if classes else xgboost.XGBRegressor
    types = ["c" if feature in CATEGORIES else "q" for feature in range(FEATURES)]
    options = {"learning_rate": 0.05, "feature_types": types, "enable_categorical": True} | options
    model = kind(n_estimators=trees, n_jobs=1, random_state=0, **options).fit(*training_set(rows, classes))
    return onnxmltools.convert_xgboost(model, initial_types=INPUTS)
