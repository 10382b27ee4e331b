"""The report's list of all findings, the section with their evidence, and words about a finding.

A finding is the result of one test of a check. It is raised if it warns or fails. It counts if it
also bears on the verdict, which an advisory or a waived finding does not.
"""

from collections.abc import Iterable
from typing import Protocol

from xaudit.analysis.display.blocks import Badge, Block, Cell, Fold, Link, Section, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.findings import Assigned, Finding, Sighting
from xaudit.analysis.schema.results import ModelResults
from xaudit.checks.base import Check, stand_in
from xaudit.checks.catalog import CHECKS
from xaudit.core.wording import count, listing, number
from xaudit.runs.migrate.checks import rule_in_words

SECTION_ID = "findings"
_MAX_EARLIER_SIGHTINGS = 3
_MAX_CHECKS_IN_LEAD = 20
_HOW_TO_READ = (
    "A test is inconclusive if its estimate is past the limit, but that may be chance. "
    "Inconclusive and advisory findings do not change the result. The limits are conventions, "
    "which can be changed under `checks.limits`. Each finding ends in its id, which a waiver names."
)


def check_named(name: str) -> Check:
    """Return a built-in check, or a stand-in for a plug-in's, which need not be loaded."""
    return CHECKS.get(name) or stand_in(name)


def title(check: str) -> str:
    """Return the title of the check with this name."""
    return check_named(check).title


class _OfCheck(Protocol):
    """A finding, or what is told of one."""

    @property
    def id(self) -> str: ...
    @property
    def check(self) -> str: ...


def title_of(finding: _OfCheck) -> str:
    """Return what a finding is listed as, which is mostly the title of its check."""
    kind = finding.id.partition(":")[0].partition(".")[2]  # An id is "check.kind:features".
    check = check_named(finding.check)
    return check.title_by_kind.get(kind, check.title)


def check_titles(findings: Iterable[Finding]) -> list[str]:
    """Return the titles of these findings' checks, each once, in lower case for a sentence."""
    return list(dict.fromkeys(title_of(finding).lower() for finding in findings))


def checks_in(findings: Iterable[Finding]) -> list[str]:
    """Return the names of these findings' checks: the built-in ones in order, then plug-ins."""
    names = {finding.check for finding in findings}
    built_in = [name for name in CHECKS if name in names]
    return built_in + sorted(names - CHECKS.keys())


def why(finding: Finding) -> str:
    """Return a sentence on why such a finding matters."""
    return check_named(finding.check).why


def evidence(finding: Finding) -> str:
    """Return the link to the section that holds a finding's evidence."""
    return f"#{_evidence_section_id(finding)}"


def anchor(model: ModelResults, finding: Finding) -> str:
    """Return the id of a finding's row among all the findings of its model."""
    return f"finding-{model.findings.index(finding)}"


def linked_to(page: Page, section_id: str) -> list[Finding]:
    """Return the model's findings whose evidence is in the section with this id."""
    return [
        finding for finding in page.model.findings if _evidence_section_id(finding) == section_id
    ]


def waiver_note(finding: Finding) -> str:
    """Return a sentence on a finding's waiver, or an empty string if it has none."""
    waiver = finding.waiver
    if waiver is None:
        return ""
    if waiver.active:
        return f"Waived by {waiver.owner} until {waiver.expires}: {waiver.reason}"
    if waiver.passed_ceiling is not None:
        return (
            f"The waiver by {waiver.owner} has lapsed: the worst value that it accepts is "
            f"{waiver.passed_ceiling:g}, and the finding has {number(finding.value)}."
        )
    return f"The waiver by {waiver.owner} expired on {waiver.expires}."


def overdue(page: Page) -> str:
    """Return the findings whose response is overdue in one line, which is empty without any."""
    lines = []
    for finding in page.model.findings:
        assigned = finding.assigned
        if assigned and assigned.overdue:
            lines.append(f"{finding.id}, with {assigned.owner}, was due by {assigned.due}")
    return "; ".join(lines)


def section(page: Page) -> Section:
    """Return the section "All findings". Findings that are advisory or not raised are folded."""
    serious = []
    notes = []
    passed = []
    for finding in page.model.findings:
        if finding.raised and not finding.advisory:
            serious.append(finding)
        elif finding.status == "pass":
            passed.append(finding)
        else:
            notes.append(finding)

    blocks: list[Block] = []
    if serious:
        blocks.append(table(page, serious))
    if notes:
        heading = f"{count(len(notes), 'note')}: advisory, inconclusive, or not tested"
        blocks.append(Fold(heading, [table(page, notes)]))
    if passed:
        blocks.append(Fold(f"{count(len(passed), 'test')} passed", [table(page, passed)]))
    blocks.append(Text(f"{rule_in_words(page.results.format)} {_HOW_TO_READ}", "note"))
    return Section(SECTION_ID, "All findings", blocks, _lead(page), stays_open=True)


