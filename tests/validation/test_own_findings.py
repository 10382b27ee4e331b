"""The validator's own findings and the tier, in an audit, in monitoring and in the overview."""

import json
import re

import pytest

import xaudit
from tests.helpers import NO_EXPLAINER, cli, mixed, text_in

OPEN = {
    "id": "definition",
    "summary": "Default is undefined.",
    "owner": "Retail",
    "due": "2020-01-31",
}
CLOSED = OPEN | {"closed": "2020-02-01", "evidence": "See the policy."}


def audit(folder, name, **config):
    config |= {"name": name, "data": {"target": "y"}, "models": {"m": {"type": "linear"}}}
    return xaudit.run(config, data=mixed(), out=folder / name, only=NO_EXPLAINER)


def own_findings(run):
    return [f for f in run.results["models"]["m"]["findings"] if f["check"] == "validator"]


def overview(folder):
    assert cli("overview", folder, "--out", folder / "all.html").exit_code == 0
    return text_in((folder / "all.html").read_text())


def test_an_open_finding_counts_everywhere_until_it_is_closed(tmp_path):
    run = audit(tmp_path, "loans", checks={"findings": [OPEN | {"status": "fail"}]})
    assert run.verdict == "fail" and own_findings(run)[0]["assigned"]["overdue"]
    month = xaudit.monitor(run.folder, data=mixed(seed=1), out=tmp_path / "month-1")
    assert month.verdict == "fail"
    assert "validator.definition, with Retail, was due by 2020-01-31" in overview(tmp_path)

    closing = [f"checks.findings={json.dumps([CLOSED])}"]
    month = xaudit.monitor(
        run.folder, data=mixed(seed=2), out=tmp_path / "month-2", overrides=closing
    )
    assert month.verdict != "fail" and "See the policy." in own_findings(month)[0]["summary"]
    changes = month.results["models"]["m"]["watch"]["changes"]
    assert ("validator.definition", "resolved") in [(c["id"], c["state"]) for c in changes]
    assert "Default is undefined" not in overview(tmp_path)


def test_the_overview_sorts_by_tier(tmp_path):
    audit(tmp_path, "untiered", checks={"findings": [OPEN | {"status": "fail"}]})
    audit(tmp_path, "lesser", about={"tier": 2})
    audit(tmp_path, "weighty", about={"tier": 1})
    table = overview(tmp_path).partition("Tier Model")[2]
    assert re.findall(r"(\w+): m\b", table)[:3] == ["weighty", "lesser", "untiered"]


@pytest.mark.parametrize(
    ("findings", "message"),
    [
        ([OPEN, OPEN], "used twice"),
        ([OPEN | {"closed": "2020-02-01"}], "both `closed` and `evidence`"),
        ([CLOSED | {"closed": "2999-01-01"}], "in the future"),
        ([OPEN | {"model": "other"}], "no such model"),
    ],
)
def test_an_entry_that_cannot_be_meant_is_refused(findings, message, tmp_path):
    with pytest.raises(xaudit.ConfigError, match=message):
        audit(tmp_path, "loans", checks={"findings": findings})
