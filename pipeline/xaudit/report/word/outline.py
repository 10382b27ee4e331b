"""Arranges a model's report as a validation: a committee's summary, and then the evidence.

The sections are those of the HTML report. Single cases, surrogates and fact sheets are left out.
Where a chapter needs judgement that no tool has, it has a *gap*: a marked paragraph that says what
the validator is to write there.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from xaudit.analysis.display.blocks import Badge, Block, Cell, Figure, Fold, Section, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.bounds import gravest_first
from xaudit.checks.catalog import CHECKS
from xaudit.core.wording import count, listing
from xaudit.explainers.effects.effect_words import short_value
from xaudit.explainers.effects.records import PartialDependence
from xaudit.report.pages import findings, model_report, page_one

_LEFT_OUT = {"about", "agreement", "cases", "findings", "surrogates"}
_FOLDS_LEFT_OUT = ("Fact sheet", "Library versions", "What other thresholds")
_FEATURES_WITH_FIGURES = 3
_MOST_LISTED_LEVELS = 12
_MOST_INPUTS = 100
_MOST_FINDINGS_IN_SUMMARY = 10


class _Area(NamedTuple):
    """A chapter of evidence."""

    title: str
    sections: tuple[str, ...]  # the ids of the report's sections that it holds
    checks: tuple[str, ...]  # those whose findings give it its result in the summary
    gap: str = ""


_AREAS = (
    _Area(
        "Data",
        ("data", "screening", "drift"),
        ("data_quality", "leakage", "overlap", "drift"),
        "Where the data comes from, how the outcome is defined, and whom the data represents.",
    ),
    _Area(
        "Conceptual soundness and assumptions",
        ("selection", "scorecard", "structure", "direction", "importance", "effects"),
        ("soundness", "monotone", "correlation", "explanation"),
        "Whether the method, the inputs and their effects make sense for this use, and what the "
        "model assumes.",
    ),
    _Area(
        "Implementation and parity",
        ("parity",),
        ("parity",),
        "How the model is run, and how often and why people override its decisions.",
    ),
    _Area(
        "Outcomes",
        ("performance", "periods", "cut-off", "segments"),
        ("floors", "calibration", "decay", "overfit", "threshold", "weak_segment"),
    ),
    _Area("Benchmarking", ("changes",), ("baseline",)),
    _Area("Sensitivity and stress", ("stress",), ()),
    _Area("Fairness", ("fairness",), ("fairness",)),
)


def chapters(page: Page) -> list[Section]:
    """Return the chapters of one model's document."""
    parts = _parts_by_id(page)
    own_texts = [parts.pop(key) for key in list(parts) if key.startswith("text-")]
    evidence = [_evidence(page, area, parts) for area in _AREAS]
    reproduction = parts.pop("reproduce")
    further = [Section("further", "Further evidence", list(parts.values()))] if parts else []
    return [
        Section("summary", "Summary and opinion", list(_summary(page))),
        Section("scope", "Scope and tier", [*_scope(page), *own_texts]),
        *evidence,
        *further,
        Section("limitations", "Limitations and range of use", list(_limitations(page))),
        Section("monitoring", "Monitoring plan", list(_monitoring_plan(page))),
        Section("findings", "Findings", list(_findings(page))),
        Section("sign-off", "Conditions, next review and sign-off", list(_sign_off(page))),
        reproduction,
    ]


def _gap(what: str) -> Text:
    return Text(f"[For the validator to complete] {what}", "gap")


def _parts_by_id(page: Page) -> dict[str, Section]:
    """Return the report's sections that the document takes. Each check's stands by itself."""
    sections: list[Section] = []
    for section in model_report.sections(page):
        if section.id == "evidence":
            sections += [block for block in section.blocks if isinstance(block, Section)]
        elif section.id == "effects":
            sections += _leading_effects(page, section)
        else:
            sections.append(section)
    return {section.id: section for section in _trimmed(sections) if isinstance(section, Section)}


def _leading_effects(page: Page, section: Section) -> list[Section]:
    """Return the section on effects with only its first features, or none for a sum of terms."""
    if page.model.fast_path and page.model.fast_path.path == "closed form":
        return []  # Its coefficients or its points say the same exactly.
    features = [block for block in section.blocks if isinstance(block, Section)]
    note = Text("The HTML report shows every feature, and explains single cases.", "note")
    return [replace(section, blocks=[*features[:_FEATURES_WITH_FIGURES], note])]


