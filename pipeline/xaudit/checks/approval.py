"""The approval check: whether a reviewer's sign-off still covers a monitored model.

It warns if the audit was rejected or altered, or if its approval has ended or is gone.
"""

from collections.abc import Iterator

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.monitoring import Approval
from xaudit.checks.base import Check, not_applicable
from xaudit.checks.context import CheckContext


def judge(context: CheckContext, _: Limits) -> Iterator[Finding]:
    """Yield the finding on the audit's sign-off. An audit that is being made yields none."""
    approval = context.find(Approval)
    if approval is None:
        return
    if approval.state == "approved":
        yield Finding(status="pass", summary=approval.text)
    elif approval.state == "unsigned":
        yield not_applicable(approval.text)
    else:
        yield Finding(status="warn", summary=approval.text, kind=approval.state)


APPROVAL = Check(
    name="approval",
    title="Approval",
    why="The model is in use without a decision that covers it.",
    judge=judge,
    advice={"": "Audit it again, and have that run signed."},  # This serves every kind of finding.
    in_periods=None,  # Monitoring judges it once for the whole run, and not for each period.
)
