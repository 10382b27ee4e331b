"""Every check's result, with why it matters and where its evidence is."""

from xaudit.report.document import Badge, Link, Section, Table, Text
from xaudit.report.page import Page
from xaudit.results.findings import CheckCode, Finding

# By check: its title, why it matters, and the section with its evidence.
_CHECKS: dict[CheckCode, tuple[str, str, str]] = {
    "leakage": (
        "Leakage",
        "Information that will not be there in use makes every score too good.",
        "screening",
    ),
    "overlap": ("Overlap", "A test that repeats training rows rewards memory.", "screening"),
    "fairness": (
        "Fairness",
        "People may be treated differently for a protected trait.",
        "fairness",
    ),
    "monotone": ("Direction", "The model contradicts what it is required to do.", "direction"),
    "baseline": ("Baseline", "Complexity has to earn its risk.", "selection"),
    "overfit": ("Overfit", "What is only noise in training will not hold in use.", "performance"),
    "calibration": (
        "Calibration",
        "Prices and limits built on the probabilities will be off.",
        "performance",
    ),
    "drift": ("Drift", "The model is used on data unlike what it learned from.", "drift"),
    "weak_segment": ("Weak segment", "The overall score does not hold for these rows.", "segments"),
    "data_quality": ("Data quality", "The model has little to go on there.", "data"),
    "correlation": (
        "Correlation",
        "Partial dependence and permutation mislead for such features.",
        "screening",
    ),
    "explanation": ("Explanation", "That explanation should not be relied on.", "importance"),
}
TITLES = {code: title for code, (title, _, _) in _CHECKS.items()}
_EXPLANATION_EVIDENCE = {"surrogate": "surrogates", "lime": "cases"}


def why(finding: Finding) -> str:
    return _CHECKS[finding.check][1]


def evidence(finding: Finding) -> str:
    return f"#{_EXPLANATION_EVIDENCE.get(finding.kind, _CHECKS[finding.check][2])}"


def waiver_note(finding: Finding) -> str:
    waiver = finding.waiver
    if waiver is None:
        return ""
    if waiver.active:
        return f"Waived by {waiver.owner} until {waiver.expires}: {waiver.reason}"
    return f"The waiver by {waiver.owner} expired on {waiver.expires}."


def section(page: Page) -> Section:
    rows = [
        [
            Badge(f.status),
            Link(TITLES[f.check], evidence(f))
            if page.model.fit and f.status != "not_applicable"
            else TITLES[f.check],
            " ".join(filter(None, [f.summary, why(f) * f.raised, waiver_note(f)])),
        ]
        for f in page.model.findings
    ]
    note = (
        "Limits are conventions, set under checks.limits. Where a measure has an interval, a "
        "finding is raised only if the whole interval is past the limit; if only the value is, "
        "the result is “too little data”."
    )
    return Section(
        "findings",
        "All findings",
        [Table(("Result", "Check", "Finding"), rows), Text(note, "note")],
    )
