"""Data quality: lost inputs, markers, missing values, new levels, constants and rows left out."""

from collections.abc import Iterator, Mapping

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import Check, InPeriods
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.drift.records import REPAIR_THE_FEED, ShiftEffects
from xaudit.checks.remedies import Remedy, RemedyCase
from xaudit.checks.screening import SCREENING
from xaudit.checks.screening.records import FeedFaults, InputComparison, Screening, UnseenLevels
from xaudit.core.config.fields import Share
from xaudit.core.wording import count, exact, listing, percent
from xaudit.data.records import DataSummary


class QualityLimits(Limits):
    missing: Share = Field(0.2, description="Missing values in a feature.")
    rare_class: Share = Field(0.02, description="Least share of a class.")
    unseen: Share = Field(0.05, description="External-test rows with a level new to the model.")
    left_out: Share = Field(0.02, description="Rows left out of the audit.")


def judge(context: CheckContext, limits: QualityLimits) -> Iterator[Finding]:
    """Yield the data's faults. What training had too is advisory, since the scores pay for it."""
    screening = context.find(Screening)
    if faults := context.find(FeedFaults):
        yield from _feed_faults(context, faults)
    if screening:
        yield from _markers(context, screening)
    if comparison := context.find(InputComparison):
        yield from _unseen_levels(context, comparison, limits.unseen)
    if not context.policy.judges_development:
        summary = "No input is lost, and none has new levels or a new unit past the limit."
        yield Finding(status="pass", summary=summary)
        return
    constant = screening.constant if screening else []
    yield from _constant_inputs(context, constant)
    yield from _missing_values(context, constant, limits.missing)
    yield from _rare_class(context.data, limits.rare_class)
    yield from rows_left_out(context.data, limits.left_out)
    summary = "Missing values, classes, levels and rows left out are within limits."
    yield Finding(status="pass", summary=summary)


def _feed_faults(context: CheckContext, faults: FeedFaults) -> Iterator[Finding]:
    """Yield a failure for each input that a later file lacks, or writes in another unit."""
    effects = context.find(ShiftEffects) or ShiftEffects(moves={})
    for name in faults.lost:
        yield Finding(
            status="fail",
            summary=f"The column {name} is absent, and was scored as missing.",
            kind="lost",
            features=[name],
            advisory=not effects.relies_on(name),
        ).with_sentence(effects.mean_move_in_words(name))
    for name, unit in faults.new_units.items():
        usual = context.data.features[name].unit
        summary = f"{context.named([name])} has the unit {unit}, where it had {usual}."
        yield Finding(status="fail", summary=summary, kind="unit", features=[name])


def _shares_over_limit(
    context: CheckContext, shares: Mapping[str, float], limit: float, kind: str, opening: str
) -> Iterator[Finding]:
    """Yield one warning for all the features whose share of rows is over the limit, if any is."""
    names = [name for name in shares if shares[name] > limit]
    names.sort(key=lambda name: -shares[name])
    if not names:
        return
    largest = shares[names[0]]
    amount = f"up to {percent(largest)}" if len(names) > 1 else percent(largest)
    summary = f"{opening} {context.named(names)}: {amount} of rows, limit {percent(limit)}."
    yield Finding(
        status="warn", summary=summary, kind=kind, features=names, value=largest, limit=limit
    )


def _markers(context: CheckContext, screening: Screening) -> Iterator[Finding]:
    """Yield a finding for each number that stands for "missing". In the target it fails."""
    target = context.data.target
    served = context.model.fit.card.served if context.model.fit else None
    markers = {
        name: marker
        for name, marker in screening.markers.items()
        if name in context.inputs or name == target
    }
    for value in dict.fromkeys(marker.value for marker in markers.values()):
        names = [name for name, marker in markers.items() if marker.value == value]
        model_expects_it = served is not None and served.missing == value
        if model_expects_it and target not in names:
            continue
        rows = max(markers[name].rows for name in names)
        amount = f"up to {count(rows, 'row')}" if len(names) > 1 else count(rows, "row")
        summary = (
            f"{exact(value)} looks like a marker for “missing” in {context.named(names)} "
            f"({amount}), and is read as a number."
        )
        yield Finding(
            status="fail" if target in names else "warn",
            summary=summary,
            kind="target_marker" if target in names else "marker",
            features=names,
            value=rows / context.data.rows,
            limit=0,
            advice=f"If it is one, list {value:.15g} under data.missing, and refit.",
        )


