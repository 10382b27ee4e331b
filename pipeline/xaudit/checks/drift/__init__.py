"""Drift: features or scores that differ between training and the external test."""

from collections.abc import Iterator

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.model_under_audit import Subject
from xaudit.analysis.situation import Situation
from xaudit.checks.base import Check
from xaudit.checks.drift import judge
from xaudit.checks.drift.records import DriftLimits, Effects
from xaudit.checks.screening import SCREENING
from xaudit.checks.screening.records import Screening
from xaudit.checks.weak_segment import SEGMENTS
from xaudit.checks.weak_segment.records import Segments
from xaudit.report.blocks import Block, Figure, Key, Text
from xaudit.report.chart import Axis, Boxes, Chart
from xaudit.report.colours import BLUE, GREY
from xaudit.report.page import Page
from xaudit.report.plots import bars
from xaudit.wording import number

_SHOWN, _DETAILED = 6, 3


def _effects(subject: Subject, names: list[str]) -> Effects:
    from xaudit.checks.drift.measure import effects

    return effects(subject, names)


def _shifted(s: Situation) -> tuple | None:
    found, fit = s.of_data.get(SCREENING.name), s.model.fit
    if not (found and fit and fit.card.can_predict and "train" in s.data.parts):
        return None
    names = [
        name
        for name, shift in found.drift.items()
        if (shift.beyond_noise or shift.cause or name in found.unseen)
        and name not in s.data.calendar
    ]
    return (names,) if names else None


def _blocks(page: Page) -> Iterator[Block]:
    yield from page.absent("screening") + page.absent("shifts")
    if "train" not in page.data.parts:
        yield Text("Every row is tested, so there are no earlier ones to compare with.", "note")
    elif found := page.find(Screening):
        raised = [
            n for f in page.model.findings if f.check == "drift" and f.raised for n in f.features
        ]
        names = sorted(found.drift, key=lambda name: (name not in raised, -found.drift[name].psi))
        shifts = [(page.label(name), found.drift[name]) for name in names[:_SHOWN]]
        if (segments := page.find(Segments)) and not segments.memorised:
            shifts.insert(0, ("The model's score", segments.score_drift))
        ends = [(shift.estimate.low, shift.estimate.high) for _, shift in shifts]
        labels, values = [name for name, _ in shifts], [shift.psi for _, shift in shifts]
        charts = [bars("The largest shifts", labels, values, "Stability index", ends)]
        detailed = [name for name in raised if name not in page.data.calendar][:_DETAILED]
        charts += [
            shares_chart(page.label(n), shares)
            for n in detailed
            if (shares := found.drift[n].shares)
        ]
        caption = (
            "The population stability index compares the external test with the earlier parts; 0 "
            "is no change."
        )
        if (effects := page.find(Effects)) and detailed:
            moves = (f"{page.label(n)} {number(effects.moves[n], 2)}" for n in detailed)
            caption += f" Undoing a shift moves predictions, in their SDs, by: {', '.join(moves)}."
        keys = [Key("earlier", GREY, "box"), Key("external test", BLUE, "box")] * (len(charts) > 1)
        yield Figure(charts, caption, keys)


def shares_chart(name: str, shares: dict[str, tuple[float, float]]) -> Chart:
    marks = [
        Boxes(
            [(at + low, at + low + 0.36, 0, s[side]) for at, s in enumerate(shares.values())],
            colour,
        )
        for side, low, colour in ((0, -0.36, GREY), (1, 0, BLUE))
    ]
    levels = Axis(kind="levels", levels=list(shares))
    return Chart(f"Shares of rows by {name}", levels, Axis("Share of rows"), marks, title=name)


DRIFT = Check(
    "drift",
    "Drift",
    "The model is used on data unlike what it learned from.",
    judge.findings,
    DriftLimits,
    (SCREENING, SEGMENTS, Analysis("shifts", Effects, _effects, _shifted, (SCREENING,))),
    "drift",
    charted=("",),
    advice={"": "If the population has really changed, refit on recent rows."},
    causes=("data_quality.unseen", "data_quality.marker"),
    section=ReportSection("drift", "Drift", _blocks),
)
