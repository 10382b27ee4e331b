"""A year of six models under a scheduler, with every mishap, against one clean pass.

Each command is killed at one of its steps, and then given again. A kill is an exception that no
handler catches, raised before or after a step that changes the disk or tells a reader.
"""

import json
import re
from collections import Counter
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xaudit
from tests.helpers import cli, saved
from tests.operations.registries import Registry
from tests.operations.surroundings import keyed_audit, loans, outcomes, periods_of
from tests.report.mail.servers import parsed
from xaudit.core.store import run_folder
from xaudit.report import outbox
from xaudit.runs.folder import RunFolder

NAMES = ["steady", "riskier", "corrected", "late", "registered", "emptied"]
MONTHS = range(12, 24)
LAST_DAYS = [14, 28]  # Each night's file has the rows since the night before.
DELAY = 3  # Labels come so many months after their rows.
LATE_NIGHT = "2021-05-14"
FIGURES = ("rows", "labelled", "metrics", "levels", "predicted", "input_drift", "digest")


class Killed(BaseException):
    """Stands for the end of the process."""


class Killer:
    """Ends a command before or after one of the steps that it takes."""

    def __init__(self, monkeypatch):
        self.point = None  # the step, "before" or "after", and how many such steps to let pass
        self.kills = Counter()
        self.unrecorded = Counter()  # by kind: the messages that were sent just before a kill
        for owner, name in [
            (run_folder, "write"),
            (outbox.Outbox, "keep"),
            (outbox.Outbox, "send"),
            (outbox, "deliver"),
        ]:
            monkeypatch.setattr(owner, name, self._watched(name, getattr(owner, name)))

    def _watched(self, name, step):
        def watched(*arguments):
            self._maybe_kill(name, "before", arguments)
            result = step(*arguments)
            self._maybe_kill(name, "after", arguments)
            return result

        return watched

    def _maybe_kill(self, name, when, arguments):
        if self.point is None or self.point[:2] != (name, when):
            return
        if self.point[2]:
            self.point = (name, when, self.point[2] - 1)
            return
        self.kills[name, when] += 1
        if (name, when) == ("deliver", "after"):
            self.unrecorded[arguments[0].kind] += 1
        raise Killed


def true_rows(name, number):
    """Return a model's rows of one month, as they are once any correction has been made."""
    rows = loans(number, 600, seed=NAMES.index(name), times=3 if name == "riskier" else 1)
    return rows.assign(income=np.nan) if (name, number) == ("emptied", 19) else rows


def deliver(folder, name, night, number, first_day, last_day):
    """Write one night's file of a model, and its table of the labels that are known by then."""
    rows = true_rows(name, number)
    rows = rows[rows.booked.dt.day.between(first_day, last_day)]
    if (name, number) == ("corrected", 14):
        rows = rows.assign(income=rows.income * 1000)
    if (name, night) == ("corrected", "2021-04-14"):
        rows = pd.concat([true_rows(name, 14), rows])
    rows.drop(columns="y").to_parquet(folder / f"{name}-{night}.parquet")
    if known := [true_rows(name, old) for old in range(MONTHS[0], number - DELAY + 1)]:
        outcomes(*known).to_parquet(folder / f"{name}-labels.parquet")


