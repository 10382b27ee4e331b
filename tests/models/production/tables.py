"""A small table with a target of each kind, and a way to load a model on it as an audit does."""

import numpy as np
import pandas as pd

from tests.helpers import saved, supplied

ROWS = 400
_generator = np.random.default_rng(7)
X = pd.DataFrame(_generator.normal(size=(ROWS, 3)).round(2), columns=["debt", "age", "pay"])
SIGNAL = (1.6 * X.debt - 0.8 * X.pay).to_numpy()
_noisy = SIGNAL + _generator.logistic(size=ROWS)
TARGETS = {
    "binary": (_noisy > 0.4).astype(int),
    "multiclass": np.digitize(_noisy, [-1, 1]),
    "regression": (20 + _noisy).round(2),
    "poisson": _generator.poisson(_generator.gamma(6, np.exp(SIGNAL / 4) / 2)),
    "gamma": _generator.gamma(8, np.exp(2 + SIGNAL / 4)).round(2),
    "tweedie": (_generator.poisson(np.exp(SIGNAL / 4)) * _generator.gamma(8, 2, ROWS)).round(2),
}
Y = TARGETS["binary"]
WORDS = np.array(["good", "bad"])[Y]


def data_options(target):
    """The `data` keys for one of TARGETS."""
    if target in ("poisson", "gamma", "tweedie"):
        return {"distribution": target}
    return {"task": target}


def loaded(folder, spec, y=Y, inputs=X, **data):
    """The model as it is opened again after an audit has stored it, and its predictions."""
    model, rows = supplied(saved(inputs.assign(y=y), folder), spec, **data)
    return model, rows.X, model.predict(rows.X)


def predictions_of(folder, spec, y=Y, inputs=X, **data):
    return loaded(folder, spec, y, inputs, **data)[2].squeeze()