def _trimmed(blocks: Sequence[Block]) -> Iterator[Block]:
    """Yield the blocks without what the document leaves out, and with every fold opened."""
    for block in blocks:
        if isinstance(block, Section):
            inner = list(_trimmed(block.blocks))
            # A section of nothing but a note says why it is empty, as its check's result does.
            has_content = any(not _is_note(part) for part in inner)
            if block.id not in _LEFT_OUT and (has_content or block.lead):
                yield replace(block, blocks=inner)
        elif not isinstance(block, Fold):
            yield block
        elif not block.title.startswith(_FOLDS_LEFT_OUT):
            for inner_block in _trimmed(block.blocks):
                if isinstance(inner_block, Table) and not inner_block.caption:
                    inner_block = replace(inner_block, caption=block.title)
                yield inner_block


def _is_note(block: Block) -> bool:
    return isinstance(block, Text) and block.tone == "note"


def _of_checks(page: Page, checks: Sequence[str]) -> list[Finding]:
    return [finding for finding in page.model.findings if finding.check in checks]


def _evidence(page: Page, area: _Area, parts: dict[str, Section]) -> Section:
    """Return an area's chapter, and take its sections out of `parts`."""
    blocks: list[Block] = []
    if results := _of_checks(page, area.checks):
        rows = [_result_row(finding) for finding in results]
        caption = f"The tests of {area.title.lower()}"
        blocks.append(Table(("Result", "Check", "Finding"), rows, caption=caption))
    sections = [parts.pop(key) for key in area.sections if key in parts]
    if not blocks and not sections:
        blocks.append(Text("The audit has no evidence on this."))
    if area.gap:
        blocks.append(_gap(area.gap))
    if len(sections) == 1:  # It needs no heading of its own.
        (section,) = sections
        lead = [Text(section.lead)] if section.lead and not results else []
        return Section(area.title, area.title, [*blocks, *lead, *section.blocks])
    return Section(area.title, area.title, [*blocks, *sections])


def _badge(finding: Finding) -> Badge:
    is_inconclusive = finding.inconclusive and not finding.raised
    return Badge("inconclusive" if is_inconclusive else finding.standing)


def _result_row(finding: Finding) -> list[Cell]:
    return [_badge(finding), findings.title_of(finding), finding.summary]


def _summary(page: Page) -> Iterator[Block]:
    """Yield what a committee reads: the model, the result, the findings, and each area."""
    summary = page_one.summarise(page)
    yield Table((), summary.facts, caption="The model")
    counting = [finding for finding in page.model.findings if finding.counts]
    open_findings = count(len(counting), "finding") if counting else "no finding"
    failures = (
        f" These stages failed: {listing(page.model.failures)}." if page.model.failures else ""
    )
    result = (
        f"The automated result is “{summary.verdict}”, with {open_findings} open.{failures} "
        "That is evidence for the validator's opinion, and no approval."
    )
    yield Section(
        "opinion",
        "Result and opinion",
        [Text(result), _gap("Whether the model is fit for its purpose, and on which conditions.")],
    )
    if counting:
        rows = [_result_row(finding) for finding in counting[:_MOST_FINDINGS_IN_SUMMARY]]
        caption = "The findings that count"
        if len(rows) < len(counting):
            caption += f": the worst {len(rows)}"
        table = Table(("Result", "Check", "Finding"), rows, caption=caption)
        yield Section("worst", "Main findings", [table])
    areas = [_area_row(page, area) for area in _AREAS if area.checks]
    blocks: list[Block] = [Table(("Area", "Result", "Why"), areas, caption="The result by area")]
    if summary.inconclusive:
        blocks.append(Text(f"Inconclusive. {summary.inconclusive}"))
    blocks.append(Text(f"Not tested. {summary.untested}"))
    yield Section("areas", "What was examined", blocks)
    if summary.performance:
        table = replace(summary.performance, caption="Performance on the test set")
        yield Section("headline", "Performance", [table])
    if summary.chart:
        drivers: list[Block] = [Text(text) for text in summary.drivers]
        figure = Figure([summary.chart], summary.chart.alt)
        yield Section("drivers", summary.chart_title, [*drivers, figure])


