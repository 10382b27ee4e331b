"""Checks on the data: leakage, overlap, drift, correlation and quality."""

from collections.abc import Iterator

from xaudit.checks.context import NO_TRAINING_ROWS, NOT_MEASURED, Context, Draft, above, found
from xaudit.results.evidence import Shift
from xaudit.results.models import METRIC_NAMES
from xaudit.wording import count, listing, number, percent

_ROWS_TO_CALL_PERFECT = 200


def leakage(c: Context) -> Iterator[Draft]:
    if c.screening is None:
        yield NOT_MEASURED
        return
    limits, formula = c.limits, c.screening.formula
    power = {name: value for name, value in c.screening.power.items() if name in c.inputs}
    strong = sorted(
        (n for n in power if power[n].low > limits.leakage), key=lambda n: -power[n].value
    )
    if is_formula := bool(formula) and c.inputs.issuperset(formula):
        summary = f"The target is an exact linear formula of {c.named(formula)}."
        yield found("fail", summary, "formula", formula, 1.0, limits.leakage_fail)
    elif strong:
        best = power[strong[0]]
        fails = max(power[name].low for name in strong) > limits.leakage_fail
        limit = limits.leakage_fail if fails else limits.leakage
        summary = (
            f"{c.named(strong[:1])} alone nearly predicts the target: predictive power "
            f"{number(best.value)}, limit {limit:g}."
        ) + f" Also over {limits.leakage:g}: {c.named(strong[1:])}." * (len(strong) > 1)
        yield found("fail" if fails else "warn", summary, "feature", strong, best.value, limit)
    metric = "roc_auc" if c.data.classes else "r2"
    score = c.model.metrics.get(metric)
    enough = c.data.parts["test"].rows >= _ROWS_TO_CALL_PERFECT
    if score and enough and score.low >= limits.perfect and not (strong or is_formula):
        summary = (
            f"{METRIC_NAMES[metric]} of {number(score.value, 4)} is implausibly perfect (limit "
            f"{limits.perfect:g})."
        )
        yield found("warn", summary, "perfect", (), score.value, limits.perfect)
    shuffled = c.model.explanations.permutation
    for name in c.data.id_like:
        ratio = shuffled.single[name].ratio if shuffled and name in shuffled.single else None
        if ratio and ratio.low - 1 > limits.id_importance and name not in strong:
            summary = (
                f"{c.named([name])} looks like an id or row counter, yet shuffling it raises the "
                f"loss by {percent(ratio.value - 1)} (limit {percent(limits.id_importance)})."
            )
            yield found("fail", summary, "id", [name], ratio.value - 1, limits.id_importance)
    top = max(power, key=lambda name: power[name].value)
    summary = (
        f"The strongest single feature, {c.named([top])}, has predictive power "
        f"{number(power[top].value)}"
    )
    if power[top].value > limits.leakage:
        yield found("too_little_data", f"{summary}, with an interval that spans the limit.")
    yield found("pass", f"{summary}.", value=power[top].value, limit=limits.leakage)


def overlap(c: Context) -> Iterator[Draft]:
    if c.screening is None or not c.knows_training:
        yield NO_TRAINING_ROWS if c.screening else NOT_MEASURED
        return
    share, limit, ids = c.screening.repeated, c.limits.overlap, c.screening.shared_ids
    summary = (
        f"{percent(share.value)} of the external test ({count(c.screening.repeated_rows, 'row')}) "
        f"repeats a training row in every feature; the limit is {percent(limit)}."
    )
    if ids:
        summary = (
            f"The external test shares {count(ids, 'id')} with the training rows; none may be."
        )
        yield found("fail", summary, "ids", value=ids, limit=0)
    else:
        yield found(above(share.value, share.low, limit), summary, "rows", (), share.value, limit)


