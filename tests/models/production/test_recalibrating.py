"""A calibrator on a loaded model changes its probabilities, and none of its decisions."""

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from tests.helpers import saved
from tests.models.production.tables import TARGETS, X
from xaudit.commands.run import opening, reading
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.metrics.by_row import decide, row_losses
from xaudit.models import fast_path
from xaudit.models.control import ControlRows
from xaudit.models.production import loading
from xaudit.models.production.served import open_stored

ESTIMATORS = {
    "weighted": lambda y: LogisticRegression(class_weight={0: 8}).fit(X, y),
    "tied votes": lambda y: RandomForestClassifier(4, random_state=0).fit(X[:60], y[:60]),
    "backwards": lambda y: LogisticRegression().fit(X, y.max() - y),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", ["isotonic", "sigmoid"])
@pytest.mark.parametrize("target", ["binary", "multiclass"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_row_keeps_its_decision(tmp_path, name, target, method):
    estimator = ESTIMATORS[name](TARGETS[target])
    joblib.dump(estimator, tmp_path / "model")
    config = {
        "data": {"path": saved(X.assign(y=TARGETS[target]), tmp_path), "target": "y"},
        "models": {"m": {"path": tmp_path / "model", "calibrate": method}},
    }
    inputs = opening.open_inputs(Source.open(config), Engine())
    space, _ = reading.read(inputs, Engine())
    fit, arrays = loading.load_for_audit(space, "m", inputs.supplied["m"], None)
    control = ControlRows.from_arrays(arrays)
    model = open_stored(space.data, fit.card, arrays["model"].tobytes(), control)

    new = np.random.default_rng(0).normal(size=(5000, 3)) * 2
    calibrated = model.predict(new)
    assert_array_equal(decide(calibrated, fit.card.threshold), estimator.predict(new))
    if target == "multiclass":
        assert_allclose(calibrated.sum(axis=1), 1)

    rows = space.rows
    predictions = model.predict(rows.X)
    before = estimator.predict_proba(rows.X)[:, -predictions.shape[1] :]
    losses = [row_losses("log_loss", rows.y, given).mean() for given in (predictions, before)]
    assert losses[0] < losses[1]
    predictor, note = fast_path.choose(model, rows.X, predictions)
    assert predictor.path != "general" or name == "tied votes", note
