"""The data quality check: faults in the rows themselves, whatever the model makes of them.

These are the kinds of finding:

- lost, unit: a monitored file lacks an input, or writes it in another unit than the audit's.
- marker, target_marker: a number such as -999 stands for "missing", and is read as a number.
- unseen: a feature has levels (categories) that the training rows lack.
- constant, missing, rare_class: a feature has one value or is often missing, or a class is rare.
- left_out: too many rows could not be used.

A fault that the training rows had too is advisory, since the model's metrics already reflect it.
"""

from collections.abc import Iterator, Mapping

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NOT_MEASURED, Check, InPeriods, not_run
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.drift.broken import FAILING_LOSS
from xaudit.checks.drift.records import REPAIR_THE_FEED, shift_effects_in
from xaudit.checks.remedies import Remedy, RemedyCase
from xaudit.checks.screening import SCREENING
from xaudit.checks.screening.records import FeedFaults, InputComparison, Screening, UnseenLevels
from xaudit.core.config.fields import Share
from xaudit.core.wording import count, exact, listing, percent
from xaudit.data.records import DataSummary

# In an audit, these tests need the `screening` stage. The others need only the data's summary.
_SCREENED_KINDS = ("marker", "target_marker", "unseen", "constant")
_FAILING_MARKER_SHARE = 0.1  # An input with a new marker in more of the rows is a broken feed.
_LEAST_SHOWN_SHARE = 0.0005  # A smaller share would be shown as "under 0.1%".


class QualityLimits(Limits):
    """The data quality check's keys under `checks.limits`."""

    missing: Share = Field(0.2, description="Largest share of missing values in a feature.")
    rare_class: Share = Field(0.02, description="Least share of a class.")
    unseen: Share = Field(
        0.05, description="Largest share of tested rows with a level that is new to the model."
    )
    left_out: Share = Field(0.02, description="Largest share of rows that a run leaves out.")


def judge(context: CheckContext, limits: QualityLimits) -> Iterator[Finding]:
    """Yield the faults of the data, and last a pass, which is listed only if it stands alone."""
    screening = context.find(Screening)
    if faults := context.find(FeedFaults):
        yield from _feed_faults(context, faults)
    if screening:
        yield from _markers(context, screening)
    if comparison := context.find(InputComparison):
        if context.is_period:
            yield from _new_markers(context, comparison)
        yield from _unseen_levels(context, comparison, limits.unseen)

    if not context.policy.judges_development:  # The tests below are not repeated in monitoring.
        summary = "No input is lost, and none has a new marker or unit, or too many new levels."
        yield Finding(status="pass", summary=summary)
        return

    constant_features = screening.constant if screening else []
    yield from _constant_inputs(context, constant_features)
    yield from _missing_values(context, constant_features, limits.missing)
    yield from _rare_class(context.data, limits.rare_class)
    yield from rows_left_out(context.data, limits.left_out)
    if screening is None:
        yield NOT_MEASURED
        for kind in _SCREENED_KINDS:
            yield not_run(kind)
    else:
        summary = "Missing values, classes, levels and rows left out are within limits."
        yield Finding(status="pass", summary=summary)


def _feed_faults(context: CheckContext, faults: FeedFaults) -> Iterator[Finding]:
    """Yield a failure for each input that a monitored file lacks, or writes in another unit."""
    effects = shift_effects_in(context)
    for name in faults.lost:
        finding = Finding(
            status="fail",
            summary=f"The column {name} is absent, and was scored as missing.",
            kind="lost",
            features=[name],
            advisory=not effects.relies_on(name),
        )
        yield finding.with_sentence(effects.mean_move_in_words(name))
    for name, new_unit in faults.new_units.items():
        audited_unit = context.data.features[name].unit
        summary = f"{context.label_of(name)} has the unit {new_unit}, where it had {audited_unit}."
        yield Finding(status="fail", summary=summary, kind="unit", features=[name])


