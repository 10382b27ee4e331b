"""One table gives the same predictions, whichever format is audited and whichever is monitored."""

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import xaudit
from tests.commands.monitor.months import gathered, opened
from tests.data.formats import WRITERS
from tests.helpers import NO_EXPLAINER, load

ROWS = 240


def random_table(seed):
    """Sorted by branch, which is the order in which partitions are read."""
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": generator.choice(10**6, ROWS, replace=False) + 7 * 10**8,
            "income": generator.lognormal(7, 1, ROWS).round(2),
            "used": (generator.integers(1, 1000, ROWS) / 1000),
            "branch": np.sort(generator.choice(["007", "012", "103", "X1"], ROWS)),
            "region": generator.choice(["north", "south", "east"], ROWS),
            "owner": generator.random(ROWS) < 0.5,
            "opened": pd.Timestamp("1960-01-01")
            + pd.to_timedelta(generator.integers(0, 15_000, ROWS), "D"),
            "weight": generator.integers(2, 9, ROWS) / 4,
        }
    )
    signal = 3 * frame.used - 2 + frame.owner + (frame.branch == "007") - (frame.region == "east")
    frame["y"] = (generator.logistic(size=ROWS) < signal).astype(int)
    frame.loc[generator.random(ROWS) < 0.1, "income"] = np.nan
    return frame


def some_formats(seed):
    """Five of them. Over all the seeds, each format follows five others."""
    forms = list(WRITERS)
    return [forms[(seed + step) % len(forms)] for step in (1, 3, 6, 9, 12)]


def written(frame, form, folder):
    folder.mkdir(parents=True)
    return WRITERS[form](frame.copy(), folder / "rows")


def audit(path, model, folder, **data):
    config = {
        "data": {"path": path, "target": "y", "id": "id", "weight": "weight", **data},
        "models": {"m": model},
        "split": {"test": 0.3 if "type" in model else 1},
        "resamples": 20,
    }
    return opened(xaudit.run(config, out=folder / "audit", only=NO_EXPLAINER, jobs=1).folder)


def monitored(audited, path):
    """The predictions, ids, labels and weights that monitoring gathers."""
    rows = gathered(audited, path)
    assert rows.failure is None and not rows.absent_columns
    (period,) = rows.periods
    predictions = rows.stored_predictions[:, -1]
    # A period's rows are in the order of their hashes, so each is found again by its prediction.
    values = period.values.take(np.argsort(period.values.predictions[:, -1]))
    values = values.take(np.argsort(np.argsort(predictions)))
    return predictions, rows.stored_keys, values.labels, values.weights


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(len(WRITERS)), ids=WRITERS)
def test_a_trained_model_predicts_the_same_from_every_format(seed, tmp_path):
    frame = random_table(seed)
    first = written(frame, list(WRITERS)[seed], tmp_path / "first")
    audited = audit(first, {"type": "linear"}, tmp_path)
    assert len(audited.data.features) == 6
    for form in some_formats(seed):
        predictions, keys, y, weights = monitored(audited, written(frame, form, tmp_path / form))
        tested = pd.Index(keys).get_indexer(audited.test_arrays["keys"])
        assert (tested >= 0).all(), form
        assert_allclose(
            predictions[tested], audited.test_arrays["predictions"][:, -1], err_msg=form
        )
        assert_array_equal(y, frame.y, form)
        assert_allclose(weights, frame.weight, err_msg=form)


@pytest.mark.slow
@pytest.mark.parametrize("first", ["csv", "parquet", "workbook", "sav"])
def test_a_loaded_pipeline_predicts_the_same_from_every_format(first, tmp_path):
    frame = random_table(len(first))
    steps = make_column_transformer(
        (OneHotEncoder(), ["branch", "region", "owner"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["income", "used"]),
    )
    inputs = ["income", "used", "branch", "region", "owner"]
    pipeline = make_pipeline(steps, LogisticRegression()).fit(frame[inputs], frame.y)
    joblib.dump(pipeline, tmp_path / "model.joblib")
    model = {"path": tmp_path / "model.joblib"}
    path = written(frame, first, tmp_path / "first")
    audited = audit(path, model, tmp_path, types={"region": "categorical"})
    month = frame[frame.branch != "X1"]  # Without this code, the others look like numbers.
    expected = pipeline.predict_proba(month[inputs])[:, 1]
    for form in WRITERS:
        predictions, *_ = monitored(audited, written(month, form, tmp_path / form))
        assert_allclose(predictions, expected, err_msg=form)


@pytest.mark.parametrize("seed", range(len(WRITERS)), ids=WRITERS)
def test_a_test_file_in_any_format_gives_the_rows_of_the_training_file(seed, tmp_path):
    frame = random_table(100 + seed)
    first = written(frame, list(WRITERS)[seed], tmp_path / "first")
    roles = {"target": "y", "id": "id", "weight": "weight"}
    if first.suffix == ".por":  # Its names are in capitals.
        roles = {key: name.upper() for key, name in roles.items()}
    for form in some_formats(seed + 1):
        test = written(frame, form, tmp_path / form)
        _, rows = load(first, {"method": "given"}, test=test, **roles)
        assert_allclose(rows.X[ROWS:], rows.X[:ROWS], err_msg=form)
        assert_array_equal(rows.y[ROWS:], rows.y[:ROWS], form)
        assert_array_equal(rows.keys[ROWS:], rows.keys[:ROWS], form)
