"""Checks on the model: overfit, baseline, calibration, segments, direction and explanations."""

import math
from collections.abc import Iterator

from xaudit.checks.context import NO_TRAINING_ROWS, NOT_MEASURED, Context, Draft, above, found
from xaudit.evaluate.metrics import DEFAULT_METRIC
from xaudit.results.models import METRIC_NAMES, gain, metric_phrase
from xaudit.results.run import RANKING_METHODS
from xaudit.wording import count, interval, listing, number, percent


def overfit(c: Context) -> Iterator[Draft]:
    performance = c.model.performance
    if performance is None or not c.knows_training:
        yield NO_TRAINING_ROWS if performance else NOT_MEASURED
        return
    metric, limit = "roc_auc" if c.data.classes else "r2", c.limits.overfit
    trained, tested = performance.training[metric], performance.metrics[metric]
    if not trained > 0:
        yield found("not_applicable", "The model does not fit even its training rows.")
        return
    drop = 1 - tested.value / trained
    summary = (
        f"{METRIC_NAMES[metric]} is {number(trained)} in training and {interval(tested)} on the "
        f"external test: {percent(abs(drop))} {'lower' if drop > -1e-9 else 'higher'}, limit "
        f"{percent(limit)} lower."
    )
    yield found(above(drop, 1 - tested.high / trained, limit), summary, "", (), drop, limit)


def baseline(c: Context) -> Iterator[Draft]:
    if c.model.performance is None:
        yield NOT_MEASURED
        return
    skill, limit = c.model.performance.skill, c.limits.baseline
    summary = (
        f"In {metric_phrase(DEFAULT_METRIC[c.data.task])}, the model is "
        f"{percent(abs(skill.value))} {'better' if skill.value >= 0 else 'worse'} "
        f"than always predicting the training average; it must be {percent(limit)} better."
    )
    status = above(-skill.value, -skill.high, -limit, "fail")
    yield found(status, summary, "naive", (), skill.value, limit)
    if (challenge := c.model.challenge) and status != "fail":
        sign = gain(challenge.metric)
        for name, difference in challenge.differences.items():
            if min(sign * difference.low, sign * difference.high) <= 0:
                summary = (
                    f"It is not clearly better than the simpler model “{name}”: the difference in "
                    f"{metric_phrase(challenge.metric)} is {interval(difference)}."
                )
                yield found("warn", summary, "simpler", (), difference.value, 0)
                break


def calibration(c: Context) -> Iterator[Draft]:
    if not c.data.classes:
        yield found("not_applicable", "A regression has no probabilities to calibrate.")
    elif c.model.performance is None:
        yield NOT_MEASURED
    else:
        limit = c.limits.calibration
        slopes = {one.name: one.calibration.slope for one in c.model.performance.classes}
        slopes = {name: slope for name, slope in slopes.items() if not math.isnan(slope.value)}
        if not slopes:
            yield found(
                "too_little_data",
                "The predictions separate the classes or do not vary, so there is no slope.",
                "small",
            )
            return
        name, slope = max(slopes.items(), key=lambda item: max(item[1].low - 1, 1 - item[1].high))
        status = above(abs(slope.value - 1), max(slope.low - 1, 1 - slope.high), limit)
        summary = (
            f"The calibration slope for {c.data.class_name(name)} is {interval(slope)}; it should "
            f"lie between {1 - limit:g} and {1 + limit:g}."
        )
        if status == "warn":
            summary += f" The probabilities look too {'extreme' if slope.value < 1 else 'timid'}."
        yield found(status, summary, "", (), slope.value, 1 + math.copysign(limit, slope.value - 1))


def weak_segment(c: Context) -> Iterator[Draft]:
    segments, limit = c.model.segments, c.limits.weak_segment
    if segments is None:
        yield NOT_MEASURED
    elif not segments.error:
        yield found("pass", "The model makes no error on the external test.")
    else:
        searched = count(segments.searched, "segment")
        weak = [segment for segment in segments.worst if segment.ratio.low - 1 > limit]
        if weak:
            worst = weak[0]
            summary = (
                f"Where {c.named([worst.feature])} is {worst.text} ({count(worst.rows, 'row')}), "
                f"the error is {percent(worst.ratio.value - 1)} above the whole's; the limit is "
                f"{percent(limit)}."
            )
            features = dict.fromkeys(segment.feature for segment in weak)
            yield found("warn", summary, "", features, worst.ratio.value - 1, limit)
        if segments.searched < len(c.data.features):
            summary = f"The external test has {searched} large enough to judge."
            yield found("too_little_data", summary, "small")
        summary = f"Of {searched}, none is clearly over {percent(limit)} worse than the whole."
        yield found("pass", summary, limit=limit)


def monotone(c: Context) -> Iterator[Draft]:
    if c.model.monotone is None:
        absent = found("not_applicable", "No direction is declared under checks.monotone.")
        yield NOT_MEASURED if "monotone" in c.model.failures else absent
        return
    limit = c.limits.monotone
    for name, broken in c.model.monotone.features.items():
        summary = (
            f"For {broken.rows:,} of {count(broken.probed_rows, 'row')} "
            f"({percent(broken.share.value)}), raising {c.named([name])} can "
            f"{'lower' if broken.direction == 'increasing' else 'raise'} the prediction by over "
            f"{number(broken.tolerance, 2)}, against the declared direction; the limit is "
            f"{percent(limit)}."
        )
        status = above(broken.share.value, broken.share.low, limit, "fail")
        yield found(status, summary, "", [name], broken.share.value, limit)


def explanation(c: Context) -> Iterator[Draft]:
    methods, agreement = c.model.explanations, c.model.agreement
    if not (methods.surrogate or methods.lime or agreement):
        yield found("not_applicable", "No surrogate, LIME or second ranking was computed.")
        return
    readable = methods.coefficients or (methods.tree and methods.tree.tree.complete)
    fits = methods.surrogate.fits if methods.surrogate and not readable else []
    if methods.surrogate and (unusable := [fit for fit in fits if not fit.usable]):
        summary = " ".join(
            f"The {fit.kind} surrogate cannot stand in for the model: {fit.reason}."
            for fit in unusable
        )
        lowest = min((fit.r2 for fit in unusable if not math.isnan(fit.r2)), default=None)
        yield found("warn", summary, "surrogate", (), lowest, methods.surrogate.min_fidelity)
    if methods.lime and (poor := [case for case in methods.lime.cases if not case.reliable]):
        lowest = min((case.r2 for case in poor if not math.isnan(case.r2)), default=None)
        summary = (
            f"LIME fits poorly or unstably in {len(poor)} of "
            f"{count(len(methods.lime.cases), 'explanation')}: "
            f"local R² down to {number(lowest, 2)}, limit {methods.lime.min_r2:g}."
        )
        yield found("warn", summary, "lime", (), lowest, methods.lime.min_r2)
    limit = c.limits.agreement
    # Among features that do not matter the order is noise, so the leaders must differ too.
    apart = [
        pair
        for pair in (agreement.pairs if agreement else [])
        if set(pair.methods) <= set(RANKING_METHODS)
        and pair.rank_correlation < limit
        and pair.top_overlap < 0.6
    ]
    if apart:
        pair = min(apart, key=lambda pair: pair.rank_correlation)
        summary = (
            f"The rankings by {listing(RANKING_METHODS[method] for method in pair.methods)} "
            f"disagree: rank correlation {number(pair.rank_correlation, 2)}, limit {limit:g}."
        )
        yield found("warn", summary, "agreement", (), pair.rank_correlation, limit)
    yield found("pass", "The explanations that were computed are faithful and agree.")
