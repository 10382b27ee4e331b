"""Pipelines drawn at random, as their owners would build them."""

import joblib
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model
from sklearn import preprocessing as steps
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

from tests.helpers import saved, supplied
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.models import fast_path

NUMBERS = (
    lambda: steps.StandardScaler(),
    lambda: steps.MinMaxScaler(feature_range=(-3, 1), clip=True),
    lambda: steps.KBinsDiscretizer(4, strategy="uniform"),
    lambda: steps.KBinsDiscretizer(5, encode="ordinal", strategy="uniform"),
    lambda: steps.QuantileTransformer(n_quantiles=20),
    lambda: steps.SplineTransformer(3, 2),
    lambda: steps.PowerTransformer(),
    lambda: steps.FunctionTransformer(np.cos),
    lambda: steps.FunctionTransformer(np.negative),
)
LEVELS = (
    lambda: steps.OneHotEncoder(handle_unknown="ignore"),
    lambda: steps.OneHotEncoder(max_categories=3, sparse_output=False),
    lambda: steps.OrdinalEncoder(encoded_missing_value=-1),
    lambda: steps.TargetEncoder(),
)
_FEW = {"n_estimators": 6, "max_depth": 4, "random_state": 0}
_CAT = _FEW | {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
CORES = {  # a regressor, a classifier, and their parameters
    "lightgbm": (LGBMRegressor, LGBMClassifier, _FEW | {"verbose": -1, "min_child_samples": 5}),
    "xgboost": (XGBRegressor, XGBClassifier, _FEW),
    "catboost": (CatBoostRegressor, CatBoostClassifier, _CAT),
    "forest": (ensemble.RandomForestRegressor, ensemble.RandomForestClassifier, _FEW),
    "boosting": (ensemble.GradientBoostingRegressor, ensemble.GradientBoostingClassifier, _FEW),
    "linear": (linear_model.Ridge, linear_model.LogisticRegression, {}),
}
WRAPPERS = {
    "none": lambda core, _: core,
    "sigmoid": lambda core, _: CalibratedClassifierCV(core, cv=2, ensemble=False),
    "isotonic": lambda core, _: CalibratedClassifierCV(
        core, method="isotonic", cv=2, ensemble=False
    ),
    "folds": lambda core, _: CalibratedClassifierCV(core, cv=2),
    "threshold": lambda core, _: FixedThresholdClassifier(core, threshold=0.3),
    "vote": lambda core, other: ensemble.VotingClassifier(
        [("a", core), ("b", other)], voting="soft", weights=[2, 1]
    ),
    "mean": lambda core, other: ensemble.VotingRegressor(
        [("a", core), ("b", other)], weights=[2, 1]
    ),
    "log": lambda core, _: TransformedTargetRegressor(core, func=np.log, inverse_func=np.exp),
}
SUITED = {
    "regression": ("none", "mean", "log"),
    "binary": ("none", "sigmoid", "isotonic", "folds", "threshold", "vote"),
    "multiclass": ("none", "sigmoid", "vote"),
}


def table(task, generator, rows=400):
    frame = pd.DataFrame(
        {
            "rate": generator.integers(-6, 7, rows) / 10,
            "months": generator.integers(12, size=rows),
            "region": generator.choice(["north", "south", "east", "west"], rows),
            "owner": generator.choice(["yes", "no"], rows),
        }
    )
    y = np.sin(frame.months) + 2 * frame.rate * (frame.owner == "yes") + (frame.region == "east")
    y += generator.normal(0, 0.5, rows)
    frame.loc[generator.random(rows) < 0.1, "rate"] = np.nan
    frame.loc[generator.random(rows) < 0.1, "region"] = np.nan
    classes = 2 + (task == "multiclass")
    return frame.assign(
        y=(y + 9).round(2) if task == "regression" else pd.qcut(y, classes, labels=False)
    )


def pipeline(core, task, generator):
    def one_of(options):
        return options[generator.integers(len(options))]()

    numbers = [
        (make_pipeline(SimpleImputer(add_indicator=one_of((bool, lambda: True))), step), [name])
        for name, step in (("rate", one_of(NUMBERS)), ("months", one_of(NUMBERS)))
    ]
    levels = [(one_of(LEVELS), [name]) for name in ("region", "owner")]
    sparse = one_of((int, lambda: 1))
    prepare = make_column_transformer(*numbers, *levels, sparse_threshold=sparse)
    return make_pipeline(prepare, CORES[core][task != "regression"](**CORES[core][2]))


def drawn(core, task, wrapper, seed, folder):
    generator = np.random.default_rng(seed)
    frame, other = table(task, generator), str(generator.choice(["forest", "linear"]))
    model = WRAPPERS[wrapper](*(pipeline(one, task, generator) for one in (core, other)))
    return subject_for(model, frame, folder)


def subject_for(model, frame, folder):
    joblib.dump(model.fit(frame.drop(columns="y"), frame.y), folder / "model.joblib")
    loaded, rows = supplied(saved(frame, folder), {"path": folder / "model.joblib"})
    test = rows.take(np.arange(40))
    predictions = loaded.predict(test.X)
    predictor, note = fast_path.choose(loaded, test.X, predictions, every_row=rows.X)
    threshold = 0.5 if loaded.schema.task == "binary" else None
    return ModelUnderAudit(
        loaded.schema, predictor, test, predictions, rows, threshold, model=loaded, path_note=note
    )
