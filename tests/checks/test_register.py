"""A finding keeps its first day and its history, and can have an owner."""

from datetime import date

import numpy as np
import pytest

import xaudit
from tests.checks.worlds import F, audit, finding
from tests.commands.monitor.months import audited, month
from tests.helpers import NO_EXPLAINER, config_file, read_json, trained
from xaudit.checks import monotone

DEEP = {"m": {"type": "tree"}}


def found(run, name):
    return next(f for f in run.results["models"]["m"]["findings"] if f["id"] == name)


def test_through_baselines(tmp_path):
    runs, more = [], {}
    for at in range(3):
        config = config_file(tmp_path, F, models=DEEP, **more)
        runs.append(xaudit.run(config, out=tmp_path / str(at), only=NO_EXPLAINER))
        more = {"baseline": str(runs[-1].folder)}
    day, seen = (
        read_json(tmp_path / "0/manifest.json")["started"][:10],
        [found(r, "overfit") for r in runs],
    )
    assert [(one["since"], len(one["history"])) for one in seen] == [(None, 0), (day, 1), (day, 2)]
    assert seen[2]["history"][0] == {"day": day, "status": "warn", "value": seen[0]["value"]}


def test_through_monitoring_and_overdue_on_page_one(tmp_path):
    response = {"id": "drift.empty:debt", "owner": "Data team", "due": "2020-01-01"}
    folder = audited(tmp_path, checks={"responses": [response]})
    for at in (12, 13, 14):
        run = xaudit.monitor(folder, month(at).assign(debt=np.nan), out=tmp_path / str(at))
    seen = found(run, response["id"])
    assert [one["day"] for one in seen["history"]] == ["2021-01-01", "2021-02-01"] and seen["since"]
    page_one = run.reports["m"].read_text().split("<nav")[0]
    assert "drift.empty:debt, with Data team, was due by 2020-01-01" in page_one


@pytest.mark.parametrize(
    ("due", "overdue"), [(date(2025, 1, 1), False), (date(2024, 12, 31), True)]
)
def test_a_response_is_overdue_after_its_day_and_waives_nothing(due, overdue):
    responses = [{"id": "overfit", "owner": "Retail risk", "response": "Refit", "due": due}]
    seen = finding(audit(F, models=DEEP, checks={"responses": responses}), "overfit")
    assert seen.counts and seen.assigned.overdue == overdue


@pytest.mark.parametrize("kind", ["lightgbm", "xgboost"])
def test_only_a_model_whose_every_tree_keeps_the_direction_is_proven(kind):
    frame = F[["a", "b", "y"]]

    def proven(signs, way="increasing", **options):
        subject = trained(
            frame, kind, {"n_estimators": 30, "monotone_constraints": signs}, **options
        )
        return monotone._proven(subject, "a", way)

    assert proven((1, 0), positive="1") and not proven((1, 0), "decreasing", positive="1")
    assert not proven((0, 0), positive="1")
    assert not proven((1, 0, 0), positive="1", derived={"c": "a * b"})