@pytest.mark.slow
def test_a_year_with_mishaps_equals_a_clean_pass(audit, mail, hook, tmp_path, monkeypatch):
    mailbox, email = mail
    registry = Registry(tmp_path, monkeypatch)
    registry.register("first")
    audits = dict.fromkeys(NAMES, audit)
    audits["registered"] = keyed_audit(tmp_path, models={"m": {"path": "models:/pd@champion"}})
    when = {"when": ["new", "worse"]}
    models = {
        name: {
            "audit": str(audits[name]),
            "data": f"{name}-{{period}}.parquet",
            "labels": f"{name}-labels.parquet",
        }
        for name in NAMES
    }
    tree = {"models": models, "email": email | when, "webhook": {"url_env": "ALERT_URL"} | when}
    file = saved(json.dumps(tree), tmp_path, "portfolio.yaml")
    killer = Killer(monkeypatch)
    points = cycle(
        [
            *[("deliver", "after", 0), ("write", "before", 2), ("write", "after", 1)],
            *[("keep", "after", 6), ("deliver", "before", 0), ("keep", "before", 3)],
            ("send", "before", 1),
        ]
    )

    def twice(night):
        killer.point = next(points)
        with suppress(Killed):
            cli("monitor", file, "--period", night)
        killer.point = None
        return cli("monitor", file, "--period", night).exit_code

    for number in MONTHS:
        for first_day, last_day in zip([1, *np.add(LAST_DAYS, 1)], LAST_DAYS):
            night = f"2021-{number - 11:02}-{last_day}"
            if night == "2021-10-14":
                registry.register("other", strength=1e-6)
            for name in NAMES:
                if (name, night) != ("late", LATE_NIGHT):
                    deliver(tmp_path, name, night, number, first_day, last_day)
            if night == LATE_NIGHT:
                assert twice(night) == 7
                deliver(tmp_path, "late", night, number, first_day, last_day)
            assert twice(night) == 0

    expected_news = [("late", LATE_NIGHT, "incomplete")]
    for name in NAMES:
        runs = RunFolder.find(tmp_path / "monitoring" / name)
        assert len(runs) == len(MONTHS) * len(LAST_DAYS)
        for run in runs:
            changes = run.results.models["m"].watch.changes
            news = [
                each for each in changes if each.state in ("new", "worse") and each.after.counts
            ]
            expected_news += [(name, run.path.name, each.after.summary) for each in news]
        year = [true_rows(name, number) for number in MONTHS]
        year[-DELAY:] = [rows.assign(y=None) for rows in year[-DELAY:]]
        clean = xaudit.monitor(audits[name], pd.concat(year), out=tmp_path / f"clean/{name}/run")
        scheduled = runs[-1].tree("results.json")["models"]["m"]["watch"]["periods"]
        for period, expected in zip(scheduled, periods_of(clean).values(), strict=True):
            assert [period[key] for key in FIGURES] == [expected[key] for key in FIGURES]
        assert runs[-1].results.verdict == clean.verdict
    assert {name for name, _, _ in expected_news} >= set(NAMES) - {"steady"}

    assert len(killer.kills) >= 6 and not list(Path(tmp_path).rglob("undelivered-*"))
    mails = [parsed(envelope.content) for envelope in mailbox.received]
    distinct_mails = {message["Message-ID"]: message for message in mails}
    distinct_posts = {digest["id"]: digest for digest in hook.received}
    assert len(mails) - len(distinct_mails) == killer.unrecorded["mail"]
    assert len(hook.received) - len(distinct_posts) == killer.unrecorded["webhook"]
    mailed = [news for message in distinct_mails.values() for news in news_in_mail(message)]
    posted = [news for digest in distinct_posts.values() for news in news_in_post(digest)]
    assert sorted(mailed) == sorted(posted) == sorted(expected_news)


def news_in_mail(message):
    for paragraph in message.get_body().get_content().replace("\r", "").split("\n\n")[:-1]:
        name, night, verdict = re.match(r"(\w+), (\S+): (\w+)", paragraph).groups()
        if verdict == "incomplete":
            yield name, night, verdict
        for summary in re.findall(r"- \[\w+, (?:new|worse)\] [^.]+\. (.*)", paragraph):
            yield name, night, summary


def news_in_post(digest):
    for entry in digest["entries"]:
        if entry["news"]["verdict"] == "incomplete":
            yield entry["name"], entry["period"], "incomplete"
        for model in entry["news"]["models"].values():
            for finding in filter(lambda finding: finding["change"], model["findings"]):
                yield entry["name"], entry["period"], finding["summary"]