def evidence_section(page: Page) -> Section:
    """Return the section with a subsection from each check that ran and declares one."""
    subsections = []
    for name in checks_in(page.model.findings):
        declared = check_named(name).section
        if declared and declared.title:
            subsections.append(Section(declared.id, declared.title, list(declared.blocks(page))))
    return Section("evidence", "Evidence for the checks", subsections, _evidence_lead(page))


def _evidence_section_id(finding: Finding) -> str:
    check = check_named(finding.check)
    return check.evidence_by_kind.get(finding.kind, check.evidence)


def _lead(page: Page) -> str:
    """Return a sentence that names the checks with a finding that counts."""
    titles = check_titles(finding for finding in page.model.findings if finding.counts)
    if not titles:
        return "No finding counts against this model."
    return f"What counts against this model: {listing(titles, most=_MAX_CHECKS_IN_LEAD)}."


def _evidence_lead(page: Page) -> str:
    """Return a sentence on which of the checks that show evidence have a finding that counts."""
    shown = [
        finding
        for finding in page.model.findings
        if (declared := check_named(finding.check).section) and declared.title
    ]
    if titles := check_titles(finding for finding in shown if finding.counts):
        checks = listing(titles, most=_MAX_CHECKS_IN_LEAD)
        return f"The evidence below counts against the model on {checks}."
    if any(finding.raised for finding in shown):
        return "The warnings below are advisory or waived, so they do not change the result."
    return "No check below has raised a finding."


def table(page: Page, findings: list[Finding]) -> Table:
    """Return a table with a row for each of these findings."""
    return Table(("Result", "Check", "Finding"), [_row(page, finding) for finding in findings])


def _row(page: Page, finding: Finding) -> list[Cell]:
    """Return a finding's status, its check with a link to any evidence, and its description."""
    check: Cell = title_of(finding)
    # There is no evidence to link to if the model was never fitted, or the test was not run.
    if page.model.fit and finding.status != "not_applicable":
        check = Link(title_of(finding), evidence(finding))
    status: str = "advisory" if finding.advisory else finding.status
    if finding.inconclusive and not finding.raised:
        status = "inconclusive"
    return [Badge(status, id=anchor(page.model, finding)), check, _describe(page, finding)]


def _describe(page: Page, finding: Finding) -> str:
    """Return all that there is to say about a finding, as one paragraph."""
    sentences = [finding.summary]
    if finding.on_all_rows:
        sentences.append("These figures are from all rows, not only the test set.")
    if finding.raised:
        sentences.append(why(finding))
    if cause := next((each for each in page.model.findings if each.id == finding.follows), None):
        sentences.append(f"The likely cause is {in_brief(page, cause)}.")
    sentences += [finding.advice, waiver_note(finding)]
    if finding.since:
        sentences.append(f"First seen on {finding.since}.")
    if finding.history:
        latest = finding.history[-_MAX_EARLIER_SIGHTINGS:]
        sentences.append(f"Its earlier results: {', '.join(map(_describe_sighting, latest))}.")
    if finding.assigned:
        sentences.append(_describe_assignment(finding.assigned))
    if finding.raised:
        sentences.append(f"[{finding.id}]")
    return " ".join(sentence for sentence in sentences if sentence)


def in_brief(page: Page, finding: Finding) -> str:
    """Return a name for a finding within a sentence, such as "the drift finding on Income"."""
    name = f"the {title_of(finding).lower()} finding"
    return f"{name} on {page.labels(finding.features, most=3)}" if finding.features else name


def _describe_sighting(sighting: Sighting) -> str:
    """Return an earlier appearance of a finding, as in "warn at 0.31 (2027-01-05)"."""
    if sighting.value is None:
        return f"{sighting.status} ({sighting.day})"
    return f"{sighting.status} at {number(sighting.value)} ({sighting.day})"


def _describe_assignment(assigned: Assigned) -> str:
    """Return a sentence on who deals with a finding, by when, and how."""
    text = f"With {assigned.owner}"
    if assigned.due and assigned.overdue:
        text += f", OVERDUE since {assigned.due}"
    elif assigned.due:
        text += f", due by {assigned.due}"
    return f"{text}: {assigned.response}" if assigned.response else f"{text}."
