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
from xaudit.analysis.schema.findings import Finding, Reading
from xaudit.checks.base import NOT_MEASURED, Check, InPeriods, not_run
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.description import Description
from xaudit.checks.drift.broken import FAILING_LOSS
from xaudit.checks.drift.records import REPAIR_THE_FEED, shift_effects_in
from xaudit.checks.limit_chart import MOST_BARS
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
        # Whether an input is rescaled, stuck or empty is for the drift check to say.
        summary = (
            "Every input has its column, and none has a new code for missing values or too many "
            "new levels."
        )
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
        summary = (
            "Over the data as a whole, the shares of missing values, new levels and unusable rows "
            "are within their limits."
        )
        yield Finding(status="pass", summary=summary)


def _feed_faults(context: CheckContext, faults: FeedFaults) -> Iterator[Finding]:
    """Yield a failure for each input that a monitored file lacks, or writes in another unit."""
    effects = shift_effects_in(context)
    for name in faults.lost:
        finding = Finding(
            status="fail",
            summary=f"The column {name} is absent, so every row was scored with a missing value.",
            kind="lost",
            features=[name],
            advisory=not effects.relies_on(name),
        )
        yield finding.with_sentence(effects.in_words(name, context.data))
    for name, new_unit in faults.new_units.items():
        audited_unit = context.data.features[name].unit
        summary = (
            f"{context.label_of(name)} has the unit {new_unit}, where the audit had {audited_unit}."
        )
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
            f"{exact(value)} looks like a code for a missing value in {context.listing_of(names)} "
            f"({amount}), but it is read as a real number."
        )
        yield Finding(
            status="fail" if is_in_target else "warn",
            summary=summary,
            kind="target_marker" if is_in_target else "marker",
            features=names,
            value=rows / context.data.rows,
            limit=0,
            advice=f"Ask the data's owner whether {exact(value)} stands for a missing value. If "
            f"so, ask for a refit with `{_as_in_a_config(value)}` listed under `data.missing`.",
            quantity=f"Rows with the value {exact(value)} (%)",
            readings=[
                Reading.of(context.label_of(name), 100 * markers[name].rows / context.data.rows, 0)
                for name in names[:MOST_BARS]
            ],
        )


def _new_markers(context: CheckContext, comparison: InputComparison) -> Iterator[Finding]:
    """Yield a finding for each input in which a period has a marker that development lacks."""
    effects = shift_effects_in(context)
    for name, marker in comparison.markers.items():
        if marker.share is None or _model_reads_as_missing(context, marker.value):
            continue
        label = context.label_of(name)
        value = exact(marker.value)
        summary = (
            f"{value} looks like a new code for a missing value in {label} "
            f"({percent(marker.share.value)} of the rows), but it is scored as a real number."
        )
        bound = Bound(0, fails_at=_FAILING_MARKER_SHARE)
        finding = bound.judge(marker.share, summary, "marker", [name])
        finding = finding.with_percent_chart(f"Rows with the value {value}", label)
        advice = (
            f"Ask the owner of {label} whether {value} stands for a missing value. If so, have the "
            f"feed repaired, or else use `--set data.missing=[{_as_in_a_config(marker.value)}]`."
        )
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
            finding = finding.with_sentence(effects.in_words(name, context.data))
            yield finding.as_advisory(effects.excuses(finding))
        return

    opening = "The test set has levels that the training rows lack, in"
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
    allowed = limit + levels.expected
    summary += f". The limit is {percent(allowed)}"
    if levels.expected >= _LEAST_SHOWN_SHARE:
        summary += f", of which {percent(levels.expected)} is expected because it has rare levels"
    # To the model, an input of which it knows few levels is as good as emptied.
    bound = Bound(allowed, fails_at=allowed + FAILING_LOSS * (1 - allowed))
    finding = bound.judge(levels.share, f"{summary}.", "unseen", [name])
    finding = finding.with_percent_chart("Rows with a new level", context.label_of(name))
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
    summary = (
        f"{opening} {context.listing_of(names)}. That affects {amount} of the rows, and the limit "
        f"is {percent(limit)}."
    )
    yield Finding(
        status="warn",
        summary=summary,
        kind=kind,
        features=names,
        value=largest,
        limit=limit,
        quantity="Rows with a new level (%)" if kind == "unseen" else "Missing values (%)",
        readings=[
            Reading.of(context.label_of(name), 100 * shares[name], 100 * limit)
            for name in names[:MOST_BARS]
        ],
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
        summary = f"The training rows have only one value in {labels}."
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
    ).with_chart("Number of constant inputs", labels)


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
            f"The class “{data.class_name(rarest)}” has only {percent(share)} of the rows. It "
            f"should have at least {percent(limit)}."
        )
        yield Finding(
            status="warn",
            summary=summary,
            kind="rare_class",
            value=share,
            limit=limit,
            advisory=True,
        ).with_percent_chart("Share of the rows", data.class_name(rarest))


