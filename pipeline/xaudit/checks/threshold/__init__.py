"""Threshold: a cut-off that decides almost everyone the same way, or costs more than it need."""

from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.situation import Situation
from xaudit.checks.base import NOT_MEASURED, Check, Context, Draft, unlisted
from xaudit.checks.bounds import Bound, gravest
from xaudit.checks.fairness.records import Bands
from xaudit.checks.threshold import section
from xaudit.checks.threshold.measure import CutOffs, measure
from xaudit.config.fields import Positive, Share
from xaudit.metrics.thresholds import Rule
from xaudit.records import Estimate
from xaudit.schema.config import Limits
from xaudit.wording import count, interval, number, percent


class ThresholdLimits(Limits):
    one_sided: Share = Field(
        0.1, description="Least ratio of how often a class is decided to how often it occurs."
    )
    excess_cost: Positive = Field(0.05, description="Share of the cost that another cut saves.")


def judge(c: Context, limits: ThresholdLimits) -> Iterator[Draft]:
    if not c.data.rules.has_threshold:
        return
    if (measured := c.find(CutOffs)) is None:
        yield NOT_MEASURED
        return
    first, *rest = gravest([*_costly(c, measured, limits), _one_sided(c, measured, limits)])
    yield from [first, *map(unlisted, rest)]


def _one_sided(c: Context, measured: CutOffs, limits: ThresholdLimits) -> Draft:
    stated = c.setup.threshold
    budget = stated.rate if isinstance(stated, Rule) else None
    due, decided, rows = budget or measured.prevalence, measured.flagged, measured.flagged_rows
    positive = decided.value <= due
    if not positive:
        due, rows = 1 - due, c.tested_rows - rows
        decided = Estimate(value=1 - decided.value, low=1 - decided.high, high=1 - decided.low)
    name = c.data.class_name(c.data.classes[positive])
    summary = (
        f"At the threshold {c.model.threshold:.4g}, “{name}” "
        f"is decided for {rows:,} of {count(c.tested_rows, 'row')} ({percent(decided.value)}), "
        f"where {percent(due)} are {'meant to be' if budget else 'of that class'}."
    )
    ratio = Estimate(**{end: share / due for end, share in decided})
    draft = Bound(limits.one_sided, -1).judge(ratio, summary, "one_sided")
    if draft["status"] == "too_little_data" and not rows:  # that is a fact, and no estimate
        draft["status"] = "warn"
    # Until someone states a threshold, it is not known that decisions are taken at this one.
    return draft | {"advisory": c.model.threshold_source == "default"}


def _costly(c: Context, measured: CutOffs, limits: ThresholdLimits) -> Iterator[Draft]:
    if measured.saving is None or measured.cheapest is None:
        return
    limit, saving = limits.excess_cost, measured.saving
    summary = f"No other threshold costs clearly less than {c.model.threshold:.4g}."
    if saving.value > limit:
        summary = (
            f"At the threshold {c.model.threshold:.4g}, errors cost "
            f"{number(measured.own.cost)} per row. One near {number(measured.cheapest, 2)} saves "
            f"{interval(saving, 2)} of that, on rows that did not pick it; the limit is {limit:g}."
        )
    yield Bound(limit, ideal=0, stretch=c.stretch()).judge(saving, summary, "cost")


def _arguments(s: Situation[Bands]) -> tuple | None:
    given = s.setup.costs, s.setup.protected, s.settings.bands
    return given if s.data.rules.has_threshold else None


THRESHOLD = Check(
    "threshold",
    "Cut-off",
    "A model acts only through its threshold.",
    judge,
    ThresholdLimits,
    (Analysis("cut_offs", CutOffs, measure, _arguments, settings=Bands, settings_at=("checks",)),),
    "cut-off",
    charted=("one_sided", "cost"),
    advice={
        "one_sided": "Set `threshold` from the costs of the two errors, or from a rate.",
        "cost": "Let the costs pick it on held-out rows. Do not copy one from the external test.",
    },
    causes=("data_quality.target_marker", "baseline.naive", "calibration"),
    section=ReportSection("cut-off", "The cut-off", section.blocks, section.sheets),
)