def _unseen_levels(
    context: CheckContext, comparison: InputComparison, limit: float
) -> Iterator[Finding]:
    """Yield the findings on levels that training lacks.

    They count if they are clearly more frequent than training's own rare levels predict, and if
    the model relies on the feature.
    """
    if not context.sample.has_earlier_rows:
        return
    effects = context.find(ShiftEffects) or ShiftEffects(moves={})
    unseen = {
        name: levels
        for name, levels in comparison.unseen.items()
        if name in context.inputs and name not in context.data.calendar
    }
    counting = {
        name
        for name, levels in unseen.items()
        if levels.share.low > limit + levels.expected and effects.relies_on(name)
    }
    if context.policy.finding_per_input:
        for name, levels in unseen.items():
            finding = _unseen_in_one_input(context, name, levels, limit)
            finding = finding.with_sentence(effects.mean_move_in_words(name))
            yield finding.as_advisory(name not in counting)
        return
    opening = "The external test has levels that training lacks in"
    for is_advisory in (False, True):
        shares = {
            name: levels.share.value
            for name, levels in unseen.items()
            if (name not in counting) == is_advisory
        }
        for finding in _shares_over_limit(context, shares, limit, "unseen", opening):
            yield finding.as_advisory(is_advisory)


def _unseen_in_one_input(
    context: CheckContext, name: str, levels: UnseenLevels, limit: float
) -> Finding:
    """Return the finding on one input's new levels, which has no line if it passes."""
    examples = ""
    if levels.examples:
        examples = ", such as " + listing(f"“{level}”" for level in levels.examples)
    summary = (
        f"{percent(levels.share.value)} of the rows have a new level of {context.named([name])}"
        f"{examples}; the limit is {percent(limit)}."
    )
    finding = Bound(limit + levels.expected).judge(levels.share, summary, "unseen", [name])
    return finding.unlisted() if finding.status == "pass" else finding


def _constant_inputs(context: CheckContext, constant: list[str]) -> Iterator[Finding]:
    """Yield a warning on inputs with one value, which counts if training may have had more."""
    names = [name for name in constant if name in context.inputs]
    if not names:
        return
    summary = f"The model takes {context.named(names)}, which this data leaves empty or constant."
    if context.knows_training:
        summary = f"Training has one value only in {context.named(names)}."
    yield Finding(
        status="warn",
        summary=summary,
        kind="constant",
        features=names,
        value=len(names),
        limit=0,
        advisory=context.knows_training,
    )


def _missing_values(context: CheckContext, constant: list[str], limit: float) -> Iterator[Finding]:
    """Yield an advisory finding on inputs that are often missing, and not constant already."""
    data = context.data
    shares = {
        name: data.features[name].missing / data.rows
        for name in data.names
        if name in context.inputs and name not in constant
    }
    for finding in _shares_over_limit(context, shares, limit, "missing", "Values are missing in"):
        yield finding.as_advisory()


def _rare_class(data: DataSummary, limit: float) -> Iterator[Finding]:
    """Yield an advisory finding if the rarest class has too small a share of all the rows."""
    by_part = [part.class_rows for part in data.parts.values() if part.class_rows]
    rows_by_class = [sum(rows) for rows in zip(*by_part)]
    if not rows_by_class:
        return
    share = min(rows_by_class) / data.rows
    if share < limit:
        rarest = data.classes[rows_by_class.index(min(rows_by_class))]
        summary = (
            f"The class {rarest} has only {percent(share)} of the rows; the limit is "
            f"{percent(limit)}."
        )
        yield Finding(
            status="warn",
            summary=summary,
            kind="rare_class",
            value=share,
            limit=limit,
            advisory=True,
        )


def rows_left_out(data: DataSummary, limit: float) -> Iterator[Finding]:
    """Yield a warning if a run could not use too many of the rows that it was given."""
    rows = sum(len(entry.lines) for entry in data.left_out)
    share = rows / (rows + data.rows)
    if share > limit:
        reasons = listing(dict.fromkeys(entry.reason for entry in data.left_out))
        summary = (
            f"The run left out {count(rows, 'row')} ({percent(share)}) for {reasons}; the limit "
            f"is {percent(limit)}."
        )
        yield Finding(status="warn", summary=summary, kind="left_out", value=share, limit=limit)


def _remedies(case: RemedyCase, finding: Finding) -> Iterator[Remedy]:
    """Yield the remedy that reads a finding's marker as missing."""
    markers = [value for name, value in case.markers.items() if name in finding.features]
    if finding.kind in ("marker", "target_marker") and markers:
        text = f"{markers[0]:.15g}"
        yield Remedy(f"Read {text} as missing", keys={}, missing=[text])


DATA_QUALITY = Check(
    name="data_quality",
    title="Data quality",
    why="The model has little to go on there, or is misled.",
    judge=judge,
    limits=QualityLimits,
    measurements=(SCREENING,),
    evidence="data",
    remedies=_remedies,
    advice={
        "lost": REPAIR_THE_FEED,
        "unit": REPAIR_THE_FEED,
        "missing": "Make sure that these gaps arise in the same way in use.",
        "unseen": "Map renamed levels back, or refit on rows that have the new ones.",
        "constant": "Check the feed that fills it; if it is meant to be so, drop it.",
        "rare_class": "Go by average precision and its interval, and collect more of these rows.",
        "left_out": "Find out why these rows lack the value. If not by chance, the scores are off.",
    },
    in_periods=InPeriods(needs_labels=False, needs_rows=False),
)
