"""Scenarios and small errors, against the model's own `predict`."""

import numpy as np
import pytest

from tests.helpers import mixed, trained
from xaudit.explainers import sensitivity
from xaudit.explainers.tables import stress


def subject_of(kind, task="binary", weighted=False, **options):
    frame = mixed(task, 1500)
    if weighted:
        frame, options = frame.assign(w=frame.index % 3 + 1), options | {"weight": "w"}
    return trained(frame, kind, **options)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["lightgbm", "linear", "random_forest"])
def test_a_scenario_and_its_derived_features(kind, weighted):
    subject = subject_of(kind, weighted=weighted, derived={"ratio": "income / age"})
    changes = {"income": "-20%", "age": "+5", "region": "South", "joined": "+30"}
    found = stress.measure(subject, {"slump": changes}, 0).by_name["slump"]
    data, test, at = subject.data, subject.test, subject.data.names.index
    X = test.X.copy()
    X[:, at("income")] *= 0.8
    X[:, at("age")] += 5
    X[:, at("joined")] += 30
    X[:, at("region")] = data.features["region"].levels.index("south")
    X[:, at("ratio")] = X[:, at("income")] / X[:, at("age")]
    before, after = (subject.model.predict(one)[:, 0] for one in (test.X, X))
    means = np.average([before, after, before >= 0.5, after >= 0.5], axis=1, weights=test.weights)
    seen = found.mean_before, found.mean_after, found.decided_before, found.decided_after
    assert seen == pytest.approx(means)
    assert found.flipped_rows == ((before >= 0.5) != (after >= 0.5)).sum()
    low, high = np.nanmin(subject.fitted.X, axis=0), np.nanmax(subject.fitted.X, axis=0)
    assert found.outside_rows == ((low > X) | (high < X)).any(axis=1).sum() > 0


@pytest.mark.parametrize(
    ("text", "after"),
    [("+10%", 55), ("−10 %", 45), ("-10", 40), ("+1,000", 1050), ("7", 7), ("=-7", -7)],
)
def test_how_a_change_is_written(text, after):
    income = subject_of("linear").data.features["income"]
    changed = stress.InputChange.parse(income, text).apply(income, np.array([50.0]))
    assert changed == pytest.approx(after)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("kind", "task"), [("lightgbm", "binary"), ("linear", "multiclass")])
def test_flips_under_small_errors(kind, task, weighted):
    subject = subject_of(kind, task, weighted)
    test, fitted = subject.test, subject.fitted
    found = sensitivity.explain(subject, sensitivity.SensitivitySettings(error=0.2)).features

    def flipped(at, values):
        X = test.X.copy()
        X[:, at] = values
        after = subject.model.predict(X)
        decided = after[:, 0] >= 0.5 if task == "binary" else after.argmax(axis=1)
        return np.average(decided != subject.decisions, weights=test.weights)

    income, step = test.X[:, 0], found["income"].step
    assert step == pytest.approx(0.2 * np.nanstd(fitted.X[:, 0]), rel=0.05)
    ends = np.fmin(income, np.nanmin(fitted.X[:, 0])), np.fmax(income, np.nanmax(fitted.X[:, 0]))
    both = [flipped(0, np.clip(income + way * step, *ends)) for way in (-1, 1)]
    assert found["income"].share == pytest.approx(np.mean(both)) and max(both) > 0
    yes = test.X[:, 3].mean()
    swapped = yes * flipped(3, 1) + (1 - yes) * flipped(3, 0)
    assert found["owner"].share == pytest.approx(0.2 * swapped, rel=0.35)
