"""A period's findings. What the audit already showed, and a reviewer saw, is no news."""

from collections.abc import Callable, Iterable

from xaudit.checks.base import Draft
from xaudit.checks.catalog import CHECKS
from xaudit.checks.decay.section import name_of
from xaudit.checks.verdict import passed_clearly, traced
from xaudit.monitoring import input_tests, logged_scores, outcome_tests
from xaudit.monitoring.measuring import Evidence
from xaudit.runs.finding_changes import moved
from xaudit.schema.findings import Finding
from xaudit.schema.monitoring import Watched
from xaudit.wording import percent, sentence

BY_LABELS = ("floors", "decay", "calibration")
_BROKEN_FEED = ("lost", "unit", "empty", "constant", "gaps")
_TESTS: dict[str, Callable[[Evidence], Iterable[Draft]]] = {
    "parity": lambda seen: logged_scores.judge(seen.audit, seen.period.parity, seen.named),
    "data_quality": input_tests.quality,
    "drift": input_tests.drift,
    "fairness": outcome_tests.fairness,
    "floors": outcome_tests.floors,
    "decay": outcome_tests.decay,
    "calibration": outcome_tests.calibration,
}


def judged(seen: Evidence) -> Watched:
    drafts = {check: list(test(seen)) for check, test in _TESTS.items()}
    every = [_finding(seen, check, draft) for check, own in drafts.items() for draft in own]
    tested = [check for check, own in drafts.items() if own]
    if any(draft["kind"] for draft in drafts["parity"]):
        tested.remove("parity")  # A log that is empty or too coarse cannot clear a mismatch.
    broken = tuple(f"{one.check}.{one.kind}" for one in every if one.kind in _BROKEN_FEED)
    # Production had the input that these rows lack, so its scores are bound to differ.
    causes = {"decay": broken, "calibration": broken, "parity": ("data_quality.lost",)}
    findings = [
        traced(one, causes.get(one.check, ()), every) for one in every if not passed_clearly(one)
    ]
    return seen.period.model_copy(update={"tested": tested, "findings": findings})


def _finding(seen: Evidence, check: str, draft: Draft) -> Finding:
    period, finding, advice = seen.period, Finding(check=check, **draft), CHECKS[check].advice
    text = finding.summary
    if period.every:
        text = f"In {'the ' * (period.every == 'week')}{name_of(period)}, {text}"
    elif not text.startswith(seen.named(*finding.features) or "\n"):  # a name keeps its letters
        text = sentence(text)
    if not finding.raised:
        return finding.model_copy(update={"summary": text, "advice": "", "advisory": False})
    excuse = _excuse(seen, finding)
    return finding.model_copy(
        update={
            "summary": text + excuse,
            "advice": finding.advice or advice.get(finding.kind) or advice.get("", ""),
            "advisory": bool(finding.advisory or excuse)
            and check not in seen.audit.config.checks.counts,
        }
    )


def _excuse(seen: Evidence, finding: Finding) -> str:
    """Why it does not count, if so."""
    period = seen.period
    if finding.check in BY_LABELS and not period.fair_labels:
        share = percent(period.labelled / period.rows)
        return f" Only {share} of the rows have a label, and those are unlike the rest."
    known = (f for f in seen.audit.model.findings if f.id == finding.id and f.status == "fail")
    absolute = finding.check in ("fairness", "floors")
    return " The audit showed that too." * (
        absolute and any(moved(earlier, finding) != "worse" for earlier in known)
    )