def _markers(context: CheckContext, screening: Screening) -> Iterator[Finding]:
    """Yield a finding for each number that stands for "missing". In the target, it fails."""
    target = context.data.target
    markers = {
        name: marker
        for name, marker in screening.markers.items()
        if name in context.inputs or name == target
    }
    distinct_values = dict.fromkeys(marker.value for marker in markers.values())
    for value in distinct_values:
        names = [name for name, marker in markers.items() if marker.value == value]
        is_in_target = target in names
        if not is_in_target and _model_reads_as_missing(context, value):
            continue
        rows = max(markers[name].rows for name in names)
        amount = count(rows, "row")
        if len(names) > 1:
            amount = f"up to {amount}"
        summary = (
            f"{exact(value)} looks like a marker for “missing” in {context.listing_of(names)} "
            f"({amount}), and is read as a number."
        )
        yield Finding(
            status="fail" if is_in_target else "warn",
            summary=summary,
            kind="target_marker" if is_in_target else "marker",
            features=names,
            value=rows / context.data.rows,
            limit=0,
            advice=f"If it is one, list {_as_in_a_config(value)} under data.missing, and refit.",
        )


def _new_markers(context: CheckContext, comparison: InputComparison) -> Iterator[Finding]:
    """Yield a finding for each input in which a period has a marker that development lacks."""
    effects = shift_effects_in(context)
    for name, marker in comparison.markers.items():
        if marker.share is None or _model_reads_as_missing(context, marker.value):
            continue
        summary = (
            f"{exact(marker.value)} looks like a new marker for “missing” in "
            f"{context.label_of(name)} ({percent(marker.share.value)} of the rows), and is scored "
            "as a number."
        )
        bound = Bound(0, fails_at=_FAILING_MARKER_SHARE)
        finding = bound.judge(marker.share, summary, "marker", [name])
        setting = f"data.missing=[{_as_in_a_config(marker.value)}]"
        advice = f"If it is one, mend the feed, or have it read as missing with `--set {setting}`."
        yield finding.with_advice(advice).as_advisory(not effects.relies_on(name))


def _model_reads_as_missing(context: CheckContext, value: float) -> bool:
    """Return whether the model was loaded, and itself takes this number to mean "missing"."""
    fit = context.model.fit
    if fit is None or fit.card.served is None:
        return False
    return fit.card.served.missing == value


def _as_in_a_config(value: float) -> str:
    """Return a number as it would be typed in: with all its digits, and no thousands marks."""
    return f"{value:.15g}"


def _unseen_levels(
    context: CheckContext, comparison: InputComparison, limit: float
) -> Iterator[Finding]:
    """Yield the findings on levels that the training rows lack.

    A feature with many rare levels always brings some new ones, and their expected share is known.
    A finding counts towards the verdict only if the share clearly exceeds the expected share plus
    the limit, and if the model relies on the feature. Otherwise it is advisory.
    """
    if not context.sample.has_earlier_rows:
        return
    effects = shift_effects_in(context)
    # Calendar features, such as the year, have new levels by design.
    tested_inputs = context.inputs.difference(context.data.calendar)
    unseen = {name: levels for name, levels in comparison.unseen.items() if name in tested_inputs}

    def affects_verdict(name: str) -> bool:
        is_unexpected = unseen[name].share.low > limit + unseen[name].expected
        return is_unexpected and effects.relies_on(name)

    if context.policy.finding_per_input:
        for name, levels in unseen.items():
            finding = _unseen_in_one_input(context, name, levels, limit)
            finding = finding.with_sentence(effects.mean_move_in_words(name))
            yield finding.as_advisory(effects.excuses(finding))
        return

    opening = "The external test has levels that training lacks in"
    shares = {name: levels.share.value for name, levels in unseen.items()}
    counting = {name: share for name, share in shares.items() if affects_verdict(name)}
    advisory = {name: share for name, share in shares.items() if not affects_verdict(name)}
    yield from _shares_over_limit(context, counting, limit, "unseen", opening)
    for finding in _shares_over_limit(context, advisory, limit, "unseen", opening):
        yield finding.as_advisory()


def _unseen_in_one_input(
    context: CheckContext, name: str, levels: UnseenLevels, limit: float
) -> Finding:
    """Return the finding on one input's new levels, which is unlisted if it passes."""
    summary = (
        f"{percent(levels.share.value)} of the rows have a new level of {context.label_of(name)}"
    )
    if levels.examples:
        summary += ", such as " + listing(f"“{level}”" for level in levels.examples)
    summary += f"; the limit is {percent(limit)}"
    if levels.expected >= _LEAST_SHOWN_SHARE:
        summary += f", on top of the {percent(levels.expected)} that its rare levels predict"
    allowed = limit + levels.expected
    # To the model, an input of which it knows few levels is as good as emptied.
    bound = Bound(allowed, fails_at=allowed + FAILING_LOSS * (1 - allowed))
    finding = bound.judge(levels.share, f"{summary}.", "unseen", [name])
    return finding.unlisted() if finding.status == "pass" else finding


