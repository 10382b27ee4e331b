"""The overview for other programs: as JSON, and in the text format that Prometheus reads."""

import json
from collections import Counter
from datetime import UTC, datetime
from typing import Any, get_args

from pydantic_core import to_jsonable_python

from xaudit.analysis.schema.findings import Verdict
from xaudit.core.errors import ConfigError
from xaudit.report.news import FindingNews
from xaudit.report.pages.overview import Entry, Overview, in_order

# A file that begins like this is an earlier overview, and may be replaced.
OPENINGS = (b'{\n "overview": ', b"# HELP xaudit_")


def as_json(overview: Overview) -> bytes:
    """Return the overview as a JSON file, with the models in the page's order."""
    document = {
        "overview": overview.today.isoformat(),
        "models": [_model_as_json(entry) for entry in in_order(overview.entries)],
        "damaged": overview.damaged,
    }
    plain = to_jsonable_python(document, inf_nan_mode="null")
    return json.dumps(plain, indent=1).encode() + b"\n"


def _model_as_json(entry: Entry) -> dict[str, Any]:
    latest = entry.runs[-1]
    return {
        "name": entry.title,
        "model": entry.model,
        "tier": entry.tier,
        "verdict": entry.verdict,
        "stopped": entry.stopped or None,
        "audited": entry.audited,
        "approval": entry.approval_state,
        "overdue": entry.all_overdue,
        "last_run": latest.started,
        "report": str(latest.report.absolute()),
        "metrics": entry.metrics,
        "findings": [
            FindingNews.of(finding).model_dump(exclude={"change"}) | {"since": since}
            for finding, since in entry.findings
        ],
    }


def as_metrics(overview: Overview) -> bytes:
    """Return the overview as a file for the textfile collector of Prometheus's node exporter."""
    try:
        from prometheus_client import CollectorRegistry, Gauge, generate_latest
    except ImportError:
        raise ConfigError("A .prom file needs xaudit's prometheus extra.") from None
    registry = CollectorRegistry()

    def gauge(name: str, text: str, *labels: str) -> Gauge:
        return Gauge(f"xaudit_{name}", text, ["name", "model", *labels], registry=registry)

    verdicts = gauge("verdict", "1 for the model's verdict, and 0 for the others.", "verdict")
    findings = gauge("open_findings", "The number of open findings.", "status")
    overdue = gauge("overdue", "The number of audits and findings that are overdue.")
    approved = gauge("approved", "1 if the model has a current approval.")
    last_run = gauge("last_run_timestamp_seconds", "When the model's latest run started.")
    audited = gauge("audit_timestamp_seconds", "The start of the day of the model's audit.")
    metrics = gauge("metric", "The model's performance on its latest labelled rows.", "metric")
    for entry in overview.entries:
        model = (entry.title, entry.model)
        for verdict in get_args(Verdict):
            verdicts.labels(*model, verdict).set(verdict == entry.verdict)
        by_status = Counter(str(finding.status) for finding, _ in entry.findings)
        for status in ("warn", "fail"):
            findings.labels(*model, status).set(by_status[status])
        overdue.labels(*model).set(len(entry.all_overdue))
        approved.labels(*model).set(entry.approval_state == "approved")
        last_run.labels(*model).set(datetime.fromisoformat(entry.runs[-1].started).timestamp())
        audited.labels(*model).set(
            datetime.fromisoformat(entry.audited).replace(tzinfo=UTC).timestamp()
        )
        for name, estimate in entry.metrics.items():
            metrics.labels(*model, name).set(estimate.value)
    damaged = Gauge("xaudit_damaged_runs", "The number of damaged runs.", registry=registry)
    damaged.set(len(overview.damaged))
    return generate_latest(registry)
