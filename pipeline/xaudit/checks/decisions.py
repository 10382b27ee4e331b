"""What people have decided about findings, as the config records it under `checks`.

- `counts` lists the checks whose advisory findings count towards the verdict all the same.
- A *waiver* accepts a finding, which then does not count. It holds until it expires, or until the
  finding's value becomes worse than the waiver's *ceiling*.
- A *response* names who will deal with a finding, and by when. The finding still counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from xaudit.analysis.schema.config import Checks, Response, Waiver
from xaudit.analysis.schema.findings import Assigned, Finding, Waived
from xaudit.checks.validator import VALIDATOR


@dataclass(frozen=True)
class Decisions:
    """The config's decisions about one model's findings, as they stand on one day."""

    counted_checks: Sequence[str]  # Even the advisory findings of these checks count.
    waivers: Sequence[Waiver]
    responses: Sequence[Response]
    today: date

    @classmethod
    def about(cls, model: str, settings: Checks, today: date) -> "Decisions":
        """Return the decisions that name this model, and those that name none and so cover all."""
        return cls(
            counted_checks=settings.counts,
            waivers=[waiver for waiver in settings.waivers if waiver.model in (None, model)],
            responses=[entry for entry in settings.responses if entry.model in (None, model)],
            today=today,
        )

    def applied_to(self, finding: Finding) -> Finding:
        """Return a raised finding with today's waiver and owner, in place of any that it had."""
        if not finding.raised:
            return finding
        update = {"waiver": self._waiver_for(finding), "assigned": self._assignment_of(finding)}
        return finding.model_copy(update=update)

    def _waiver_for(self, finding: Finding) -> Waived | None:
        """Return the finding's waiver, or None.

        Of several, an active one is preferred, and then the one that expires last.
        """
        states = [
            _state_of(waiver, finding, self.today)
            for waiver in self.waivers
            if _covers(waiver, finding)
        ]
        return max(states, key=lambda state: (state.active, state.expires), default=None)

    def _assignment_of(self, finding: Finding) -> Assigned | None:
        """Return the first response that names the finding or its check, or else its own owner."""
        for response in self.responses:
            if response.id in (finding.id, finding.check):
                due = response.due
                return Assigned(
                    owner=response.owner,
                    response=response.response,
                    due=due.isoformat() if due else None,
                    overdue=due is not None and due < self.today,
                )
        if finding.check == VALIDATOR.name and finding.assigned:
            return finding.assigned.on(self.today)
        return None


def _covers(waiver: Waiver, finding: Finding) -> bool:
    """Return whether a waiver is about this finding, whether or not it still holds."""
    if waiver.check != finding.check or waiver.id not in (None, finding.id):
        return False
    if not waiver.features:
        return True
    # A waiver for some features must not cover a finding that names none, or names others too.
    return bool(finding.features) and set(finding.features) <= set(waiver.features)


def _state_of(waiver: Waiver, finding: Finding, today: date) -> Waived:
    """Return the record of a waiver, which says whether it holds for this finding today."""
    is_past_ceiling = _is_past_ceiling(finding, waiver.ceiling)
    return Waived(
        owner=waiver.owner,
        reason=waiver.reason,
        expires=waiver.expires.isoformat(),
        active=today <= waiver.expires and not is_past_ceiling,
        passed_ceiling=waiver.ceiling if is_past_ceiling else None,
    )


def _is_past_ceiling(finding: Finding, ceiling: float | None) -> bool:
    """Return whether a finding is worse than a waiver's ceiling, or has no value to tell by."""
    if ceiling is None:
        return False
    if finding.value is None:
        return True
    return finding.direction * (finding.value - ceiling) > 0
