"""Tries remedies alone and together, and keeps those that lower the burden of findings."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from xaudit.analysis.schema.remedy import TriedCandidate
from xaudit.checks.catalog import CHECKS
from xaudit.checks.remedies import BOOSTED, Remedy, regularisations, without
from xaudit.commands.remedy.trials import FOLDS, Bench, Trial
from xaudit.metrics import bootstrap

_ROUNDS, _ALTERNATIVES = 4, 4
_NOISE = 1 / FOLDS + 1e-9  # one warning in one fold
_FAIRER, _AS_WELL = 0.01, 0.001


def best(bench: Bench, original: Trial) -> Trial | None:
    """None if nothing is clearly better."""
    assert original.case is not None
    ends = [_descend(bench, original)]
    if not original.case.spec.type and ends[0].findings:
        ends += [
            _descend(bench, bench.trial(original.recipe.plus(one)))
            for one in _challengers(original)
        ]
    chosen = _least_burdened(ends)
    for step in reversed(chosen.recipe.steps):  # a later remedy may have made an earlier needless
        if "type" not in step.keys or original.case.spec.type:
            lighter = bench.trial(chosen.recipe.less(step))
            no_worse = lighter.tried.burden <= chosen.tried.burden and lighter.merit >= chosen.merit
            chosen = lighter if no_worse else chosen
    return chosen if _improves(chosen, original) else None


def _descend(bench: Bench, current: Trial, looks_ahead: bool = True) -> Trial:
    for _ in range(_ROUNDS):
        each = [
            [(remedy, bench.trial(current.recipe.plus(remedy))) for remedy in offers]
            for offers in _offers(current)
        ]
        alone = [trial for tried in each for _, trial in tried]
        # For each finding, the remedy that does most for it; then all of those at once.
        leaders = []
        for finding, tried in zip(current.findings, each):
            curing = [
                t
                for _, t in tried
                if t.case
                and t.tried.findings.get(finding.id, 0) < current.tried.findings[finding.id]
            ]
            leaders += [
                remedy for remedy, trial in tried if curing and trial is _least_burdened(curing)
            ]
        together = bench.trial(current.recipe.plus(*{one.text: one for one in leaders}.values()))
        step = _least_burdened([*alone, together])
        if looks_ahead and not _improves(step, current):
            # A cure may bring on another finding, which has a cure of its own.
            cured = (bench.trial(current.recipe.plus(one)) for one in leaders)
            step = _least_burdened([step, *(_descend(bench, one, False) for one in cured)])
        if not _improves(step, current):
            break
        current = step
    return current


def _offers(trial: Trial) -> Iterator[list[Remedy]]:
    """By finding. A loaded model can only be recalibrated."""
    for finding in trial.findings if trial.case else ():
        assert trial.case is not None
        check = CHECKS.get(finding.check)
        offers: Iterable[Remedy] = ()
        if check:
            settings = trial.case.settings.narrowed_to(check.settings)
            offers = check.remedies(replace(trial.case, settings=settings), finding)
        yield [
            one
            for one in offers
            if trial.case.spec.type or one.keys.keys() == {"calibrate"}
            if trial.recipe.plus(one).key != trial.recipe.key
        ]


def _challengers(loaded: Trial) -> Iterator[Remedy]:
    assert loaded.case is not None
    taken = {spec.feature for spec in loaded.case.card.inputs}
    same = {"drop": [name for name in loaded.case.data.names if taken and name not in taken]}
    yield Remedy("Train a linear challenger in its place", {"type": "linear"} | same)
    yield Remedy("Train a challenger of boosted trees in its place", BOOSTED | same)


def _least_burdened(trials: list[Trial]) -> Trial:
    """Of those within noise of the least, the first that scores as well as any."""
    sound = [one for one in trials if one.case] or trials[:1]
    least = min(one.tried.burden for one in sound)
    light = [one for one in sound if not one.tried.burden > least + _NOISE]
    top = max(one.merit for one in light)
    return next(one for one in light if one.merit >= top - _AS_WELL * abs(top))


def _improves(trial: Trial, on: Trial) -> bool:
    return bool(on.findings) and trial.tried.burden < on.tried.burden - _NOISE


def try_alternatives(bench: Bench, trial: Trial) -> None:
    """Less discriminatory ones: without protected inputs, then also without what goes with them."""
    assert trial.case is not None
    protected = trial.case.setup.protected
    if not trial.case.spec.type:
        trial = bench.trial(trial.recipe.plus(list(_challengers(trial))[-1]))
    if trial.case and (
        used := [n for n in protected if n in {s.feature for s in trial.case.card.inputs}]
    ):
        trial = bench.trial(trial.recipe.plus(without(used)))
    if trial.case:
        ranks = zip(*map(trial.case.associated, protected))
        names = list(dict.fromkeys(name for rank in ranks for name in rank))[:_ALTERNATIVES]
        for remedy in (
            *(without([name]) for name in names),
            without(names[:2]),
            *regularisations(trial.case),
        ):
            bench.trial(trial.recipe.plus(remedy))


def compared(trials: list[Trial]) -> tuple[list[TriedCandidate], int | None]:
    """Each against the best score without a leak; and the fairest within noise of that."""
    honest = [
        one for one in trials if one.case and not any(f.check == "leakage" for f in one.findings)
    ]
    top, found = max(honest or trials[:1], key=lambda one: one.merit), []
    for one in trials:
        behind = None
        if one.metric:
            gaps = one.metric.gain * (top.draws - one.draws)
            behind = bootstrap.estimate(gaps[0], gaps[1:], one.units)
        found.append(one.tried.model_copy(update={"behind": behind}))
    bar = (found[0].lowest_ratio or 0) + _FAIRER
    close = [
        at
        for at, one in enumerate(found)
        if one.eligible and one.behind and one.behind.low <= 0 and (one.lowest_ratio or 0) > bar
    ]
    return found, max(close, key=lambda at: found[at].lowest_ratio or 0, default=None)
