"""Approval: a monitored model whose sign-off no longer holds."""

from collections.abc import Iterator

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.monitoring import Approval
from xaudit.checks.base import Check, not_applicable
from xaudit.checks.context import CheckContext


def judge(context: CheckContext, _: Limits) -> Iterator[Finding]:
    """Yield the state of the audit's sign-off. An audit itself has none yet."""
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
    advice={"": "Audit it again, and have that run signed."},
    in_periods=None,  # It is judged once for a monitoring run, and not for each period.
)
