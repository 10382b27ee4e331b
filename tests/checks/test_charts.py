"""A finding's link leads to a chart with its subject and its limit, and its words are plain."""

import re
import tempfile
from datetime import date

import numpy as np
import pytest

from tests.checks.test_planted_faults import BY_TIME, FAULTS, IS_LATEST_FIFTH, Fault
from tests.checks.worlds import DECLARED, LINEAR, NOISE, F
from tests.helpers import NO_EXPLAINER, saved
from xaudit.analysis.display.blocks import Figure, Section, Text, walk
from xaudit.analysis.display.chart import Guide, Line
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema import manifest
from xaudit.checks import limit_chart
from xaudit.checks.catalog import CHECKS
from xaudit.commands.run import concluding, opening, steps
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.report.pages import findings, model_report

JARGON = re.compile(r"`|external test|residual SD|lead over chance|, limit \d|by -\d|\bnan\b|n/a")
CASES = FAULTS | {
    "several drifting features": Fault(
        F.assign(a=F.a + IS_LATEST_FIFTH, b=F.b + 2 * IS_LATEST_FIFTH, t=F.index),
        "drift",
        "warn",
        config=BY_TIME,
    ),
    "a new unit": Fault(
        F.assign(b=F.b.mask(IS_LATEST_FIFTH, 100 * F.b), t=F.index), "drift", "fail", config=BY_TIME
    ),
    "a higher level": Fault(
        F.assign(y=F.a + NOISE + IS_LATEST_FIFTH, t=F.index), "calibration", "warn", config=BY_TIME
    ),
}
QUICK_CASES = ("a shop that changed", "several drifting features", "unequal selection")


def page_of(frame, only=NO_EXPLAINER, data=None, **config):
    """Return the page of the model "m" in an audit of `frame`, without drawing anything."""
    usual = {"models": LINEAR, "checks": DECLARED, "resamples": 200}
    if frame.y.nunique() == 2:
        usual["adverse"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        data = {"path": saved(frame, folder), "target": "y", "drop": ["sex"]} | (data or {})
        inputs = opening.open_inputs(Source.open(usual | config | {"data": data}), Engine(), only)
        results = concluding.conclude(steps.compute(inputs, Engine()), None, date(2025, 1, 1))
    origin = manifest.Provenance(
        started="2025-01-01T00:00:00",
        fingerprint="0",
        seed=0,
        inputs={},
        code="0",
        versions={},
        external_test=manifest.TestUse(fingerprint="0", runs=1, models=["m"]),
        baseline_decision=None,
    )
    return Page(results, origin, inputs.config, "m")


def sections_of(page):
    """Return every section and subsection of a page by its id."""
    blocks = walk(model_report.sections(page))
    return {block.id: block for block in blocks if isinstance(block, Section)}


def has_line_at(chart, limit):
    """Return whether a chart has a dashed line at this value, for all bars or for one."""
    lines = [mark for mark in chart.marks if isinstance(mark, Guide | Line) and mark.dashed]
    return any(np.isclose(line.y, limit).any() for line in lines)


def shows(chart, reading):
    """Return whether a chart has a reading's subject and limit, and a title on its axis."""
    is_named = reading.subject in chart.x.levels
    return is_named and bool(chart.y.label) and has_line_at(chart, reading.limit)


@pytest.mark.parametrize(
    "name",
    [name if name in QUICK_CASES else pytest.param(name, marks=pytest.mark.slow) for name in CASES],
)
def test_each_raised_findings_subject_and_limit_are_in_its_sections_chart(name):
    page = page_of(CASES[name].frame, **CASES[name].config)
    sections = sections_of(page)
    raised = [finding for finding in page.model.findings if finding.raised]
    assert CASES[name].test.partition(".")[0] in {finding.check for finding in raised}
    for finding in page.model.findings:
        assert not JARGON.search(finding.summary)
        assert "{features}" not in finding.advice
    for finding in raised:
        if finding.value is None:
            continue
        subjects = " ".join(reading.subject for reading in finding.readings)
        assert subjects and all(feature in subjects for feature in finding.features), finding.id
        blocks = walk(sections[findings.evidence(finding).removeprefix("#")].blocks)
        charts = [chart for block in blocks if isinstance(block, Figure) for chart in block.charts]
        if finding.kind not in CHECKS[finding.check].charted:  # The report adds a gauge for it.
            limits = (finding.limit, finding.readings[0].limit)
            assert any(has_line_at(chart, limit) for chart in charts for limit in limits)
            charts = limit_chart.figure(page, [finding]).charts
        for reading in finding.readings:
            assert any(shows(chart, reading) for chart in charts), (finding.id, reading.subject)


def test_the_calibration_section_shows_the_quoted_slope_and_ends_in_a_conclusion():
    page = page_of(F)
    (finding,) = (finding for finding in page.model.findings if finding.check == "calibration")
    slope = re.search(r" is (.*?\))", finding.summary)[1]
    conclusion = sections_of(page)["calibration"].blocks[-1]
    assert isinstance(conclusion, Text)
    assert conclusion.text.startswith("The predicted total is right: ")
    assert f"the calibration slope for “y = 1” is {slope}." in conclusion.text
