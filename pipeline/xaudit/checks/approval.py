"""The approval check: whether a reviewer's sign-off still covers a monitored model.

It warns if the audit was rejected or altered, or if its approval has ended or is gone. It fails if
the model was audited by its alias in a registry, and that alias now points to another model.
"""

from collections.abc import Iterator

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.monitoring import Alias, Approval
from xaudit.checks.base import Check, not_applicable
from xaudit.checks.context import CheckContext
from xaudit.checks.description import Description


def judge(context: CheckContext, _: Limits) -> Iterator[Finding]:
    """Yield the finding on the audit's sign-off. An audit that is being made yields none."""
    approval = context.find(Approval)
    if approval is None:
        return
    alias = context.find(Alias)
    if alias and not alias.is_audited:
        yield _on_alias(alias)
    if approval.state == "approved":
        yield Finding(status="pass", summary=approval.text)
    elif approval.state == "unsigned":
        yield not_applicable(approval.text)
    else:
        yield Finding(status="warn", summary=approval.text, kind=approval.state)


def _on_alias(alias: Alias) -> Finding:
    if alias.current is None:
        summary = f"It is not known whether the audited model is still in use: {alias.problem}"
        return Finding(status="warn", summary=summary, kind="registry")
    summary = (
        f"The alias {alias.address} now points to {alias.current}, which was not audited. The "
        f"figures here are those of the audited version, {alias.audited}."
    )
    return Finding(status="fail", summary=summary, kind="alias")


_DESCRIPTION = Description(
    tests="This check tests whether a reviewer's sign-off still covers a monitored model. It "
    "runs once in each monitoring run, and not in an audit.",
    example="A model was approved until March, and is still in use in April. The check warns.",
    rules=(
        "It **warns** if the audit was rejected or altered, or if its approval has ended or "
        "is gone.",
        "It **fails** if the model was audited by its alias in a registry, and the alias now "
        "points to another model. It warns if the registry cannot say.",
    ),
    fix="Audit the model that is in use, and have that audit signed.",
)
APPROVAL = Check(
    name="approval",
    title="Approval",
    description=_DESCRIPTION,
    why="No reviewer's decision covers the model that is in use.",
    judge=judge,
    advice={
        "": "Have the model audited again, and that audit signed.",  # This serves every other kind.
        "alias": "Have the version that is now in use audited, or the alias pointed back.",
        "registry": "Check that the job can reach the registry, and that the alias still exists.",
    },
    in_periods=None,  # Monitoring judges it once for the whole run, and not for each period.
)