def _area_row(page: Page, area: _Area) -> list[Cell]:
    """Return an area's gravest result, with the checks behind it."""
    results = _of_checks(page, area.checks)
    counting = gravest_first(finding for finding in results if finding.counts)
    if counting:
        return [area.title, _badge(counting[0]), f"See {listing(findings.check_titles(counting))}."]
    tested = [finding for finding in results if finding.status != "not_applicable"]
    if not tested:
        why = " ".join(finding.summary for finding in results)
        return [area.title, Badge("not tested"), why or "None of its checks applies to this model."]
    notes = [finding for finding in tested if finding.status != "pass"]
    why = f"Nothing counts against {listing(findings.check_titles(tested))}."
    if notes:
        why += f" There are notes on {listing(findings.check_titles(notes))}."
    is_decided = any(not finding.undecided for finding in tested)
    return [area.title, Badge("pass" if is_decided else "inconclusive"), why]


def _scope(page: Page) -> Iterator[Block]:
    about = page.config.about
    if facts := about.facts():
        yield Table((), facts, caption="What the model's owner has stated")
    if not about.purpose:
        yield _gap("What the model is used for, and by whom.")
    if not (about.tier and about.tier_reasons):
        yield _gap("The model's tier, and the reasons for it.")


def _limitations(page: Page) -> Iterator[Block]:
    """Yield the stated limits of use, and the values on which each input was examined."""
    if page.config.about.limits:
        yield Text(page.config.about.limits)
    curves = page.find(PartialDependence)
    inputs = set(page.model.input_features)
    rows = []
    for name, effect in curves.effects.items() if curves else ():
        values = [short_value(value) for value in effect.values if value is not None]
        if name in page.withheld or name not in inputs or not values:
            continue
        examined = f"{values[0]} to {values[-1]}"
        if page.data.features[name].has_levels:
            examined = listing(values, most=_MOST_LISTED_LEVELS)
        rows.append([page.with_unit(name), examined, "yes" if None in effect.values else "no"])
    if rows:
        caption = "The values at which the model was examined"
        yield Table(("Input", "Values", "Also missing"), rows[:_MOST_INPUTS], caption=caption)
        yield Text(
            "For a number with many values, that leaves out the lowest and the highest 1% of the "
            "test rows. Beyond these values there is little evidence.",
            "note",
        )
    yield _gap("The range of inputs in which the model may be used, and its other limitations.")


def _monitoring_plan(page: Page) -> Iterator[Block]:
    """Yield the limits that `xaudit monitor` holds each period to."""
    rows = []
    for check in CHECKS.values():
        has_run = any(f.status != "not_applicable" for f in _of_checks(page, [check.name]))
        if check.in_periods is None or (check.in_periods.is_optional and not has_run):
            continue
        limits = check.limits_in(page.config)
        for key, field in check.limits.model_fields.items():
            if key not in check.in_periods.audit_only_limits and getattr(limits, key) is not None:
                rows.append([check.title, field.description or key, f"{getattr(limits, key):g}"])
    yield Text("Monitoring holds each period of new rows against this audit, by these limits.")
    yield Table(("Check", "What is limited", "Limit"), rows, 2, "The limits in monitoring")
    yield _gap(
        "How often the model is monitored, who reads the result, and what a failure sets off."
    )


def _findings(page: Page) -> Iterator[Block]:
    """Yield the findings that warn or fail, and the validator's own that were closed."""
    rows = []
    for finding in page.model.findings:
        if not finding.raised and finding.check != "validator":
            continue
        assigned = finding.assigned
        parts = [finding.summary, finding.advice, findings.waiver_note(finding)]
        parts += [assigned.response if assigned else "", f"[{finding.id}]"]
        due = (assigned and assigned.due) or ""
        row: list[Cell] = [_badge(finding) if finding.raised else Badge("closed")]
        row += [" ".join(filter(None, parts)), assigned.owner if assigned else ""]
        rows.append([*row, f"{due} overdue" if assigned and assigned.overdue else due])
    if rows:
        yield Table(("Result", "Finding", "Owner", "Due"), rows, caption="All findings")
    else:
        yield Text("No check raised a finding.")
    own_checks = [finding for finding in page.model.findings if finding.check not in CHECKS]
    if own_checks:
        caption = "The results of the organisation's own checks"
        yield Table(
            ("Result", "Check", "Finding"), list(map(_result_row, own_checks)), caption=caption
        )


def _sign_off(page: Page) -> Iterator[Block]:
    yield from (Text(line) for line in page.signoffs)
    yield _gap("The conditions of use, and the date of the next review.")
    roles = [("Validator", page.config.about.validator), ("Model owner", page.config.about.owner)]
    rows = [[role, name, "", ""] for role, name in roles]
    yield Table(("Role", "Name", "Decision", "Date and signature"), rows, caption="Sign-off")
    yield Text(
        "To tie the finished file to this audit, sign with `xaudit sign RUN --document FILE`.",
        "note",
    )
