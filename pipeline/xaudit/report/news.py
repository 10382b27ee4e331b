"""The outcome of a job as a record for other programs: what a webhook gets and `--json` prints.

It says what the email says. Like the email, it has no rows of data, and names nobody.
"""

import html
from typing import Literal

from xaudit.analysis.schema.findings import Finding, Verdict
from xaudit.analysis.schema.results import Results
from xaudit.core.records import Estimate, Record
from xaudit.report.mail import message
from xaudit.report.pages.html import Site
from xaudit.runs.finding_changes import alerts

Job = Literal["audit", "monitoring"]


class FindingNews(Record):
    """A finding that counts towards a model's verdict."""

    id: str
    check: str
    status: str
    change: str | None  # "new" or "worse", or None if readers have heard of it as it is
    period: str | None
    summary: str

    @classmethod
    def of(cls, finding: Finding, change: str | None = None) -> "FindingNews":
        """Return what other programs are told of a finding."""
        return cls(
            id=finding.id,
            check=finding.check,
            status=finding.status,
            change=change,
            period=finding.period,
            summary=finding.summary,
        )


class ModelNews(Record):
    """The outcome for one model."""

    verdict: Verdict
    metrics: dict[str, Estimate]
    findings: list[FindingNews]
    failed_stages: list[str]


class News(Record):
    """The outcome of an audit or a monitoring job, whether or not it has made a run."""

    id: str  # It is the same in every attempt at delivery. For a run, it is the fingerprint.
    job: Job
    name: str
    verdict: Verdict
    text: str  # The email's subject, for chat programs. Their markup characters are escaped.
    reason: str | None = None  # Why the job stopped without a run, if it did.
    champion: str | None = None
    models: dict[str, ModelNews] = {}
    not_tested: list[str] = []
    earlier_runs: int | None = None  # In monitoring: how many runs its history had.

    @property
    def events(self) -> set[str]:
        """Return what `when` is matched with: the verdict, and "new" or "worse" for findings."""
        findings = [finding for model in self.models.values() for finding in model.findings]
        return {self.verdict, *(finding.change for finding in findings if finding.change)}


def of_run(site: Site) -> News:
    """Return the news of a finished run."""
    results = site.page(site.results.decisive[0]).results  # These name nobody.
    monitoring = results.monitoring
    return News(
        id=site.origin.fingerprint,
        job="monitoring" if monitoring else "audit",
        name=results.name,
        verdict=results.verdict,
        text=for_chat(message.subject_of(site)),
        champion=results.champion,
        models={name: _of_model(results, name) for name in results.models},
        not_tested=monitoring.not_tested if monitoring else [],
        earlier_runs=monitoring.earlier_runs if monitoring else None,
    )


def of_failure(key: str, title: str, job: Job, reason: str) -> News:
    """Return the news of a job that stopped without a run. `key` identifies that failure."""
    text = for_chat(message.subject_of_failure(title, job))
    return News(id=key, job=job, name=title, verdict="incomplete", text=text, reason=reason)


def for_chat(text: str) -> str:
    """Return a text in which a user's name such as <!channel> is no command to a chat program."""
    return html.escape(text, quote=False)


def _of_model(results: Results, name: str) -> ModelNews:
    model = results.models[name]
    changes = {change.id: change.state for change in alerts(results, name)}
    return ModelNews(
        verdict=model.verdict,
        metrics=model.metrics,
        findings=[
            FindingNews.of(finding, changes.get(finding.id))
            for finding in model.findings
            if finding.counts
        ],
        failed_stages=list(model.failures),
    )
