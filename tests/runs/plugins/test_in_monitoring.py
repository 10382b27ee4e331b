"""A plug-in's checks and metrics run on each monitored period, as they did in the audit."""

import numpy as np
import pandas as pd
import pytest

import xaudit
from tests.helpers import NO_EXPLAINER, config_file, mixed
from tests.runs.plugins.rules import LINEAR, saved_plugin

pytestmark = pytest.mark.slow

RULES = """
import numpy as np

@metric(better="lower")
def squared(y, predictions, weights):
    return np.average((y - predictions) ** 2, weights=weights)

@check
def young(audit):
    assert np.allclose(audit.predict(audit.rows), audit.predictions)
    age = audit.rows.age.mean()
    if age < 30:
        yield audit.finding("fail", f"The mean age of {len(audit.rows)} rows is low.", "age")

@check
def outcomes(audit):
    yield audit.finding("pass", f"There are {len(audit.y)} labels for {len(audit.rows)} rows.")
"""


def rows_of_month(month, seed):
    """Return 600 rows of the audited population, which are dated in a month of 2024."""
    return mixed(seed=seed).drop(columns="joined").assign(day=f"2024-{month:02}-15")


@pytest.fixture
def audit(tmp_path):
    plugin = saved_plugin(RULES, tmp_path)
    frame = pd.concat([rows_of_month(month, seed=month) for month in (1, 2, 3)])
    config = config_file(
        tmp_path,
        frame,
        models=LINEAR,
        plugins=plugin.name,
        data={"date": "day"},
        checks={"floors": {"squared": 0.3}},
    )
    return xaudit.run(config, out=tmp_path / "audit", only=NO_EXPLAINER)


def monitor(audit, rows):
    """Return a monitoring run on these rows, beside the audit."""
    return xaudit.monitor(audit, rows, out=audit.folder.parent / "monitoring/run")


def findings_by_id(run):
    """Return the findings of the model "m" as results.json has them."""
    return {finding["id"]: finding for finding in run.results["models"]["m"]["findings"]}


def test_checks_and_metrics_judge_each_period(audit):
    assert findings_by_id(audit)["young"]["status"] == "pass"
    may = rows_of_month(5, seed=5)
    may = may.assign(age=may.age // 3, y=may.y.map({"bad": "good", "good": "bad"}))
    run = monitor(audit, pd.concat([rows_of_month(4, seed=4), may]))

    periods = run.results["models"]["m"]["watch"]["periods"]
    assert len(periods) == 2
    for period in periods:
        assert {"young", "outcomes"} <= set(period["tested"])
        squared = period["metrics"]["squared"]
        assert squared["value"] == pytest.approx(period["metrics"]["brier"]["value"])
        assert squared["low"] < squared["value"] < squared["high"]
    findings = findings_by_id(run)
    assert findings["young:age"]["status"] == "fail"
    assert findings["young:age"]["summary"] == "In 2024-05, the mean age of 600 rows is low."
    assert findings["floors.squared"]["status"] == "fail"
    assert run.verdict == "fail"
    assert run.results["monitoring"]["not_tested"] == []


def test_only_a_check_that_reads_the_labels_is_kept_to_the_labelled_rows(audit):
    rows = rows_of_month(4, seed=4)
    run = monitor(audit, rows.assign(age=20, y=rows.y.mask(np.arange(600) % 3 == 0)))
    findings = findings_by_id(run)
    assert "of 600 rows" in findings["young:age"]["summary"]
    assert "400 labels for 400 rows" in findings["outcomes"]["summary"]


def test_without_labels_a_check_that_reads_them_is_reported_as_not_tested(audit):
    run = monitor(audit, rows_of_month(4, seed=4).drop(columns="y"))
    findings = findings_by_id(run)
    assert findings["young"]["status"] == "pass"
    assert findings["outcomes"]["status"] == "not_applicable"
    assert any("outcomes was not tested" in gap for gap in run.results["monitoring"]["not_tested"])


def test_a_check_that_reads_an_absent_column_makes_the_run_incomplete(audit):
    run = monitor(audit, rows_of_month(4, seed=4).drop(columns="age"))
    assert run.verdict == "incomplete"
    assert "age" in run.results["models"]["m"]["failures"]["check young"]


@pytest.mark.parametrize(
    ("source", "words", "is_run"),
    [
        (RULES + "# edited\n", "differs from the audit's", True),
        ("def (", "cannot be loaded", False),
        (None, "is gone", False),
    ],
    ids=["edited", "broken", "gone"],
)
def test_a_plug_in_that_is_not_as_it_was_in_the_audit_is_a_warning(audit, source, words, is_run):
    folder = audit.folder.parent
    if source is None:
        (folder / "rules.py").unlink()
    else:
        saved_plugin(source, folder)
    run = monitor(audit, rows_of_month(4, seed=4))
    findings = findings_by_id(run)
    assert words in findings["data_quality.plugin"]["summary"]
    assert run.verdict == "warn"
    assert ("young" in findings) == is_run
