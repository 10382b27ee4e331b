"""A webhook gets the news of the email, by the same rules, and its address stays a secret."""

import json

import pytest

from tests.helpers import cli, config_file, mixed, saved
from tests.operations.surroundings import SECRET, loans, subjects
from tests.report.mail.servers import free_port


def monitor(audit, folder, rows, *more, out="run", **settings):
    settings = {"url_env": "ALERT_URL", "retry_seconds": 0} | settings
    arguments = ["--data", saved(rows, folder, f"{out}.csv"), "--out", folder / "runs" / out]
    return cli("monitor", audit, *arguments, "--set", f"webhook={json.dumps(settings)}", *more)


def test_it_gets_what_the_email_says_and_no_rows(audit, hook, mail, tmp_path):
    mailbox, email = mail
    when = ["new", "worse"]
    with_email = ["--set", f"email={json.dumps(email | {'when': when})}"]
    for number, times in [(12, 1), (13, 3), (14, 3)]:
        rows = loans(number, times=times)
        monitor(audit, tmp_path, rows, *with_email, out=f"run-{number}", when=when)
    (news,) = hook.received
    assert [news["text"]] == subjects(mailbox) and news["verdict"] == "fail"
    body = mailbox.received[0].content.decode()
    assert news["id"] in body.replace("=\r\n", "") and "m13-" not in json.dumps(news)
    assert "new" in {finding["change"] for finding in news["models"]["m"]["findings"]}


@pytest.mark.parametrize(
    ("refusals", "exit_code", "calls"),
    [([503, 429], 0, 3), ([500] * 4, 5, 4), ([404], 5, 1), ([302], 5, 1)],
)
def test_temporary_errors_are_retried_and_the_rest_waits(
    refusals, exit_code, calls, audit, hook, tmp_path
):
    hook.refusals = list(refusals)
    done = monitor(audit, tmp_path, loans(12))
    assert (done.exit_code, hook.calls) == (exit_code, calls)
    assert monitor(audit, tmp_path, loans(12)).exit_code == 0 and len(hook.received) == 1


@pytest.mark.parametrize(
    "address", ["http://127.0.0.1:{port}/{secret}", "http://127.0.0.1:x{secret}/ a", "{secret}", ""]
)
def test_the_address_is_never_stored_or_logged(address, audit, tmp_path, monkeypatch):
    monkeypatch.setenv("ALERT_URL", address.format(port=free_port(), secret=SECRET))
    done = monitor(audit, tmp_path, loans(12), "--json", retries=1)
    assert done.exit_code == 5 and "ALERT_URL" in done.stderr
    stored = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in text for text in [*stored, done.output.encode()])


@pytest.mark.parametrize("webhook", ["${ALERT_URL}", {"url_env": "${ALERT_URL}"}])
def test_an_address_in_the_config_is_refused_without_being_quoted(webhook, hook, tmp_path):
    done = cli("validate", config_file(tmp_path, mixed(), webhook=webhook))
    assert done.exit_code == 2 and "url_env" in done.stderr and SECRET not in done.output


def test_a_job_that_stops_is_posted_with_its_title_as_text(hook, tmp_path):
    config = config_file(tmp_path, mixed(), name="<!channel>", webhook={"url_env": "ALERT_URL"})
    (tmp_path / "data.csv").unlink()
    assert cli("run", config, "--out", tmp_path / "run").exit_code == 2
    (news,) = hook.received
    assert (news["verdict"], news["name"]) == ("incomplete", "<!channel>")
    assert "<" not in news["text"]
