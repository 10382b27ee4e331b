"""What people have decided about findings: which count, which are waived, and who answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from xaudit.analysis.schema.config import Checks, Response, Waiver
from xaudit.analysis.schema.findings import Assigned, Finding, Waived


@dataclass(frozen=True)
class Decisions:
    """The config's decisions about one model's findings, as they stand on one day."""

    counted_checks: Sequence[str]  # Even their advisory findings count.
    waivers: Sequence[Waiver]
    responses: Sequence[Response]
    today: date

    @classmethod
    def about(cls, model: str, settings: Checks, today: date) -> "Decisions":
        """Return the decisions that name this model, or no model."""
        return cls(
            counted_checks=settings.counts,
            waivers=[waiver for waiver in settings.waivers if waiver.model in (None, model)],
            responses=[entry for entry in settings.responses if entry.model in (None, model)],
            today=today,
        )

    def applied_to(self, finding: Finding) -> Finding:
        """Return the finding with today's waiver and owner, in the place of any that it had."""
        if not finding.raised:
            return finding
        update = {"waiver": self._waiver_for(finding), "assigned": self._owner_of(finding)}
        return finding.model_copy(update=update)

    def _waiver_for(self, finding: Finding) -> Waived | None:
        """Return the waiver that covers a finding longest, with active ones before the others."""
        states = [
            _state_of(waiver, finding, self.today)
            for waiver in self.waivers
            if _covers(waiver, finding)
        ]
        return max(states, key=lambda state: (state.active, state.expires), default=None)

    def _owner_of(self, finding: Finding) -> Assigned | None:
        """Return the first response that names the finding or its check."""
        for entry in self.responses:
            if entry.id in (finding.id, finding.check):
                return Assigned(
                    owner=entry.owner,
                    response=entry.response,
                    due=entry.due.isoformat() if entry.due else None,
                    overdue=bool(entry.due and entry.due < self.today),
                )
        return None


def _covers(waiver: Waiver, finding: Finding) -> bool:
    """Return whether a waiver is about this finding, whether or not it still holds."""
    if waiver.check != finding.check or waiver.id not in (None, finding.id):
        return False
    if not waiver.features:
        return True
    return bool(finding.features) and set(finding.features) <= set(waiver.features)


def _state_of(waiver: Waiver, finding: Finding, today: date) -> Waived:
    """Return whether a waiver holds. A finding without a value is never within a ceiling."""
    is_past_ceiling = waiver.ceiling is not None and (
        finding.value is None or finding.direction * (finding.value - waiver.ceiling) > 0
    )
    return Waived(
        owner=waiver.owner,
        reason=waiver.reason,
        expires=waiver.expires.isoformat(),
        active=today <= waiver.expires and not is_past_ceiling,
        passed_ceiling=waiver.ceiling if is_past_ceiling else None,
    )
