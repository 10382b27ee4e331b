"""One job for several models: its runs, its overview and its digest."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.helpers import cli, read_json, saved
from tests.operations.surroundings import keyed_audit, loans, outcomes, subjects
from tests.report.mail.servers import parsed

ODD_NAME = 'cards "gold" <b>'


def portfolio(folder, audits, **keys):
    """Write the file of a portfolio, given each model's audit by name, and return its path."""
    models = {
        name: {"audit": str(audit), "data": f"{number}-{{period}}.csv", "labels": f"{number}.csv"}
        for number, (name, audit) in enumerate(audits.items())
    }
    return saved(json.dumps({"models": models, **keys}), folder, "portfolio.yaml")


def runs_of(folder, name):
    return sorted(path.name for path in (folder / "monitoring" / name).glob("[!.]*/"))


def test_it_goes_on_past_a_failure_and_sends_one_digest(audit, mail, hook, tmp_path):
    mailbox, email = mail
    audits = {"gone": tmp_path / "no-audit", "loans": audit, "late": audit, ODD_NAME: audit}
    overview = ["overview.html", "overview.json", "overview.prom"]
    file = portfolio(
        tmp_path, audits, email=email, webhook={"url_env": "ALERT_URL"}, overview=overview
    )
    saved(loans(12, times=3), tmp_path, "1-2021-01.csv")
    saved(loans(12), tmp_path, "3-2021-01.csv")
    for _ in range(2):
        done = cli("monitor", file, "--period", "2021-01", "--json")
        models = json.loads(done.stdout)["models"]
        assert done.exit_code == 7
        assert [model["exit_code"] for model in models.values()] == [2, 0, 7, 0]
    expected = "[fail] Model portfolio, 2021-01: new or worse: loans; incomplete: gone and late"
    assert subjects(mailbox) == [expected] == [digest["text"] for digest in hook.received]
    message = parsed(mailbox.received[0].content)
    assert "- [fail, new] Calibration." in message.get_body().get_content()
    assert [part.get_filename() for part in message.iter_attachments()] == ["overview.html"]

    status = read_json(tmp_path / "monitoring/overview.json")
    verdicts = {model["name"]: model["verdict"] for model in status["models"]}
    assert verdicts == {"loans": "fail", "late": "incomplete", ODD_NAME: "pass"}
    assert [run["folder"] for run in status["damaged"]] == ["../no-audit"]
    assert "<b>" not in (tmp_path / "monitoring/overview.html").read_text().split("</style>")[1]
    text = (tmp_path / "monitoring/overview.prom").read_text()
    samples = {family.name: family.samples for family in text_string_to_metric_families(text)}
    current = [sample.labels for sample in samples["xaudit_verdict"] if sample.value]
    assert {labels["name"]: labels["verdict"] for labels in current} == verdicts
    (auc,) = [
        sample.value
        for sample in samples["xaudit_metric"]
        if (sample.labels["name"], sample.labels["metric"]) == ("loans", "roc_auc")
    ]
    assert auc == models["loans"]["models"]["m"]["metrics"]["roc_auc"]["value"]

    saved(loans(12), tmp_path, "2-2021-01.csv")
    assert cli("monitor", file, "--period", "2021-01").exit_code == 2
    assert [entry["name"] for entry in hook.received[1]["entries"]] == ["late"]


def test_changed_rows_or_labels_make_a_new_run_and_the_same_do_not(audit, tmp_path):
    file = portfolio(tmp_path, {"loans": audit})
    rows = loans(12)
    first, corrected = rows.drop(columns="y"), rows.drop(columns="y").assign(age=rows.age + 1)
    counts = []
    for feed, labels in [(first, 0), (first, 0), (corrected, 0), (first, 0), *[(first, 1)] * 2]:
        saved(feed, tmp_path, "0-2021-01.csv")
        if labels:
            saved(outcomes(rows), tmp_path, "0.csv")
        done = cli("monitor", file, "--period", "2021-01")
        assert done.exit_code == 0 and ("labels have not arrived" in done.stdout) != labels
        counts.append(len(runs_of(tmp_path, "loans")))
    assert counts == [1, 1, 2, 3, 4, 4] and runs_of(tmp_path, "loans")[:2] == [
        "2021-01",
        "2021-01_2",
    ]


def test_without_readers_of_its_own_it_tells_those_of_each_audit(mail, tmp_path):
    mailbox, email = mail
    readers = {"retail": "retail@example.org", "firms": "firms@example.org"}
    audit_of = {
        team: keyed_audit(tmp_path / team, email=email | {"to": to}) for team, to in readers.items()
    }
    mailbox.received.clear()
    audits = {"loans": audit_of["retail"], "cards": audit_of["retail"], "sme": audit_of["firms"]}
    for number in range(3):
        saved(loans(12), tmp_path, f"{number}-2021-01.csv")
    cli("monitor", portfolio(tmp_path, audits), "--period", "2021-01")
    bodies = {each.rcpt_tos[0]: parsed(each.content).get_content() for each in mailbox.received}
    named = {
        to: [name for name in audits if f"{name}, 2021" in body] for to, body in bodies.items()
    }
    assert len(mailbox.received) == 2
    assert named == {readers["retail"]: ["loans", "cards"], readers["firms"]: ["sme"]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--period 2027-03"),
        (["--period", "../x"], "only letters, digits and hyphens"),
        (["--period", "1", "--data", "rows.csv"], "--data is for one audit"),
        (["--period", "1", "--set", "models.loans.lables=x"], "Did you mean 'labels'?"),
        (["--period", "1", "--set", "models.a/b.audit=x"], "cannot have a slash"),
    ],
)
def test_a_slip_is_refused_before_any_work(arguments, message, audit, tmp_path):
    done = cli("monitor", portfolio(tmp_path, {"loans": audit}), *arguments)
    assert done.exit_code == 2 and message in done.stderr
    assert not (tmp_path / "monitoring").exists()


@pytest.mark.parametrize("name", ["status.json", "status.prom"])
def test_an_overview_for_machines_replaces_only_its_own_kind(name, audit, tmp_path):
    command = ["overview", audit.parent, "--out", tmp_path / name]
    assert [cli(*command).exit_code for _ in range(2)] == [0, 0]
    (tmp_path / name).write_text('{"mine": 1}')
    assert cli(*command).exit_code == 2
