"""Gini, KS, grades and migration, against scikit-learn, scipy and sums by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import beta, ks_2samp
from sklearn.metrics import roc_auc_score

import xaudit
from tests.helpers import NO_EXPLAINER, config_file, known, mixed, read_json, schema_of
from xaudit.explainers.tables import grades
from xaudit.metrics.catalog import METRICS
from xaudit.metrics.scorer import Scorer

BINARY = schema_of(1, ["good", "bad"])


def drawn(seed, weighted, rows=900):
    """Scores with ties. Whole weights, so that repeating the rows is a reference."""
    generator = np.random.default_rng(seed)
    scores = expit(generator.normal(-1, 1, rows)).round(2)
    y = 1.0 * (generator.random(rows) < (scores if seed % 2 else 1 - scores))
    return scores, y, generator.integers(1, 4 if weighted else 2, rows)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_gini_and_ks(seed, weighted):
    scores, y, weights = drawn(seed, weighted)
    scorer = Scorer(y, scores[:, None], 0.5)
    gini, ks = (scorer.value(METRICS[name], 0.37 * weights) for name in ("gini", "ks"))
    assert gini == pytest.approx(2 * roc_auc_score(y, scores, sample_weight=weights) - 1)
    scores, y = np.repeat(scores, weights), np.repeat(y, weights)
    assert ks == pytest.approx(ks_2samp(scores[y == 1], scores[y == 0]).statistic)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_grade_table(weighted):
    scores, y, weights = drawn(1, weighted)
    edges = [0.1, 0.2, 0.4]
    found = grades.measure(known(lambda X: X, scores[:, None], y, weights, BINARY), edges)
    frame = pd.DataFrame({"p": scores, "y": y, "w": weights})
    by_grade = [rows for _, rows in frame.groupby(pd.cut(scores, [0, *edges, 1]), observed=True)]
    for at, (grade, own) in enumerate(zip(found.grades, by_grade, strict=True)):
        predicted, observed = (np.average(own[name], weights=own.w) for name in "py")
        worth = own.w.sum() ** 2 / (own.w**2).sum()
        events = worth * observed if weighted else own.y.sum()
        assert (grade.rows, grade.events) == (len(own), own.y.sum())
        assert (grade.predicted, grade.observed) == pytest.approx((predicted, observed))
        assert grade.p_value == pytest.approx(
            beta.cdf(predicted, events + 0.5, worth - events + 0.5)
        )
        assert grade.lift == pytest.approx(observed / np.average(y, weights=weights))
        above = pd.concat(by_grade[at:])
        assert grade.gain == pytest.approx(above.w @ above.y / (weights @ y))
    shares = np.array([own.w.sum() for own in by_grade]) / weights.sum()
    assert found.concentration == pytest.approx((shares**2).sum())


def test_deciles_hold_a_tenth_each_and_an_empty_grade_has_no_test():
    scores = np.random.default_rng(0).uniform(0.2, 0.8, 1000)
    subject = known(lambda X: X, scores[:, None], scores > 0.5, schema=BINARY)
    assert [grade.rows for grade in grades.measure(subject, []).grades] == [100] * 10
    empty = grades.measure(subject, [0.1, 0.5]).grades[0]
    assert empty.rows == 0 and np.isnan(empty.p_value)


def test_an_understated_grade_has_a_small_p_and_an_overstated_one_a_large():
    scores, y = np.repeat([0.1, 0.6], 500), np.arange(1000) % 4 == 0
    low, high = grades.measure(known(lambda X: X, scores[:, None], y, schema=BINARY), [0.3]).grades
    assert low.p_value < 1e-6 and high.p_value > 1 - 1e-6


def test_migration_counts_the_shared_rows_by_grade(tmp_path):
    frame, edges = mixed().rename_axis("key").reset_index(), [0.2, 0.4, 0.6]
    common = {"data": {"id": "key"}, "grades": edges}
    first = xaudit.run(
        config_file(tmp_path, frame, **common), out=tmp_path / "a", only=NO_EXPLAINER
    )
    later = {"models": {"m": {"type": "linear"}}, "baseline": str(first.folder)}
    config = config_file(tmp_path, frame[50:], **common | later)
    second = xaudit.run(config, out=tmp_path / "b", only=NO_EXPLAINER)
    stored = [np.load(run.folder / "models/m.test.npz") for run in (first, second)]
    graded = [pd.Series(one["predictions"][:, 0], one["keys"]) for one in stored]
    both = pd.concat(graded, axis=1, join="inner").apply(pd.cut, bins=[0, *edges, 1])
    results = read_json(second.folder / "results.json")
    expected = pd.crosstab(both[0], both[1], dropna=False)
    assert results["comparison"]["models"]["m"]["migration"]["rows"] == expected.to_numpy().tolist()
    assert sum(grade["rows"] for grade in results["models"]["m"]["grades"]) == len(graded[1])
    assert "Shared rows by their grade" in (second.folder / "m.html").read_text()
