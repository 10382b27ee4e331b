"""From run to run, a finding keeps its first day and its history, and changes its state."""

import numpy as np
import pytest

import xaudit
from tests.checks.worlds import DECLARED, LATER, UNPRUNED_TREE, F, audit, clean, counted
from tests.commands.monitor.months import audited, month
from tests.helpers import NO_EXPLAINER, config_file, read_json, text_in
from xaudit.runs import finding_changes

pytestmark = pytest.mark.slow


def stored_finding(run, finding_id):
    """Return a finding of the model "m" as results.json has it."""
    findings = run.results["models"]["m"]["findings"]
    return next(finding for finding in findings if finding["id"] == finding_id)


def states(earlier, later):
    """Return what became of each finding between two audits of a model, by its id."""
    return {change.id: change.state for change in finding_changes.between(earlier, later)}


def test_a_history_grows_through_baselines(tmp_path):
    baseline = {}
    findings = []
    for name in ("first", "second", "third"):
        config = config_file(tmp_path, F, models=UNPRUNED_TREE, **baseline)
        run = xaudit.run(config, out=tmp_path / name, only=NO_EXPLAINER)
        findings.append(stored_finding(run, "overfit"))
        baseline = {"baseline": str(run.folder)}
    first_day = read_json(tmp_path / "first/manifest.json")["started"][:10]
    assert [finding["since"] for finding in findings] == [None, first_day, first_day]
    assert [len(finding["history"]) for finding in findings] == [0, 1, 2]
    first_sighting = {"day": first_day, "status": "warn", "value": findings[0]["value"]}
    assert findings[2]["history"][0] == first_sighting


def test_a_history_grows_through_monitoring_and_page_one_shows_what_is_overdue(tmp_path):
    response = {"id": "drift.empty:debt", "owner": "Data team", "due": "2020-01-01"}
    audit_folder = audited(tmp_path, checks={"responses": [response]})
    for number in (12, 13, 14):
        rows = month(number).assign(debt=np.nan)
        run = xaudit.monitor(audit_folder, rows, out=tmp_path / str(number))
    finding = stored_finding(run, response["id"])
    assert [sighting["day"] for sighting in finding["history"]] == ["2021-01-01", "2021-02-01"]
    assert finding["since"]
    page_one = run.reports["m"].read_text().split("<nav")[0]
    assert "drift.empty:debt, with Data team, was due by 2020-01-01" in text_in(page_one)


def shifted(by, rows=2000):
    """Return an audit in whose external test, of so many rows, the feature `a` has moved."""
    return audit(F, LATER.assign(a=LATER.a + by)[:rows])


@pytest.mark.parametrize(
    ("earlier_shift", "later_shift", "later_rows", "state"),
    [
        (0, 0.7, 2000, "new"),
        (0.45, 2, 2000, "worse"),
        (0.7, 0.71, 2000, "unchanged"),
        (2, 0.7, 2000, "better"),
        (0.7, 0.3, 2000, "better"),
        (0.7, 0, 2000, "resolved"),
        (0.45, 0.45, 25, "no longer testable"),
    ],
)
def test_what_became_of_a_shift(earlier_shift, later_shift, later_rows, state):
    assert states(shifted(earlier_shift), shifted(later_shift, later_rows))["drift:a"] == state


def test_a_test_that_is_switched_off_resolves_nothing():
    reversed_a = F.assign(a=-F.a)
    declared = DECLARED | {"floors": {"roc_auc": 0.9}}
    others = {"monotone": {"c": "increasing"}, "floors": {"accuracy": 0.1}}
    earlier = audit(reversed_a, only=["surrogate"], models=UNPRUNED_TREE, checks=declared)
    later = audit(reversed_a, only=["surrogate"], models=UNPRUNED_TREE, checks=others)
    state_of = states(earlier, later)
    for finding_id in ("monotone:a", "floors.roc_auc"):
        assert state_of[finding_id] == "no longer testable"


def test_a_change_of_seed_resolves_nothing():
    borderline = {"m": {"type": "lightgbm", "params": {"n_estimators": 30}}}
    audits = [audit(clean(rows=2500), models=borderline, seed=seed) for seed in range(6)]
    distinct_outcomes = {tuple(counted(model)) for model in audits}
    assert len(distinct_outcomes) > 1
    for earlier in audits:
        for later in audits:
            assert "resolved" not in states(earlier, later).values()
