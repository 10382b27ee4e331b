"""Page one, the index and the mail's subject say what matters, from the findings' records."""

from tests.report.stored import MONITORED_MONTH, stored_site, text_of, with_model
from xaudit.analysis.schema.findings import Finding, Waived
from xaudit.report.mail import message
from xaudit.report.pages import page_one

WAIVER = Waived(owner="Risk", reason="It is known.", expires="2099-01-01", active=True)


def finding(finding_id, status="warn", **fields):
    """Return a finding of the check that its id names, as in "drift.a"."""
    check, _, kind = finding_id.partition(".")
    return Finding(id=finding_id, check=check, kind=kind, status=status, summary="Bad.", **fields)


def summary_with(*findings, **fields):
    """Return page one of a model that has these findings."""
    site = with_model(stored_site(), "tree", findings=list(findings), **fields)
    return page_one.summarise(site.page("tree"))


def test_a_cause_is_shown_once_with_all_that_follows_from_it():
    summary = summary_with(
        finding("leakage", "fail"),
        finding("drift", follows="leakage"),
        finding("calibration", follows="drift"),
    )
    assert summary.tally == (
        "The checks found 1 failure and 2 warnings. They probably come down to one root cause."
    )
    (shown,) = summary.findings
    assert shown.summary == (
        "Bad. This is the likely cause of 2 more findings, on drift and calibration."
    )


def test_no_check_fills_the_page_and_waived_findings_give_way():
    drifts = [finding(f"drift.{kind}") for kind in "abcde"]
    summary = summary_with(finding("floors", "fail", waiver=WAIVER), *drifts, finding("fairness"))
    shown = [finding.id for finding in summary.findings]
    assert shown == ["drift.a", "drift.b", "drift.c", "drift.d", "fairness"]
    assert (
        summary.tally == "The checks found 6 warnings and 1 waived finding. The 5 worst are below."
    )


def test_an_advisory_finding_is_only_counted():
    summary = summary_with(finding("drift", advisory=True))
    assert summary.findings == []
    assert summary.tally.endswith(
        "counts against the model. “All findings” also lists 1 advisory note."
    )


def test_what_failed_or_was_not_tested_is_said():
    summary = summary_with(
        finding("drift", "too_little_data"),
        finding("fairness", "not_applicable"),
        failures={"shap": "MemoryError"},
        left_out=["lime"],
    )
    assert summary.tally.startswith("These stages failed, so the audit is not complete: shap.")
    assert summary.untested == "Switched off: lime. Fairness: Bad."
    assert summary.inconclusive == "Drift: Bad."  # A test that ran is never "not tested".


def test_the_index_recommends_by_the_verdict():
    def recommendation(site):
        return text_of(site.reports()["index.html"])

    as_stored = recommendation(stored_site())
    assert "The pick is “tree”, which has warnings" in as_stored
    assert (
        "What stands between “tree” and its use" in as_stored and "Nobody had signed" in as_stored
    )
    failing = with_model(stored_site(), "tree", verdict="fail", findings=[finding("drift", "fail")])
    assert "No model can be used as it is." in recommendation(failing)
    with_better = with_model(failing, "boosted", verdict="pass", findings=[])
    assert "The pick is “boosted”, which passes." in recommendation(with_better)
    assert "“tree”, fails on drift." in recommendation(with_better)
    leaking = with_model(failing, "boosted", verdict="warn", findings=[finding("leakage")])
    assert "No model can be used as it is." in recommendation(leaking)


def test_the_subject_names_what_is_new():
    mail = message.compose(stored_site(MONITORED_MONTH), lambda name: b"The report.")
    assert mail["Subject"] == "[warn] Consumer loans, monitoring: new: calibration"
    (attachment,) = mail.iter_attachments()
    assert attachment.get_payload(decode=True) == b"The report."


def test_a_report_that_is_too_large_is_named_and_not_attached(monkeypatch):
    monkeypatch.setattr(message, "MAX_ATTACHED_BYTES", 5)
    mail = message.compose(stored_site(), lambda name: b"The report.")
    assert not list(mail.iter_attachments())
    assert "in the run's folder: tree.html" in mail.get_body(["plain"]).get_content()