def drift(c: Context) -> Iterator[Draft]:
    if c.screening is None or not c.knows_training:
        yield NO_TRAINING_ROWS if c.screening else NOT_MEASURED
        return
    limits = c.limits
    shifts = {name: shift for name, shift in c.screening.drift.items() if name in c.inputs}
    moved = sorted(
        (name for name in shifts if _beyond_noise(shifts[name]) > limits.drift),
        key=lambda name: -shifts[name].psi,
    )
    score = c.model.segments.score_drift if c.model.segments else None
    worst = [shifts[name] for name in moved]
    score_moved = score is not None and _beyond_noise(score) > limits.drift
    if score and score_moved:
        worst.append(score)
    if worst:
        fails = max(map(_beyond_noise, worst)) > limits.drift_fail
        limit, psi = limits.drift_fail if fails else limits.drift, max(s.psi for s in worst)
        what = listing(filter(None, [c.named(moved), "the model's score" * score_moved]), "and in")
        summary = (
            f"The external test differs from the training rows in {what}: stability index up to "
            f"{number(psi)}, limit {limit:g}."
        )
        yield found("fail" if fails else "warn", summary, "", moved, psi, limit)
    psi = max(shift.psi for shift in [*shifts.values(), *filter(None, [score])])
    summary = f"The largest stability index is {number(psi)}"
    if psi > limits.drift:
        yield found("too_little_data", f"{summary}, which sampling alone may account for.")
    yield found("pass", f"{summary}.", value=psi, limit=limits.drift)


def _beyond_noise(shift: Shift) -> float:
    return shift.psi - shift.noise if shift.psi > shift.noise_ceiling else 0


def correlation(c: Context) -> Iterator[Draft]:
    limit = c.limits.correlation
    # A derived feature is meant to follow its inputs, and what-ifs keep it that way.
    free = {name for name in c.inputs if c.data.features[name].formula is None}
    pairs = [p for p in c.data.associations if p.strength > limit and free.issuperset(p.features)]
    if pairs:
        summary = (
            f"{c.named(pairs[0].features)} go together: {pairs[0].measure} "
            f"{number(pairs[0].strength)}, limit {limit:g}."
        ) + f" The same holds for {count(len(pairs) - 1, 'more pair')}." * (len(pairs) > 1)
        features = dict.fromkeys(name for pair in pairs for name in pair.features)
        yield found("warn", summary, "", features, pairs[0].strength, limit)
    yield found("pass", f"No two features have an association over {limit:g}.", limit=limit)


def data_quality(c: Context) -> Iterator[Draft]:
    data, limits = c.data, c.limits
    gaps = {
        name: data.features[name].missing / data.rows for name in data.names if name in c.inputs
    }
    unseen = c.screening.unseen if c.screening and c.knows_training else {}
    for kind, shares, limit, what in (
        ("missing", gaps, limits.missing, "Values are missing in"),
        ("unseen", unseen, limits.unseen, "The external test has levels that training lacks in"),
    ):
        if names := sorted((n for n in shares if shares[n] > limit), key=lambda n: -shares[n]):
            summary = (
                f"{what} {c.named(names)}: {'up to ' * (len(names) > 1)}"
                f"{percent(shares[names[0]])} of rows, limit {percent(limit)}."
            )
            yield found("warn", summary, kind, names, shares[names[0]], limit)
    if c.screening and (constant := [n for n in c.screening.constant if n in c.inputs]):
        yield found(
            "warn", f"Training has one value only in {c.named(constant)}.", "constant", constant
        )
    by_class = [
        sum(rows) for rows in zip(*(p.class_rows for p in data.parts.values() if p.class_rows))
    ]
    if by_class and (share := min(by_class) / data.rows) < limits.rare_class:
        summary = (
            f"The class {data.classes[by_class.index(min(by_class))]} has only {percent(share)} of "
            f"the rows; the limit is {percent(limits.rare_class)}."
        )
        yield found("warn", summary, "rare_class", value=share, limit=limits.rare_class)
    lost = sum(len(entry.lines) for entry in data.left_out)
    if (share := lost / (lost + data.rows)) > limits.left_out:
        summary = (
            f"The audit left out {count(lost, 'row')} ({percent(share)}); the limit is "
            f"{percent(limits.left_out)}."
        )
        yield found("warn", summary, "left_out", value=share, limit=limits.left_out)
    yield found("pass", "Missing values, classes, levels and rows left out are within limits.")