def _shares_over_limit(
    context: CheckContext, shares: Mapping[str, float], limit: float, kind: str, opening: str
) -> Iterator[Finding]:
    """Yield one warning for all the features whose share of rows is over the limit, if any is.

    `opening` is the start of the summary, which the features' names continue.
    """
    names = [name for name, share in shares.items() if share > limit]
    if not names:
        return
    names.sort(key=lambda name: -shares[name])
    largest = shares[names[0]]
    amount = percent(largest)
    if len(names) > 1:
        amount = f"up to {amount}"
    summary = f"{opening} {context.listing_of(names)}: {amount} of rows, limit {percent(limit)}."
    yield Finding(
        status="warn", summary=summary, kind=kind, features=names, value=largest, limit=limit
    )


def _constant_inputs(context: CheckContext, constant_features: list[str]) -> Iterator[Finding]:
    """Yield a warning on the inputs that have one value only.

    It is advisory if the model was fitted on these rows, since it has then learnt nothing from
    those inputs. A model that was fitted elsewhere may rely on them.
    """
    names = [name for name in constant_features if name in context.inputs]
    if not names:
        return
    labels = context.listing_of(names)
    if context.model.knows_training:
        summary = f"Training has one value only in {labels}."
    else:
        summary = f"The model takes {labels}, which this data leaves empty or constant."
    yield Finding(
        status="warn",
        summary=summary,
        kind="constant",
        features=names,
        value=len(names),
        limit=0,
        advisory=context.model.knows_training,
    )


def _missing_values(
    context: CheckContext, constant_features: list[str], limit: float
) -> Iterator[Finding]:
    """Yield an advisory finding on the inputs that are often missing, except constant ones."""
    data = context.data
    tested_inputs = context.inputs.difference(constant_features)
    shares = {
        name: data.features[name].missing / data.rows
        for name in data.names
        if name in tested_inputs
    }
    for finding in _shares_over_limit(context, shares, limit, "missing", "Values are missing in"):
        yield finding.as_advisory()


def _rare_class(data: DataSummary, limit: float) -> Iterator[Finding]:
    """Yield an advisory finding if the rarest class has too small a share of all the rows."""
    rows_by_part_and_class = [part.class_rows for part in data.parts.values() if part.class_rows]
    if not rows_by_part_and_class:
        return
    rows_by_class = [sum(rows) for rows in zip(*rows_by_part_and_class)]
    fewest_rows = min(rows_by_class)
    share = fewest_rows / data.rows
    if share < limit:
        rarest = data.classes[rows_by_class.index(fewest_rows)]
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
    """Yield a warning if a run left out more than the share `limit` of the rows it was given."""
    unintended = [entry for entry in data.left_out if not entry.is_intended]
    left_out = sum(len(entry.lines) for entry in unintended)
    share = left_out / (left_out + data.rows)
    if share > limit:
        distinct_reasons = dict.fromkeys(entry.reason for entry in unintended)
        summary = (
            f"The run left out {count(left_out, 'row')} ({percent(share)}) for "
            f"{listing(distinct_reasons)}; the limit is {percent(limit)}."
        )
        yield Finding(status="warn", summary=summary, kind="left_out", value=share, limit=limit)


def _remedies(case: RemedyCase, finding: Finding) -> Iterator[Remedy]:
    """Yield the remedy that reads a marker as missing. Other faults have no remedy."""
    if finding.kind not in ("marker", "target_marker"):
        return
    markers = [value for name, value in case.markers.items() if name in finding.features]
    if markers:
        # All the columns of one finding have the same marker.
        marker = _as_in_a_config(markers[0])
        yield Remedy(f"Read {marker} as missing", keys={}, missing=[marker])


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
    in_periods=InPeriods(
        needs_labels=False,
        needs_rows=False,
        may_be_seasonal=True,
        audit_only_limits=("missing", "rare_class"),
    ),
)