def rows_left_out(data: DataSummary, limit: float) -> Iterator[Finding]:
    """Yield a warning if a run left out more than the share `limit` of the rows it was given."""
    unintended = [entry for entry in data.left_out if not entry.is_intended]
    left_out = sum(len(entry.lines) for entry in unintended)
    share = left_out / (left_out + data.rows)
    if share > limit:
        distinct_reasons = dict.fromkeys(entry.reason for entry in unintended)
        summary = (
            f"The run left out {count(left_out, 'row')} ({percent(share)}) for "
            f"{listing(distinct_reasons)}. The limit is {percent(limit)}."
        )
        finding = Finding(status="warn", summary=summary, kind="left_out", value=share, limit=limit)
        yield finding.with_percent_chart("Share of the rows", "Left out")


def _remedies(case: RemedyCase, finding: Finding) -> Iterator[Remedy]:
    """Yield the remedy that reads a marker as missing. Other faults have no remedy."""
    if finding.kind not in ("marker", "target_marker"):
        return
    markers = [value for name, value in case.markers.items() if name in finding.features]
    if markers:
        # All the columns of one finding have the same marker.
        marker = _as_in_a_config(markers[0])
        yield Remedy(f"Read {marker} as missing", keys={}, missing=[marker])


_DESCRIPTION = Description(
    tests="This check looks for data that misleads the model, or gives it little to learn from.",
    example="A sensor writes -200 when it has no reading, and the model takes that for a real "
    "temperature. A number that stands for a missing value in this way is called a "
    "*marker*.",
    rules=(
        "It **fails** if the target has a marker, and **warns** if a feature has one.",
        "A monitored period **warns** for a marker that development lacks, and **fails** if "
        "10% of the rows have it. It also fails if the column of an input that the model uses "
        "is absent, or if an input is written with another unit.",
        "A region may have been renamed. It **warns** if {unseen:.0%} of the test rows have a "
        "level that the model has not seen (`unseen`). This is advisory if the rare levels in "
        "training predict that many, or if the model ignores the feature. A monitored period "
        "**fails** if over half of its rows have one.",
        "It **warns** if {left_out:.0%} of the rows were left out (`left_out`).",
        "It **warns** if a feature is constant, which is advisory if it is so in training.",
        "It **advises** if {missing:.0%} of a feature's values are missing (`missing`), or if "
        "a class has under {rare_class:.0%} of the rows (`rare_class`).",
    ),
    fix="Check the feed that fills the column, and list markers under `data.missing`.",
    details=(
        "A repeated -999, -200 or 9999 is taken for a marker if it lies apart from the real "
        "values, is the only negative value, or is negative and strikingly frequent. So is "
        "any repeated number that lies ten ranges away, a pile of zeros far below all other "
        "values, and even a single -999 or 9999 that lies apart.",
    ),
)
DATA_QUALITY = Check(
    name="data_quality",
    title="Data quality",
    description=_DESCRIPTION,
    why="Faulty or sparse data misleads the model, or gives it little to learn from.",
    judge=judge,
    limits=QualityLimits,
    measurements=(SCREENING,),
    evidence="data",
    remedies=_remedies,
    advice={
        "lost": REPAIR_THE_FEED,
        "unit": REPAIR_THE_FEED,
        "missing": "Ask why values of {features} are missing, and whether they will be "
        "missing for the same reasons in use.",
        "unseen": "Ask whether levels of {features} were renamed, and if so have them "
        "mapped back. If they are really new, have the model refitted on rows "
        "that have them.",
        "constant": "Ask whether {features} should vary. If so, have the feed repaired. If "
        "not, have it removed with `data.drop`.",
        "rare_class": "Judge the model by its average precision and that interval, and ask "
        "for more rows of this class.",
        "left_out": "Ask why these rows lack the value. Unless that is random, the measured "
        "performance may not hold for all rows.",
    },
    in_periods=InPeriods(
        needs_labels=False,
        needs_rows=False,
        may_be_seasonal=True,
        audit_only_limits=("missing", "rare_class"),
    ),
)
