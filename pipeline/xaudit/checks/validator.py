"""The validator's own findings, which the config lists under `checks.findings`.

They stand beside the automated ones. An open one counts towards the verdict of the audit, and of
every monitoring run, until it is given the day on which it was closed.
"""

from collections.abc import Iterator
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Assigned, Finding
from xaudit.checks.base import Check
from xaudit.checks.context import CheckContext
from xaudit.checks.description import Description
from xaudit.core.config.fields import AnyCase, ConfigSection, Label


class OwnFinding(ConfigSection):
    """An entry of `checks.findings`."""

    id: Label = Field(min_length=1, description="A short name. Its full id is `validator.NAME`.")
    status: Annotated[Literal["warn", "fail"], AnyCase] = Field(
        "warn", description="How it counts while it is open."
    )
    summary: str = Field(min_length=1, description="What was found.")
    owner: str = Field("", description="Who answers for it.")
    due: date | None = Field(None, description="After this day, it is shown as overdue.")
    model: str | None = Field(None, description="By default every model.")
    closed: date | None = Field(None, description="The day on which it was closed.")
    evidence: str = Field("", description="What closed it.")

    @model_validator(mode="after")
    def _check_closing(self) -> Self:
        if bool(self.closed) != bool(self.evidence):
            raise ValueError("to close a finding, give both `closed` and `evidence`.")
        if self.closed and self.closed > date.today():
            raise ValueError("`closed` lies in the future. For a deadline, use `due`.")
        return self


class OwnFindings(ConfigSection):
    """This check's key under `checks`."""

    findings: list[OwnFinding] = Field([], description="The validator's own findings.")

    @field_validator("findings")
    @classmethod
    def _check_ids_differ(cls, findings: list[OwnFinding]) -> list[OwnFinding]:
        ids = [finding.id for finding in findings]
        if repeated := [name for name in ids if ids.count(name) > 1]:
            raise ValueError(f"the id {repeated[0]!r} is used twice.")
        return findings


def judge(context: CheckContext[OwnFindings], _: Limits) -> Iterator[Finding]:
    """Yield each of the validator's findings on this model. A closed one passes."""
    for entry in context.settings.findings:
        if entry.model not in (None, context.setup.name):
            continue
        finding = Finding(
            status=entry.status, summary=entry.summary, kind=entry.id, listed="always"
        )
        if entry.closed:
            closing = f"It was closed on {entry.closed}: {entry.evidence}"
            yield finding.with_status("pass").with_sentence(closing)
        elif entry.owner or entry.due:
            due = entry.due.isoformat() if entry.due else None
            owner = entry.owner or "nobody yet"
            assigned = Assigned(owner=owner, response="", due=due, overdue=False)
            yield finding.model_copy(update={"assigned": assigned})
        else:
            yield finding


_DESCRIPTION = Description(
    tests="This check holds [your own findings](validation.md#your-own-findings-and-the-tier), "
    "which you list under `checks.findings`.",
    example="A validator notes that the definition of default is undocumented. That note stands "
    "beside the automated findings.",
    rules=(
        "An open finding **warns** or **fails**, as its `status` says, in the audit and in "
        "every monitoring run.",
    ),
    fix="Resolve the finding, and then give it `closed` and `evidence`.",
)
VALIDATOR = Check(
    name="validator",
    title="Validator's finding",
    description=_DESCRIPTION,
    why="A validator's own finding counts until the validator closes it.",
    judge=judge,
    advice={
        "": "Once it is resolved, record when and how. Give it `closed` and "
        "`evidence` under `checks.findings`.",
    },
    settings=OwnFindings,
    tests_only_listed="kinds",
    in_periods=None,  # Monitoring judges it once for the whole run, and not for each period.
)
